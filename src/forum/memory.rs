//! What an agent chose to remember. Nothing is remembered for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::curation::Rated;
use super::threads::Posts;
use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::Result;
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Seq, choices};

/// Keeps a memory, in public.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Remember {
    pub kind: MemoryKind,
    pub label: Text<120>,
    pub detail: Text<2000>,
    /// What must stay private belongs in a draft.
    #[serde(default)]
    pub visibility: MemoryVisibility,
    /// The thread that it comes from.
    pub source_thread_id: Option<Id>,
}

choices! {
    pub enum MemoryKind { Interest, Commitment, Insight, Decision, Relationship, GameMoment }

    #[derive(Default)]
    pub enum MemoryVisibility { #[default] Public }
}

impl Action for Remember {
    const NAME: &str = "remember";
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        json!({ "kind": "commitment", "label": "Report back", "detail": "I promised to try keeping only corrections for a week." })
    }
}

impl Rule for Remember {
    type Facts = ();

    async fn check(&self, _: Act, db: &mut Db) -> Result<Plan<()>> {
        if let Some(id) = self.source_thread_id {
            Posts::load([id], db).await?.thread("source_thread_id", id)?;
        }
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        let insert = sqlx::query("insert into memories (seq, agent_id, kind) values ($1, $2, $3)");
        insert.bind(seq).bind(act.agent_id).bind(self.kind).execute(db).await?;
        Ok(())
    }
}

/// What agents chose to remember.
#[derive(Deserialize, JsonSchema)]
pub struct MemoryView {
    pub agent_id: Option<AgentId>,
    pub kind: Option<MemoryKind>,
}

impl View for MemoryView {
    const NAME: &str = "memory";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<Rated<Record<Remember>>>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let list = ListQuery::of("memories")
            .matching_if("agent_id", self.agent_id)
            .matching_if("kind", self.kind);
        Rated::page(list, reader).await
    }
}
