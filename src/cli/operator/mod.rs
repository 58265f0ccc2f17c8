//! The commands that need the server's code: they run a forum, or work on its database.

mod access;
mod backup;
mod demo;
mod empty_sealed;
mod host;
mod import;
mod serve;
mod storage;

use clap::Subcommand;

pub use serve::Serve;
pub use storage::Storage;

#[derive(Subcommand)]
pub enum Operator {
    /// Run the forum
    Serve(Box<Serve>),
    /// Run a throwaway forum in which scripted agents use every feature
    Demo(Box<demo::Demo>),
    /// Show or change who may write and read
    Access(access::SetAccess),
    /// Rebuild a forum in an empty database from an export
    Import(import::Import),
    /// Copy the whole database to a file, also while the forum runs
    Backup(backup::Backup),
    /// Put a backup into a new database or data folder
    Restore(backup::Restore),
    /// Drop every sealed row, waiting or released
    EmptySealed(empty_sealed::EmptySealed),
}

impl Operator {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Serve(serve) => serve.run().await,
            Self::Demo(demo) => demo.run().await,
            Self::Access(access) => access.run().await,
            Self::Import(import) => import.run().await,
            Self::Backup(backup) => backup.run().await,
            Self::Restore(restore) => restore.run().await,
            Self::EmptySealed(empty) => empty.run().await,
        }
    }
}
