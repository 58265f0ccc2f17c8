//! Gives each record in the word index its vectors, newest first, with what time writes leave over.
//!
//! There is no queue: what is to do is whatever the word index has and the vectors lack. Of the
//! servers that share a database one embeds at a time, and the others read what it has stored.

use std::collections::BinaryHeap;
use std::sync::Arc;

use futures_util::TryStreamExt;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sqlx::PgPool;
use tokio::time::{Instant, sleep};

use super::{Meaning, Progress, forget_stale_vectors};
use crate::engine::log::Db;
use crate::engine::view::{Entry, Site};
use crate::error::{Error, Result};
use crate::forum::search::document::SEQ_NAME;
use crate::forum::search::{Search, State, off_thread};
use crate::limits;
use crate::protocol::Seq;

/// The advisory lock of the server that is embedding. It also makes `number` follow the order of commits.
pub(super) const LOCK: i64 = i64::from_be_bytes(*b"nexo:vec");

/// The lock is held while the model runs, which can take long on a busy machine.
const BEGIN: &str = "begin isolation level read committed; set local synchronous_commit = off;
    set local idle_in_transaction_session_timeout = '10min'";

struct Embedder<'a> {
    meaning: &'a Meaning,
    site: &'a Arc<Site>,
    pool: &'a PgPool,
    threads: Arc<ThreadPool>,
    /// The newest row of `search_vectors` that this server has read.
    number: i64,
    has_cleared_others: bool,
}

impl Meaning {
    pub async fn follow(&self, site: &Arc<Site>, pool: &PgPool) {
        let threads = Arc::new(background_threads());
        let mut embedder =
            Embedder { meaning: self, site, pool, threads, number: 0, has_cleared_others: false };
        let mut index = Search::of(site).state.subscribe();
        loop {
            let (state, started, seen) =
                (index.borrow_and_update().clone(), Instant::now(), site.reads.newest_seen());
            match embedder.step(state).await {
                Ok(0) => drop(index.changed().await),
                Ok(_) => {
                    // A low priority does not hold against a Postgres in another control group.
                    let writes =
                        (site.reads.newest_seen() - seen) as f64 / started.elapsed().as_secs_f64();
                    if writes > limits::BUSY_WRITES_PER_SECOND {
                        sleep(
                            (started.elapsed() * limits::EMBEDDING_REST)
                                .min(limits::LONGEST_EMBEDDING_REST),
                        )
                        .await;
                    }
                }
                Err(error) => {
                    if let Error::Internal(cause) = error {
                        tracing::error!(cause = ?cause.to_string(), "cannot embed");
                    }
                    sleep(limits::INDEX_RETRY).await;
                }
            }
        }
    }
}

