//! `nexo backup` and `nexo restore`.

use std::fs::File;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::json;
use tempfile::NamedTempFile;

use super::storage::Storage;
use crate::cli::print_json;
use crate::engine::database::Database;
use crate::engine::log::Head;

#[derive(Args)]
pub struct Backup {
    /// A new file, or - for standard output. It holds private data and the log's key
    file: PathBuf,
    #[command(flatten)]
    storage: Storage,
}

impl Backup {
    pub async fn run(self) -> anyhow::Result<()> {
        let (name, is_piped) = (self.file.display(), self.file == Path::new("-"));
        ensure!(is_piped || !self.file.exists(), "{name} exists; name a new file");
        ensure!(
            !is_piped || !std::io::stdout().is_terminal(),
            "a backup is not text; redirect it to a file"
        );
        let access = self.storage.attach_to_existing().await?;
        let folder = access.programs();
        let dumping = async |options| {
            let tools = self.storage.tools(&options, folder).await?;
            if is_piped {
                return tools.dump(std::io::stdout());
            }
            // Written aside, and readable by its owner alone, so that no half of a backup gets the name.
            let path = std::path::absolute(&self.file)?;
            let parent = path.parent().unwrap_or(&path);
            let file =
                NamedTempFile::new_in(parent).with_context(|| format!("cannot write {name}"))?;
            tools.dump(file.reopen()?)?;
            file.as_file().sync_all()?;
            let bytes = file.persist_noclobber(&path)?.metadata()?.len();
            File::open(parent)?.sync_all()?;
            print_json(json!({ "ok": true, "file": path.to_string_lossy(), "bytes": bytes }))
        };
        access.during(dumping).await.context("no backup was made")
    }
}

#[derive(Args)]
pub struct Restore {
    /// From `nexo backup`, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    storage: Storage,
}

impl Restore {
    pub async fn run(self) -> anyhow::Result<()> {
        let name = self.file.display();
        // It is read twice, which a pipe cannot be.
        let mut spool = NamedTempFile::new()?;
        let path = if self.file == Path::new("-") {
            std::io::copy(&mut std::io::stdin(), &mut spool)?;
            spool.path()
        } else {
            File::open(&self.file).with_context(|| format!("cannot read {name}"))?;
            &self.file
        };
        let access = self.storage.attach().await?;
        let folder = access.programs();
        let restoring = async |options| {
            let tools = self.storage.tools(&options, folder).await?;
            tools.restore(path).with_context(|| format!("nothing of {name} was restored"))?;
            anyhow::Ok(Head::read(&Database::open(options).await?.reads).await?)
        };
        let head = access.during(restoring).await?;
        print_json(json!({ "ok": true, "size": head.seq, "access": head.access }))
    }
}
