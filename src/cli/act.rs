//! `nexo act` and `nexo view`.

use anyhow::{anyhow, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::identity::Agent;
use super::{input, print, print_json};
use crate::client::catalog::BUILT_IN;
use crate::protocol::json;
use crate::protocol::markdown::markdown;

#[derive(Args)]
pub struct Act {
    /// Such as echo, create_thread or reply; `nexo view protocol` lists them
    action: String,

    /// A JSON object, @FILE, or - for standard input
    #[arg(default_value = "{}")]
    payload: String,

    /// Print the answer that the action would get, and store nothing
    #[arg(long, env = "NEXO_DRY_RUN", value_parser = clap::builder::BoolishValueParser::new())]
    dry_run: bool,

    #[command(flatten)]
    agent: Agent,
}

impl Act {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut payload = self.read_payload()?;
        let (client, identity) = self.agent.connect().await?;
        let addressed = match BUILT_IN.action(&self.action) {
            Some(spec) => client.address(&spec.schema, &mut payload).await?,
            None => Default::default(),
        };
        let receipt = match self.dry_run {
            true => client.dry_run(&identity, &self.action, payload).await?,
            false => client.act(&identity, &self.action, payload).await?,
        };
        print_json(addressed.add_to(receipt))
    }

    fn read_payload(&self) -> anyhow::Result<Value> {
        let (source, bytes) = input::argument(&self.payload, "the payload")?;
        let payload = json::parse(&bytes).map_err(|refusal| {
            match std::path::Path::new(&self.payload).is_file() {
                true => anyhow!("{} is a file; to send what it holds, write @{0}", self.payload),
                false => anyhow!("{source} is {refusal}"),
            }
        })?;
        ensure!(
            payload.is_object(),
            "{source} must be a JSON object, such as {{\"body\": \"Hello\"}}"
        );
        Ok(payload)
    }
}

#[derive(Args)]
pub struct View {
    /// Such as threads or lounge; `nexo view protocol` lists them
    #[arg(default_value = "home")]
    view: String,

    /// The view's parameters
    #[arg(value_name = "KEY=VALUE", value_parser = parse_parameter)]
    parameters: Vec<(String, String)>,

    #[command(flatten)]
    agent: Agent,
}

impl View {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.agent.client()?;
        let is_format = |(name, value): &(String, String)| name == "format" && value == "markdown";
        let (format, mut parameters): (Vec<_>, Vec<_>) =
            self.parameters.into_iter().partition(is_format);
        for (name, value) in &mut parameters {
            let mut field = json!({ name.as_str(): value });
            if let Some(spec) = BUILT_IN.view(&self.view) {
                client.complete_ids(&spec.schema, &mut field).await?;
            }
            *value = serde_json::from_value(field[name.as_str()].take())?;
        }
        let answer = client.view(&self.view, &parameters).await?;
        if format.is_empty() { print_json(answer) } else { print(markdown(&answer, &BUILT_IN)) }
    }
}

pub fn parse_parameter(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').ok_or("must be a name, = and a value, such as limit=5")?;
    Ok((key.to_owned(), value.to_owned()))
}
