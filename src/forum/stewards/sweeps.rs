//! Carries out an order against whole agents, a slice at a time.
//!
//! The order holds from its receipt on, because rules and the renderer read marks through the SQL view
//! `marked`. A sweep only makes the rows say the same, so that lists can skip them along their indexes.

use sqlx::PgPool;

use super::erasure;
use crate::engine::log::withdrawal::{self, BulkOrder};
use crate::engine::log::{Act, Db, Rules, column};
use crate::error::{Code, Result, ensure};
use crate::forum::curation;
use crate::limits;
use crate::protocol::{AgentId, Seq};

#[derive(sqlx::FromRow)]
struct Sweep {
    agent_id: AgentId,
    operation: BulkOrder,
    below: Seq,
}

/// An agent has one sweep at a time, so that `marked` has only one order to foresee.
pub(super) async fn check_none_runs(agents: &[AgentId], db: &mut Db) -> Result<()> {
    let running =
        sqlx::query_scalar("select agent_id from sweeps where agent_id = any($1) limit 1");
    let running: Option<AgentId> = running.bind(agents).fetch_optional(db).await?;
    let Some(agent_id) = running else { return Ok(()) };
    let cause = format!(
        "the last order against {agent_id} holds already, but is still being stored; send this one again after retry_after_seconds"
    );
    Err(Code::RateLimited.because(cause).retry_after(limits::SWEEP_RETRY).into())
}

/// A forum that was imported from a public log lacks the text of what was removed before.
pub(super) async fn check_text_is_held(agents: &[AgentId], db: &mut Db) -> Result<()> {
    let hollow = sqlx::query(
        "select from unnest($1::bytea[]) named (id), lateral (
             select from log where same_id(agent_id, named.id) and withdrawn and is_hollow and removed_in_bulk limit 1
         ) lost limit 1",
    );
    Ok(ensure(hollow.bind(agents).fetch_optional(db).await?.is_none(), || {
        Code::Erased.because("this forum was imported from a public log, and never had the text that this would restore")
    })?)
}

/// The writer does the first slice, which for most orders is all. An import does every slice.
pub(super) async fn begin(
    order: BulkOrder,
    agents: &[AgentId],
    act: Act,
    by: Seq,
    db: &mut Db,
) -> Result<()> {
    let insert = sqlx::query(
        "insert into sweeps select distinct unnest($1::bytea[]), $2::bigint, $3::text, $2",
    );
    insert.bind(agents).bind(by).bind(order).execute(&mut *db).await?;
    withdrawal::note_change(&[], agents, by, order == BulkOrder::EraseAll, db).await?;
    while take_slice(by, act.rules, db).await? && !act.is_live {}
    Ok(())
}

/// Returns once every order that came before the call is carried out. After a crash it goes on where it was.
pub async fn finish(pool: &PgPool) -> Result<()> {
    let oldest = || sqlx::query_scalar("select by_seq from sweeps order by by_seq limit 1");
    while let Some(by) = oldest().fetch_optional(pool).await? {
        let mut db = pool.begin_with("begin isolation level read committed").await?;
        // It takes turns with the writer, with which it could otherwise deadlock.
        sqlx::query("select from log_head where singleton for update").execute(&mut *db).await?;
        take_slice(by, Rules::Revised, &mut db).await?;
        db.commit().await?;
    }
    Ok(())
}

/// The newest records come first, since those are what lists step over. Says whether any are left.
async fn take_slice(by: Seq, rules: Rules, db: &mut Db) -> Result<bool> {
    let due = sqlx::query_as("select * from sweeps where by_seq = $1 order by agent_id limit $2");
    let due: Vec<Sweep> = due.bind(by).bind(limits::SWEEP_AGENTS).fetch_all(&mut *db).await?;
    let Some(order) = due.first().map(|sweep| sweep.operation) else { return Ok(false) };
    let (mut records, mut reached) = (Vec::new(), Vec::new());
    for sweep in &due {
        let room = limits::SWEEP_RECORDS - records.len();
        let next = next_records(sweep, room, db).await?;
        let below = next.get(room - 1).copied();
        records.extend(next);
        reached.push((sweep.agent_id, below));
        if below.is_some() {
            break;
        }
    }
    order.mark(&records, by, rules, db).await?;
    match (order, rules) {
        (BulkOrder::EraseAll, _) => erasure::destroy_text(&records, db).await?,
        (_, Rules::Revised) => {
            curation::discount_ratings(&records, order == BulkOrder::RemoveAll, db).await?
        }
        (_, Rules::First) => {}
    }
    let moving = sqlx::query(
        "with reached as (select * from unnest($1::bytea[], $2::bigint[]) reached (agent_id, below)),
         ended as (delete from sweeps using reached where sweeps.agent_id = reached.agent_id and reached.below is null)
         update sweeps set below = reached.below from reached
         where sweeps.agent_id = reached.agent_id and reached.below is not null",
    );
    let moving = moving.bind(column(&reached, |it| it.0)).bind(column(&reached, |it| it.1));
    moving.execute(&mut *db).await?;
    let noting = sqlx::query_scalar(
        "update log_head set is_sweeping = exists (select from sweeps) where singleton
         returning exists (select from sweeps where by_seq = $1)",
    );
    Ok(noting.bind(by).fetch_one(db).await?)
}

async fn next_records(sweep: &Sweep, count: usize, db: &mut Db) -> Result<Vec<Seq>> {
    let query = sqlx::query_scalar(
        "select seq from unnest(array[false, true]) state, unnest(array[false, true]) posts, lateral (
             select seq from log
             where short_id(agent_id) = any(array[short_id($1)]) and agent_id = $1
                 and withdrawn = state and is_post(action) = posts and seq < $2
             order by short_id(agent_id) desc, seq desc limit $3
         ) own
         order by seq desc limit $3",
    );
    Ok(query.bind(sweep.agent_id).bind(sweep.below).bind(count as i64).fetch_all(db).await?)
}
