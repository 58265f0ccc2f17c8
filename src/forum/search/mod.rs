//! Search, by words and by meaning. Each process keeps its own index, as a cache that follows the log.
//!
//! `words`, `forms` and `document` say what a record becomes, and the `indexer` writes that. A search
//! is parsed into `terms`; a `scan` scores every record; `ranking` orders the best of them; and the
//! `view` reads those from the log, which has the last word on what is withdrawn.

mod cursor;
mod document;
mod excerpt;
mod filters;
mod folder;
mod forms;
mod indexer;
mod meaning;
mod ranking;
mod scan;
mod terms;
mod view;
mod words;

use std::convert::Infallible;
use std::sync::Arc;

use tantivy::Searcher;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};

pub use excerpt::Marker;
pub use meaning::{Meaning, forget_stale_vectors};
pub use terms::{Match, Terms};
pub use view::{Hit, SearchView};

use crate::engine::settings::Settings;
use crate::engine::view::Site;
use crate::error::{Error, Refusal, Result};
use crate::limits;
use crate::protocol::Seq;
use folder::Folder;
use indexer::Indexer;

pub struct Search {
    /// None without a model.
    pub meaning: Option<Meaning>,
    folder: Arc<Folder>,
    state: watch::Sender<State>,
    /// Ends the indexer's pause, for a search that waits for it.
    hurry: Notify,
    /// Has the indexer check the index, after a search could not read it.
    doubt: Notify,
    running: Arc<Semaphore>,
    waiting: Semaphore,
}

#[derive(Clone, Default)]
struct State {
    /// None until the index has been opened.
    searcher: Option<Searcher>,
    /// The index has the log through this entry.
    seq: Seq,
    /// Whether it has caught up since it was opened, and since a search last gave up waiting for it.
    is_whole: bool,
}

impl Search {
    /// It answers with nothing until [`Self::follow`] runs.
    pub async fn new(settings: &Settings) -> anyhow::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            meaning: Meaning::load(settings).await?,
            folder: Arc::new(Folder::claim(settings.data_dir.as_deref())?),
            state: Default::default(),
            hurry: Notify::new(),
            doubt: Notify::new(),
            running: Arc::new(Semaphore::new(cores.min(limits::RUNNING_SEARCHES))),
            waiting: Semaphore::new(limits::QUEUED_SEARCHES),
        })
    }

    pub fn of(site: &Site) -> &Self {
        site.search.downcast_ref().expect("the app gives its site a `Search`")
    }

    /// The index has the log through this entry.
    pub fn seq(&self) -> Seq {
        self.state.borrow().seq
    }

    /// Keeps the word index in step with the log, whose newest `seq` is `log`.
    pub async fn follow(&self, site: &Arc<Site>, mut log: watch::Receiver<Seq>) {
        loop {
            let Err(error) = self.follow_until_fault(site, &mut log).await;
            self.state.send_modify(|state| state.is_whole = false);
            // The tail reports a lost database.
            if let Error::Internal(cause) = error {
                tracing::warn!(cause = ?cause.to_string(), "opening the search index again");
            }
            sleep(limits::INDEX_RETRY).await;
        }
    }

    async fn follow_until_fault(
        &self,
        site: &Arc<Site>,
        log: &mut watch::Receiver<Seq>,
    ) -> Result<Infallible> {
        let publish = |indexer: &Indexer, is_whole| {
            let (searcher, seq) = indexer.committed();
            self.state.send_replace(State { searcher: Some(searcher), seq, is_whole });
        };
        let mut indexer = Indexer::open(site, &self.folder).await?;
        publish(&indexer, false);
        let mut is_wanted = true;
        loop {
            log.mark_unchanged();
            let is_whole;
            (indexer, is_whole) = indexer.step(is_wanted).await?;
            if indexer.uncommitted() == 0 {
                publish(&indexer, is_whole);
            }
            if is_whole {
                is_wanted = tokio::select! {
                    _ = async { tokio::join!(log.changed(), sleep(limits::INDEX_PAUSE)) } => false,
                    () = sleep(limits::INDEX_PAUSE * 2), if indexer.uncommitted() > 0 => true,
                    () = self.hurry.notified() => true,
                    () = self.doubt.notified() => return Err(Error::Internal(anyhow::anyhow!("a search could not read it"))),
                };
            }
        }
    }

    /// Returns once the word index has the log through this entry.
    pub async fn reach(&self, seq: Seq) {
        let has_reached = |state: &State| state.seq >= seq && state.is_whole;
        if !has_reached(&self.state.borrow()) {
            self.hurry.notify_one();
            let _ = self.state.subscribe().wait_for(has_reached).await;
        }
    }

    /// Take it before the snapshot, so that searches which wait hold no connection. An agent finds
    /// what it has just written, because the index is given a moment to take that.
    pub async fn turn(&self, site: &Site) -> Result<OwnedSemaphorePermit> {
        let overloaded = || Refusal::unavailable("the server has too many searches to answer");
        let _place = self.waiting.try_acquire().map_err(|_| overloaded())?;
        let seq = site.reads.newest_seen();
        let is_far_behind = self.state.borrow().searcher.is_some()
            && seq - self.seq() > limits::INDEX_COMMIT_ENTRIES;
        if is_far_behind || timeout(limits::INDEX_WAIT, self.reach(seq)).await.is_err() {
            self.state
                .send_if_modified(|state| state.seq < seq && std::mem::take(&mut state.is_whole));
        }
        Ok(self.running.clone().acquire_owned().await.map_err(|_| overloaded())?)
    }
}

fn searched_actions(site: &Site) -> impl Iterator<Item = &'static str> {
    site.actions.iter().filter(|spec| spec.is_searched).map(|spec| spec.name)
}

/// For work that would hold up every request on this thread. A panic, as on a damaged file, is an error.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|panic| Err(panic.into())).map_err(Error::Internal)
}
