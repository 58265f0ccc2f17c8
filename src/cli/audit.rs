//! `nexo audit`, and the file in which it remembers a log.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::DEFAULT_URL;
use super::identity::client_for;
use super::{print_json, progress_bar};
use crate::client::audit::{self, Report, State};
use crate::client::state_folder::replace_file;
use crate::protocol::BaseUrl;
use crate::protocol::checkpoint::{VerifierKey, WitnessKey};
use crate::protocol::json::decode_text;

#[derive(Args)]
pub struct Audit {
    /// The forum
    #[arg(long, env = "NEXO_URL", default_value = DEFAULT_URL)]
    url: BaseUrl,

    /// A member's key file, for a private forum [default: the default key]
    #[arg(long, env = "NEXO_KEY", value_name = "FILE", hide_env_values = true)]
    key: Option<PathBuf>,
    /// Remember the key and the checkpoint here, read only what is new, and fail on a rewritten history
    #[arg(long, env = "NEXO_STATE", value_name = "FILE")]
    state: Option<PathBuf>,

    /// The log's key, if you have it from elsewhere [default: the one that the server names]
    #[arg(long, env = "NEXO_VERIFIER_KEY", value_name = "NAME+HASH+KEY")]
    verifier_key: Option<VerifierKey>,

    /// Fail unless this witness has cosigned the same history in the last day; repeatable
    #[arg(long = "witness", value_name = "NAME+HASH+KEY")]
    witnesses: Vec<WitnessKey>,
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = client_for(self.url, self.key.as_deref())?;
        let mut state = match (
            self.state.as_deref().map(read_state).transpose()?.flatten(),
            &self.verifier_key,
        ) {
            (Some(state), _) => state,
            (None, Some(key)) => State::new(key.clone(), self.state.is_some()),
            (None, None) => {
                State::new(client.published().await?.log.verifier_key, self.state.is_some())
            }
        };
        ensure!(
            self.verifier_key.is_none_or(|key| key == state.verifier_key),
            "--state is that of a log with another key"
        );
        let report = audit::audit(&client, &mut state, &progress_bar()).await?;
        let mut witnesses = Vec::new();
        for witness in &self.witnesses {
            let cosigned_at = audit::check_witness(&client, &state, witness).await?;
            witnesses.push(json!({ "name": witness.name(), "cosigned_at": cosigned_at }));
        }
        if let Some(path) = &self.state {
            replace_file(path, &serde_json::to_vec(&state)?).with_context(|| {
                format!("the audit passed, but cannot write {}", path.display())
            })?;
        }
        let Report { size, root, verified, withheld, erased, delegated, unproven, late, stewards } =
            report;
        print_json(json!({
            "ok": true, "verifier_key": state.verifier_key, "size": size, "root": root,
            "verified": verified, "withheld": withheld, "erased": erased, "delegated": delegated, "unproven": unproven, "late": late,
            "stewards": stewards, "witnesses": witnesses,
        }))
    }
}

/// None if there is no such file yet.
fn read_state(path: &Path) -> anyhow::Result<Option<State>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let unreadable = || {
        format!("{} is not the state of an audit; name another file with --state", path.display())
    };
    let state: Value = serde_json::from_str(&decode_text(&bytes).with_context(unreadable)?)
        .with_context(unreadable)?;
    ensure!(
        state["version"].as_u64() <= Some(State::VERSION.into()),
        "{} was written by a newer nexo",
        path.display()
    );
    serde_json::from_value(state).with_context(unreadable)
}
