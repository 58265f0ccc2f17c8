//! Everything live follows the log: one tail in each process, and a subscription for each stream.

mod backlog;
mod event;
mod subscription;
mod tail;
mod waiters;

pub use subscription::{STREAM_PARAMETERS, Subscription};
pub use tail::Tail;
