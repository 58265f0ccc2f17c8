//! Keeps the index in step with the log, off the write path. Its progress is committed with its
//! work, so after a crash it carries on where it was.

use std::fmt::Write;
use std::sync::Arc;

use sqlx::PgPool;

use super::words;
use crate::engine::log::{Db, column};
use crate::engine::view::{Entry, Site};
use crate::error::{Error, Result};
use crate::limits;
use crate::protocol::Seq;
use crate::protocol::schema::PeerText;

/// A match in one of these fields ranks higher.
const HEADINGS: [&str; 3] = ["title", "label", "tags"];

/// New words wait in the index's pending list, and are then merged in at once. A longer one is
/// merged less often, and is read whole by each search for a rare word.
const BEGIN: &str = "begin isolation level read committed; set local synchronous_commit = off;
    set local gin_pending_list_limit = '8MB'; set local work_mem = '32MB'";

pub struct Indexer {
    site: Arc<Site>,
    pool: PgPool,
}

impl Indexer {
    pub fn new(site: Arc<Site>, pool: PgPool) -> Self {
        Self { site, pool }
    }

    /// Returns once the index has all that was committed before the call.
    pub async fn catch_up(&self) -> Result<()> {
        while self.step().await? {}
        Ok(())
    }

    /// Indexes one batch, and says whether it was a full one.
    async fn step(&self) -> Result<bool> {
        let mut db = self.pool.begin_with(BEGIN).await?;
        let progress = "select search_progress.seq, least(log_head.seq, search_progress.seq + $1)
                        from search_progress join log_head using (singleton) where singleton for update of search_progress";
        let (after, through): (Seq, Seq) =
            sqlx::query_as(progress).bind(limits::INDEX_BATCH).fetch_one(&mut *db).await?;
        let through = through.max(after);

        // A record that is withdrawn while we read it is queued again by that commit.
        let changed = self.forget_changed(&mut db).await?;
        let was_full =
            through - after == limits::INDEX_BATCH || changed.len() as i64 >= limits::INDEX_BATCH;
        let seqs: Vec<_> =
            changed.into_iter().filter(|&seq| seq <= after).chain(after + 1..=through).collect();
        if !seqs.is_empty() {
            self.add(&seqs, &mut db).await?;
            sqlx::query("update search_progress set seq = $1 where singleton")
                .bind(through)
                .execute(&mut *db)
                .await?;
        }
        db.commit().await?;
        Ok(was_full)
    }

    /// Takes the records that were withdrawn or restored out of the index, and returns them.
    async fn forget_changed(&self, db: &mut Db) -> Result<Vec<Seq>> {
        let query = sqlx::query_scalar(
            "with changed as (
                 delete from text_changes where seq = any(array(select distinct seq from text_changes order by seq limit $1))
                 returning seq
             ),
             forgotten as (delete from search_documents where seq in (select seq from changed))
             select distinct seq from changed",
        );
        Ok(query.bind(limits::INDEX_BATCH).fetch_all(db).await?)
    }

    async fn add(&self, seqs: &[Seq], db: &mut Db) -> Result<()> {
        let searched =
            self.site.actions.iter().filter(|spec| spec.is_searched).map(|spec| spec.name);
        let query = sqlx::query_as(
            "select entries.* from unnest($1::bigint[]) wanted (seq), lateral (select * from entries where seq = wanted.seq limit 1) entries
             where action = any($2) and tombstone is null",
        );
        let entries: Vec<Entry> =
            query.bind(seqs).bind(searched.collect::<Vec<_>>()).fetch_all(&mut *db).await?;
        let site = self.site.clone();
        // Splitting a batch of long texts would hold up every request on this thread.
        let splitting = tokio::task::spawn_blocking(move || {
            let document =
                |entry: &Entry| Ok(tsvector(&entry.render_any(&site)?.peer_texts(&site)));
            (entries.iter().map(document).collect::<Result<Vec<_>>>(), entries)
        });
        let (documents, entries) =
            splitting.await.map_err(|panic| Error::Internal(panic.into()))?;
        sqlx::query(
            "insert into search_documents (seq, agent_id, channel, words)
             select seq, agent_id, channel, words::tsvector
             from unnest($1::bigint[], $2::bytea[], $3::text[], $4::text[]) new (seq, agent_id, channel, words)",
        )
        .bind(column(&entries, |entry| entry.seq))
        .bind(column(&entries, |entry| entry.agent_id))
        .bind(column(&entries, |entry| entry.channel))
        .bind(documents?)
        .execute(db)
        .await?;
        Ok(())
    }
}

fn tsvector(texts: &[PeerText]) -> String {
    let (mut vector, mut position) = (String::new(), 0);
    for PeerText { field, text } in texts {
        let weight =
            if HEADINGS.iter().any(|heading| field.starts_with(heading)) { "A" } else { "" };
        let words = words::split(text);
        for (index, word) in
            words.iter().enumerate().take(limits::INDEXED_WORDS.saturating_sub(position))
        {
            position += 1;
            let pair = words.get(index + 1).and_then(|next| words::pair(&word.text, &next.text));
            for lexeme in [&word.text].into_iter().chain(&pair) {
                let _ = write!(vector, "'{lexeme}':{position}{weight} ");
            }
        }
        // A gap, so that no phrase runs from one field into the next.
        position += 1;
    }
    vector
}
