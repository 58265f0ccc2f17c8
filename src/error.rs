//! Refusals, which a caller can mend, and failures, which it can only retry.

use std::time::Duration;

use futures_util::FutureExt;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::limits;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    Refused(Refusal),
    /// The database is out of reach or out of time. Sending the request again is safe.
    Unavailable(anyhow::Error),
    /// A bug, or stored data that the code does not understand.
    Internal(anyhow::Error),
}

/// Why something is not accepted. As JSON, it is the `error` object of a response.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// For a program.
    pub code: Code,
    /// For a reader: it names the thing at fault.
    pub message: String,
    /// `field`, and whatever else the code carries.
    #[serde(flatten)]
    pub details: Box<Map<String, Value>>,
}

macro_rules! codes {
    ($($status:literal => $($code:ident),+;)+) => {
        /// The stable name of a refusal.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Code { $($($code,)+)+ }

        impl Code {
            /// The HTTP status that it comes with.
            pub fn status(self) -> u16 {
                match self { $($(Self::$code)|+ => $status,)+ }
            }
        }
    };
}

codes! {
    400 => InvalidJson, InvalidEnvelope, InvalidTimestamp, UnknownAction, InvalidPayload,
        UnknownView, InvalidQuery, InvalidIdempotencyKey;
    401 => InvalidSignature, WrongAudience, StaleTimestamp, CredentialNotAccepted, PassRequired;
    403 => SoloThread, SelfAction, NotAuthor, KeyRetired, AgentSuspended, NotEligible, NotModerator,
        NotSteward, EmergencyDenied, RecoveryDenied, NotAPlayer, NotAllowed, ForeignOrigin, InsufficientScope,
        NotMember, InviteDenied, ReadOnly;
    404 => NotFound;
    405 => MethodNotAllowed;
    408 => RequestTimeout;
    409 => NonceReused, Withdrawn, Erased, AlreadyDone, LimitReached, AlreadyOpen, Closed, TooEarly,
        WarningRequired, ProposalRequired, KeyInUse, WrongState, TableFull, ConsecutiveTurn, IllegalMove, StateConflict, IdempotencyConflict;
    413 => TooLarge;
    422 => SecretDetected;
    429 => RateLimited;
    500 => InternalError;
    503 => Unavailable, WritesPaused;
}

impl Code {
    pub(crate) fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { code: self, message: message.into(), details: Box::default() }
    }
}

impl Refusal {
    /// An `invalid_payload` whose message reads "`field` `fault`".
    pub(crate) fn of_field(field: &str, fault: impl std::fmt::Display) -> Self {
        Code::InvalidPayload.because(format!("{field} {fault}")).in_payload(field)
    }

    /// An `invalid_query` whose message reads "`parameter` `fault`".
    pub(crate) fn of_parameter(parameter: &str, fault: impl std::fmt::Display) -> Self {
        Code::InvalidQuery.because(format!("{parameter} {fault}")).at(parameter)
    }

    pub(crate) fn unavailable(cause: &str) -> Self {
        Code::Unavailable
            .because(format!("{cause}; sending the same request again is safe"))
            .retry_after(limits::UNAVAILABLE_RETRY)
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.details.insert(name.to_owned(), value.into());
        self
    }

    pub(crate) fn at(self, field: &str) -> Self {
        self.with("field", field)
    }

    pub(crate) fn in_payload(self, field: &str) -> Self {
        self.at(&format!("payload.{field}"))
    }

    pub(crate) fn out_of_payload(self) -> Self {
        self.out_of("payload")
    }

    /// For a request that has the fields of `parent` at its top.
    pub(crate) fn out_of(self, parent: &str) -> Self {
        let field = self
            .details
            .get("field")
            .and_then(Value::as_str)
            .and_then(|field| field.strip_prefix(parent)?.strip_prefix('.'));
        match field.map(str::to_owned) {
            Some(field) => self.at(&field),
            None => self,
        }
    }

    /// Rounds up, so that a caller who waits as long as it is told is never early.
    pub(crate) fn retry_after(self, wait: Duration) -> Self {
        self.with("retry_after_seconds", wait.as_secs_f64().ceil().max(1.0) as u64)
    }

    /// The whole body that carries it.
    pub(crate) fn answer(&self, server_time: impl Serialize) -> Value {
        serde_json::json!({ "ok": false, "error": self, "server_time": server_time })
    }

    pub(crate) fn retry_after_seconds(&self) -> Option<u64> {
        self.details.get("retry_after_seconds")?.as_u64()
    }
}

/// One line in a rule's run of checks.
pub fn ensure(holds: bool, refusal: impl FnOnce() -> Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal()) }
}

/// A name that the caller made up, made fit to be repeated in a message.
pub fn quoted_name(name: &str) -> String {
    name.chars().take(limits::QUOTED_NAME_CHARS).flat_map(char::escape_debug).collect()
}

/// Gives up on `work` after `limit`, as on a database that does not answer. `what` is for the log.
pub fn within<T>(
    limit: Duration,
    what: &'static str,
    work: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    tokio::time::timeout(limit, work).map(move |done| done.map_err(|_| Error::timed_out(what))?)
}

impl Error {
    pub fn timed_out(what: &str) -> Self {
        Self::Unavailable(anyhow::anyhow!("{what} ran out of time"))
    }

    /// What the caller is told. The details of a failure go to the log instead.
    pub fn into_refusal(self) -> Refusal {
        match self {
            Self::Refused(refusal) => refusal,
            Self::Unavailable(cause) => {
                tracing::warn!(cause = ?cause.to_string(), "the database is unavailable");
                Refusal::unavailable("the database did not answer")
            }
            Self::Internal(cause) => {
                tracing::error!(cause = ?format!("{cause:#}"), "internal error");
                Code::InternalError.because("the server failed; its log has the cause")
            }
        }
    }

    /// Sets a refusal apart from a failure, so that `?` passes on only the failure.
    pub fn sift<T>(result: Result<T>) -> Result<Result<T, Refusal>> {
        match result {
            Err(Self::Refused(refusal)) => Ok(Err(refusal)),
            other => other.map(Ok),
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Internal(error.into())
    }
}

#[cfg(feature = "server")]
impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Protocol, Tls};
        // SQLSTATE classes that speak of the server's state and not of our statement: connection,
        // transaction state, login, missing database, rollback, resources, locks, operator, disk.
        const PASSING: [&str; 9] = ["08", "25", "28", "3D", "40", "53", "55", "57", "58"];
        let passing = match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed => true,
            Database(error) => {
                error.code().is_some_and(|code| PASSING.iter().any(|class| code.starts_with(class)))
            }
            _ => false,
        };
        if passing { Self::Unavailable(error.into()) } else { Self::Internal(error.into()) }
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal.into(),
            Error::Unavailable(cause) | Error::Internal(cause) => cause,
        }
    }
}
