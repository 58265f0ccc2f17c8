//! Where a forum is stored: in the operator's Postgres, or in a private one.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use crate::cli::variable;
use crate::engine::database::backup::Tools;
use crate::engine::database::{DatabaseUrl, PrivatePostgres, Source};
use crate::home;

#[derive(Args)]
pub struct Storage {
    // These two read their variables by hand, since it matters where a value came from.
    /// Postgres 15 or newer; also read from NEXO_DATABASE_URL or DATABASE_URL [default: a private Postgres under --data-dir]
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
    /// Where the private Postgres keeps the forum, and the server its search index; also read from NEXO_DATA_DIR [default: the platform's data folder]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,

    #[command(flatten)]
    source: Source,
}

/// A way to the database, for as long as this is held.
pub struct Access {
    pub options: PgConnectOptions,
    /// Set if we have started it.
    pub private: Option<PrivatePostgres>,
}

impl Storage {
    pub fn is_on_command_line(&self) -> bool {
        self.database_url.is_some() || self.data_dir.is_some()
    }

    pub fn is_in_environment(&self) -> bool {
        url_variable().or_else(|| variable("NEXO_DATA_DIR")).is_some()
    }

    /// For a server, which holds a private Postgres alone.
    pub async fn claim(&self) -> anyhow::Result<Access> {
        if let Some(url) = self.url() {
            return Ok(Access { options: DatabaseUrl::parse(&url)?.options()?, private: None });
        }
        let private = PrivatePostgres::start(&self.data_dir()?, &self.source).await?;
        Ok(Access { options: private.connect_options(), private: Some(private) })
    }

    /// For other commands, which use a running server's private Postgres.
    pub async fn attach(&self) -> anyhow::Result<Access> {
        ensure!(
            self.data_dir.is_none() || self.database_url.is_some() || url_variable().is_none(),
            "--data-dir and the variable DATABASE_URL or NEXO_DATABASE_URL name two different forums; leave out the one that is not meant"
        );
        match self.private_dir()?.and_then(|folder| PrivatePostgres::of_running_server(&folder)) {
            Some(options) => Ok(Access { options, private: None }),
            None => self.claim().await,
        }
    }

    /// The same, for those that only read: a mistyped folder must not pass for an empty forum.
    pub async fn attach_to_existing(&self) -> anyhow::Result<Access> {
        if let Some(folder) = self.private_dir()? {
            ensure!(
                PrivatePostgres::exists(&folder),
                "there is no forum in {}; correct --data-dir",
                folder.display()
            );
        }
        self.attach().await
    }

    /// `folder` is where to look first, unless the operator has named one.
    pub async fn tools(
        &self,
        options: &PgConnectOptions,
        folder: Option<PathBuf>,
    ) -> anyhow::Result<Tools> {
        let url = self.url().unwrap_or_else(|| options.to_url_lossy().into());
        Tools::find(
            options,
            &DatabaseUrl::parse(&url)?,
            self.source.postgres_bin.clone().or(folder),
        )
        .await
    }

    /// The data folder. Beside a database URL there is one only if it is named.
    pub fn folder(&self) -> anyhow::Result<Option<PathBuf>> {
        let is_named = self.data_dir.is_some() || variable("NEXO_DATA_DIR").is_some();
        (is_named || self.url().is_none()).then(|| self.data_dir()).transpose()
    }

    fn url(&self) -> Option<String> {
        self.database_url.clone().or_else(url_variable)
    }

    fn private_dir(&self) -> anyhow::Result<Option<PathBuf>> {
        self.url().is_none().then(|| self.data_dir()).transpose()
    }

    fn data_dir(&self) -> anyhow::Result<PathBuf> {
        self.data_dir
            .clone()
            .or(variable("NEXO_DATA_DIR").map(home::expand).transpose()?)
            .or_else(default_data_dir)
            .context("there is no home folder; name a --data-dir")
    }
}

impl Access {
    /// The folder of the private Postgres's programs.
    pub fn programs(&self) -> Option<PathBuf> {
        self.private.as_ref().map(|private| private.binaries().program(""))
    }

    /// Runs `work`, and then stops what was started for it.
    pub async fn during<T>(self, work: impl AsyncFnOnce(PgConnectOptions) -> T) -> T {
        let done = work(self.options).await;
        if let Some(private) = self.private {
            private.stop().await;
        }
        done
    }
}

fn url_variable() -> Option<String> {
    variable("NEXO_DATABASE_URL").or_else(|| variable("DATABASE_URL"))
}

/// Postgres's own user cannot enter root's home.
fn default_data_dir() -> Option<PathBuf> {
    let parent =
        if nix::unistd::geteuid().is_root() { "/var/lib".into() } else { dirs::data_local_dir()? };
    Some(parent.join("nexo"))
}
