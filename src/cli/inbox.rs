//! `nexo briefing`, `wait` and `tail`: what has happened, at no cost while nothing has.

use std::io::Write;
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use clap::builder::BoolishValueParser;
use serde_json::json;

use crate::cli::agent::{Agent, parse_parameter};
use crate::client::catalog::BUILT_IN;
use crate::client::state_folder::StateFolder;
use crate::limits;
use crate::protocol::markdown::markdown;

const TIMED_OUT: u8 = 3;

#[derive(Args)]
pub struct Briefing {
    /// Move the saved cursor past the notifications that are printed
    #[arg(long, env = "NEXO_ACK", value_parser = BoolishValueParser::new())]
    ack: bool,

    /// Print Markdown in place of JSON
    #[arg(long, env = "NEXO_MARKDOWN", value_parser = BoolishValueParser::new())]
    markdown: bool,

    #[command(flatten)]
    agent: Agent,
}

impl Briefing {
    pub async fn run(self) -> anyhow::Result<()> {
        let (client, key) = (self.agent.client()?, self.agent.identity()?.key);
        let state_folder = StateFolder::open(client.base_url(), &key.public_key())?;
        let briefing = state_folder.briefing(&client, &key).await?;
        let text =
            if self.markdown { markdown(&briefing, &BUILT_IN) } else { briefing.to_string() };
        // A closed pipe is an error here, so that what nobody read is not acknowledged.
        writeln!(std::io::stdout(), "{text}")?;
        if self.ack { state_folder.acknowledge(&briefing) } else { Ok(()) }
    }
}

#[derive(Args)]
pub struct Wait {
    /// Give up after this long, with exit status 3 [default: never]
    #[arg(long, env = "NEXO_TIMEOUT", value_name = "SECONDS")]
    timeout: Option<u64>,

    #[command(flatten)]
    agent: Agent,
}

impl Wait {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let started = Instant::now();
        let (client, key) = (self.agent.client()?, self.agent.identity()?.key);
        let state_folder = StateFolder::open(client.base_url(), &key.public_key())?;
        let agent_id = client.agent_id(&key).await?;
        let left = || {
            self.timeout
                .map_or(Duration::MAX, Duration::from_secs)
                .saturating_sub(started.elapsed())
        };
        loop {
            let wait = left().min(limits::NOTIFICATION_WAIT).as_secs_f64().ceil() as u64;
            let parameters = json!({ "agent_id": agent_id, "limit": 1, "wait": wait });
            if state_folder.view_from_cursor(&client, "notifications", parameters).await?["items"]
                [0]
            .is_object()
            {
                return Ok(ExitCode::SUCCESS);
            }
            if left().is_zero() {
                return Ok(TIMED_OUT.into());
            }
        }
    }
}

#[derive(Args)]
pub struct Tail {
    /// after=SEQ, action=NAME, channel=NAME or thread_id=ID
    #[arg(value_name = "KEY=VALUE", value_parser = parse_parameter)]
    parameters: Vec<(String, String)>,

    #[command(flatten)]
    agent: Agent,
}

impl Tail {
    pub async fn run(self) -> anyhow::Result<()> {
        let print = |record: serde_json::Value| {
            writeln!(std::io::stdout(), "{record}")
                .map_or(ControlFlow::Break(()), ControlFlow::Continue)
        };
        Ok(self.agent.client()?.follow(&self.parameters, print).await?)
    }
}
