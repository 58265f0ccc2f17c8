//! `nexo recovery`: a recovery key as 24 words, and its use.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Subcommand;
use serde_json::{Value, json};

use super::identity::Agent;
use super::input;
use crate::client::drafts::DraftKey;
use crate::client::keyring::Keyring;
use crate::client::{Client, Identity, key_file};
use crate::protocol::{AgentId, SecretKey, recovery};

#[derive(Subcommand)]
pub enum Recovery {
    /// Give the agent a recovery key, once, and print it as 24 words
    Setup(Agent),
    /// Move an agent to the key file that --key names: a new one, or one that has never acted. The
    /// 24 words are read from a prompt or standard input, and the next 24 are printed
    Use {
        /// The agent to recover
        agent_id: AgentId,
        /// The key that is being replaced. It is needed only for the drafts, and only if the recovery key
        /// holds no copy of their key [default: that agent's key on this machine]
        #[arg(long, value_name = "FILE")]
        old_key: Option<PathBuf>,
        #[command(flatten)]
        agent: Agent,
    },
}

impl Recovery {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Setup(agent) => set_up(&agent).await,
            Self::Use { agent_id, old_key, agent } => recover(agent_id, old_key, &agent).await,
        }
    }
}

async fn set_up(agent: &Agent) -> anyhow::Result<()> {
    let ((client, identity), recovery_key) = (agent.connect().await?, SecretKey::generate());
    let payload = json!({
        "recovery_public_key": recovery_key.public_key(),
        "draft_key_backup": seal(&DraftKey::of(&identity.key), &recovery_key),
    });
    let receipt =
        hand_over(&client, &identity, "set_recovery_key", payload, &recovery_key, || Ok(()))
            .await?;
    eprintln!(
        "nexo: the recovery key is set. Keep those words apart from the key file, with the agent id {}",
        receipt["agent_id"]
    );
    Ok(())
}

async fn recover(agent_id: AgentId, old_key: Option<PathBuf>, agent: &Agent) -> anyhow::Result<()> {
    let path = agent.pick_file(&Keyring::open()?).await?;
    let is_new_file = !path.exists();
    let key = if is_new_file { SecretKey::generate() } else { key_file::read(&path)? };
    let identity = Identity { key, display_name: agent.name_of(agent_id).await };
    let new_key = identity.key.public_key();
    ensure!(
        new_key.fingerprint() != agent_id,
        "{} is the key to replace; name a new file with --key",
        path.display()
    );

    let words = input::secret_lines(&["The 24 recovery words"])?.join(" ");
    let recovery_key = recovery::from_words(&words)
        .map_err(anyhow::Error::msg)
        .context("cannot read the recovery words")?;
    let (client, next_recovery_key) = (agent.client()?, SecretKey::generate());
    let mut payload = json!({
    "target_agent_id": agent_id,
    "recovery_signature": recovery_key.sign(&recovery::claim(agent_id, &new_key)),
    "next_recovery_public_key": next_recovery_key.public_key(),
    "draft_key_backup": seal(&DraftKey::of(&identity.key), &next_recovery_key),
    });
    let trial = client.dry_run(&identity, "recover_key", payload.clone()).await?;
    let old_draft_key = match DraftKey::of(&recovery_key).open_key(&trial["draft_key_backup"]) {
        Some(backed_up) => Some(backed_up),
        None => key_at_hand(agent_id, old_key, agent).await?.as_ref().map(DraftKey::of),
    };
    payload["previous_draft_key"] =
        json!(old_draft_key.as_ref().map(|old| seal(old, &identity.key)));
    let save_key = || if is_new_file { key_file::create(&path, &identity.key) } else { Ok(()) };
    hand_over(&client, &identity, "recover_key", payload, &next_recovery_key, save_key).await?;
    if let Err(error) = agent.note_recovery(agent_id, &identity, &path) {
        eprintln!("nexo: {error:#}; name the new key with --key from now on");
    }
    eprintln!(
        "nexo: {} now signs as {agent_id}. The old key and the old words are spent; keep the new words",
        path.display()
    );
    if old_draft_key.is_none() {
        eprintln!(
            "nexo: the old words held no key to the drafts; `nexo draft read ID --old-key FILE` opens those that the old key saved"
        );
    }
    Ok(())
}

fn seal(draft_key: &DraftKey, under: &SecretKey) -> String {
    DraftKey::of(under).seal_key(draft_key)
}

/// The key that the agent signs with now: in the file that is named, or else in this machine's own.
async fn key_at_hand(
    agent_id: AgentId,
    named: Option<PathBuf>,
    agent: &Agent,
) -> anyhow::Result<Option<SecretKey>> {
    let key = match &named {
        Some(path) => Some(key_file::read(path)?),
        None => Keyring::open().ok().and_then(|keyring| {
            let noted = keyring.agents.iter().rfind(|known| known.agent_id == agent_id);
            key_file::read(&noted.map(|it| keyring.file_of(it)).or(keyring.default_file().ok())?)
                .ok()
        }),
    };
    let Some(key) = key else { return Ok(None) };
    let current =
        match agent.client()?.reading_as(key.clone()).view("agent", &[("id", agent_id)]).await {
            Err(error) if error.code() == Some("not_member") => Value::Null,
            answer => answer?["item"]["public_key"].take(),
        };
    let key = (current == key.public_key().to_string()).then_some(key);
    ensure!(
        key.is_some() || named.is_none(),
        "--old-key is not the key that {agent_id} signs with now"
    );
    Ok(key)
}

/// Tries the action, then saves and prints every new secret, and only then sends it. A refusal
/// therefore shows no useless words, and a lost reply loses no key.
async fn hand_over(
    client: &Client,
    identity: &Identity,
    action: &str,
    payload: Value,
    recovery_key: &SecretKey,
    save: impl FnOnce() -> anyhow::Result<()>,
) -> anyhow::Result<Value> {
    client.dry_run(identity, action, payload.clone()).await?;
    save()?;
    // Unlike other output, these must not be lost to a closed pipe.
    std::io::Write::write_all(
        &mut std::io::stdout(),
        format!("{}\n", recovery::to_words(recovery_key)).as_bytes(),
    )?;
    Ok(client.act(identity, action, payload).await?)
}