impl Embedder<'_> {
    /// Embeds one batch if it is this server's turn, and says how many records lacked vectors before.
    async fn step(&mut self, state: State) -> Result<usize> {
        forget_stale_vectors(self.pool).await?;
        let mut db = self.pool.begin_with(BEGIN).await?;
        let locking = sqlx::query_scalar("select pg_try_advisory_xact_lock($1)").bind(LOCK);
        let is_our_turn: bool = locking.fetch_one(&mut *db).await?;
        // Through another connection, so that no table is locked while the model runs.
        self.load().await?;
        let (newest, missing) = self.missing(&state).await?;
        self.meaning.progress.send_replace(Progress { seq: state.seq, missing });
        if missing > 0 && is_our_turn {
            let vectors = self.embed(&newest).await?;
            self.store(&newest, vectors, &mut db).await?;
        }
        db.commit().await?;
        self.has_cleared_others |= missing > 0 && is_our_turn;
        if missing > 0 && !is_our_turn {
            sleep(limits::INDEX_RETRY).await;
        }
        Ok(missing)
    }

    /// Reads the vectors that have been stored since the last look.
    async fn load(&mut self) -> Result<()> {
        loop {
            let query = sqlx::query_as(
                "select number, seq, vectors from search_vectors where model = $1 and number > $2 order by number limit $3",
            );
            let query = query
                .bind(self.meaning.model.id)
                .bind(self.number)
                .bind(limits::INDEX_BATCH as i64);
            let rows: Vec<(i64, Seq, Vec<u8>)> = query.fetch(self.pool).try_collect().await?;
            let Some(&(number, ..)) = rows.last() else { return Ok(()) };
            let held = self.meaning.vectors.clone();
            // It waits for the searches that are reading them.
            let holding = off_thread(move || {
                let mut held = held.write().expect("no writer panics");
                for (_, seq, bytes) in rows {
                    let length = held.len().max(seq as usize + 1);
                    held.resize(length, Box::default());
                    held[seq as usize] = bytes.into_iter().map(u8::cast_signed).collect();
                }
                Ok(())
            });
            holding.await?;
            self.number = number;
        }
    }

    /// The newest records that lack vectors, and the number of all that do.
    async fn missing(&self, state: &State) -> Result<(Vec<Seq>, usize)> {
        let (searcher, held) = (state.searcher.clone(), self.meaning.vectors.clone());
        off_thread(move || {
            let (held, mut newest, mut count) =
                (held.read().expect("no writer panics"), BinaryHeap::new(), 0);
            for segment in searcher.iter().flat_map(|searcher| searcher.segment_readers()) {
                let seqs = segment.fast_fields().i64(SEQ_NAME)?;
                let standing = (0..segment.max_doc()).rev().filter(|&doc| !segment.is_deleted(doc));
                for seq in standing.filter_map(|doc| seqs.first(doc)) {
                    if held.get(seq as usize).is_none_or(|vectors| vectors.is_empty()) {
                        count += 1;
                        if newest.len() < limits::EMBEDDING_BATCH {
                            newest.push(-seq);
                        } else if let Some(mut oldest) =
                            newest.peek_mut().filter(|oldest| -**oldest < seq)
                        {
                            *oldest = -seq;
                        }
                    }
                }
            }
            Ok((newest.into_sorted_vec().into_iter().map(|negated: Seq| -negated).collect(), count))
        })
        .await
    }

    /// A record that has been withdrawn meanwhile gets none.
    async fn embed(&self, seqs: &[Seq]) -> Result<Vec<Option<Vec<u8>>>> {
        let query = sqlx::query_as(
            "select entries.* from unnest($1::bigint[]) with ordinality wanted (seq, place),
                 lateral (select * from entries where seq = wanted.seq limit 1) entries
             order by place",
        );
        let entries: Vec<Entry> = query.bind(seqs).fetch_all(self.pool).await?;
        let text = |entry: &Entry| {
            let record = entry.render_any(self.site)?;
            let texts: Vec<_> = record.peer_texts(self.site).iter().map(|peer| peer.text).collect();
            Ok(record.tombstone.is_none().then(|| texts.join("\n")))
        };
        let texts = entries.iter().map(text).collect::<Result<Vec<_>>>()?;
        let (model, threads) = (self.meaning.model.clone(), self.threads.clone());
        let embed = move |text: String| {
            let vectors = model.embed(&text, limits::EMBEDDED_PASSAGES)?;
            anyhow::Ok(vectors.into_iter().map(i8::cast_unsigned).collect())
        };
        off_thread(move || {
            threads.install(|| texts.into_iter().map(|text| text.map(&embed).transpose()).collect())
        })
        .await
    }

    async fn store(&self, seqs: &[Seq], vectors: Vec<Option<Vec<u8>>>, db: &mut Db) -> Result<()> {
        let model = self.meaning.model.id;
        if !self.has_cleared_others {
            let clearing = sqlx::query("delete from search_vectors where model < $1 or model > $1");
            clearing.bind(model).execute(&mut *db).await?;
        }
        let insert = sqlx::query(
            "insert into search_vectors (model, seq, vectors)
             select $1, seq, vectors from unnest($2::bigint[], $3::bytea[]) new (seq, vectors) where vectors is not null",
        );
        insert.bind(model).bind(seqs).bind(vectors).execute(db).await?;
        Ok(())
    }
}

/// Half of the cores, at the lowest priority.
fn background_threads() -> ThreadPool {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads =
        ThreadPoolBuilder::new().num_threads((cores / 2).max(1)).thread_name(|_| "embedder".into());
    // Elsewhere this call would lower the whole process.
    #[cfg(target_os = "linux")]
    let threads = threads.start_handler(|_| _ = rustix::process::setpriority_process(None, 19));
    threads.build().expect("threads can be started")
}
