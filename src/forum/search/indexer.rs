//! Writes the word index. Each commit says how far the index has followed which log, so after a
//! crash it carries on from there, and one that does not fit the log is thrown away.

use std::sync::Arc;
use std::time::Instant;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy, NoMergePolicy};
use tantivy::{Index, IndexReader, IndexWriter, ReloadPolicy, Searcher};

use super::document::{self, Analyzer, Key, Tokens};
use super::folder::Folder;
use super::{off_thread, searched_actions};
use crate::engine::log::Action;
use crate::engine::view::{Entry, Reader, Site};
use crate::error::Result;
use crate::forum::agents::SetProfile;
use crate::limits;
use crate::protocol::{Id, Seq, Time};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Position {
    layout: u32,
    /// The records through this one are in the index.
    seq: Seq,
    /// The log's newest entry at that time. The index has every withdrawal and restoration through it.
    head: Option<(Seq, Id, Time)>,
    /// Whether the files may still hold the words of an erased record.
    #[serde(default)]
    has_erased_words: bool,
}

pub struct Indexer {
    site: Arc<Site>,
    writer: IndexWriter,
    reader: IndexReader,
    analyzer: Analyzer,
    position: Position,
    has_changed: bool,
    /// The `seq` that the last commit reached, and when.
    last_commit: (Seq, Instant),
}

impl Indexer {
    pub async fn open(site: &Arc<Site>, folder: &Arc<Folder>) -> Result<Self> {
        // While the database is away, there is no point in reading the whole index.
        site.reads.head().await?;
        let (own_site, own_folder) = (site.clone(), folder.clone());
        let cause =
            match off_thread(move || Self::of(Index::open_in_dir(own_folder.index())?, own_site))
                .await
            {
                Ok(stored) if stored.follows_this_log().await? => return Ok(stored),
                Ok(_) => "it was made from another log".to_owned(),
                Err(error) => format!("{error:?}").lines().next().unwrap_or_default().to_owned(),
            };
        if folder.index().exists() {
            tracing::warn!(?cause, "building the search index again");
        }
        let (site, folder) = (site.clone(), folder.clone());
        off_thread(move || {
            folder.empty()?;
            Self::of(Index::create_in_dir(folder.index(), document::schema())?, site)
        })
        .await
    }

    fn of(index: Index, site: Arc<Site>) -> anyhow::Result<Self> {
        let stored = index.load_metas()?;
        let position = match stored.payload {
            Some(position) => serde_json::from_str(&position)?,
            None => Position { layout: document::LAYOUT, ..Default::default() },
        };
        ensure!(position.layout == document::LAYOUT, "another version of nexo made it");
        ensure!(
            stored.schema == document::schema() && index.validate_checksum()?.is_empty(),
            "it is damaged"
        );
        index.tokenizers().register(document::TOKENIZER_NAME, Tokens::default());
        let options =
            IndexWriterOptions::builder().memory_budget_per_thread(limits::INDEX_MEMORY_BYTES);
        Ok(Self {
            site,
            writer: index.writer_with_options(options.num_merge_threads(1).build())?,
            reader: index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?,
            analyzer: Analyzer::default(),
            position,
            has_changed: false,
            last_commit: (position.seq, Instant::now()),
        })
    }

    async fn follows_this_log(&self) -> Result<bool> {
        let Some((seq, id, accepted_at)) = self.position.head else { return Ok(true) };
        let found = sqlx::query("select from log where seq = $1 and id = $2 and accepted_at = $3");
        let found =
            found.bind(seq).bind(id).bind(accepted_at).fetch_optional(&self.site.reads.primary);
        Ok(found.await?.is_some())
    }

    /// The index as it was last committed, and the `seq` through which it has the log.
    pub fn committed(&self) -> (Searcher, Seq) {
        (self.reader.searcher(), self.last_commit.0)
    }

    /// Entries that it has taken, and that no search finds yet.
    pub fn uncommitted(&self) -> i64 {
        self.position.seq - self.last_commit.0
    }

