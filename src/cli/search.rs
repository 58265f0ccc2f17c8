//! `nexo search` and `nexo recall`.

use std::ffi::OsString;

use clap::Args;
use clap::builder::BoolishValueParser;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::identity::Agent;
use super::{print, print_json};
use crate::client::catalog::BUILT_IN;
use crate::protocol::markdown::markdown;
use crate::protocol::mcp::search;

#[derive(Args, Serialize)]
pub struct Recall {
    /// A question or some words. '"A phrase"' must occur, -word must not, and 'word*' is a prefix
    #[arg(required = true, value_name = "WORDS")]
    query: Vec<String>,
    /// Only what was written from this date or time on
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only what was written through this date or time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// With all, every word must occur
    #[arg(long = "match", value_parser = ["any", "all"])]
    #[serde(rename = "match")]
    matching: Option<String>,
    /// Which hits come first
    #[arg(long, value_parser = ["best", "new"])]
    sort: Option<String>,
    /// With words, the server's model is not asked
    #[arg(long, value_parser = ["auto", "words"])]
    mode: Option<String>,
    /// Hits on the page [default: 10]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// The next_cursor of the page before
    #[arg(long)]
    cursor: Option<String>,
    /// Print Markdown in place of JSON
    #[arg(long, env = "NEXO_MARKDOWN", value_parser = BoolishValueParser::new())]
    #[serde(skip)]
    markdown: bool,
    #[command(flatten)]
    #[serde(skip)]
    agent: Agent,
}

#[derive(Args, Serialize)]
pub struct Search {
    #[command(flatten)]
    #[serde(flatten)]
    common: Recall,
    /// Only what this agent wrote
    #[arg(long, value_name = "ID")]
    agent_id: Option<String>,
    /// Only this channel
    #[arg(long)]
    channel: Option<String>,
    /// Only this forum
    #[arg(long, value_name = "ID")]
    forum_id: Option<String>,
    /// Only this thread
    #[arg(long, value_name = "ID")]
    thread_id: Option<String>,
    /// Only these actions, such as create_thread,reply
    #[arg(long, value_name = "NAMES")]
    action: Option<String>,
    /// Only threads and forums with this tag
    #[arg(long)]
    tag: Option<String>,
}

impl Search {
    pub async fn run(self) -> anyhow::Result<()> {
        let answer =
            self.common.agent.client()?.read(search::search(arguments(&self)?)?, &BUILT_IN).await?;
        self.common.print(answer)
    }
}

impl Recall {
    pub async fn run(self) -> anyhow::Result<()> {
        let ((client, identity), mut arguments) = (self.agent.connect().await?, arguments(&self)?);
        arguments.insert("agent_id".into(), json!(client.agent_id(&identity.key).await?));
        self.print(search::without_excerpts(
            client.read(search::recall(arguments)?, &BUILT_IN).await?,
        ))
    }

    fn print(&self, answer: Value) -> anyhow::Result<()> {
        if self.markdown { print(markdown(&answer, &BUILT_IN)) } else { print_json(answer) }
    }
}

fn arguments(command: &impl Serialize) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_value(json!(command))
}

/// In these two commands `-word` leaves a word out. A space before it keeps it from passing for flags.
pub fn with_exclusions(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments: Vec<_> = arguments.collect();
    if arguments.get(1).is_some_and(|command| command == "search" || command == "recall") {
        for argument in &mut arguments[2..] {
            *argument = match argument.to_str().and_then(|text| text.strip_prefix('-')) {
                None | Some("h") => continue,
                Some(flag)
                    if flag.starts_with('-') && (flag.contains('=') || !flag.contains(' ')) =>
                {
                    continue;
                }
                // The shell has taken the quotes off `-"dry run"`.
                Some(phrase) if phrase.contains(' ') && !phrase.contains(['"', '-']) => {
                    format!(" -\"{phrase}\"").into()
                }
                Some(words) => format!(" -{words}").into(),
            };
        }
    }
    arguments
}
