//! Holds a withdrawal against the entry that it names, which is fetched again with its proof.

use std::pin::pin;

use anyhow::ensure;
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Fault};
use crate::client::Client;
use crate::protocol::checkpoint::Checkpoint;
use crate::protocol::json::field;
use crate::protocol::merkle::Hash;
use crate::protocol::{AgentId, Id, LogEntry, Seq};

pub struct Withdrawal {
    seq: Seq,
    target_id: Id,
    right: Right,
}

/// By which it withdraws.
#[derive(PartialEq)]
enum Right {
    Author(AgentId),
    Moderator { forum_id: Option<Id> },
    Steward,
}

#[derive(Deserialize)]
struct Inclusion {
    index: u64,
    hashes: Vec<Hash>,
}

impl Withdrawal {
    /// An audit from the start has seen every target, and must only look up where a moderator's is.
    pub fn to_check(
        entry: &LogEntry,
        payload: &Value,
        effect: &Effect,
        is_from_start: bool,
    ) -> Option<Self> {
        let right = match (entry.action.as_str(), effect.operation.as_deref()) {
            ("moderate_content", Some("remove")) => {
                Right::Moderator { forum_id: field(payload, "forum_id") }
            }
            _ if is_from_start => return None,
            ("retract", _) => Right::Author(entry.agent_id),
            ("steward_action", Some("remove" | "erase")) => Right::Steward,
            _ => return None,
        };
        Some(Self { seq: entry.seq, target_id: effect.target_id?, right })
    }

    pub async fn check(&self, client: &Client, signed: Checkpoint) -> anyhow::Result<()> {
        let (target, payload) = self.fetch(self.target_id, self.seq, client, signed).await?;
        match self.right {
            Right::Author(agent_id) => {
                ensure!(
                    target.agent_id == agent_id,
                    Fault::at(self.seq, "it retracts another agent's record")
                );
            }
            Right::Moderator { forum_id } => {
                let (mut seq, mut payload) = (target.seq, payload);
                // Only a thread names its forum.
                while let Some(id) =
                    field(&payload, "thread_id").or_else(|| field(&payload, "reply_to"))
                {
                    let (parent, own) = self.fetch(id, seq, client, signed).await?;
                    (seq, payload) = (parent.seq, own);
                }
                let is_there = field(&payload, "forum_id") == forum_id;
                ensure!(
                    is_there,
                    Fault::at(self.seq, "it removes a record that is not in its moderator's forum")
                );
            }
            Right::Steward => {}
        }
        Ok(())
    }

    /// The entry with that id, which must come before `before`, and its payload or what is kept of that.
    async fn fetch(
        &self,
        id: Id,
        before: Seq,
        client: &Client,
        signed: Checkpoint,
    ) -> anyhow::Result<(LogEntry, Value)> {
        let missing =
            || Fault::at(self.seq, "it names a record that the log does not have before it");
        let Inclusion { index, hashes } =
            match client.view("proof", &json!({ "id": id, "size": signed.size })).await {
                Err(error) if matches!(error.code(), Some("not_found" | "invalid_query")) => {
                    return Err(missing().into());
                }
                answer => serde_json::from_value(answer?["item"].take())?,
            };
        ensure!(index < before as u64 - 1, missing());
        let seq = index as Seq + 1;
        let page = pin!(client.log(seq - 1, seq)).try_next().await?;
        let is_signed = |entry: &LogEntry| {
            (entry.id, entry.seq) == (id, seq) && signed.includes(&entry.leaf(), hashes)
        };
        let entry = page.and_then(|mut page| page.pop()).filter(is_signed);
        let entry =
            entry.ok_or_else(|| Fault::at(seq, "it is not the entry that the checkpoint signs"))?;
        let payload = match entry.verify().map_err(|cause| Fault { seq, cause })? {
            Some(envelope) => envelope.payload().clone(),
            None => entry.kept.clone().unwrap_or_default().payload.into(),
        };
        Ok((entry, payload))
    }
}
