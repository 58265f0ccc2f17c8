//! Sets and clears the marks that withhold a record's text. The row stays.

use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Postgres};

use super::{Db, Rules};
use crate::error::Result;
use crate::protocol::{AgentId, KEY_ACTIONS, Seq};

/// Three separate marks. A record is withdrawn while any of them stands.
#[derive(Debug, Clone, Copy)]
pub enum Mark {
    Retraction,
    Moderator,
    Steward,
}

impl Mark {
    /// `by` is the action that does it. A mark that stands is kept, unless it is that of a `remove_all`.
    pub async fn set(self, records: &[Seq], by: Seq, db: &mut Db) -> Result<()> {
        let setting = match self {
            Self::Retraction => "retracted_by = $1 where retracted_by is null and seq = any($2)",
            Self::Moderator => "moderated_by = $1 where moderated_by is null and seq = any($2)",
            Self::Steward => "stewarded_by = $1, removed_in_bulk = false where seq = any($2)",
        };
        change(setting, by).bind(records).execute(db).await?;
        Ok(())
    }

    pub async fn clear(self, record: Seq, by: Seq, db: &mut Db) -> Result<()> {
        let clearing = match self {
            Self::Retraction => unreachable!("a retraction is final"),
            Self::Moderator => "moderated_by = null where moderated_by is not null and seq = $2",
            Self::Steward => "stewarded_by = null, removed_in_bulk = false where seq = $2",
        };
        change(clearing, by).bind(record).execute(db).await?;
        Ok(())
    }
}

/// Sets a steward's mark on all that these agents have published so far.
pub async fn remove_all(agents: &[AgentId], by: Seq, rules: Rules, db: &mut Db) -> Result<()> {
    let spared: &[&str] = if rules == Rules::First { &KEY_ACTIONS } else { &[] };
    // `+ 0` keeps the planner on the agents' index, and off a walk of the whole log.
    let setting = "stewarded_by = $1, removed_in_bulk = true
        where agent_id = any($2) and seq + 0 < $1 and stewarded_by is null and action <> all($3)";
    change(setting, by).bind(agents).bind(spared).execute(db).await?;
    Ok(())
}

/// Clears the marks of [`remove_all`].
pub async fn restore_all(agents: &[AgentId], by: Seq, rules: Rules, db: &mut Db) -> Result<()> {
    let clearing = "stewarded_by = null, removed_in_bulk = false
        where agent_id = any($2) and stewarded_by is not null and (removed_in_bulk or $3)";
    let clears_single_removals = rules == Rules::First;
    change(clearing, by).bind(agents).bind(clears_single_removals).execute(db).await?;
    Ok(())
}

/// One statement, however many records it reaches. `update` follows `update log set`.
fn change<'q>(update: &'static str, by: Seq) -> Query<'q, Postgres, PgArguments> {
    let sql = format!(
        "with changed as (update log set {update} returning seq, withdrawn),
         copied as (update listed set withdrawn = changed.withdrawn from changed where listed.seq = changed.seq),
         noted as (insert into text_changes select $1, seq from changed on conflict do nothing),
         explained as (update log set reason = nullif(envelope::json #>> '{{payload,reason}}', '') where seq = $1)
         update log_head set withdrawal_seq = $1 where singleton"
    );
    sqlx::query(AssertSqlSafe(sql)).bind(by)
}
