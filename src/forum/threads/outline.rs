//! How one page of a long thread stands to the rest of it.

use std::collections::HashMap;

use crate::engine::log::Db;
use crate::error::Result;
use crate::limits;
use crate::protocol::{Id, Seq};

/// The answers to one reply that lie beyond a page.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct LaterAnswers {
    parent_seq: Seq,
    /// Counted up to one page's worth.
    pub count: i64,
    pub first_id: Id,
}

/// With the thread cut into pages of `size`, the first reply on the page of the last reply up to `seq`.
pub async fn page_start(thread_id: Id, seq: Seq, size: usize, db: &mut Db) -> Result<Option<Seq>> {
    let query = sqlx::query_scalar(
        "select first.seq
         from (
             select * from replies where thread_seq = any(array[(select seq from log where same_id(id, $1))]) and seq <= $2
             order by thread_seq desc, seq desc limit 1
         ) found, lateral (
             select seq from replies where thread_seq = any(array[found.thread_seq]) and seq <= found.seq
             order by thread_seq desc, seq desc offset (found.ordinal - 1) % $3 limit 1
         ) first",
    );
    Ok(query.bind(thread_id).bind(seq).bind(size as i64).fetch_optional(db).await?)
}

impl LaterAnswers {
    /// By the `seq` of each of a page's replies that has any.
    pub async fn to(page: &[Seq], db: &mut Db) -> Result<HashMap<Seq, Self>> {
        let query = sqlx::query_as(
            "select parent_seq, count, (select id from log where seq = first) as first_id
             from unnest($1::bigint[]) page (parent_seq), lateral (
                 select count(*), min(seq) as first
                 from (select seq from replies where parent_seq = page.parent_seq and seq > $2 order by seq limit $3) later
             ) later
             where count > 0",
        );
        let query = query.bind(page).bind(page.last()).bind(limits::SITE_POSTS as i64);
        Ok(query.fetch_all(db).await?.into_iter().map(|it: Self| (it.parent_seq, it)).collect())
    }
}

/// Each later entry that changes what `view=thread` shows, with its thread. Withdrawals and edits may be missing.
pub async fn changes_after(seq: Seq, db: &mut Db) -> Result<Vec<(Seq, Id)>> {
    let query = sqlx::query_as(
        "select seq, thread_id from log where seq > $1 and thread_id || '' is not null
         union all
         select ratings.seq, thread_id
         from ratings, lateral (select thread_id from log where log.seq = target_seq limit 1) target
         where ratings.seq > $1 and thread_id is not null",
    );
    Ok(query.bind(seq).fetch_all(db).await?)
}
