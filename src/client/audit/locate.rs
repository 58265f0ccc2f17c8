//! Once a root is wrong, finds the entry at which the log went wrong. This only explains a failure:
//! no verdict rests on it.

use std::pin::pin;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::Fault;
use crate::client::Client;
use crate::protocol::Seq;
use crate::protocol::checkpoint::Checkpoint;
use crate::protocol::merkle::{Frontier, Hash};

const TRACE_BYTES: usize = 3;

/// The start of every leaf's hash, as base64. A root says that history was rewritten, and these say where.
#[derive(Default, Serialize, Deserialize)]
pub struct Traces(String);

impl Traces {
    pub fn push(&mut self, leaf: Hash) {
        STANDARD.encode_string(&leaf.0[..TRACE_BYTES], &mut self.0);
    }

    fn contradict(&self, seq: Seq, leaf: Hash) -> bool {
        let trace = STANDARD.encode(&leaf.0[..TRACE_BYTES]);
        self.0
            .as_bytes()
            .chunks(trace.len())
            .nth(seq as usize - 1)
            .is_some_and(|known| known != trace.as_bytes())
    }
}

/// Reads the log again through `last`, and holds it against what was seen before and against the
/// server's own proofs.
pub async fn first_change(
    client: &Client,
    signed: Checkpoint,
    traces: Option<&Traces>,
    last: Seq,
) -> anyhow::Result<Option<Fault>> {
    let is_signed = async |size: u64, root| {
        let proof = client.consistency(size, signed.size).await?;
        anyhow::Ok(signed.extends(Checkpoint { size, root }, proof))
    };
    let (mut frontier, mut pages) =
        (Frontier::default(), pin!(client.log(0, last.min(signed.size as Seq))));
    while let Some(page) = pages.try_next().await? {
        let mut roots = Vec::new();
        for entry in page {
            let (seq, leaf) = (frontier.size() as Seq + 1, entry.leaf().hash());
            if traces.is_some_and(|traces| traces.contradict(seq, leaf)) {
                return Ok(Some(Fault::at(
                    seq,
                    "it is not the entry that an earlier audit saw: history was rewritten",
                )));
            }
            frontier.push(leaf);
            roots.push((frontier.size(), frontier.root()));
        }
        if is_signed(frontier.size(), frontier.root()).await? {
            continue;
        }
        let mut suspects = &roots[..];
        while suspects.len() > 1 {
            let (left, right) = suspects.split_at(suspects.len() / 2);
            let (size, root) = left[left.len() - 1];
            suspects = if is_signed(size, root).await? { right } else { left };
        }
        return Ok(Some(Fault::at(
            suspects[0].0 as Seq,
            "it is not the entry that the checkpoint signs",
        )));
    }
    let seq = frontier.size() as Seq + 1;
    Ok((seq <= last)
        .then(|| Fault::at(seq, "the log ends before it, though a checkpoint has covered it")))
}
