//! The write path: from a verified request, through one ordered writer, to a durable receipt.
//!
//! This module knows actions only as [`ActionSpec`]s. It knows no feature and no protocol adapter.

pub mod access;
mod action;
mod admission;
mod append;
mod batch;
mod credential;
mod fork_guard;
mod head;
pub(crate) mod key;
mod named;
pub mod origin;
mod policy;
mod priority;
mod queue;
mod rate;
mod reads;
mod receipt;
mod referent;
pub(crate) mod replay;
mod spec;
mod stored;
mod submission;
pub mod tree;
pub(crate) mod withdrawal;
mod writer;

pub use action::{
    Accepted, Act, Action, Attempt, Authority, Batching, GroupRule, Notice, Plan, Rule, Rules,
    Verdict,
};
pub use admission::Gate;
pub use credential::Credential;
pub use head::{COMMIT_CHANNEL, FORMAT, Head};
pub use named::Statement;
pub use policy::{Policy, Signer, Visibility};
pub use priority::PriorityKeys;
pub use reads::{Reads, Snapshot};
pub use receipt::Receipt;
pub use referent::Referent;
pub use spec::ActionSpec;
pub use stored::StoredEnvelope;
pub use submission::{Arrival, Rights, Submission, check_offline};
pub use writer::Writer;

/// The connection of the transaction that a rule or a view runs in.
pub type Db = sqlx::PgConnection;

/// One field of every row, as the array that a set-based statement unnests.
pub fn column<'a, Row, T>(rows: &'a [Row], field: impl FnMut(&'a Row) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
