//! The log as a file of JSON Lines, and a forum rebuilt from one.

pub mod catch_up;
mod export;
mod import;
mod lines;

pub use export::export_whole;
pub use import::import;
pub use lines::Lines;
pub(super) use lines::check_entry;

pub use crate::protocol::archive::Trailer;
use crate::protocol::archive::{FORMAT, Header};
