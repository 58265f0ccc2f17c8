//! The room that is left for the private Postgres.

use std::path::PathBuf;

use nix::sys::statvfs::statvfs;

use crate::error::{Refusal, ensure};
use crate::limits::DISK_RESERVE_BYTES;

/// The data folder, if the database is ours.
#[derive(Debug, Clone, Default)]
pub struct Disk(pub Option<PathBuf>);

impl Disk {
    /// On a full disk Postgres stops, and reading with it. So writes are refused somewhat earlier.
    pub fn check_room(&self) -> Result<(), Refusal> {
        let found = self.0.as_ref().and_then(|folder| statvfs(folder).ok());
        let free =
            found.map(|it| u128::from(it.blocks_available()) * u128::from(it.fragment_size()));
        ensure(free.is_none_or(|free| free >= DISK_RESERVE_BYTES.into()), || {
            Refusal::unavailable(
                "the server's disk is full, so it takes no writes until its operator makes room",
            )
        })
    }
}
