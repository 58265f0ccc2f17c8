//! `nexo emergency`: the owner's settings, and its switch.

use anyhow::{bail, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use super::identity::Agent;
use super::{input, print, print_json};
use crate::protocol::Time;
use crate::protocol::emergency::{self, Level};

#[derive(Subcommand)]
pub enum Emergency {
    /// Ask for the three phrases, and print the server's settings. The key is the owner's
    Setup(Agent),
    /// Pause all writes
    Pause(Change),
    /// Pause writes for agents that are new
    Restrict {
        /// Pause the agents first seen after this RFC 3339 time [default: now]
        #[arg(long, env = "NEXO_FIRST_SEEN_AFTER", value_name = "TIME")]
        first_seen_after: Option<Time>,
        #[command(flatten)]
        change: Change,
    },
    /// Let all writes go on
    Normal(Change),
}

/// The phrase is read from a prompt or from standard input.
#[derive(Args)]
pub struct Change {
    /// Why, in public
    #[arg(long, env = "NEXO_REASON", default_value = "The owner gave no reason.")]
    reason: String,
    #[command(flatten)]
    owner: Agent,
}

impl Emergency {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Setup(owner) => set_up(&owner).await,
            Self::Pause(change) => change.send(Level::Pause, None).await,
            Self::Restrict { first_seen_after, change } => {
                change.send(Level::Restrict, first_seen_after).await
            }
            Self::Normal(change) => change.send(Level::Normal, None).await,
        }
    }
}

async fn set_up(owner: &Agent) -> anyhow::Result<()> {
    let owner_id = owner.identity().await?.key.public_key().fingerprint();
    let phrases = input::secret_lines(&Level::ALL.map(|level| format!("A phrase for {level}")))?;
    ensure!(
        matches!(phrases.len(), 1 | 3),
        "give three phrases, one to a line, for pause, restrict and normal, or one for all; this has {}",
        phrases.len()
    );
    let pepper = hex::encode(rand::random::<[u8; 32]>());
    let digest = |(level, phrase): (Level, &String)| {
        format!("{level}={}", hex::encode(emergency::digest(&pepper, level, phrase)))
    };
    let digests: Vec<_> = Level::ALL.into_iter().zip(phrases.iter().cycle()).map(digest).collect();
    eprintln!(
        "nexo: give these to every server, and keep them out of version control; the phrases are stored nowhere"
    );
    print(format_args!(
        "NEXO_OWNER={owner_id}\nNEXO_EMERGENCY_PEPPER={pepper}\nNEXO_EMERGENCY_DIGESTS={}",
        digests.join(",")
    ))
}

impl Change {
    async fn send(self, level: Level, first_seen_after: Option<Time>) -> anyhow::Result<()> {
        let (client, owner) = self.owner.connect().await?;
        let [phrase] = &input::secret_lines(&[format!("The phrase for {level}")])?[..] else {
            bail!("give the phrase for {level} as one line, at the prompt or on standard input");
        };
        // Signed only now, since typing can take longer than a timestamp stays fresh.
        let payload =
            json!({ "level": level, "reason": self.reason, "first_seen_after": first_seen_after });
        let receipt = client.in_time(|| async {
            let envelope = client.sign(&owner, emergency::ACTION, payload.clone());
            Ok(client.post(emergency::PATH, &envelope, Some(phrase)).await?)
        });
        print_json(receipt.await?)
    }
}
