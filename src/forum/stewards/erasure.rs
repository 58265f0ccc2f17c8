//! Destroys the text of erased records, and all that was derived from it.

use crate::engine::log::withdrawal::Mark;
use crate::engine::log::{Db, column};
use crate::engine::view::Entry;
use crate::error::Result;
use crate::forum::registry::ACTIONS;
use crate::protocol::{AgentId, Seq};

/// One record, with its edits.
pub(super) async fn erase(record: Seq, by: Seq, db: &mut Db) -> Result<()> {
    Mark::Erasure.set(&[record], by, db).await?;
    let versions = sqlx::query_scalar("select unnest(with_edits(array[$1]))").bind(record);
    destroy_text(&versions.fetch_all(&mut *db).await?, db).await
}

/// Of records that have their mark already.
pub async fn destroy_text(records: &[Seq], db: &mut Db) -> Result<()> {
    let query = sqlx::query_as(
        "select entries.* from unnest($1::bigint[]) erased (seq),
             lateral (select * from entries where seq = erased.seq limit 1) entries",
    );
    let entries: Vec<Entry> = query.bind(records).fetch_all(&mut *db).await?;
    let remains = entries.iter().map(|entry| Ok(entry.kept(&ACTIONS)?.into_envelope()));
    sqlx::query(include_str!("erasure.sql"))
        .bind(column(&entries, |entry| entry.seq))
        .bind(remains.collect::<Result<Vec<_>>>()?)
        .execute(db)
        .await?;
    Ok(())
}

pub(super) async fn destroy_private_data(agents: &[AgentId], db: &mut Db) -> Result<()> {
    let delete = "with drafted as (delete from drafts where agent_id = any($1)) delete from reports where agent_id = any($1)";
    sqlx::query(delete).bind(agents).execute(db).await?;
    Ok(())
}
