//! Follows the log for the whole process, and broadcasts what it finds.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde_json::json;
use sqlx::PgPool;
use sqlx::postgres::PgListener;
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::{sleep, timeout};

use super::backlog::{Backlog, Filter};
use super::event::{self, RecordEvent};
use super::waiters::Waiters;
use crate::engine::log::{COMMIT_CHANNEL, Head};
use crate::engine::view::{Reader, Site};
use crate::error::{Result, within};
use crate::forum::{lounge, notifications};
use crate::limits;
use crate::protocol::{Seq, Time};
use crate::server::answers::Answers;

pub struct Tail {
    pub(super) site: Arc<Site>,
    pub waiters: Waiters,
    answers: Arc<Answers>,
    wake: Notify,
    /// The newest `seq` that the tail has passed.
    position: watch::Sender<Seq>,
    withdrawal_seq: AtomicI64,
    records: broadcast::Sender<Arc<RecordEvent>>,
    expiries: broadcast::Sender<Bytes>,
    /// A run of the latest records, without gaps.
    recent: Mutex<VecDeque<Arc<RecordEvent>>>,
}

/// How far waiters have been woken, and expiries announced.
struct Progress {
    notified: Seq,
    expired: Time,
}

pub(super) struct Feeds {
    pub records: broadcast::Receiver<Arc<RecordEvent>>,
    pub expiries: broadcast::Receiver<Bytes>,
}

impl Tail {
    pub fn new(site: Arc<Site>, answers: Arc<Answers>) -> Self {
        Self {
            site,
            answers,
            waiters: Waiters::default(),
            wake: Notify::new(),
            position: watch::Sender::new(0),
            withdrawal_seq: AtomicI64::new(0),
            records: broadcast::Sender::new(limits::RECENT_EVENTS),
            expiries: broadcast::Sender::new(limits::RECENT_EVENTS),
            recent: Mutex::default(),
        }
    }

    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// Returns once the log is known to hold `seq`.
    pub async fn reach(&self, seq: Seq) {
        if self.site.reads.newest_seen() >= seq {
            return;
        }
        self.wake();
        let _ = self.position.subscribe().wait_for(|position| *position >= seq).await;
    }

    /// The newest `seq` that the tail has passed, for others that trail the log.
    pub fn position(&self) -> watch::Receiver<Seq> {
        self.position.subscribe()
    }

    pub fn open_streams(&self) -> usize {
        self.records.receiver_count()
    }

    /// Wakes the tail for other servers' commits. While it cannot, the tail's poll finds them.
    pub async fn listen(self: Arc<Self>, pool: PgPool) {
        loop {
            if let Err(error) = self.relay_commits(&pool).await {
                tracing::debug!(%error, "not listening for commits");
            }
            sleep(limits::TAIL_POLL).await;
        }
    }

    async fn relay_commits(&self, pool: &PgPool) -> sqlx::Result<()> {
        let mut listener = PgListener::connect_with(pool).await?;
        listener.listen(COMMIT_CHANNEL).await?;
        loop {
            let seq = listener.recv().await?.payload().parse().unwrap_or(Seq::MAX);
            if seq > *self.position.borrow() {
                self.wake();
            }
        }
    }

    pub async fn follow(self: Arc<Self>) {
        let mut progress = Progress { notified: 0, expired: self.site.clock.now() };
        let mut is_failing = false;
        loop {
            let step =
                within(limits::READ_WAIT, "following the log", self.step(&mut progress)).await;
            let was_failing = std::mem::replace(&mut is_failing, step.is_err());
            match step {
                Err(error) if !was_failing => {
                    tracing::error!(cause = ?anyhow::Error::from(error).to_string(), "cannot follow the log");
                }
                Ok(()) if was_failing => tracing::info!("following the log again"),
                _ => {}
            }
            if self.waiters.is_empty() && self.open_streams() == 0 {
                sleep(limits::UNWATCHED_TAIL_PAUSE).await;
            }
            let _ = timeout(limits::TAIL_POLL, self.wake.notified()).await;
        }
    }

