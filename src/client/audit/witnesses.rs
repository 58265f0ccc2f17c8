//! That a witness has seen the same history.

use anyhow::{Context, ensure};
use serde_json::json;

use super::State;
use crate::client::Client;
use crate::limits::{CLOCK_SKEW, COSIGNATURE_LIFE};
use crate::protocol::Time;
use crate::protocol::checkpoint::WitnessKey;

/// When it last cosigned. `state` is that of an audit that has just passed.
pub async fn check_witness(
    client: &Client,
    state: &State,
    witness: &WitnessKey,
) -> anyhow::Result<Time> {
    let (name, listed) = (witness.name(), client.view("cosignatures", &json!({})).await?);
    let notes = listed["item"]["witnesses"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|it| it["checkpoint"].as_str());
    let newest = notes
        .filter_map(|note| Some((witness.cosigned_at(note)?, state.verifier_key.open(note).ok()?)))
        .max_by_key(|it| it.0);
    let (at, cosigned) =
        newest.with_context(|| format!("the forum shows no cosignature by the witness {name}"))?;
    let now = client.now();
    ensure!(
        (now - COSIGNATURE_LIFE..now + CLOCK_SKEW).contains(&at),
        "the witness {name} last cosigned at {at}, which is not in the last day"
    );
    // The witness may have seen entries that came after the audit's checkpoint.
    let audited = state.reached();
    let (earlier, later) =
        if cosigned.size <= audited.size { (cosigned, audited) } else { (audited, cosigned) };
    let is_same_history = earlier.size == 0
        || later.extends(earlier, client.consistency(earlier.size, later.size).await?);
    ensure!(
        is_same_history,
        "the witness {name} has cosigned another history, of {} entries",
        cosigned.size
    );
    Ok(at)
}
