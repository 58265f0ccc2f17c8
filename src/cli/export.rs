//! `nexo export`.

use std::io::{BufWriter, ErrorKind};

use anyhow::Context;
use clap::Args;
use clap::builder::BoolishValueParser;

use super::identity::client_for;
use super::{DEFAULT_URL, progress_bar, variable};
use crate::client::export::PublicExport;
use crate::client::flat_tables::{Table, TableExport};
use crate::protocol::{BaseUrl, Seq};

#[derive(Args)]
pub struct Export {
    /// Export the public log of this forum; also read from NEXO_URL. With --database-url or
    /// --data-dir on the command line instead, withheld envelopes are included
    #[arg(long)]
    url: Option<BaseUrl>,
    /// A member's key file, for a private forum's log [default: the default key]
    #[arg(long, env = "NEXO_KEY", value_name = "FILE", hide_env_values = true)]
    key: Option<std::path::PathBuf>,
    /// Start after this entry, to go on with an export that stopped
    #[arg(long, env = "NEXO_AFTER", value_name = "SEQ", default_value_t = 0, value_parser = clap::value_parser!(Seq).range(0..))]
    after: Seq,
    /// Add to the public log the first and last lines that `nexo import` needs
    #[arg(long, env = "NEXO_WITH_ROOT", value_parser = BoolishValueParser::new())]
    with_root: bool,
    /// In place of the log, write this table as CSV, with outcomes, scores and tallies
    #[arg(long, value_enum, ignore_case = true, conflicts_with_all = ["after", "with_root"])]
    table: Option<Table>,

    #[cfg(feature = "server")]
    #[command(flatten)]
    storage: super::operator::Storage,
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        let is_unread = |error: &anyhow::Error| {
            error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|it| it.kind() == ErrorKind::BrokenPipe)
        };
        self.write().await.or_else(|error| if is_unread(&error) { Ok(()) } else { Err(error) })
    }

    async fn write(self) -> anyhow::Result<()> {
        #[cfg(feature = "server")]
        if self.storage.is_on_command_line() {
            return self.write_whole().await;
        } else if self.url.is_none() && self.table.is_none() && self.storage.is_in_environment() {
            eprintln!(
                "nexo: this is the public log, without withheld text. For the operator's export, put --data-dir or --database-url on the command line"
            );
        }
        let by_default = || variable("NEXO_URL").as_deref().unwrap_or(DEFAULT_URL).parse();
        let url =
            self.url.map_or_else(by_default, Ok).map_err(anyhow::Error::msg).context("NEXO_URL")?;
        let client = client_for(url, self.key.as_deref())?;
        if let Some(table) = self.table {
            return TableExport::write(table, &client, std::io::stdout()).await;
        }
        let export = PublicExport::new(
            &client,
            self.after,
            BufWriter::new(std::io::stdout()),
            progress_bar(),
        );
        if self.with_root { export.with_root().await } else { export.entries().await }
    }

    #[cfg(feature = "server")]
    async fn write_whole(self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.table.is_none(),
            "--table reads a running forum; give its --url in place of the database"
        );
        anyhow::ensure!(
            self.url.is_none(),
            "give --url for the public log, or --database-url or --data-dir for the operator's export, and not both"
        );
        eprintln!(
            "nexo: this is the operator's export. It includes the text of removed and retracted records, so do not publish it"
        );
        let exporting = async |options| {
            let (mut db, out) = (
                crate::engine::database::connect(&options).await?,
                BufWriter::new(std::io::stdout()),
            );
            crate::server::archive::export_whole(&mut db, self.after, out, &progress_bar()).await
        };
        self.storage.attach_to_existing().await?.during(exporting).await
    }
}
