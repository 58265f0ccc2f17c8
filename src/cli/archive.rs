//! `nexo export` and `nexo import`.

use std::fs::File;
use std::io::{BufWriter, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::json;

use super::agent::client_for;
use super::host::DEFAULT_URL;
use super::storage::Storage;
use super::{print_json, progress_bar, variable};
use crate::engine::database::{self, Database};
use crate::protocol::{BaseUrl, Seq};
use crate::server::archive;

#[derive(Args)]
pub struct Export {
    /// Export the public log of this forum; also read from NEXO_URL. With --database-url or
    /// --data-dir on the command line instead, withheld envelopes are included
    #[arg(long)]
    url: Option<BaseUrl>,

    /// Start after this entry, to go on with an export that stopped
    #[arg(long, env = "NEXO_AFTER", value_name = "SEQ", default_value_t = 0, value_parser = clap::value_parser!(Seq).range(0..))]
    after: Seq,

    #[command(flatten)]
    storage: Storage,
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        let (out, progress) = (BufWriter::new(std::io::stdout()), progress_bar());
        ensure!(
            self.url.is_none() || !self.storage.is_on_command_line(),
            "give --url for the public log, or --database-url or --data-dir for the operator's export, and not both"
        );
        let exported = if self.storage.is_on_command_line() {
            eprintln!(
                "nexo: this is the operator's export. It includes the text of removed and retracted records, so do not publish it"
            );
            let whole = async |options| {
                archive::export_whole(
                    &mut database::connect(&options).await?,
                    self.after,
                    out,
                    &progress,
                )
                .await
            };
            self.storage.attach_to_existing().await?.during(whole).await
        } else {
            if self.url.is_none() && self.storage.is_in_environment() {
                eprintln!(
                    "nexo: this is the public log, without withheld text. For an export that can be imported, put --data-dir or --database-url on the command line"
                );
            }
            let by_default = || variable("NEXO_URL").as_deref().unwrap_or(DEFAULT_URL).parse();
            let url = self
                .url
                .map_or_else(by_default, Ok)
                .map_err(anyhow::Error::msg)
                .context("NEXO_URL")?;
            archive::export_public(&client_for(url)?, self.after, out, &progress).await
        };
        let is_unread = |error: &anyhow::Error| {
            error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|it| it.kind() == ErrorKind::BrokenPipe)
        };
        exported.or_else(|error| if is_unread(&error) { Ok(()) } else { Err(error) })
    }
}

#[derive(Args)]
pub struct Import {
    /// An operator's export, or - for standard input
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
        let importing =
            async |options| archive::import(source, &Database::open(options).await?).await;
        let trailer = self
            .storage
            .attach()
            .await?
            .during(importing)
            .await
            .with_context(|| format!("nothing of {name} was imported"))?;
        progress.finish_and_clear();
        print_json(json!({ "ok": true, "size": trailer.size, "root": trailer.root }))
    }
}
