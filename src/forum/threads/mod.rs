//! Threads and their replies.

mod attention;
mod create;
mod legacy;
pub mod outline;
mod posts;
mod reply;
mod summary;
pub(super) mod tasks;
mod views;

pub use attention::MarkAttention;
pub use create::CreateThread;
pub use legacy::{LEGACY_THREADS, LegacyMessage, LegacyMessagesView};
pub use posts::Posts;
pub use reply::Reply;
pub use summary::SummarizeThread;
pub use views::{ListedThread, PlacedReply, ThreadSort, ThreadView, ThreadsView, WholeThread};