    /// Takes what is new in one snapshot of the log, or as much as one commit should. Says whether
    /// that was all. Unless a commit `is_wanted`, it may leave that for later.
    pub async fn step(mut self, is_wanted: bool) -> Result<(Self, bool)> {
        let mut reader = Reader::open_newest(&self.site).await?;
        let Position { seq: after, head: known, .. } = self.position;
        let (head, known) = (reader.head, known.map_or(0, |known| known.0));
        if head.seq == self.last_commit.0 && !self.position.has_erased_words {
            return Ok((self, true));
        }
        if head.withdrawal_seq > known && after > 0 {
            let changes = sqlx::query_scalar(
                "select seq from text_changes where by_seq > $1 and seq + 0 <= $2
                 union all select seq from bulk_changes join log on same_id(log.agent_id, bulk_changes.agent_id) where by_seq > $1 and seq + 0 <= $2",
            );
            self.position.has_erased_words |= head.erasure_seq > known;
            let mut changed: Vec<Seq> =
                changes.bind(known).bind(after).fetch_all(&mut *reader.db).await?;
            changed.sort_unstable();
            changed.dedup();
            for seqs in changed.chunks(limits::INDEX_BATCH) {
                seqs.iter().for_each(|&seq| _ = self.writer.delete_term(document::seq_term(seq)));
                self.has_changed = true;
                self = self.add(restored(seqs, &mut reader).await?).await?;
            }
        }
        let through = head.seq.min(after + limits::INDEX_COMMIT_ENTRIES);
        let mut starts = (after..through).step_by(limits::INDEX_BATCH);
        let mut fetch = async || {
            let Some(start) = starts.next() else { return Ok(None) };
            entries(start, through.min(start + limits::INDEX_BATCH as Seq), &mut reader)
                .await
                .map(Some)
        };
        // Postgres reads the next batch while this process splits the last.
        let mut next = fetch().await?;
        while let Some(batch) = next {
            (self, next) = tokio::try_join!(self.add(batch), fetch())?;
        }
        let newest =
            sqlx::query_as("select seq, id, accepted_at from log where seq = $1").bind(head.seq);
        self.position = Position {
            seq: through,
            head: Some(newest.fetch_one(&mut *reader.db).await?),
            ..self.position
        };
        drop(reader);
        let is_due = self.uncommitted() >= limits::UNCOMMITTED_INDEX_ENTRIES
            || self.last_commit.1.elapsed() >= limits::INDEX_COMMIT_WAIT;
        if is_wanted || is_due || head.withdrawal_seq > known {
            self = off_thread(|| self.commit()?.purge()).await?;
        }
        Ok((self, through == head.seq))
    }

    async fn add(mut self, entries: Vec<Entry>) -> Result<Self> {
        off_thread(move || {
            if self.analyzer.known_words() > limits::REMEMBERED_STEMS {
                self.analyzer = Analyzer::default();
            }
            for entry in &entries {
                let record = entry
                    .render::<Map<String, Value>>(&self.site)
                    .map_err(|error| anyhow::anyhow!("{error:?}"))?;
                let own_key =
                    (entry.action == SetProfile::NAME).then_some(Key::ProfileOf(entry.agent_id));
                own_key.iter().for_each(|key| _ = self.writer.delete_term(key.term()));
                if record.tombstone.is_none() {
                    let texts = record.peer_texts(&self.site);
                    self.writer.add_document(self.analyzer.document(entry, &texts, own_key))?;
                }
                self.has_changed = true;
            }
            Ok(self)
        })
        .await
    }

    /// A deleted document's words stay in its segment until that is written anew.
    fn purge(self) -> anyhow::Result<Self> {
        if !self.position.has_erased_words {
            return Ok(self);
        }
        let (index, position) = (self.writer.index().clone(), self.position);
        self.writer.wait_merging_threads()?;
        let mut fresh = Self::of(index.clone(), self.site)?;
        fresh.writer.set_merge_policy(Box::new(NoMergePolicy));
        let segments = index.searchable_segment_metas()?.into_iter();
        let tainted: Vec<_> = segments.filter(|it| it.has_deletes()).map(|it| it.id()).collect();
        for segment in tainted {
            fresh.writer.merge(&[segment]).wait()?;
        }
        fresh.writer.garbage_collect_files().wait()?;
        fresh.writer.set_merge_policy(Box::new(LogMergePolicy::default()));
        (fresh.position, fresh.has_changed) =
            (Position { has_erased_words: false, ..position }, true);
        fresh.commit()
    }

    fn commit(mut self) -> anyhow::Result<Self> {
        if std::mem::take(&mut self.has_changed) {
            let mut commit = self.writer.prepare_commit()?;
            commit.set_payload(&serde_json::to_string(&self.position)?);
            commit.commit()?;
            self.reader.reload()?;
        }
        self.last_commit = (self.position.seq, Instant::now());
        Ok(self)
    }
}

async fn entries(after: Seq, through: Seq, reader: &mut Reader) -> Result<Vec<Entry>> {
    // `|| ''` keeps the planner on the range of `seq`.
    let query = sqlx::query_as(
        "select * from entries where seq > $1 and seq <= $2 and action || '' = any($3) order by seq",
    );
    let actions: Vec<_> = searched_actions(&reader.site).collect();
    Ok(query.bind(after).bind(through).bind(actions).fetch_all(&mut *reader.db).await?)
}

/// Those of these records that belong in the index again. A profile that has a later one does not.
async fn restored(seqs: &[Seq], reader: &mut Reader) -> Result<Vec<Entry>> {
    let query = sqlx::query_as(
        "select entries.*
         from unnest($1::bigint[]) changed (seq), lateral (select * from entries where seq = changed.seq limit 1) entries
         where tombstone is null and action = any($2) and (action <> $3 or entries.seq = (
             select max(seq + 0) from profiles where profiles.agent_id = entries.agent_id
         ))",
    );
    let actions: Vec<_> = searched_actions(&reader.site).collect();
    Ok(query.bind(seqs).bind(actions).bind(SetProfile::NAME).fetch_all(&mut *reader.db).await?)
}
