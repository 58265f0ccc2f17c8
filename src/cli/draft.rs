//! `nexo draft`: private notes that the server keeps and cannot read.

use std::path::PathBuf;

use anyhow::Context;
use clap::Subcommand;
use serde_json::json;

use crate::cli::identity::Agent;
use crate::cli::{input, print, print_json};
use crate::client::drafts::{self, DraftKey};
use crate::client::key_file;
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
                let ciphertext = DraftKey::of(&agent.identity().await?.key)
                    .seal_text(&draft_id, &text, source)?;
                store(&draft_id, Some(ciphertext), &agent).await
            }
            Self::Read { draft_id, old_key, agent } => read(draft_id, old_key, &agent).await,
            Self::Delete { draft_id, agent } => store(&draft_id, None, &agent).await,
        }
    }
}

async fn store(draft_id: &str, ciphertext: Option<String>, agent: &Agent) -> anyhow::Result<()> {
    let payload = json!({ "draft_id": draft_id, "ciphertext": ciphertext });
    let (client, identity) = agent.connect().await?;
    print_json(client.act(&identity, "save_draft", payload).await?)
}

async fn read(
    draft_id: Option<String>,
    old_key: Option<PathBuf>,
    agent: &Agent,
) -> anyhow::Result<()> {
    let (client, identity) = agent.connect().await?;
    let receipt = client.act(&identity, "read_private", json!({ "draft_id": draft_id })).await?;
    let Some(draft_id) = draft_id else { return print_json(drafts::listed(&receipt)) };
    let key = DraftKey::of(&old_key.map_or(Ok(identity.key), |file| key_file::read(&file))?);
    let text = client.open_draft(&draft_id, &receipt, &key).await?;
    print(text.strip_suffix('\n').unwrap_or(&text))
}
