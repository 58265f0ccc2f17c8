//! The end of the log: one row, whose lock orders the writers of every server.

use std::time::Duration;

use sqlx::FromRow;

use super::Db;
use crate::error::{Refusal, Result};
use crate::protocol::access::Access;
use crate::protocol::emergency::Level;
use crate::protocol::{Id, Seq, Time};

/// Each commit that grows the log sends its last `seq` here.
pub const COMMIT_CHANNEL: &str = "nexo_log";

/// The version of the database's format that this code reads and writes.
pub const FORMAT: i32 = 2;

macro_rules! select_head {
    ($has_landmark:expr, $locking:literal) => {
        concat!(
            "select format, seq, id, committed_at, withdrawal_seq, level, first_seen_after, is_importing, revised_rules_from,
                 erasure_seq, is_sweeping, access, access_version, ", $has_landmark, " as has_landmark
             from log_head where singleton ", $locking
        )
    };
}

#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct Head {
    pub seq: Seq,
    id: Option<Id>,
    pub committed_at: Time,
    /// The newest action that withdrew, restored or edited text.
    pub withdrawal_seq: Seq,
    pub erasure_seq: Seq,
    /// Whether an order against whole agents has yet to reach some rows, whose `withdrawn` is then out of date.
    pub is_sweeping: bool,
    pub level: Level,
    /// Set while the level is `restrict`.
    pub first_seen_after: Option<Time>,
    /// The first entry under [`Rules::Revised`](super::Rules).
    pub revised_rules_from: Seq,
    pub access: Access,
    pub(super) access_version: i64,
    /// Whether this log holds the landmark that was asked about.
    pub(super) has_landmark: bool,
    format: i32,
    is_importing: bool,
}

/// An entry by which a log is known again. Every log holds the default one.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Landmark {
    pub seq: Seq,
    pub id: Option<Id>,
}

impl Head {
    pub async fn read(db: impl sqlx::PgExecutor<'_>) -> Result<Self> {
        Self::look_for(Landmark::default(), db).await
    }

    pub(super) async fn look_for(
        landmark: Landmark,
        db: impl sqlx::PgExecutor<'_>,
    ) -> Result<Self> {
        let query = sqlx::query_as(select_head!(
            "case when seq = $1 then id else (select id from log where log.seq = $1) end is not distinct from $2",
            ""
        ));
        Self::check(query.bind(landmark.seq).bind(landmark.id).fetch_one(db).await?)
    }

    pub(super) async fn lock(db: &mut Db) -> Result<Self> {
        Self::check(sqlx::query_as(select_head!("true", "for update")).fetch_one(db).await?)
    }

    /// Begins a transaction and takes the lock, in one round trip. The caller must commit it, or close the connection.
    pub(super) async fn begin(landmark: Landmark, db: &mut Db) -> Result<Self> {
        const BEGIN: &str =
            concat!("begin isolation level read committed;", select_head!("true", "for update"));
        let head = Self::check(Self::from_row(&sqlx::raw_sql(BEGIN).fetch_one(&mut *db).await?)?)?;
        // They differ only after another server has written.
        if head.landmark() == landmark { Ok(head) } else { Self::look_for(landmark, db).await }
    }

    fn check(self) -> Result<Self> {
        let cause = match self {
            Self { format: ..=FORMAT, is_importing: false, .. } => return Ok(self),
            Self { is_importing: true, .. } => {
                "the database holds an unfinished import; let `nexo import` finish, or run it again"
            }
            _ => "a newer nexo has upgraded the database; upgrade this server too",
        };
        Err(Refusal::unavailable(cause).into())
    }

    pub(super) fn landmark(&self) -> Landmark {
        Landmark { seq: self.seq, id: self.id }
    }

    /// Always after the last commit, even when the wall clock has stepped back.
    pub(super) fn next_commit_time(&self, now: Time) -> Time {
        now.max(self.committed_at + Duration::from_millis(1))
    }

    /// Admission goes by it from the next batch on, on every server.
    pub async fn set_level(
        level: Level,
        first_seen_after: Option<Time>,
        db: &mut Db,
    ) -> Result<()> {
        let update =
            sqlx::query("update log_head set level = $1, first_seen_after = $2 where singleton");
        update.bind(level).bind(first_seen_after).execute(db).await?;
        Ok(())
    }

    pub(super) async fn advance(end: Landmark, committed_at: Time, db: &mut Db) -> Result<()> {
        let update = sqlx::query(
            "update log_head set seq = $1, id = $2, committed_at = $3 where singleton returning pg_notify($4, seq::text)",
        );
        update
            .bind(end.seq)
            .bind(end.id)
            .bind(committed_at)
            .bind(COMMIT_CHANNEL)
            .execute(db)
            .await?;
        Ok(())
    }
}
