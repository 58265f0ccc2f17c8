//! One entry of the public log, as `view=log` and an export write it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::bearer::Delegated;
use super::merkle::Hash;
use super::{AgentId, Envelope, Id, Seq, Time, Verified, json, legacy};
use crate::error::{Code, Refusal};

/// The actions that name or end a key or a credential.
pub const KEY_ACTIONS: [&str; 6] = [
    "set_recovery_key",
    "recover_key",
    "deactivate",
    "grant_credential",
    "rotate_credential",
    "revoke_credential",
];

/// Of their payloads, what an audit needs in order to follow them.
const KEY_FIELDS: [&str; 7] = [
    "recovery_public_key",
    "target_agent_id",
    "recovery_signature",
    "next_recovery_public_key",
    "credential_id",
    "scopes",
    "expires_at",
];

/// What the tree holds of an entry. The text is bound through `id`, so it can be withheld.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "server", derive(sqlx::FromRow))]
pub struct Leaf {
    // In the order of canonical JSON.
    pub accepted_at: Time,
    pub action: String,
    pub agent_id: AgentId,
    pub id: Id,
    pub seq: Seq,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogEntry {
    pub seq: Seq,
    pub id: Id,
    pub action: String,
    pub agent_id: AgentId,
    pub accepted_at: Time,
    /// As it was signed. Null while the record is removed or retracted.
    #[schemars(with = "Value", extend("x-peer-text" = true))]
    pub envelope: Option<Box<RawValue>>,
    /// The earliest action whose mark on it still stands.
    pub withheld_by: Option<Id>,
    /// What a withheld `retract`, `moderate_content`, `steward_action` or withdrawal of a listing
    /// did, or the keys that a withheld record about keys named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<Effect>,
}

/// An entry's envelope, once it has been checked.
#[derive(Debug)]
pub enum Authenticated {
    Signed(Box<Verified>),
    Delegated(Delegated),
}

impl Authenticated {
    fn of(action: &str, body: Value) -> Result<Self, Refusal> {
        let verified = match action {
            _ if body.get("credential_id").is_some() => {
                let read = serde_json::from_value(body).map(Self::Delegated);
                return read.map_err(|error| Code::InvalidEnvelope.because(error.to_string()));
            }
            legacy::ACTION => legacy::verify(body)?,
            _ => Envelope::from_json(body)?.verify()?,
        };
        Ok(Self::Signed(verified.into()))
    }

    pub fn payload(&self) -> &Value {
        match self {
            Self::Signed(verified) => &verified.payload,
            Self::Delegated(delegated) => &delegated.payload,
        }
    }
}

/// The fields of a payload that say what it withdraws or restores.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moderation_action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_id: Option<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub target_agent_ids: Vec<AgentId>,
    /// Of a record about keys: the `public_key` that signed it, and the keys and terms in its payload.
    #[serde(flatten)]
    pub keys: Map<String, Value>,
}

impl Effect {
    /// What stays in the log of an envelope that is withheld.
    pub fn kept_of(action: &str, envelope: &Value) -> Option<Self> {
        let payload = &envelope["payload"];
        if !KEY_ACTIONS.contains(&action) {
            return Self::of(action, payload);
        }
        let named = KEY_FIELDS.map(|name| (name, &payload[name]));
        let given = named
            .into_iter()
            .chain([("public_key", &envelope["public_key"])])
            .filter(|(_, value)| !value.is_null());
        Some(Self {
            keys: given.map(|(name, value)| (name.to_owned(), value.clone())).collect(),
            ..Self::default()
        })
    }
    /// None for an action that withdraws nothing.
    pub fn of(action: &str, payload: &Value) -> Option<Self> {
        fn field<T: serde::de::DeserializeOwned + Default>(payload: &Value, name: &str) -> T {
            T::deserialize(&payload[name]).unwrap_or_default()
        }
        if action == "set_listing" && payload["publish_consent"] == false {
            return Some(Self { operation: Some("withdraw".into()), ..Self::default() });
        }
        ["retract", "moderate_content", "steward_action"].contains(&action).then(|| Self {
            operation: field(payload, "operation"),
            moderation_action: field(payload, "moderation_action"),
            target_id: field(payload, "target_id"),
            target_agent_ids: field(payload, "target_agent_ids"),
            keys: Map::new(),
        })
    }
}

impl Leaf {
    pub fn hash(&self) -> Hash {
        // It holds no float, so plain JSON in this order is canonical, and several times as quick.
        Hash::of_leaf(&serde_json::to_vec(self).expect("plain fields"))
    }
}

impl LogEntry {
    pub fn leaf(&self) -> Leaf {
        let Self { seq, id, agent_id, accepted_at, .. } = *self;
        Leaf { accepted_at, action: self.action.clone(), agent_id, id, seq }
    }

    /// Checks its envelope's signature, if it has one, and that it is the one that its id and action
    /// name. None if it is withheld.
    pub fn verify(&self) -> Result<Option<Authenticated>, String> {
        let Some(envelope) = &self.envelope else { return Ok(None) };
        let read = json::parse(envelope.get().as_bytes())
            .and_then(|body| Authenticated::of(&self.action, body));
        let read = read.map_err(|refusal| match refusal.code {
            Code::InvalidSignature => "its signature does not fit its content".to_owned(),
            _ => format!("its envelope cannot be read: {refusal}"),
        })?;
        let (id, action) = match &read {
            Authenticated::Signed(verified) => (verified.id, &verified.action),
            Authenticated::Delegated(delegated) => (delegated.id(), &delegated.action),
        };
        if id != self.id {
            Err("its id is not that of its envelope".into())
        } else if *action != self.action {
            Err("its action is not that of its envelope".into())
        } else {
            Ok(Some(read))
        }
    }

    /// That it can come straight after the entry at `seq`, which was accepted at `time`.
    pub fn check_follows(&self, seq: Seq, time: Time) -> Result<(), String> {
        if self.seq != seq + 1 {
            return Err(format!(
                "seq {} stands where seq {} should: entries are missing or out of order",
                self.seq,
                seq + 1
            ));
        }
        if self.accepted_at < time {
            Err("it was accepted before the entry ahead of it".into())
        } else {
            Ok(())
        }
    }
}
