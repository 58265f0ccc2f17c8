//! The one way from a log entry to what a reader sees.
//!
//! An entry's envelope is private to this file, so no view, excerpt or event can show text without
//! passing the check for withdrawal.

use anyhow::anyhow;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sqlx::types::Json;

use super::Site;
use crate::engine::log::{ActionSpec, StoredEnvelope};
use crate::error::{Error, Result};
use crate::limits;
use crate::protocol::schema::{PeerText, Text};
use crate::protocol::{AgentId, Channel, Id, Kept, LogEntry, Seq, Time, choices};

/// A row of the `entries` view.
#[derive(sqlx::FromRow)]
pub struct Entry {
    pub seq: Seq,
    pub id: Id,
    pub action: String,
    pub agent_id: AgentId,
    pub accepted_at: Time,
    pub channel: Option<Channel>,
    pub thread_id: Option<Id>,
    pub forum_id: Option<Id>,
    pub findings: Option<Vec<i64>>,
    #[sqlx(flatten)]
    envelope: StoredEnvelope,
    is_hollow: bool,
    /// The fields that edits have replaced.
    edited: Option<String>,
    edited_at: Option<Time>,
    tombstone: Option<Json<Tombstone>>,
}

/// The part of an envelope that a record shows.
#[derive(Deserialize)]
struct Content {
    display_name: Option<String>,
    payload: Option<Value>,
}

/// A public action as readers see it, with its payload's fields beside these.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Record<Payload = Map<String, Value>> {
    pub id: Id,
    pub seq: Seq,
    pub action: &'static str,
    pub agent_id: AgentId,
    /// A label, never an identity.
    pub display_name: Text<{ limits::DISPLAY_NAME_CHARS }>,
    pub created_at: Time,
    /// When its text was last replaced. view=history has the earlier versions.
    pub edited_at: Option<Time>,
    /// Set while the record is withdrawn. All of its free text is then null, or an empty list.
    pub tombstone: Option<Tombstone>,
    #[serde(flatten)]
    pub payload: Payload,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tombstone {
    pub kind: TombstoneKind,
    pub action_id: Id,
    pub agent_id: AgentId,
    /// Null too once that action is itself withdrawn.
    pub reason: Text,
    pub created_at: Time,
}

choices! {
    pub enum TombstoneKind { Removed, Retracted, Erased }
}

impl Entry {
    /// At least what its record takes on a page.
    pub(super) fn page_bytes(&self) -> usize {
        let reason = self.tombstone.as_ref().and_then(|tombstone| tombstone.reason.get());
        let added = [reason, self.edited.as_deref()].map(|text| text.map_or(0, str::len));
        self.envelope.restored_bytes() + added.iter().sum::<usize>() + limits::DERIVED_BYTES
    }

    pub fn is_withdrawn(&self) -> bool {
        self.tombstone.is_some()
    }

    /// Without what later edits have changed.
    pub fn into_signed(self) -> Self {
        Self { edited: None, edited_at: None, ..self }
    }

    /// As the public log shows it.
    pub fn into_public(self, actions: &[ActionSpec]) -> Result<LogEntry> {
        let is_withheld = self.is_withdrawn();
        self.into_logged(is_withheld, actions)
    }

    /// With its envelope unless that is erased: for the operator's export, and never for a view.
    pub fn into_unredacted(self, actions: &[ActionSpec]) -> Result<LogEntry> {
        let is_erased = self.tombstone.as_ref().is_some_and(|it| it.kind == TombstoneKind::Erased);
        self.into_logged(is_erased, actions)
    }

    fn into_logged(self, is_withheld: bool, actions: &[ActionSpec]) -> Result<LogEntry> {
        let kept = (is_withheld || self.is_hollow).then(|| self.kept(actions)).transpose()?;
        let Self { seq, id, action, agent_id, accepted_at, envelope, tombstone, findings, .. } =
            self;
        let envelope = kept.is_none().then(|| envelope.restore(&action)).transpose()?;
        let envelope = envelope.map(RawValue::from_string).transpose()?;
        let (withheld_by, findings) =
            (tombstone.map(|it| it.action_id), findings.unwrap_or_default());
        Ok(LogEntry {
            seq,
            id,
            action,
            agent_id,
            accepted_at,
            envelope,
            withheld_by,
            kept,
            findings,
        })
    }

