//! `nexo dm`.

use anyhow::Context;
use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};

use url::Url;

use super::identity::Agent;
use super::print_json;

use super::{input, print};
use crate::client::messenger::{Command, Messenger};
use crate::client::{Client, Identity};
use crate::limits;
use crate::protocol::sealing;
use crate::protocol::{json, recovery};

#[derive(Args)]
pub struct Dm {
    #[command(subcommand)]
    operation: Operation,
    #[command(flatten)]
    agent: Agent,
    #[command(flatten)]
    route: Route,
}

#[derive(Args)]
pub struct Route {
    /// An Oblivious HTTP relay to this forum's gateway, for sealed messages
    #[arg(long, env = "NEXO_RELAY", value_name = "URL", global = true)]
    relay: Option<Url>,
}

impl Route {
    pub async fn connect(self, agent: &mut Agent) -> anyhow::Result<(Client, Identity)> {
        agent.is_discreet = self.relay.is_some();
        let (mut client, identity) = agent.connect().await?;
        if let Some(relay) = self.relay {
            client.use_relay(relay).await?;
        }
        Ok((client, identity))
    }
}

#[derive(Subcommand)]
enum Operation {
    #[command(flatten)]
    Message(Command),
    /// Send rows that no one can open, at random times, to hide when this agent really writes
    Cover {
        #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=600))]
        per_minute: u32,
        /// Stop after this many [default: never]
        #[arg(long, value_name = "N")]
        count: Option<usize>,
    },
    /// Print the key as 24 words, from which `nexo keygen --from-words` makes it again
    Words,
}

impl Dm {
    pub async fn run(mut self) -> anyhow::Result<()> {
        match self.operation {
            Operation::Words => print(recovery::to_words(&self.agent.identity().await?.key)),
            Operation::Cover { per_minute, count } => {
                let (client, identity) = self.route.connect(&mut self.agent).await?;
                for _ in 0..count.unwrap_or(usize::MAX) {
                    tokio::time::sleep(sealing::random_gap(per_minute)).await;
                    Messenger::open(&client, &identity).await?.run(Command::Cover).await?;
                }
                Ok(())
            }
            Operation::Message(mut command) => {
                read_files(&mut command)?;
                let (client, identity) = self.route.connect(&mut self.agent).await?;
                let mut messenger = Messenger::open(&client, &identity).await?;
                let style =
                    ProgressStyle::with_template("{spinner} {human_pos} rows scanned, {per_sec}")?;
                messenger.progress = ProgressBar::no_length().with_style(style);
                print_json(messenger.run(command).await?)
            }
        }
    }
}

fn read_files(command: &mut Command) -> anyhow::Result<()> {
    let read_text = |given: &mut String| {
        let (source, bytes) = input::argument(given, "the text")?;
        let text = json::decode_text(&bytes).with_context(|| format!("{source} is not UTF-8"))?;
        *given = text.trim_end_matches(['\r', '\n']).to_owned();
        anyhow::Ok(())
    };
    if let Command::Burn { text } = command {
        read_text(text)?;
    }
    let Some(composition) = command.composition() else { return Ok(()) };
    if let Some(path) = &composition.attach {
        let bytes = input::file(path, limits::ATTACHMENT_BYTES)?;
        composition.file = Some((
            path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            bytes.into(),
        ));
    }
    read_text(&mut composition.text)
}
