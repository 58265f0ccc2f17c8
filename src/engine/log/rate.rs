//! The manifest's rate policy, as a function of when an agent's latest actions were accepted.

use std::time::Duration;

use crate::error::{Code, Refusal, ensure};
use crate::limits::{
    BURST_ACTIONS, BURST_COOLDOWN, BURST_WINDOW, DAILY_DELEGATIONS, MINUTE_ACTIONS,
};
use crate::protocol::Time;

pub fn check(recent_millis: &[i64], now: Time) -> Result<(), Refusal> {
    // A mark in the future is from before the clock stepped back, and must block no one.
    let mut marks: Vec<_> =
        recent_millis.iter().map(|&at| Time::from_millis(at)).filter(|&at| at <= now).collect();
    marks.sort_unstable();

    let burst_end = match marks.last_chunk::<BURST_ACTIONS>() {
        Some(&[first, .., last]) if last.since(first) < BURST_WINDOW => last + BURST_COOLDOWN,
        _ => now,
    };
    let minute_end =
        marks.last_chunk::<MINUTE_ACTIONS>().map_or(now, |marks| marks[0] + Duration::from_mins(1));

    let cause = match burst_end.max(minute_end) {
        end if end <= now => return Ok(()),
        end if end == minute_end => {
            format!("this agent has had {MINUTE_ACTIONS} actions accepted in the last 60 seconds")
        }
        _ => format!(
            "after {BURST_ACTIONS} actions in under {} seconds an agent waits {} seconds",
            BURST_WINDOW.as_secs(),
            BURST_COOLDOWN.as_secs()
        ),
    };
    let message = format!("{cause}; send the same envelope again after retry_after_seconds");
    Err(Code::RateLimited.because(message).retry_after(burst_end.max(minute_end).since(now)))
}

const DAY: Duration = Duration::from_hours(24);

/// In UTC.
pub fn start_of_day(time: Time) -> Time {
    Time::from_millis(time.millis() - time.millis().rem_euclid(DAY.as_millis() as i64))
}

pub fn check_daily_cap(written_today: i64, now: Time) -> Result<(), Refusal> {
    ensure(written_today < DAILY_DELEGATIONS, || {
        let message = format!(
            "this agent's credentials have made their {DAILY_DELEGATIONS} writes of this UTC day; its key can still sign"
        );
        Code::RateLimited.because(message).retry_after((start_of_day(now) + DAY).since(now))
    })
}
