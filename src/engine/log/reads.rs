//! Snapshots of the forum, from the primary or from a replica that has caught up.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use sqlx::{PgPool, PgTransaction};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};

use super::Head;
use super::access::AccessState;
use super::fork_guard::ForkGuard;
use crate::error::{Refusal, Result};
use crate::limits;
use crate::protocol::Seq;

/// A read-only transaction in which the whole forum stands still at that head.
pub type Snapshot = (PgTransaction<'static>, Head);

const BEGIN: &str = "begin isolation level repeatable read read only";

pub struct Reads {
    pub primary: PgPool,
    replica: Option<PgPool>,
    /// A replica that failed or lagged is left alone until then.
    replica_rests_until: Mutex<Instant>,
    waiting: Semaphore,
    /// As the head last had it, for the manifest, which needs no database.
    revised_rules_from: AtomicI64,
    /// The newest that any head has shown.
    access: watch::Sender<AccessState>,
    pub(super) fork_guard: ForkGuard,
}

impl Reads {
    pub fn new(primary: PgPool, replica: Option<PgPool>) -> Self {
        Self {
            primary,
            replica,
            replica_rests_until: Mutex::new(Instant::now()),
            waiting: Semaphore::new(limits::QUEUED_READS),
            revised_rules_from: AtomicI64::new(1),
            access: watch::Sender::default(),
            fork_guard: ForkGuard::default(),
        }
    }

    pub async fn head(&self) -> Result<Head> {
        let head = self.fork_guard.read_head(&self.primary).await?;
        self.revised_rules_from.store(head.revised_rules_from, Ordering::Relaxed);
        Ok(self.note_access(head))
    }

    pub fn access(&self) -> AccessState {
        *self.access.borrow()
    }

    pub fn access_changes(&self) -> watch::Receiver<AccessState> {
        self.access.subscribe()
    }

    fn note_access(&self, head: Head) -> Head {
        let seen = AccessState { mode: head.access, version: head.access_version };
        if self.access() != seen {
            self.access.send_if_modified(|known| {
                known.version <= seen.version && std::mem::replace(known, seen) != seen
            });
        }
        head
    }

    /// The newest entry that this server has acknowledged or heard of.
    pub fn newest_seen(&self) -> Seq {
        self.fork_guard.landmark().seq
    }

    pub fn revised_rules_from(&self) -> Seq {
        self.revised_rules_from.load(Ordering::Relaxed)
    }

    pub async fn newest(&self) -> Result<Snapshot> {
        let mut db = self.primary.begin_with(BEGIN).await?;
        let head = self.fork_guard.read_head(&mut *db).await?;
        Ok((db, self.note_access(head)))
    }

    /// One that has all that this server has acknowledged or seen. Under a flood it refuses at once.
    pub async fn recent(&self) -> Result<Snapshot> {
        let overloaded = |_| Refusal::unavailable("the server is overloaded");
        let _place = self.waiting.try_acquire().map_err(overloaded)?;
        match self.on_replica().await {
            Some(snapshot) => Ok(snapshot),
            None => self.newest().await,
        }
    }

    /// For a `seq` that a snapshot lacks: whether that is only because it is a replica's.
    pub async fn is_ahead_of_replica(&self, seq: Seq) -> Result<bool> {
        Ok(self.replica.is_some() && seq <= self.head().await?.seq)
    }

    async fn on_replica(&self) -> Option<Snapshot> {
        let rests_until = || self.replica_rests_until.lock().expect("no holder panics");
        let replica = self.replica.as_ref().filter(|_| *rests_until() <= Instant::now())?;
        // An empty log has nothing by which to know its replica from another forum's.
        let landmark = Some(self.fork_guard.landmark()).filter(|landmark| landmark.seq > 0)?;
        let catching_up = timeout(limits::REPLICA_WAIT, async {
            loop {
                let mut db = replica.begin_with(BEGIN).await.ok()?;
                let head = Head::look_for(landmark, &mut *db).await.ok()?;
                if head.has_landmark {
                    return Some((db, self.note_access(head)));
                }
                drop(db);
                sleep(limits::REPLICA_POLL).await;
            }
        });
        let snapshot = catching_up.await.ok().flatten();
        if snapshot.is_none() {
            let earlier =
                std::mem::replace(&mut *rests_until(), Instant::now() + limits::REPLICA_REST);
            if earlier <= Instant::now() {
                tracing::warn!("the replica is behind or out of reach; reading from the primary");
            }
        }
        snapshot
    }
}
