//! `nexo demo`: a throwaway forum with scripted agents in it.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::Context;
use clap::Args;

use super::host::{Hosting, greet};
use crate::clock::Clock;
use crate::engine::database::{Database, PrivatePostgres, Source};
use crate::engine::settings::Settings;
use crate::protocol::access::Access;
use crate::server::app::App;
use crate::server::demo::{Script, Troupe};

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    hosting: Hosting,

    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    settings: Settings,
}

impl Demo {
    pub async fn run(self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.settings.access.is_none_or(|access| access == Access::Open),
            "the demo is an open forum; leave out --access and unset NEXO_ACCESS"
        );
        let mut host = self.hosting.open("warn")?;
        // Postgres's own user must be able to enter it. It is removed when this function returns.
        let folder = tempfile::Builder::new()
            .prefix("nexo-demo-")
            .permissions(Permissions::from_mode(0o755))
            .tempdir();
        let folder = folder
            .context("cannot make a temporary folder; set TMPDIR to one that can be written")?;
        let private = PrivatePostgres::start(folder.path(), &self.source).await?;
        let (mut troupe, url) = (Troupe::new(), host.local_url());
        let settings = troupe.settings(self.settings);
        let open = async |clock| {
            let database = Database::open(private.connect_options()).await?;
            App::start(database, settings.clone(), url.clone(), clock).await
        };
        let setting_up = async {
            let (past, _tasks) = open(Clock::manual(Clock::System.now())).await?;
            troupe.play_the_past(&Script::get().past, &past).await?;
            open(Clock::System).await
        };
        let (app, mut tasks) = match host.unless_stopped(setting_up).await {
            Some(Ok(running)) => running,
            unfinished => {
                private.stop().await;
                return unfinished.transpose().map(drop);
            }
        };
        tasks.spawn(troupe.play_on(app.clone()));
        greet(&app.site, "a temporary folder, and is gone when the demo stops")?;
        host.serve(app, tasks, Some(private)).await
    }
}
