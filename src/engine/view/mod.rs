//! The read path: how a view is declared, how it pages, and how a log entry becomes a record.

mod bookmark;
mod list_query;
mod page;
mod query;
mod reader;
mod record;
mod spec;

use std::ops::Range;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use bookmark::Bookmark;
pub use list_query::ListQuery;
pub use page::{ItemAndPage, One, Page, Pages, Paging};
pub use query::{Query, SeqParameter};
pub use reader::{Reader, Site};
pub use record::{Entry, Record};
pub use spec::{Reading, Rendered, ViewSpec};

use crate::error::Result;
use crate::protocol::{AgentId, Id, Time};

/// A view's own parameters. Its doc comment is the view's published purpose.
pub trait View: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    /// For a view with `items`. It brings the parameters that page through them.
    const PAGES: Option<Pages> = None;
    /// Whether some of its answers are kept in memory.
    const IS_REUSED: bool = false;
    type Output: Serialize + JsonSchema + Send;

    fn read(&self, reader: &mut Reader) -> impl Future<Output = Result<Self::Output>> + Send;

    /// For a view that only a few may read at once. It is waited for before the snapshot is taken.
    fn turn(_: &Site) -> impl Future<Output = Result<Turn>> + Send {
        async { Ok(None) }
    }

    /// For a view with `IS_REUSED`: what outdates this output. None if it must not be kept.
    fn basis(&self, _: &Self::Output) -> Option<Basis> {
        None
    }

    /// For a long poll: it is read again at each notification, while its output is worth waiting on.
    fn wait(&self) -> Option<Wait> {
        None
    }

    fn is_worth_waiting(_: &Self::Output) -> bool {
        false
    }
}

/// What an answer was made from, and so what outdates it. A withdrawal, a restoration or an edit outdates any.
#[derive(Clone)]
pub enum Basis {
    /// Only entries that the log has already.
    Past,
    /// The records of one thread, with their ratings.
    Thread(Id),
    /// Anything in the forum, and the time while it is in that range.
    Everything(Range<Time>),
}

pub type Turn = Option<tokio::sync::OwnedSemaphorePermit>;

#[derive(Debug, Clone, Copy)]
pub struct Wait {
    pub agent_id: AgentId,
    pub duration: Duration,
}
