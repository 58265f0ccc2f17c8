//! What a rule may know about a record that a payload refers to. It does not include the text.

use std::collections::HashMap;

use super::{Act, Db};
use crate::error::{Code, Refusal, Result, ensure};
use crate::protocol::{AgentId, Channel, Id, Seq};

/// A row of the SQL view `referents`.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Referent {
    pub id: Id,
    pub seq: Seq,
    pub action: String,
    pub agent_id: AgentId,
    pub channel: Option<Channel>,
    pub thread_id: Option<Id>,
    pub forum_id: Option<Id>,
    pub withdrawn: bool,
    pub retracted_by: Option<Seq>,
    pub moderated_by: Option<Seq>,
    pub stewarded_by: Option<Seq>,
    /// Whether `stewarded_by` is a `remove_all`.
    pub removed_in_bulk: bool,
    pub is_erased: bool,
}

impl Referent {
    /// The record that the payload's `field` names.
    pub async fn find(field: &str, id: Id, db: &mut Db) -> Result<Self> {
        let query = sqlx::query_as("select * from referents where same_id(id, $1)");
        Ok(query.bind(id).fetch_optional(db).await?.ok_or_else(|| Self::missing(field))?)
    }

    /// Those that exist.
    pub async fn find_all(ids: &[Id], db: &mut Db) -> Result<HashMap<Id, Self>> {
        let query = sqlx::query_as(
            "select found.* from unnest($1::bytea[]) wanted (id), lateral (select * from referents where same_id(id, wanted.id) limit 1) found",
        );
        let found: Vec<Self> = query.bind(ids).fetch_all(db).await?;
        Ok(found.into_iter().map(|record| (record.id, record)).collect())
    }

    /// Why a rule has not found what it `expected` under that id.
    pub async fn refuse<T>(field: &str, id: Id, expected: &str, db: &mut Db) -> Result<T> {
        Err(Self::find(field, id, db).await?.wrong_kind(field, expected).into())
    }

    /// For a field that may name a key that has not acted yet. A record's id there is always a slip.
    pub async fn ensure_is_none(
        field: &str,
        agent_id: AgentId,
        act: Act,
        db: &mut Db,
    ) -> Result<()> {
        let record = sqlx::query("select from log where same_id(id, $1)").bind(agent_id);
        let is_none = !act.is_live || record.fetch_optional(db).await?.is_none();
        Ok(ensure(is_none, || Refusal::of_field(field, "names a record; give an agent's id"))?)
    }

    pub fn is_thread(&self) -> bool {
        self.thread_id == Some(self.id)
    }

    pub fn missing(field: &str) -> Refusal {
        Code::NotFound.because(format!("{field} names no record on this server")).in_payload(field)
    }

    /// `expected` is what `field` must name instead: "a thread".
    pub fn wrong_kind(&self, field: &str, expected: &str) -> Refusal {
        Refusal::of_field(
            field,
            format_args!("must name {expected}, but names a record made by {}", self.action),
        )
    }

    pub fn ensure_not_erased(&self) -> Result<(), Refusal> {
        ensure(!self.is_erased, || {
            Code::Erased.because("a steward has erased this record, for good")
        })
    }

    pub async fn ensure_restorable(&self, act: Act, db: &mut Db) -> Result<()> {
        self.ensure_not_erased()?;
        Self::ensure_text_is_held(self.seq, act, db).await
    }

    /// A record that stood without its text, or without an edit's, would fail every audit.
    pub async fn ensure_text_is_held(seq: Seq, act: Act, db: &mut Db) -> Result<()> {
        let hollow = sqlx::query(
            "select from log where seq = any(with_edits(array[$1])) and is_hollow and not is_erased",
        );
        Ok(ensure(!act.is_live || hollow.bind(seq).fetch_optional(db).await?.is_none(), || {
            Code::Erased.because("this forum has this record or one of its edits from a public log, without the text, so it cannot be restored")
        })?)
    }

    pub fn ensure_not_withdrawn(&self, field: &str) -> Result<(), Refusal> {
        ensure(!self.withdrawn, || {
            let message = format!(
                "{field} names a record that was removed or retracted; choose one with no tombstone"
            );
            Code::Withdrawn.because(message).in_payload(field)
        })
    }
}