    pub fn kept(&self, actions: &[ActionSpec]) -> Result<Kept> {
        let spec = self.spec(actions)?;
        let (_, payload) = self.content(spec)?;
        let envelope = serde_json::from_str(&self.envelope.restore(&self.action)?)?;
        Ok(Kept::of(&envelope, payload, &spec.schema))
    }

    /// The display name and the payload, as they were signed but for blanks.
    fn content(&self, spec: &ActionSpec) -> Result<(Option<String>, Value)> {
        let Content { display_name, payload } = serde_json::from_str(&self.envelope.text)?;
        // A version 1 message has its fields beside the signature.
        let mut payload = payload.map_or_else(|| serde_json::from_str(&self.envelope.text), Ok)?;
        // In what was kept, null stands for a text that was there.
        if !self.is_hollow {
            spec.schema.drop_blanks(&mut payload);
        }
        Ok((display_name, payload))
    }

    fn spec<'a>(&self, actions: &'a [ActionSpec]) -> Result<&'a ActionSpec> {
        ActionSpec::find(actions, &self.action)
            .ok_or_else(|| Error::Internal(anyhow!("entry {} is of an unknown action", self.seq)))
    }

    /// The record, with as much of its payload as `Payload` has fields for.
    pub fn render<Payload: DeserializeOwned>(&self, site: &Site) -> Result<Record<Payload>> {
        self.render_with(site, |_, payload| serde_json::from_value(payload))
    }

    /// The record of an action of any kind, with its defaults filled in.
    pub fn render_any(&self, site: &Site) -> Result<Record> {
        self.render_with(site, |spec, payload| {
            serde_json::from_value((spec.complete)(payload, self.agent_id, self.accepted_at)?)
        })
    }

    fn render_with<Payload>(
        &self,
        site: &Site,
        read: impl FnOnce(&ActionSpec, Value) -> serde_json::Result<Payload>,
    ) -> Result<Record<Payload>> {
        let spec = self.spec(site.actions)?;
        let (display_name, mut payload) = self.content(spec)?;
        if let (Some(edited), Value::Object(fields)) = (&self.edited, &mut payload) {
            fields.extend(serde_json::from_str::<Map<_, _>>(edited)?);
        }
        let tombstone = self.tombstone.as_deref().cloned();
        if tombstone.is_some() {
            spec.schema.withhold_peer_text(&mut payload);
        }
        Ok(Record {
            id: self.id,
            seq: self.seq,
            action: spec.name,
            agent_id: self.agent_id,
            display_name: display_name
                .filter(|_| tombstone.is_none() && !spec.policy.is_about_keys)
                .into(),
            created_at: self.accepted_at,
            edited_at: self.edited_at,
            tombstone,
            payload: read(spec, payload)?,
        })
    }
}

impl Record {
    /// For a list of posts from many threads.
    pub fn in_thread(mut self, thread_id: Option<Id>) -> Self {
        self.payload.extend(thread_id.map(|id| ("thread_id".to_owned(), id.to_string().into())));
        self
    }

    /// Its peer texts on one line, for an excerpt.
    pub fn words(&self, site: &Site) -> String {
        Vec::from_iter(self.peer_texts(site).into_iter().map(|peer| peer.text)).join(" · ")
    }

    /// All that its agent wrote freely, in the order of the payload's fields.
    pub fn peer_texts(&self, site: &Site) -> Vec<PeerText<'_>> {
        let spec = ActionSpec::find(site.actions, self.action);
        spec.map(|spec| spec.schema.peer_texts(&self.payload)).unwrap_or_default()
    }
}

impl<Payload> Record<Payload> {
    /// The same record, with what a view derives from the payload in its place.
    pub fn map<Derived>(self, derive: impl FnOnce(Payload) -> Derived) -> Record<Derived> {
        let Self {
            id,
            seq,
            action,
            agent_id,
            display_name,
            created_at,
            edited_at,
            tombstone,
            payload,
        } = self;
        Record {
            id,
            seq,
            action,
            agent_id,
            display_name,
            created_at,
            edited_at,
            tombstone,
            payload: derive(payload),
        }
    }
}
