//! Reads the public log and its checkpoints. No entry that is read here has been checked.

use anyhow::{Context, ensure};
use futures_util::Stream;
use serde::Deserialize;
use serde_json::json;

use tokio::time::{Instant, sleep};

use super::Client;
use super::audit::Fault;
use crate::limits::{CHECKPOINT_POLL, CHECKPOINT_WAIT, LOG_PAGE_ITEMS};
use crate::protocol::access::Access;
use crate::protocol::checkpoint::{Checkpoint, VerifierKey};
use crate::protocol::merkle::Hash;
use crate::protocol::{AgentId, LogEntry, Seq, checkpoint};

#[derive(Deserialize)]
struct Page {
    items: Vec<LogEntry>,
}

/// The manifest's `log`.
#[derive(Deserialize)]
pub struct PublishedLog {
    pub verifier_key: VerifierKey,
    /// None from a server that has only the first rules.
    pub revised_rules_from: Option<Seq>,
}

/// What the manifest says that bears on the log.
pub struct Published {
    pub log: PublishedLog,
    pub access: Access,
    pub stewards: Vec<AgentId>,
}

impl Client {
    /// The entries after one `seq` and through another, in pages. It ends early if the server does.
    pub(crate) fn log(
        &self,
        after: Seq,
        through: Seq,
    ) -> impl Stream<Item = anyhow::Result<Vec<LogEntry>>> {
        self.log_in_pages_of(LOG_PAGE_ITEMS, after, through)
    }

    /// Each page ends at a multiple of `size`, but for the last.
    pub(crate) fn log_in_pages_of(
        &self,
        size: usize,
        after: Seq,
        through: Seq,
    ) -> impl Stream<Item = anyhow::Result<Vec<LogEntry>>> {
        futures_util::stream::try_unfold(after, move |after| async move {
            if after >= through {
                return Ok(None);
            }
            let limit = (through - after).min(size as Seq - after % size as Seq);
            let body = self.view_bytes("log", &json!({ "after": after, "limit": limit })).await?;
            let page = serde_json::from_slice(&body);
            let Page { mut items } =
                page.with_context(|| format!("the page after seq {after} cannot be read"))?;
            items.truncate(limit as usize);
            let next = after + items.len() as Seq;
            Ok((next > after).then_some((items, next)))
        })
    }

    pub(crate) async fn log_size(&self) -> anyhow::Result<Seq> {
        self.view("health", &json!({})).await?["item"]["seq"]
            .as_i64()
            .context("the server names no seq")
    }

    #[cfg(feature = "server")]
    pub(crate) async fn access(&self) -> anyhow::Result<Access> {
        let health = self.view("health", &json!({})).await?;
        Ok(Option::deserialize(&health["item"]["access"])?.unwrap_or_default())
    }

    pub(crate) async fn published(&self) -> anyhow::Result<Published> {
        let manifest = self.view("protocol", &json!({})).await?["item"].take();
        Ok(Published {
            log: PublishedLog::deserialize(&manifest["log"])
                .context("the manifest has no valid log.verifier_key")?,
            access: Option::deserialize(&manifest["access"])?.unwrap_or_default(),
            stewards: Option::deserialize(&manifest["moderation"]["steward_agent_ids"])?
                .unwrap_or_default(),
        })
    }

    pub(crate) async fn signed_checkpoint(&self) -> anyhow::Result<String> {
        let body = self.persist(|| self.http.get(self.base_url.join(checkpoint::PATH))).await?;
        Ok(String::from_utf8(body.into())?)
    }

    /// One that this key has signed and that covers all that the server has now, after its note.
    pub(crate) async fn covering_checkpoint(
        &self,
        key: &VerifierKey,
    ) -> anyhow::Result<(String, Checkpoint)> {
        let (size, deadline) = (self.log_size().await?, Instant::now() + CHECKPOINT_WAIT);
        loop {
            let note = self.signed_checkpoint().await?;
            let checkpoint =
                key.open(&note).map_err(anyhow::Error::msg).context("the checkpoint")?;
            if checkpoint.size >= size as u64 {
                return Ok((note, checkpoint));
            }
            ensure!(
                Instant::now() < deadline,
                Fault::at(checkpoint.size as Seq + 1, "no checkpoint covers it")
            );
            sleep(CHECKPOINT_POLL).await;
        }
    }

    pub(crate) async fn consistency(&self, from: u64, to: u64) -> anyhow::Result<Vec<Hash>> {
        let hashes =
            self.view("consistency", &json!({ "from": from, "to": to })).await?["item"]["hashes"]
                .take();
        Ok(serde_json::from_value(hashes)?)
    }
}
