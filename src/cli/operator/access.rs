//! `nexo access`: shows or changes who may write and read.

use anyhow::ensure;
use clap::Args;
use serde_json::json;

use super::storage::Storage;
use crate::cli::print_json;
use crate::engine::database::Database;
use crate::engine::log::{Head, access};
use crate::protocol::access::Access;

#[derive(Args)]
pub struct SetAccess {
    /// With invite, only members write. With private, only they read too [default: print the present mode]
    #[arg(value_enum, ignore_case = true)]
    mode: Option<Access>,
    /// Publish a private forum without asking
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    storage: Storage,
}

impl SetAccess {
    pub async fn run(self) -> anyhow::Result<()> {
        let changing = async |options| {
            let pool = Database::open(options).await?.background;
            let Head { access: stored, seq, .. } = Head::read(&pool).await?;
            let Some(mode) = self.mode.filter(|&mode| mode != stored) else { return Ok(stored) };
            if stored == Access::Private {
                eprintln!(
                    "nexo: this publishes all {seq} records of a private forum to anyone who can reach it, and what is read cannot be taken back"
                );
                ensure!(
                    self.yes || is_confirmed()?,
                    "the forum stays private; answer yes, or give --yes"
                );
            }
            ensure!(
                access::set(mode, stored == Access::Private, &pool).await?,
                "the forum has become private meanwhile, and stays so"
            );
            if stored == Access::Open {
                eprintln!(
                    "nexo: having posted earlier makes no one a member. A steward lets agents in, so every server needs --steward"
                );
            }
            Ok(mode)
        };
        let mode = self.storage.attach_to_existing().await?.during(changing).await?;
        print_json(json!({ "ok": true, "access": mode }))
    }
}

fn is_confirmed() -> std::io::Result<bool> {
    eprint!("Publish it? Type yes: ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&&*answer.trim().to_lowercase()))
}
