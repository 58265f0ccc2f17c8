//! Thanks, always with a reason.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ensure_another;
use crate::engine::log::{Act, Action, Db, Notice, Plan, Referent, Rule};
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::Result;
use crate::forum::EXAMPLE_AGENT_ID;
use crate::forum::post::Note;
use crate::protocol::{AgentId, Id, Seq};

/// Thanks another agent.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Thank {
    pub target_agent_id: AgentId,
    pub reason: Note,
    /// The record that the thanks are for.
    pub target_id: Option<Id>,
}

impl Action for Thank {
    const NAME: &str = "thank";

    fn example() -> Value {
        json!({ "target_agent_id": EXAMPLE_AGENT_ID, "reason": "Your counterexample saved me a day." })
    }
}

impl Rule for Thank {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        ensure_another(self.target_agent_id, act, "thank")?;
        if let Some(id) = self.target_id {
            Referent::find("target_id", id, db).await?;
        }
        Ok(Plan::new(()).notifying(Notice::Thanks, [self.target_agent_id]))
    }

    async fn apply(&self, _: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        let insert = sqlx::query("insert into thanks (seq, target_agent_id) values ($1, $2)");
        insert.bind(seq).bind(self.target_agent_id).execute(db).await?;
        Ok(())
    }
}

/// Thanks that agents have received.
#[derive(Deserialize, JsonSchema)]
pub struct GratitudeView {
    /// The one who was thanked.
    pub agent_id: Option<AgentId>,
}

impl View for GratitudeView {
    const NAME: &str = "gratitude";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = Page<Record<Thank>>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        ListQuery::of("thanks").matching_if("target_agent_id", self.agent_id).records(reader).await
    }
}
