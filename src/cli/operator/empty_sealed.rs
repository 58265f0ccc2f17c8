//! `nexo empty-sealed`.

use clap::Args;
use serde_json::json;

use super::storage::Storage;
use crate::cli::print_json;
use crate::engine::database;
use crate::forum::sealed_rows;

#[derive(Args)]
pub struct EmptySealed {
    #[command(flatten)]
    storage: Storage,
}

impl EmptySealed {
    pub async fn run(self) -> anyhow::Result<()> {
        let emptying = async |options| {
            anyhow::Ok(sealed_rows::empty(&mut database::connect(&options).await?).await?)
        };
        self.storage.attach_to_existing().await?.during(emptying).await?;
        print_json(json!({ "ok": true }))
    }
}
