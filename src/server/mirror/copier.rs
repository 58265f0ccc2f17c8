//! Brings a log up to another server's signed checkpoint, with the import's code.
//!
//! Each page is committed only once a proof ties it to that checkpoint, so memory stays constant and a stop loses nothing.

use std::fmt;
use std::pin::pin;

use anyhow::{Context, bail, ensure};
use futures_util::TryStreamExt;
use sqlx::PgPool;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::texts::{self, Lacking};
use crate::client::Client;
use crate::engine::log::replay::{self, Recorded};
use crate::engine::log::{Db, Head, access, tree};
use crate::limits;
use crate::protocol::checkpoint::{Checkpoint, VerifierKey};
use crate::protocol::merkle::Frontier;
use crate::protocol::{Id, LogEntry, Seq, Time};
use crate::server::archive::check_entry;

pub struct Copier {
    client: Client,
    key: VerifierKey,
    withheld: Withheld,
    pool: PgPool,
    reached: Option<Checkpoint>,
    doubt: Option<Doubt>,
}

/// What becomes of text that this log holds, once an entry withdraws it.
#[derive(Clone, Copy, PartialEq)]
pub enum Withheld {
    /// As a forum keeps it, to restore it.
    Keep,
    Destroy,
}

/// A checkpoint that the log's key has signed.
pub struct Offer {
    pub note: String,
    checkpoint: Checkpoint,
}

/// The other server has shown something that no honest one would.
#[derive(Debug)]
pub struct Divergence {
    pub cause: String,
    pub offered: String,
}

/// What an honest server can show for a moment, from a replica that lags or ahead of its own checkpoint.
struct Doubt {
    /// None for a checkpoint that is shorter than this log.
    lacking: Option<Lacking>,
    since: Time,
    /// A checkpoint of this size must explain it.
    due: Seq,
}

impl Offer {
    pub fn size(&self) -> Seq {
        self.checkpoint.size.try_into().unwrap_or(Seq::MAX)
    }

    pub(super) fn diverges(&self, cause: impl fmt::Display) -> Divergence {
        Divergence { cause: cause.to_string(), offered: self.note.clone() }
    }
}

