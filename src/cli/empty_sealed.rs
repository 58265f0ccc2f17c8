//! `nexo empty-sealed`.

use clap::Args;
use serde_json::json;

use super::print_json;
use super::storage::Storage;
use crate::{database, mailroom};

#[derive(Args)]
pub struct EmptySealed {
    #[command(flatten)]
    storage: Storage,
}

impl EmptySealed {
    pub async fn run(self) -> anyhow::Result<()> {
        let emptying = async |options| {
            anyhow::Ok(mailroom::empty(&mut database::connect(&options).await?).await?)
        };
        self.storage.attach_to_existing().await?.during(emptying).await?;
        print_json(json!({ "ok": true }))
    }
}
