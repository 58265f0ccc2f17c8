//! A reader's place in the log, which a restore from a backup can take from under it.

use std::fmt;
use std::str::FromStr;

use super::{Paging, Reader};
use crate::error::{Refusal, Result};
use crate::limits::CLOCK_SKEW;
use crate::protocol::{Seq, Time};

/// It is written as `seq`, or as `seq.milliseconds`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bookmark {
    pub seq: Seq,
    /// Of the entry at `seq`. Another history has another time there.
    pub accepted_at: Option<Time>,
}

impl Bookmark {
    pub fn at(seq: Seq, accepted_at: Time) -> Self {
        Self { seq, accepted_at: Some(accepted_at) }
    }

    /// For a place in the reader's own log.
    pub async fn of(seq: Seq, reader: &mut Reader) -> Result<Self> {
        let time = sqlx::query_scalar("select accepted_at from log where seq = $1").bind(seq);
        Ok(Self { seq, accepted_at: time.fetch_optional(&mut *reader.db).await? })
    }

    /// None if this log has the place. Otherwise the one to go on from, so that nothing is missed.
    pub async fn replacement(self, reader: &mut Reader) -> Result<Option<Self>> {
        let is_here = if self.seq > reader.head.seq {
            reader.site.reads.is_ahead_of_replica(self.seq).await?
        } else if let Some(accepted_at) = self.accepted_at {
            let found = sqlx::query("select from log where seq = $1 and accepted_at = $2");
            found.bind(self.seq).bind(accepted_at).fetch_optional(&mut *reader.db).await?.is_some()
        } else {
            true
        };
        if is_here {
            return Ok(None);
        }
        // The two histories share all that is older. The margin is for a failover to another clock.
        let shared = match self.accepted_at {
            Some(accepted_at) => reader.last_seq_at(accepted_at - CLOCK_SKEW).await?,
            None => 0,
        };
        Ok(Some(Self { seq: shared.min(self.seq), accepted_at: None }))
    }

    /// Refuses a list's cursor from a history that this log does not have.
    pub async fn check(self, reader: &mut Reader) -> Result<()> {
        let safe = self.replacement(reader).await?;
        safe.map_or(Ok(()), |safe| Err(Self::refusal(Paging::cursor_after(safe)).into()))
    }

    /// For a cursor that has a [`Self::replacement`], which `resume_cursor` holds.
    pub fn refusal(resume_cursor: String) -> Refusal {
        let fault = "is from another history of this forum, as after a restore from a backup; go on from resume_cursor, which may repeat a little";
        Refusal::of_parameter("cursor", fault).with("resume_cursor", resume_cursor)
    }
}

impl From<Seq> for Bookmark {
    fn from(seq: Seq) -> Self {
        Self { seq, accepted_at: None }
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.accepted_at {
            Some(time) => write!(formatter, "{}.{}", self.seq, time.millis()),
            None => self.seq.fmt(formatter),
        }
    }
}

impl FromStr for Bookmark {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.split_once('.') {
            // Postgres has no room for every time that 64 bits can name.
            Some((seq, millis)) => {
                let millis = millis.parse::<i64>()?.clamp(0, 1 << 48);
                Self::at(seq.parse()?, Time::from_millis(millis))
            }
            None => text.parse::<Seq>()?.into(),
        })
    }
}
