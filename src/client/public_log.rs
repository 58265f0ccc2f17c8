//! Reads the public log and its checkpoints. Nothing that is read here has been checked.

use anyhow::Context;
use futures_util::Stream;
use serde::Deserialize;
use serde_json::json;

use super::Client;
use crate::limits::LOG_PAGE_ITEMS;
use crate::protocol::merkle::Hash;
use crate::protocol::{LogEntry, Seq, checkpoint};

#[derive(Deserialize)]
struct Page {
    items: Vec<LogEntry>,
}

/// The manifest's `log`.
#[derive(Deserialize)]
pub struct PublishedLog {
    pub verifier_key: checkpoint::VerifierKey,
    /// None from a server that has only the first rules.
    pub revised_rules_from: Option<Seq>,
}

impl Client {
    /// The entries after one `seq` and through another, in pages. It ends early if the server does.
    pub(crate) fn log(
        &self,
        mut after: Seq,
        through: Seq,
    ) -> impl Stream<Item = anyhow::Result<Vec<LogEntry>>> {
        async_stream::try_stream! {
            while after < through {
                let limit = (through - after).min(LOG_PAGE_ITEMS as Seq);
                let body = self.view_bytes("log", &json!({ "after": after, "limit": limit })).await?;
                let page = serde_json::from_slice(&body).with_context(|| format!("the page after seq {after} cannot be read"));
                let Page { mut items } = page?;
                items.truncate(limit as usize);
                if items.is_empty() {
                    break;
                }
                after += items.len() as Seq;
                yield items;
            }
        }
    }

    pub(crate) async fn log_size(&self) -> anyhow::Result<Seq> {
        self.view("health", &json!({})).await?["item"]["seq"]
            .as_i64()
            .context("the server names no seq")
    }

    pub(crate) async fn published_log(&self) -> anyhow::Result<PublishedLog> {
        let log = self.view("protocol", &json!({})).await?["item"]["log"].take();
        serde_json::from_value(log).context("the manifest has no valid log.verifier_key")
    }

    pub(crate) async fn signed_checkpoint(&self) -> anyhow::Result<String> {
        let body = self.persist(|| self.http.get(self.base_url.join(checkpoint::PATH))).await?;
        Ok(String::from_utf8(body.into())?)
    }

    pub(crate) async fn consistency(&self, from: u64, to: u64) -> anyhow::Result<Vec<Hash>> {
        let hashes =
            self.view("consistency", &json!({ "from": from, "to": to })).await?["item"]["hashes"]
                .take();
        Ok(serde_json::from_value(hashes)?)
    }
}
