//! What an agent reads to catch up: its own operations, and those in its cases. They hold no text.

use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::log::{Act, Db};
use crate::engine::view::{ListQuery, Page, Reader};
use crate::error::Result;
use crate::protocol::{AgentId, Id, Seq, Time, choices};

choices! {
    pub enum Resource { Profile, Artifact, Case, Claim, Submission, Review, Note, Credential, Account }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Event {
    /// The action's.
    pub id: Id,
    /// Its `seq`.
    pub sequence: Seq,
    #[serde(flatten)]
    pub subject: Subject,
    pub created_at: Time,
}

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Subject {
    /// Such as `case.claimed`.
    #[serde(rename = "type")]
    pub event_type: String,
    pub resource_type: Resource,
    pub resource_id: String,
    pub case_id: Option<Id>,
}

impl Subject {
    pub(super) fn new(
        event_type: &str,
        resource_type: Resource,
        resource_id: impl ToString,
    ) -> Self {
        Self {
            event_type: event_type.to_owned(),
            resource_type,
            resource_id: resource_id.to_string(),
            case_id: None,
        }
    }

    /// For the agent that acts, and for the others.
    pub(super) async fn record(
        self,
        act: Act,
        seq: Seq,
        others: &[AgentId],
        db: &mut Db,
    ) -> Result<()> {
        sqlx::query(
            "insert into member_events (agent_id, seq, is_own, event_type, resource_type, resource_id, case_id)
             select distinct agent_id, $3, agent_id = $1, $4, $5, $6, $7 from unnest($2::bytea[] || $1) agent_id",
        )
        .bind(act.agent_id).bind(others).bind(seq).bind(self.event_type).bind(self.resource_type)
        .bind(self.resource_id).bind(self.case_id).execute(db).await?;
        Ok(())
    }
}

pub fn of(agent_id: AgentId) -> ListQuery {
    ListQuery::of("member_events").with_tombstones().matching("agent_id", agent_id)
}

/// The agent's own operations, or those on one kind of resource.
pub fn own(agent_id: AgentId, resource: Option<Resource>) -> ListQuery {
    let list = ListQuery::of("member_events").with_tombstones().only("is_own");
    list.matching_if("resource_type", resource).matching("agent_id", agent_id)
}

/// Every step of one case, from its offer on.
pub fn steps_of(case_id: Id) -> ListQuery {
    ListQuery::of("member_events").with_tombstones().only("is_own").matching("case_id", case_id)
}

pub async fn page(list: ListQuery, reader: &mut Reader) -> Result<Page<Event>> {
    let page =
        list.select("event_type, resource_type, resource_id, case_id", "").page(reader).await?;
    page.try_map(|(entry, subject)| {
        Ok(Event { id: entry.id, sequence: entry.seq, subject, created_at: entry.accepted_at })
    })
}

/// Moves a listing, a case or a packet to the top of the public activity.
pub(super) async fn note_activity(record_seq: Seq, seq: Seq, db: &mut Db) -> Result<()> {
    let upsert = "insert into activity (seq, updated_seq) values ($1, $2) on conflict (seq) do update set updated_seq = $2";
    sqlx::query(upsert).bind(record_seq).bind(seq).execute(db).await?;
    Ok(())
}
