//! The log as a file of JSON Lines, and a forum rebuilt from one.

mod export;
mod import;
mod lines;

use serde::{Deserialize, Serialize};

pub use export::export_whole;
pub use import::import;
pub use lines::Lines;

use crate::protocol::Seq;
use crate::protocol::access::Access;
use crate::protocol::merkle::Hash;

const FORMAT: u64 = 2;

/// The first line of an operator's export. One of format 1 has none, and only the first rules.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u64,
    revised_rules_from: Seq,
    #[serde(default)]
    access: Access,
}

/// The last line of an operator's export.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trailer {
    pub size: u64,
    pub root: Hash,
    /// As in the header, which an export that was begun earlier may have from before the forum closed.
    #[serde(default, skip_serializing_if = "is_open")]
    pub access: Access,
}

fn is_open(access: &Access) -> bool {
    *access == Access::Open
}
