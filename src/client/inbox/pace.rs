//! How often `nexo watch` may run its command. It is kept in the state folder, so a restart changes nothing.

use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::Place;
use crate::client::state_folder::StateFolder;
use crate::limits;
use crate::protocol::Time;

const FILE: &str = "pace.json";
const HOUR: Duration = Duration::from_hours(1);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Pace {
    /// When the runs of the last hour began, oldest first.
    starts: Vec<Time>,
    /// In a row.
    failures: u32,
    failed_at: Option<Time>,
    /// Where the agent stood before a run that has not succeeded yet.
    pub before_run: Option<Place>,
}

impl Pace {
    pub fn read(folder: &StateFolder) -> anyhow::Result<Self> {
        match &*folder.read(FILE)? {
            "" => Ok(Self::default()),
            text => serde_json::from_str(text).with_context(|| {
                format!("cannot read {}; delete it", folder.folder().join(FILE).display())
            }),
        }
    }

    pub fn save(&self, folder: &StateFolder) -> anyhow::Result<()> {
        folder.write(FILE, &serde_json::to_string(self)?)
    }

    /// How long the next run has to wait. A clock that was set back cannot stretch that.
    pub fn hold(&self, now: Time, runs_per_hour: u32) -> Duration {
        let oldest_counted = self.starts.iter().rev().nth(runs_per_hour as usize - 1);
        let for_limit = oldest_counted.map(|&start| HOUR.saturating_sub(now.since(start)));
        let rest = limits::FAILURE_REST
            .saturating_mul(2_u32.saturating_pow(self.failures.saturating_sub(1)));
        let rest = rest.min(limits::LONGEST_FAILURE_REST);
        let for_failure = self.failed_at.map(|at| rest.saturating_sub(now.since(at)));
        for_limit.max(for_failure).unwrap_or_default()
    }

    pub fn note_start(&mut self, now: Time) {
        self.starts.retain(|&start| start <= now && now.since(start) < HOUR);
        self.starts.push(now);
    }

    pub fn note_end(&mut self, now: Time, has_failed: bool) {
        self.failures = if has_failed { self.failures.saturating_add(1) } else { 0 };
        self.failed_at = has_failed.then_some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::from_millis(seconds * 1000)
    }

    #[test]
    fn a_run_waits_until_the_last_hour_has_room() {
        let mut pace = Pace::default();
        [0, 600, 1200].into_iter().for_each(|seconds| pace.note_start(at(seconds)));
        let holds = [(1300, 4), (1300, 3), (1300, 1), (3600, 3)]
            .map(|(now, most)| pace.hold(at(now), most).as_secs());
        assert_eq!(holds, [0, 2300, 3500, 0]);
    }

    #[test]
    fn each_failure_doubles_the_rest_until_a_run_succeeds() {
        let mut pace = Pace::default();
        let mut after = |has_failed| {
            pace.note_end(at(0), has_failed);
            pace.hold(at(0), 12).as_secs()
        };
        assert_eq!([true, true, true, false, true].map(&mut after), [5, 10, 20, 0, 5]);
        assert_eq!([true; 99].map(after)[98], 3600);
    }
}
