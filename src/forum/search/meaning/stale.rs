//! Drops the vectors of text that was edited or erased, whether or not this server has a model.

use sqlx::PgPool;

use super::embedder::LOCK;
use crate::error::Result;
use crate::limits;

/// Returns once all that were stale before the call are gone. An empty row stands in for each, which tells every
/// server to let go of its copy.
pub async fn forget_stale_vectors(pool: &PgPool) -> Result<()> {
    let any = || sqlx::query("select from stale_vectors order by seq limit 1");
    while any().fetch_optional(pool).await?.is_some() {
        let mut db = pool.begin_with("begin isolation level read committed").await?;
        // Whoever holds it may have read the old text, and be about to store its vectors.
        sqlx::query("select pg_advisory_xact_lock($1)").bind(LOCK).execute(&mut *db).await?;
        let forgetting = sqlx::query(
            "with stale as (
                 delete from stale_vectors where seq in (select seq from stale_vectors order by seq limit $1) returning seq
             ),
             gone as (delete from search_vectors using stale where search_vectors.seq = stale.seq returning model, stale.seq)
             insert into search_vectors (model, seq, vectors) select distinct model, seq, ''::bytea from gone",
        );
        forgetting.bind(limits::INDEX_BATCH as i64).execute(&mut *db).await?;
        db.commit().await?;
    }
    Ok(())
}
