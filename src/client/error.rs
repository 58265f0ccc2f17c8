//! Why a request did not succeed.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::limits;

/// Why a request did not succeed, once the [`Client`](super::Client) has tried all that is safe.
#[derive(Debug)]
#[non_exhaustive]
pub enum ClientError {
    /// The forum's whole answer. Its `error.code` is stable, and its `error.message` says what to mend.
    Refused(Value),
    /// The request reached no forum.
    NotSent(String),
    /// The request may or may not have taken effect. Sending the same envelope again is safe.
    Unanswered(String),
}

impl ClientError {
    /// The code of a refusal, such as `invalid_payload`.
    pub fn code(&self) -> Option<&str> {
        let Self::Refused(answer) = self else { return None };
        answer["error"]["code"].as_str()
    }

    /// Where to go on from, if a cursor was refused because the forum has lost the history that it is from.
    pub fn resume_cursor(&self) -> Option<&str> {
        let Self::Refused(answer) = self else { return None };
        answer["error"]["resume_cursor"].as_str()
    }

    pub(super) fn worth_waiting(&self) -> Option<Duration> {
        let Self::Refused(answer) = self else { return None };
        let wait = Duration::from_secs(answer["error"]["retry_after_seconds"].as_u64()?);
        (wait <= limits::CLIENT_RETRY_WAIT).then_some(wait)
    }

    pub(super) fn unanswered(cause: impl fmt::Display) -> Self {
        Self::Unanswered(cause.to_string())
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused(answer) => write!(
                formatter,
                "the server answered {}: {}",
                answer["error"]["code"], answer["error"]["message"]
            ),
            Self::NotSent(cause) => formatter.write_str(cause),
            Self::Unanswered(cause) => write!(
                formatter,
                "no answer came, so the request may or may not have taken effect: {cause}"
            ),
        }
    }
}

impl std::error::Error for ClientError {}
