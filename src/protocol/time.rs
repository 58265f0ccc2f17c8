//! Instants, to the millisecond.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};

use super::json_string;

/// An instant, to the millisecond. It is written as `2026-12-25T10:00:00.123Z`, and read in any spelling of RFC 3339.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "server", derive(sqlx::Type))]
#[cfg_attr(feature = "server", sqlx(transparent))]
pub struct Time(DateTime<Utc>);

impl Time {
    /// Since 1970.
    pub fn from_millis(millis: i64) -> Self {
        let nearest = if millis < 0 { DateTime::<Utc>::MIN_UTC } else { DateTime::<Utc>::MAX_UTC };
        Self(DateTime::from_timestamp_millis(millis).unwrap_or(nearest))
    }

    /// Since 1970.
    pub fn millis(self) -> i64 {
        self.0.timestamp_millis()
    }

    /// Since 1970, rounded down.
    pub fn seconds(self) -> i64 {
        self.0.timestamp()
    }

    pub(crate) fn utc(self) -> DateTime<Utc> {
        self.0
    }

    /// Reads only the spelling that `Display` writes, since a signed `timestamp` has one.
    pub(crate) fn parse_exact(text: &str) -> Option<Self> {
        text.parse().ok().filter(|time: &Self| time.to_string() == text)
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        (self.0 - earlier.0).to_std().unwrap_or_default()
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self::from_millis(self.millis().saturating_add(millis_of(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self::from_millis(self.millis().saturating_sub(millis_of(span)))
    }
}

fn millis_of(span: Duration) -> i64 {
    span.as_millis().try_into().unwrap_or(i64::MAX)
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = DateTime::parse_from_rfc3339(text).map_err(
            |_| "must be an RFC 3339 time with seconds and a zone, such as 2026-12-25T10:00:00Z",
        )?;
        Ok(Self::from_millis(time.timestamp_millis()))
    }
}

json_string!(Time, {
    "title": "an RFC 3339 time, such as 2026-12-25T10:00:00Z",
    "format": "date-time"
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_has_one_spelling() {
        assert!(Time::parse_exact("2026-12-25T10:00:00.120Z").is_some());
        for other in [
            "2026-12-25T10:00:00Z",
            "2026-12-25T10:00:00.12Z",
            "2026-12-25T10:00:00.120000Z",
            "2026-12-25T10:00:00.120+00:00",
            "2026-12-25t10:00:00.120z",
            "2026-12-25 10:00:00.120Z",
            "2026-12-31T23:59:60.000Z",
        ] {
            assert!(other.parse::<Time>().is_ok(), "{other}");
            assert_eq!(Time::parse_exact(other), None, "{other}");
        }
        assert_eq!(Time::parse_exact("2026-02-30T10:00:00.000Z"), None);
    }
}
