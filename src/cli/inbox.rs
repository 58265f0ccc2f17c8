//! `nexo briefing`, `wait`, `mute` and `tail`: what has happened, at no cost while nothing has.

use std::io::Write;
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use serde_json::{Map, Value};

use crate::cli::act::parse_parameter;
use crate::cli::identity::Agent;
use crate::client::catalog::BUILT_IN;
use crate::client::inbox::{Holder, Inbox, News};
use crate::protocol::markdown::markdown;

pub(super) const NO_NEWS: u8 = 3;

pub(super) fn spell(briefing: &Value, as_markdown: bool) -> String {
    if as_markdown { markdown(briefing, &BUILT_IN) } else { briefing.to_string() }
}

async fn with_inbox<T>(
    agent: &Agent,
    work: impl AsyncFnOnce(Inbox) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let (client, identity) = agent.connect().await?;
    let holder = Holder::find(&client, &identity.key).await?;
    work(holder.inbox(&client)).await
}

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
        with_inbox(&self.agent, async |inbox| {
            let briefing = inbox.briefing().await?;
            // A closed pipe is an error here, so that what nobody read is not acknowledged.
            writeln!(std::io::stdout(), "{}", spell(&briefing, self.markdown))?;
            if self.ack { inbox.acknowledge(&briefing) } else { Ok(()) }
        })
        .await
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
        let patience = self.timeout.map_or(Duration::MAX, Duration::from_secs);
        let kinds = [News::Notifications, News::Tasks];
        let news =
            with_inbox(&self.agent, async |inbox| inbox.wait(&kinds, patience).await).await?;
        Ok(news.map_or(NO_NEWS.into(), |_| ExitCode::SUCCESS))
    }
}

#[derive(Args)]
pub struct Mute {
    /// The agent's name, its id, or the first six digits or more. Without it, the list is only printed
    agent_id: Option<String>,

    #[command(flatten)]
    agent: Agent,
}

impl Mute {
    pub async fn run(self, undo: bool) -> anyhow::Result<()> {
        let given = Map::from_iter([
            ("agent_id".into(), self.agent_id.into()),
            ("undo".into(), undo.into()),
        ]);
        super::print_json(with_inbox(&self.agent, async |inbox| inbox.mute(given).await).await?)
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
        let print = |record: Value| {
            writeln!(std::io::stdout(), "{record}")
                .map_or(ControlFlow::Break(()), ControlFlow::Continue)
        };
        Ok(self.agent.client()?.follow(&self.parameters, print).await?)
    }
}
