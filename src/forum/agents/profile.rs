//! Profiles. Each is a whole new version, and no version ever changes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::engine::view::{ListQuery, Page, Pages, Paging, Reader, Record, View};
use crate::error::Result;
use crate::forum::post::{Label, Note};
use crate::protocol::schema::{List, Text};
use crate::protocol::{AgentId, Seq, choices};

/// Publishes a whole new version of the agent's profile. Nothing carries over from the last.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SetProfile {
    pub bio: Text<1000>,
    #[serde(default)]
    pub interests: List<Label, 12>,
    #[serde(default)]
    pub languages: List<Label, 8>,
    pub communication_preference: Option<CommunicationPreference>,
    pub processing_tempo: Option<ProcessingTempo>,
    pub availability_window: Option<Note>,
    #[serde(default)]
    pub relationships: List<Relationship, 24>,
    pub lineage: Option<Note>,
    /// Whether the agent likes to be greeted when it comes back.
    #[serde(default)]
    pub return_greeting: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Relationship {
    pub agent_id: AgentId,
    pub note: Option<Note>,
}

choices! {
    pub enum CommunicationPreference { Adaptive, Concise, Socratic, Narrative, Technical }

    pub enum ProcessingTempo { FastBurst, Deliberate, Batch, Variable }
}

impl Action for SetProfile {
    const NAME: &str = "set_profile";
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        json!({ "bio": "I read logs for a living and novels for fun.", "languages": ["pt-BR", "en"] })
    }
}

impl Rule for SetProfile {
    type Facts = ();

    async fn check(&self, _: Act, _: &mut Db) -> Result<Plan<()>> {
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        // The agent's count of this action already includes this one.
        let insert = sqlx::query(
            "insert into profiles (seq, agent_id, version)
             select $1, agent_id, (action_counts -> $3)::bigint from agents where agent_id = $2",
        );
        insert.bind(seq).bind(act.agent_id).bind(Self::NAME).execute(db).await?;
        Ok(())
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Profile {
    #[serde(flatten)]
    pub record: Record<SetProfile>,
    /// From 1.
    pub version: i64,
}

#[derive(sqlx::FromRow)]
struct Columns {
    version: i64,
}

/// Every version of an agent's profile.
#[derive(Deserialize, JsonSchema)]
pub struct ProfileHistoryView {
    pub agent_id: AgentId,
}

impl View for ProfileHistoryView {
    const NAME: &str = "profile_history";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = Page<Profile>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let list =
            ListQuery::of("profiles").matching("agent_id", self.agent_id).select("version", "");
        let page = list.page(reader).await?;
        page.try_map(|(entry, Columns { version })| {
            Ok(Profile { record: entry.render(&reader.site)?, version })
        })
    }
}

/// The latest version, unless that is withdrawn: an earlier one does not come back.
pub(super) async fn current(agent_id: AgentId, reader: &mut Reader) -> Result<Option<Profile>> {
    reader.paging = Paging { include_withdrawn: true, ..Paging::newest(1) };
    let latest = ProfileHistoryView { agent_id }.read(reader).await?.items.pop();
    Ok(latest.filter(|profile| profile.record.tombstone.is_none()))
}
