//! The newest entry that this process has seen. A database without it has gone back in time, as
//! after a failover to a replica that lagged, and to go on there would fork the log.

use std::sync::Mutex;

use super::Db;
use super::head::{Head, Landmark};
use crate::error::{Refusal, Result};

#[derive(Default)]
pub struct ForkGuard(Mutex<Landmark>);

impl ForkGuard {
    /// Take it before a snapshot begins, or it may be newer than the snapshot.
    pub(super) fn landmark(&self) -> Landmark {
        *self.0.lock().expect("no holder panics")
    }

    /// Only for what the primary has committed.
    pub(super) fn note(&self, landmark: Landmark) {
        let mut newest = self.0.lock().expect("no holder panics");
        if landmark.seq > newest.seq {
            *newest = landmark;
        }
    }

    pub(super) async fn read_head(&self, db: impl sqlx::PgExecutor<'_>) -> Result<Head> {
        let landmark = self.landmark();
        self.vouch(Head::look_for(landmark, db).await?, landmark)
    }

    /// As [`Head::begin`].
    pub(super) async fn begin(&self, db: &mut Db) -> Result<Head> {
        let landmark = self.landmark();
        self.vouch(Head::begin(landmark, db).await?, landmark)
    }

    fn vouch(&self, head: Head, Landmark { seq, .. }: Landmark) -> Result<Head> {
        if !head.has_landmark {
            let cause = format!(
                "the database has lost entry {seq}, which this server has seen, so the server has stopped rather \
                 than fork the log. Its operator must bring the entries back, or restart it to accept the loss"
            );
            return Err(Refusal::unavailable(&cause).into());
        }
        self.note(head.landmark());
        Ok(head)
    }
}
