//! Answers that were rendered before, and that the log has not outdated since.
//!
//! None is served on trust. Each use waits for a look at the log that began after the request came, so it is as fresh
//! as a snapshot of its own would be. Requests that wait together share one look.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tokio::sync::Mutex;

use crate::engine::log::Head;
use crate::engine::view::{Basis, Site};
use crate::error::{Error, Refusal, Result};
use crate::forum::threads::outline;
use crate::limits;
use crate::protocol::{Id, Seq};

#[derive(Clone)]
pub struct Answer {
    pub body: Bytes,
    pub basis: Basis,
    /// Of the snapshot that it was rendered in.
    pub head: Head,
}

pub struct Answers {
    site: Arc<Site>,
    kept: Cache<String, Answer, ByBytes>,
    /// The newest entry that has changed each thread. Threads whose ids begin alike share a place, which keeps it bounded.
    thread_changes: Box<[AtomicI64]>,
    /// The newest entry that has withdrawn, restored or edited text.
    withdrawal: AtomicI64,
    /// The newest entry that came among too many to note their threads.
    unnoted: AtomicI64,
    looks_begun: AtomicU64,
    last_look: Mutex<Look>,
}

#[derive(Default)]
struct Look {
    number: u64,
    head: Option<Result<Head, Refusal>>,
    /// The changes up to this entry are noted.
    through: Seq,
}

impl Answers {
    pub fn new(site: Arc<Site>) -> Self {
        Self {
            site,
            kept: Cache::with_weighter(limits::KEPT_ANSWERS, limits::KEPT_ANSWER_BYTES, ByBytes),
            thread_changes: (0..=u16::MAX).map(|_| AtomicI64::new(0)).collect(),
            withdrawal: AtomicI64::new(0),
            unnoted: AtomicI64::new(0),
            looks_begun: AtomicU64::new(0),
            last_look: Mutex::default(),
        }
    }

    /// `key` must hold all of the request that the answer depends on.
    pub async fn find(&self, key: &str) -> Result<Option<Bytes>> {
        let Some(answer) = self.kept.get(key).filter(|it| !self.is_outdated(it)) else {
            return Ok(None);
        };
        let head = self.look().await?;
        let holds = match &answer.basis {
            Basis::Past | Basis::Thread(_) => true,
            Basis::Everything(times) => {
                answer.head.seq >= head.seq
                    && times.contains(&self.site.clock.now().max(head.committed_at))
            }
        };
        Ok((holds && !self.is_outdated(&answer)).then_some(answer.body))
    }

    pub fn keep(&self, key: String, answer: Answer) {
        // A sweep changes counts without an entry of its own.
        if answer.head.is_sweeping {
            return;
        }
        self.kept.insert(key.clone(), answer.clone());
        if self.is_outdated(&answer) {
            self.kept.remove(&key);
        }
    }

    /// Forgets every answer after a withdrawal, a restoration or an edit, since one may hold erased text.
    pub fn note_withdrawals(&self, head: &Head) {
        let seq = head.withdrawal_seq;
        if self.withdrawal.fetch_max(seq, SeqCst) < seq {
            self.kept.retain(|_, answer| answer.head.seq >= seq);
        }
    }

    fn is_outdated(&self, answer: &Answer) -> bool {
        let own_change = match answer.basis {
            Basis::Past => 0,
            Basis::Thread(id) => self.change_of(id).load(SeqCst).max(self.unnoted.load(SeqCst)),
            Basis::Everything(_) => self.unnoted.load(SeqCst),
        };
        answer.head.seq < own_change.max(self.withdrawal.load(SeqCst))
    }

    fn change_of(&self, thread_id: Id) -> &AtomicI64 {
        let [first, second, ..] = thread_id.first_half();
        &self.thread_changes[usize::from(u16::from_be_bytes([first, second]))]
    }

    /// A head that was read after this call began, with every change up to it noted.
    async fn look(&self) -> Result<Head> {
        let begun_before = self.looks_begun.load(SeqCst);
        let mut last = self.last_look.lock().await;
        if let Some(head) = last.head.clone().filter(|_| last.number > begun_before) {
            return Ok(head?);
        }
        let number = self.looks_begun.fetch_add(1, SeqCst) + 1;
        let head = self.note_changes(&mut last.through).await.map_err(Error::into_refusal);
        (last.number, last.head) = (number, Some(head.clone()));
        Ok(head?)
    }

    async fn note_changes(&self, through: &mut Seq) -> Result<Head> {
        let (mut db, head) = self.site.reads.recent().await?;
        self.note_withdrawals(&head);
        if head.seq - *through > limits::NOTED_CHANGES {
            self.unnoted.fetch_max(head.seq, SeqCst);
        } else if head.seq > *through {
            for (seq, thread_id) in outline::changes_after(*through, &mut db).await? {
                self.change_of(thread_id).fetch_max(seq, SeqCst);
            }
        }
        *through = head.seq.max(*through);
        Ok(head)
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<String, Answer> for ByBytes {
    fn weight(&self, key: &String, answer: &Answer) -> u64 {
        (key.len() + answer.body.len()) as u64
    }
}
