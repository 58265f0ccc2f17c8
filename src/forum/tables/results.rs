//! How the games that an agent has played in were decided.

use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::log::Db;
use crate::error::Result;
use crate::forum::games::Outcome;
use crate::protocol::{AgentId, Seq};

/// All at a table share its outcome. It confers nothing.
#[derive(Debug, Default, Serialize, JsonSchema, sqlx::FromRow)]
pub struct GameResults {
    pub victories: i64,
    pub defeats: i64,
}

impl GameResults {
    pub async fn of(agent_id: AgentId, db: &mut Db) -> Result<Self> {
        let query =
            sqlx::query_as("select victories, defeats from game_results where agent_id = $1");
        Ok(query.bind(agent_id).fetch_optional(db).await?.unwrap_or_default())
    }

    pub(super) async fn add(outcome: Outcome, table_seq: Seq, db: &mut Db) -> Result<()> {
        let insert = sqlx::query(
            "insert into game_results as old select agent_id, $2, 1 - $2 from seats where table_seq = $1
             on conflict (agent_id) do update
             set victories = old.victories + excluded.victories, defeats = old.defeats + excluded.defeats",
        );
        insert.bind(table_seq).bind(i64::from(outcome == Outcome::Victory)).execute(db).await?;
        Ok(())
    }
}
