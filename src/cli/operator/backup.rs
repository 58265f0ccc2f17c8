//! `nexo backup` and `nexo restore`.

use std::fs::File;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::json;
use sqlx::PgPool;
use tempfile::NamedTempFile;

use super::storage::Storage;
use crate::cli::identity::client_for;
use crate::cli::print_json;
use crate::engine::database::Database;
use crate::engine::log::{Head, key};
use crate::engine::settings::Signing;
use crate::home;
use crate::protocol::BaseUrl;
use crate::server::archive::catch_up;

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
    /// From `nexo backup`, or - for standard input. Without it, a forum that is restored already catches up
    #[arg(required_unless_present = "catch_up")]
    file: Option<PathBuf>,
    /// Then apply what came after the backup, from a mirror or from an export that `nexo import` would take
    #[arg(long, value_name = "URL|FILE")]
    catch_up: Option<String>,
    /// A member's key file, for a private mirror [default: the default key]
    #[arg(long, env = "NEXO_KEY", value_name = "FILE", hide_env_values = true)]
    key: Option<PathBuf>,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    storage: Storage,
}

impl Restore {
    pub async fn run(self) -> anyhow::Result<()> {
        // It is read twice, which a pipe cannot be.
        let mut spool = NamedTempFile::new()?;
        let (access, path) = match &self.file {
            None => (self.storage.attach_to_existing().await?, None),
            Some(file) if file == Path::new("-") => {
                std::io::copy(&mut std::io::stdin(), &mut spool)?;
                (self.storage.attach().await?, Some(spool.path()))
            }
            Some(file) => {
                File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
                (self.storage.attach().await?, Some(file.as_path()))
            }
        };
        let folder = access.programs();
        let restoring = async |options| {
            if let Some((path, name)) = path.zip(self.file.as_deref()) {
                let tools = self.storage.tools(&options, folder).await?;
                tools
                    .restore(path)
                    .with_context(|| format!("nothing of {} was restored", name.display()))?;
            }
            let pool = Database::open(options).await?.background;
            let backed_up = Head::read(&pool).await?.seq;
            let outcome = self.catch_up(&pool).await;
            anyhow::Ok((backed_up, outcome, Head::read(&pool).await?))
        };
        let (backed_up, outcome, head) = access.during(restoring).await?;
        let end = format!("the restored log ends at seq {}, of {}", head.seq, head.committed_at);
        outcome.with_context(|| format!("{end}, and has not caught up. Before you serve it, run `nexo restore --catch-up URL|FILE` without the backup. The cause"))?;
        if self.catch_up.is_none() {
            eprintln!(
                "nexo: {end}. Any later entry is lost once this forum takes a write, and every auditor, mirror and witness that saw one \
                 will then report a second history. If a mirror or an export has later entries, first run `nexo restore --catch-up URL|FILE`."
            );
        }
        print_json(
            json!({ "ok": true, "size": head.seq, "ends_at": head.committed_at, "caught_up": head.seq - backed_up, "access": head.access }),
        )
    }

    async fn catch_up(&self, pool: &PgPool) -> anyhow::Result<()> {
        let Some(source) = &self.catch_up else { return Ok(()) };
        let Ok(url) = source.parse::<BaseUrl>() else {
            return catch_up::from_export(&home::expand(source)?, pool)
                .await
                .context(source.clone());
        };
        let own_key = key::load(self.signing.log_key.as_deref(), &url, pool).await?.verifier();
        catch_up::from_mirror(client_for(url.clone(), self.key.as_deref())?, own_key, pool)
            .await
            .context(url)
    }
}
