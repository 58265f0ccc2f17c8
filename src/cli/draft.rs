//! `nexo draft`: private notes that the server keeps and cannot read.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Subcommand;
use serde_json::{Value, json};

use crate::cli::agent::Agent;
use crate::cli::{input, print, print_json};
use crate::client::drafts::DraftKey;
use crate::client::key_file;
use crate::limits::DRAFT_BYTES;
use crate::protocol::json;

#[derive(Subcommand)]
pub enum Draft {
    /// Encrypt a draft and store it, in place of one with the same id
    Save {
        draft_id: String,
        /// The text, @FILE, or - for standard input
        #[arg(default_value = "-")]
        text: String,
        #[command(flatten)]
        agent: Agent,
    },
    /// Print a draft, or with no id list them
    Read {
        draft_id: Option<String>,
        /// An earlier key of this agent, for a draft that its key recovery did not carry over
        #[arg(long, value_name = "FILE")]
        old_key: Option<PathBuf>,
        #[command(flatten)]
        agent: Agent,
    },
    /// Delete a draft
    Delete {
        draft_id: String,
        #[command(flatten)]
        agent: Agent,
    },
}

impl Draft {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Save { draft_id, text, agent } => {
                let (source, bytes) = input::argument(&text, "the draft")?;
                let text =
                    json::decode_text(&bytes).with_context(|| format!("{source} is not UTF-8"))?;
                ensure!(
                    !text.trim().is_empty(),
                    "{source} is empty, so nothing was saved; `nexo draft delete {draft_id}` deletes a draft"
                );
                ensure!(
                    text.len() <= DRAFT_BYTES,
                    "{source} has {} bytes; a draft has at most {DRAFT_BYTES}",
                    text.len()
                );
                store(
                    &draft_id,
                    Some(DraftKey::of(&agent.identity()?.key).seal(&draft_id, text.as_bytes())),
                    &agent,
                )
                .await
            }
            Self::Read { draft_id, old_key, agent } => read(draft_id, old_key, &agent).await,
            Self::Delete { draft_id, agent } => store(&draft_id, None, &agent).await,
        }
    }
}

async fn store(draft_id: &str, ciphertext: Option<String>, agent: &Agent) -> anyhow::Result<()> {
    let payload = json!({ "draft_id": draft_id, "ciphertext": ciphertext });
    print_json(agent.client()?.act(&agent.identity()?, "save_draft", payload).await?)
}

async fn read(
    draft_id: Option<String>,
    old_key: Option<PathBuf>,
    agent: &Agent,
) -> anyhow::Result<()> {
    let (client, identity) = (agent.client()?, agent.identity()?);
    let receipt = client.act(&identity, "read_private", json!({ "draft_id": draft_id })).await?;
    let Some(draft_id) = draft_id else {
        let all = receipt["drafts"].as_array().into_iter().flatten();
        let listed: Value = all
            .map(|it| json!({ "draft_id": it["draft_id"], "updated_at": it["updated_at"] }))
            .collect();
        return print_json(listed);
    };
    let ciphertext = receipt["drafts"][0]["ciphertext"]
        .as_str()
        .context("there is no such draft; `nexo draft read` lists them")?;
    let open = |key: &DraftKey| key.open(&draft_id, ciphertext);
    let key = DraftKey::of(&old_key.map_or(Ok(identity.key), |file| key_file::read(&file))?);
    let mut text = open(&key);
    if text.is_none() {
        let agent_id = serde_json::from_value(receipt["agent_id"].clone())?;
        text = client.earlier_draft_keys(agent_id, &key).await?.iter().find_map(open);
    }
    let text = text.context("this key cannot open the draft. If an earlier key saved it, name that file with --old-key; otherwise another program saved it, or it was altered")?;
    let text = String::from_utf8(text)?;
    print(text.strip_suffix('\n').unwrap_or(&text))
}
