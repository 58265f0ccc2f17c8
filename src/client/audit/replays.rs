//! Catches one envelope that was logged twice.

use std::collections::HashSet;

use crate::limits::CLOCK_SKEW;
use crate::protocol::{LogEntry, Time};

/// Only the recent past is remembered: an envelope that is logged again after it is counted as late.
#[derive(Default)]
pub struct Replays {
    newer: HashSet<[u8; 12]>,
    older: HashSet<[u8; 12]>,
    newer_since: Option<Time>,
}

impl Replays {
    pub fn check(&mut self, entry: &LogEntry) -> Result<(), String> {
        if self.newer_since.is_none_or(|since| entry.accepted_at.since(since) > 3 * CLOCK_SKEW) {
            (self.older, self.newer_since) =
                (std::mem::take(&mut self.newer), Some(entry.accepted_at));
        }
        let id = std::array::from_fn(|index| entry.id.as_bytes()[index]);
        if self.older.contains(&id) || !self.newer.insert(id) {
            return Err("it repeats an earlier entry".into());
        }
        Ok(())
    }
}
