//! Sets and clears the marks that withhold a record's text. The row stays.

use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Postgres};

use super::{Db, Rules};
use crate::error::Result;
use crate::protocol::{AgentId, KEY_ACTIONS, Seq, choices};

/// A record is withdrawn while its author's, its moderator's or a steward's mark stands. Its edits
/// have the same marks as it has.
#[derive(Debug, Clone, Copy)]
pub enum Mark {
    Retraction,
    Moderator,
    Steward,
    /// A steward's mark that nothing clears.
    Erasure,
}

impl Mark {
    /// `by` is the action that does it. A mark that stands is kept, unless it is that of a `remove_all`.
    pub async fn set(self, records: &[Seq], by: Seq, db: &mut Db) -> Result<()> {
        let setting = match self {
            Self::Retraction => "retracted_by = $1 where retracted_by is null",
            Self::Moderator => "moderated_by = $1 where moderated_by is null",
            Self::Steward => "stewarded_by = $1, removed_in_bulk = false where not is_erased",
            Self::Erasure => ERASING,
        };
        change(setting, "with_edits($2)", by, records).execute(&mut *db).await?;
        note_change(records, &[], by, matches!(self, Self::Erasure), db).await
    }

    pub async fn clear(self, record: Seq, by: Seq, db: &mut Db) -> Result<()> {
        let clearing = match self {
            Self::Retraction | Self::Erasure => unreachable!("these are final"),
            Self::Moderator => "moderated_by = null where moderated_by is not null",
            Self::Steward => "stewarded_by = null, removed_in_bulk = false where not is_erased",
        };
        change(clearing, "with_edits($2)", by, &[record]).execute(&mut *db).await?;
        note_change(&[record], &[], by, false, db).await
    }
}

const ERASING: &str =
    "stewarded_by = $1, removed_in_bulk = false, is_erased = true where not is_erased";

choices! {
    /// What a steward does to all that some agents have published so far.
    #[expect(clippy::enum_variant_names, reason = "these are the names of the operations")]
    pub enum BulkOrder { RemoveAll, RestoreAll, EraseAll }
}

impl BulkOrder {
    /// Changes the rows of some of the records. The SQL view `marked` foresees what this will do.
    pub async fn mark(self, records: &[Seq], by: Seq, rules: Rules, db: &mut Db) -> Result<()> {
        let update = match (self, rules) {
            (Self::RemoveAll, _) => {
                "stewarded_by = $1, removed_in_bulk = true where stewarded_by is null and action <> all($3)"
            }
            (Self::RestoreAll, Rules::First) => {
                "stewarded_by = null, removed_in_bulk = false where stewarded_by is not null"
            }
            (Self::RestoreAll, Rules::Revised) => {
                "stewarded_by = null, removed_in_bulk = false where removed_in_bulk"
            }
            (Self::EraseAll, _) => ERASING,
        };
        let spared: &[&str] = if rules == Rules::First { &KEY_ACTIONS } else { &[] };
        change(update, "$2", by, records).bind(spared).execute(db).await?;
        Ok(())
    }
}

/// One statement, however many records it reaches. `update` follows `update log set`.
fn change<'q>(
    update: &'static str,
    reached: &'static str,
    by: Seq,
    records: &[Seq],
) -> Query<'q, Postgres, PgArguments> {
    let sql = format!(
        "with changed as (update log set {update} and seq = any({reached}) returning seq, withdrawn)
         update listed set withdrawn = changed.withdrawn from changed where listed.seq = changed.seq"
    );
    sqlx::query(AssertSqlSafe(sql)).bind(by).bind(records)
}

/// Tells every cache that the action `by` has changed what these records show, and all those of these agents.
pub async fn note_change(
    records: &[Seq],
    agents: &[AgentId],
    by: Seq,
    is_erasure: bool,
    db: &mut Db,
) -> Result<()> {
    let noting = sqlx::query(
        "with singly as (insert into text_changes select $1, unnest($2::bigint[]) on conflict do nothing),
         in_bulk as (insert into bulk_changes select $1, unnest($3::bytea[]) on conflict do nothing),
         explained as (update log set reason = nullif(envelope::json #>> '{payload,reason}', '') where seq = $1)
         update log_head set withdrawal_seq = $1, erasure_seq = case when $4 then $1 else erasure_seq end
         where singleton",
    );
    noting.bind(by).bind(records).bind(agents).bind(is_erasure).execute(db).await?;
    Ok(())
}