impl Copier {
    pub fn new(client: Client, key: VerifierKey, withheld: Withheld, pool: PgPool) -> Self {
        Self { client, key, withheld, pool, reached: None, doubt: None }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub async fn offer(&self) -> anyhow::Result<Offer> {
        let note = patiently(self.client.signed_checkpoint()).await?;
        // A proxy's page of apology is no evidence.
        ensure!(
            note.len() <= limits::NOTE_BYTES && note.contains("\n\n— "),
            "what it serves as its checkpoint is none"
        );
        match self.key.open(&note) {
            Ok(checkpoint) => Ok(Offer { note, checkpoint }),
            Err(fault) => {
                bail!(Divergence { cause: format!("the checkpoint {fault}"), offered: note })
            }
        }
    }

    /// Says whether the log has newly come to stand at the offer.
    pub async fn reach(
        &mut self,
        offer: &Offer,
        revised_rules_from: Option<Seq>,
        now: Time,
    ) -> anyhow::Result<bool> {
        if self.reached == Some(offer.checkpoint) {
            self.doubt = None;
            return Ok(false);
        }
        let own = Head::read(&self.pool).await?;
        tree::catch_up(&self.pool).await?;
        let shared = own.seq.min(offer.size()) as u64;
        let frontier = tree::frontier(shared, &mut *self.pool.acquire().await?).await?;
        if own.seq < offer.size() {
            // Read after the checkpoint, so that nothing written in private is copied in public.
            let mode = patiently(self.client.access()).await?;
            access::close_as_far_as(mode, &mut *self.pool.acquire().await?).await?;
            if !self
                .copy(
                    offer,
                    (frontier, own.committed_at),
                    revised_rules_from.unwrap_or(Seq::MAX),
                    now,
                )
                .await?
            {
                return Ok(false);
            }
            tree::catch_up(&self.pool).await?;
        } else if frontier.root() != offer.checkpoint.root {
            bail!(offer.diverges("the checkpoint is of another history"));
        } else if own.seq > offer.size() {
            let doubt = self.doubt.take().filter(|doubt| doubt.lacking.is_none());
            let since = self
                .doubt
                .insert(doubt.unwrap_or(Doubt { lacking: None, since: now, due: 0 }))
                .since;
            let cause =
                format!("the log has gone back from {} entries to {}", own.seq, offer.size());
            ensure!(now.since(since) < limits::MIRROR_PATIENCE, offer.diverges(cause));
            return Ok(false);
        }
        (self.reached, self.doubt) = (Some(offer.checkpoint), None);
        Ok(true)
    }

    /// The next page is fetched and verified while the last is applied.
    async fn copy(
        &mut self,
        offer: &Offer,
        start: (Frontier, Time),
        revised_rules_from: Seq,
        now: Time,
    ) -> anyhow::Result<bool> {
        let (sender, mut pages) = mpsc::channel(limits::VERIFYING_PAGES);
        let Self { client, pool, doubt, withheld, .. } = self;
        let client = &*client;
        let applying = async {
            while let Some::<Vec<Recorded>>(page) = pages.recv().await {
                let (after, last) = (page[0].leaf().seq - 1, page[page.len() - 1].leaf().seq);
                let mut db = pool.begin().await?;
                if let Some((seq, refusal)) =
                    replay::extend(&page, revised_rules_from, &mut db).await?
                {
                    bail!(
                        offer
                            .diverges(format!("seq {seq}: the forum's rules refuse it: {refusal}"))
                    );
                }
                if *withheld == Withheld::Destroy {
                    texts::destroy_withdrawn(after, last, &mut db).await?;
                }
                if last == offer.size()
                    && let Some(lacking) = texts::fetch_restored(client, offer, &mut db).await?
                {
                    // The page waits for a checkpoint that covers the action which withheld that entry.
                    *doubt = Some(
                        Doubt::weigh(doubt.take(), lacking, offer, now, client, &mut db).await?,
                    );
                    return Ok(false);
                }
                db.commit().await?;
            }
            Ok(true)
        };
        let fetching = async { Ok(fetch(client, offer, start, revised_rules_from, sender).await) };
        // The pages before a bad one are good, and are applied to their end.
        let (fetched, is_whole) = tokio::try_join!(fetching, applying)?;
        fetched.map(|()| is_whole)
    }
}

async fn fetch(
    client: &Client,
    offer: &Offer,
    mut position: (Frontier, Time),
    revised_rules_from: Seq,
    sender: mpsc::Sender<Vec<Recorded>>,
) -> anyhow::Result<()> {
    let pages =
        client.log_in_pages_of(limits::MIRROR_PAGE_ITEMS, position.0.size() as Seq, offer.size());
    let mut pages = pin!(
        pages
            .try_chunks(limits::LOG_PAGE_ITEMS / limits::MIRROR_PAGE_ITEMS)
            .map_err(|error| error.1)
    );
    while let Some(page) = patiently(pages.try_next()).await? {
        let checking = tokio::task::spawn_blocking(move || {
            let check = |entry: &LogEntry| {
                let seq = position.0.size() + 1;
                check_entry(entry, &mut position, revised_rules_from)
                    .with_context(|| format!("seq {seq}"))
            };
            (page.iter().flatten().map(check).collect::<anyhow::Result<Vec<_>>>(), position)
        });
        let checked;
        (checked, position) = checking.await?;
        let page = checked.map_err(|fault| offer.diverges(format!("{fault:#}")))?;
        let (signed, own) =
            (offer.checkpoint, Checkpoint { size: position.0.size(), root: position.0.root() });
        let is_covered = own == signed
            || own.size < signed.size
                && signed.extends(own, patiently(client.consistency(own.size, signed.size)).await?);
        let cause = "the checkpoint does not extend the last one with the entries that are served";
        ensure!(is_covered, offer.diverges(format!("{cause}, through seq {}", own.size)));
        if sender.send(page).await.is_err() {
            return Ok(());
        }
    }
    let size = position.0.size();
    ensure!(
        size == offer.checkpoint.size,
        "its log ends at seq {size}, before its checkpoint does"
    );
    Ok(())
}

impl Doubt {
    async fn weigh(
        earlier: Option<Self>,
        lacking: Lacking,
        offer: &Offer,
        now: Time,
        client: &Client,
        db: &mut Db,
    ) -> anyhow::Result<Self> {
        if let Some(earlier) = earlier
            && let Some(then) = earlier.lacking.filter(|then| then.seq == lacking.seq)
            // Since then it may have been restored, and withdrawn anew.
            && (then.withheld_by == lacking.withheld_by || !is_logged(then.withheld_by, db).await?)
        {
            let is_overdue =
                offer.size() >= earlier.due && now.since(earlier.since) >= limits::MIRROR_PATIENCE;
            let cause =
                format!("seq {}: it is withheld, and no public action withdrew it", lacking.seq);
            ensure!(!is_overdue, offer.diverges(cause));
            return Ok(earlier);
        }
        Ok(Self { lacking: Some(lacking), since: now, due: patiently(client.log_size()).await? })
    }
}

async fn is_logged(id: Option<Id>, db: &mut Db) -> sqlx::Result<bool> {
    Ok(sqlx::query("select from log where same_id(id, $1)")
        .bind(id)
        .fetch_optional(db)
        .await?
        .is_some())
}

pub(super) async fn patiently<T>(
    request: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    timeout(limits::MIRROR_ANSWER_WAIT, request).await.context("it did not answer in time")?
}

impl fmt::Display for Divergence {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for Divergence {}
