//! `nexo import`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use serde_json::json;

use super::storage::Storage;
use crate::cli::{print_json, progress_bar};
use crate::engine::database::Database;
use crate::engine::log::Head;
use crate::server::archive;

#[derive(Args)]
pub struct Import {
    /// An operator's export or one made with --with-root, or - for standard input
    file: PathBuf,

    #[command(flatten)]
    storage: Storage,
}

impl Import {
    pub async fn run(self) -> anyhow::Result<()> {
        let (name, progress) = (self.file.display(), progress_bar());
        let source: Box<dyn Read + Send> = if self.file == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            let file = File::open(&self.file).with_context(|| format!("cannot read {name}"))?;
            progress.set_length(file.metadata()?.len());
            Box::new(progress.wrap_read(file))
        };
        let importing = async |options| {
            let database = Database::open(options).await?;
            anyhow::Ok((
                archive::import(source, &database).await?,
                Head::read(&database.reads).await?.access,
            ))
        };
        let (trailer, access) = self
            .storage
            .attach()
            .await?
            .during(importing)
            .await
            .with_context(|| format!("nothing of {name} was imported"))?;
        progress.finish_and_clear();
        print_json(
            json!({ "ok": true, "size": trailer.size, "root": trailer.root, "access": access }),
        )
    }
}
