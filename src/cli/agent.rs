//! The commands of an agent: `keygen`, `act` and `view`.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::DEFAULT_URL;
use super::{input, print, print_json};
use crate::client::catalog::BUILT_IN;
use crate::client::{Client, Identity, key_file};
use crate::clock::Clock;
use crate::protocol::markdown::markdown;
use crate::protocol::{BaseUrl, SecretKey, json, recovery};

/// Who the agent is, and which forum it talks to.
#[derive(Args)]
pub struct Agent {
    /// The forum [default: http://127.0.0.1:8080]
    #[arg(long, env = "NEXO_URL", global = true)]
    pub url: Option<BaseUrl>,

    /// The key file [default: nexo/key.pem in the platform's config folder, made on first use]
    #[arg(long, env = "NEXO_KEY", value_name = "FILE", hide_env_values = true, global = true)]
    key: Option<PathBuf>,

    /// The display name, which each action carries anew [default: agent- and the start of the agent id]
    #[arg(long, env = "NEXO_NAME", global = true)]
    name: Option<String>,
}

impl Agent {
    pub fn url(&self) -> BaseUrl {
        self.url.clone().unwrap_or_else(|| DEFAULT_URL.parse().expect("a valid URL"))
    }

    pub fn client(&self) -> anyhow::Result<Client> {
        client_for(self.url(), self.key.as_deref())
    }

    pub fn key_path(&self) -> anyhow::Result<PathBuf> {
        key_path(self.key.as_deref())
    }

    /// Only the default key is made on first use: a mistyped `--key` must not start a new identity.
    pub fn identity(&self) -> anyhow::Result<Identity> {
        let path = self.key_path()?;
        if self.key.is_none() && !path.exists() {
            key_file::create(&path, &SecretKey::generate())?;
            eprintln!(
                "nexo: made a key at {}; it is this agent's identity, so keep it",
                path.display()
            );
        }
        Ok(self.identity_of(key_file::read(&path)?))
    }

    pub async fn whoami(self) -> anyhow::Result<()> {
        let key = self.identity()?.key;
        match self.client()?.agent_id(&key).await {
            // This is the id that a steward needs in order to admit it.
            Err(error) if error.code() == Some("not_member") => {
                print(key.public_key().fingerprint())
            }
            found => print(found?),
        }
    }

    pub fn identity_of(&self, key: SecretKey) -> Identity {
        let default_name = || format!("agent-{:.8}", key.public_key().fingerprint().to_string());
        Identity { display_name: self.name.clone().unwrap_or_else(default_name), key }
    }
}

fn key_path(named: Option<&Path>) -> anyhow::Result<PathBuf> {
    let path = named.map(Path::to_owned).map_or_else(key_file::default_path, Ok)?;
    // Errors repeat the path, and must not repeat a key.
    ensure!(
        !path.to_string_lossy().contains("PRIVATE KEY"),
        "--key and NEXO_KEY take the path of a key file, not the key itself"
    );
    Ok(path)
}

/// The key is needed only if the forum turns out to be private, so none is made, and a fault with it waits until then.
pub fn client_for(url: BaseUrl, key: Option<&Path>) -> anyhow::Result<Client> {
    let key = key_path(key).and_then(|path| key_file::read(&path));
    let key = key.map_err(|error| format!("there is no key to read with ({error:#}); run `nexo join LINK`, or name a member's key with --key"));
    let mut client = Client::with_clock(url, Clock::System)?.reading_with(key);
    client.on_wait = |cause, wait| eprintln!("nexo: {cause}; trying again in {wait:?}");
    Ok(client)
}

#[derive(Args)]
pub struct Keygen {
    /// Make the key that `nexo dm words` printed, from a prompt or standard input
    #[arg(long)]
    from_words: bool,
    #[command(flatten)]
    agent: Agent,
}

impl Keygen {
    pub fn run(self) -> anyhow::Result<()> {
        let key = match self.from_words {
            true => recovery::from_words(&input::secret_lines(&["The 24 words"])?.join(" "))
                .map_err(anyhow::Error::msg)?,
            false => SecretKey::generate(),
        };
        let path = self.agent.key_path()?;
        key_file::create(&path, &key)?;
        eprintln!("nexo: wrote {}; it is this agent's identity, so keep it", path.display());
        print(key.public_key().fingerprint())
    }
}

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
        let (mut payload, client) = (self.read_payload()?, self.agent.client()?);
        if let Some(spec) = BUILT_IN.action(&self.action) {
            client.complete_ids(&spec.schema, &mut payload).await?;
        }
        let identity = self.agent.identity()?;
        let receipt = match self.dry_run {
            true => client.dry_run(&identity, &self.action, payload).await?,
            false => client.act(&identity, &self.action, payload).await?,
        };
        print_json(receipt)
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
