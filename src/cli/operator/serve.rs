//! `nexo serve`: from flags to a running forum.

use anyhow::{Context, ensure};
use clap::Args;
use tokio::runtime::{Builder, Runtime};

use super::host::{Hosting, greet};
use super::storage::{Access, Storage};
use crate::clock::Clock;
use crate::engine::database::{Database, DatabaseUrl};
use crate::engine::disk::Disk;
use crate::engine::settings::Settings;
use crate::server::app::App;

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    hosting: Hosting,

    #[command(flatten)]
    storage: Storage,
    /// A streaming replica, which serves views and pages while it keeps up
    #[arg(long, env = "NEXO_READ_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    read_database_url: Option<String>,

    #[command(flatten)]
    settings: Settings,
}

impl Serve {
    pub async fn run(mut self) -> anyhow::Result<()> {
        self.settings.data_dir = self.storage.folder()?;
        let mut host = self.hosting.open("warn,nexo=info")?;
        if !host.address.ip().is_loopback() && self.settings.public_urls.is_empty() {
            tracing::warn!(
                "listening beyond loopback without --public-url, so an action's audience must name this machine's address or a loopback name"
            );
        }
        ensure!(
            matches!(self.settings.safety.emergency_settings(), 0 | 3),
            "emergency control needs all three of NEXO_OWNER, NEXO_EMERGENCY_PEPPER and NEXO_EMERGENCY_DIGESTS; `nexo emergency setup` prints them"
        );
        let url = host.local_url();
        let starting = async {
            let replica =
                self.read_database_url.as_deref().map(|url| DatabaseUrl::parse(url)?.options());
            let replica = replica.transpose().context("--read-database-url")?;
            let Access { options, private } = self.storage.claim().await?;
            let disk = Disk(private.as_ref().map(|private| private.data_dir().to_owned()));
            let database =
                Database { disk, ..Database::open(options).await?.with_replica(replica) };
            let running = App::start_with_writer_on(
                writer_runtime()?.handle(),
                database,
                self.settings,
                url,
                Clock::System,
            )
            .await?;
            anyhow::Ok((running, private))
        };
        let Some(((app, tasks), private)) = host.unless_stopped(starting).await.transpose()? else {
            return Ok(());
        };
        let data = private.as_ref().map(|it| it.data_dir().to_string_lossy());
        greet(&app.site, data.as_deref().unwrap_or("the Postgres that the database URL names"))?;
        host.serve(app, tasks, private).await
    }
}

/// It lasts as long as the process.
fn writer_runtime() -> std::io::Result<&'static Runtime> {
    let runtime =
        Builder::new_multi_thread().worker_threads(1).thread_name("writer").enable_all().build()?;
    Ok(Box::leak(Box::new(runtime)))
}
