//! The lines that stand around the entries of an export that can be imported.

use serde::{Deserialize, Serialize};

use super::Seq;
use super::access::Access;
use super::merkle::Hash;

pub const FORMAT: u64 = 2;

/// The first line. An export of format 1 has none, and only the first rules.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: u64,
    pub revised_rules_from: Seq,
    #[serde(default)]
    pub access: Access,
}

/// The last line.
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
