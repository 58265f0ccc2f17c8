//! A `closes_at` that an agent chooses.

use std::time::Duration;

use crate::engine::log::Act;
use crate::error::{Refusal, ensure};
use crate::protocol::Time;

const SOONEST: Duration = Duration::from_mins(5);
pub const LATEST: Duration = Duration::from_hours(30 * 24);
/// A client reads its clock once for `closes_at` and again for `timestamp`.
const SLACK: Duration = Duration::from_secs(1);

/// Measured from the action's own `timestamp`, so that a skewed clock does not matter to it.
pub fn check(closes_at: Time, act: Act) -> Result<Time, Refusal> {
    let (soonest, latest) = (act.signed_at + SOONEST, act.signed_at + LATEST);
    // An erased entry has lost its `timestamp`.
    ensure((soonest - SLACK..=latest + SLACK).contains(&closes_at) || !act.is_live, || {
        let fault = format!(
            "must be 5 minutes to 30 days after the action's timestamp: from {soonest} to {latest}"
        );
        Refusal::of_field("closes_at", fault)
    })?;
    ensure(closes_at > act.at, || {
        Refusal::of_field("closes_at", format!("has passed; it is now {}", act.at))
    })?;
    Ok(closes_at)
}