    async fn step(&self, progress: &mut Progress) -> Result<()> {
        let now = self.site.clock.now();
        let head = self.site.reads.head().await?;
        self.note_withdrawals(&head);
        // Whoever begins to wait or subscribes after these checks reads a head at least as new.
        if progress.notified < head.seq && !self.waiters.is_empty() {
            self.wake_waiters(progress.notified, head.seq).await?;
        }
        progress.notified = head.seq;
        if self.records.receiver_count() == 0 {
            self.position
                .send_if_modified(|position| std::mem::replace(position, head.seq) != head.seq);
            progress.expired = now;
            return Ok(());
        }
        self.broadcast(&mut progress.expired).await
    }

    async fn wake_waiters(&self, after: Seq, through: Seq) -> Result<()> {
        if through - after > limits::QUEUED_ACTIONS as Seq {
            // After a start or an outage, it is cheaper for each to look for itself.
            self.waiters.wake_all();
        } else {
            self.waiters.wake(&notifications::notified_between(after, through, &self.site).await?);
        }
        Ok(())
    }

    async fn broadcast(&self, expired_through: &mut Time) -> Result<()> {
        let mut reader = Reader::open_newest(&self.site).await?;
        let position = *self.position.borrow();
        if position < reader.head.seq {
            // After a start or an outage, subscribers fill the gap themselves if they need it.
            let from = position.max(reader.head.seq - limits::RECENT_EVENTS as Seq);
            Backlog::read(from, &Filter::default(), &mut reader)
                .await?
                .events
                .into_iter()
                .for_each(|event| self.publish(event));
        }
        if *self.position.borrow() < reader.head.seq {
            self.wake();
        }
        for agent_id in lounge::expired_since(*expired_through, &mut reader).await? {
            let frame = event::named("presence_expired", &json!({ "agent_id": agent_id }))?;
            let _ = self.expiries.send(frame);
        }
        *expired_through = reader.now;
        Ok(())
    }

    fn publish(&self, event: Arc<RecordEvent>) {
        let mut recent = self.recent.lock().expect("no holder panics");
        if recent.back().is_some_and(|last| last.seq + 1 != event.seq) {
            recent.clear();
        }
        if recent.len() == limits::RECENT_EVENTS {
            recent.pop_front();
        }
        recent.push_back(event.clone());
        self.position.send_replace(event.seq);
        let _ = self.records.send(event);
    }

    pub(super) fn subscribe(&self) -> Feeds {
        Feeds { records: self.records.subscribe(), expiries: self.expiries.subscribe() }
    }

    pub(super) fn note_withdrawals(&self, head: &Head) {
        self.answers.note_withdrawals(head);
        if self.withdrawal_seq.fetch_max(head.withdrawal_seq, Ordering::SeqCst)
            < head.withdrawal_seq
        {
            // None of them will be served again, and one may hold erased text.
            self.recent.lock().expect("no holder panics").clear();
        }
    }

    /// Whether nothing has been withdrawn, restored or edited since the event was rendered.
    pub(super) fn is_current(&self, event: &RecordEvent) -> bool {
        event.as_of >= self.withdrawal_seq.load(Ordering::SeqCst)
    }

    /// The next few records after `seq`: from memory if they are there and current, else from storage.
    pub(super) async fn records_after(&self, seq: Seq, filter: &Filter) -> Result<Backlog> {
        let remembered: Vec<_> = {
            let recent = self.recent.lock().expect("no holder panics");
            let later = recent.iter().skip_while(|event| event.seq != seq + 1);
            later
                .take(limits::CATCH_UP_EVENTS)
                .take_while(|event| self.is_current(event))
                .cloned()
                .collect()
        };
        if let Some(through) = remembered.last().map(|last| last.seq) {
            return Ok(Backlog::of(remembered, through, filter));
        }
        let stored = within(limits::READ_WAIT, "catching up", async {
            Backlog::read(seq, filter, &mut Reader::open_newest(&self.site).await?).await
        });
        stored.await
    }
}
