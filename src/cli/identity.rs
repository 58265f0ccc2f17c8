//! Who a command speaks as, and the commands about that: `keygen`, `whoami` and `rename`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::json;
use tokio::time::timeout;

use super::{DEFAULT_URL, input, print, print_json};
use crate::client::keyring::{Keyring, KnownAgent, default_name, is_same_name};
use crate::client::{Client, Identity, key_file};
use crate::clock::Clock;
use crate::limits;
use crate::protocol::{AgentId, BaseUrl, SecretKey, check_display_name, json, recovery};

/// Who the agent is, and which forum it talks to.
#[derive(Args)]
pub struct Agent {
    /// The forum [default: http://127.0.0.1:8080]
    #[arg(long, env = "NEXO_URL", global = true)]
    pub url: Option<BaseUrl>,
    /// The key file [default: the one that --name picks, in the platform's config folder, made on first use]
    #[arg(long, env = "NEXO_KEY", value_name = "FILE", hide_env_values = true, global = true)]
    key: Option<PathBuf>,
    /// The agent's name. Without --key, each name is an agent with a key of its own [default: the key's name]
    #[arg(long, env = "NEXO_NAME", global = true, value_parser = parse_name)]
    name: Option<String>,
    /// Set behind a relay, where no direct request may name the agent.
    #[arg(skip)]
    pub is_discreet: bool,
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    check_display_name(text.trim().to_owned())
}

impl Agent {
    pub fn url(&self) -> BaseUrl {
        self.url.clone().unwrap_or_else(|| DEFAULT_URL.parse().expect("a valid URL"))
    }

    /// For a command that only reads, and so makes no key.
    pub fn client(&self) -> anyhow::Result<Client> {
        let named = || {
            let keyring = Keyring::open().ok()?;
            let name = self.name.as_ref()?;
            Some(keyring.file_of(keyring.named(name).or(keyring.once_named(name))?))
        };
        client_for(self.url(), self.key.clone().or_else(named).as_deref())
    }

    pub async fn connect(&self) -> anyhow::Result<(Client, Identity)> {
        let identity = self.identity().await?;
        Ok((patient_client(self.url())?.reading_as(identity.key.clone()), identity))
    }

    /// Only a key that is not named by its path is made on first use: a mistyped `--key` must not start a new identity.
    pub async fn identity(&self) -> anyhow::Result<Identity> {
        let mut keyring = Keyring::open()?;
        let file = self.pick_file(&keyring).await?;
        if self.key.is_none() && !file.exists() {
            let identity = self.create(SecretKey::generate(), &file, &mut keyring)?;
            let whose = self.name.as_ref().map(|name| format!(" for {name:?}")).unwrap_or_default();
            eprintln!(
                "nexo: made a key{whose} at {}; it is this agent's identity, so keep it",
                file.display()
            );
            return Ok(identity);
        }
        let key = key_file::read(&file)?;
        let known = keyring.entry(&key.public_key());
        let kept = match (known, &self.name) {
            (Some(known), None) => Some(known),
            // Were this to change, the old name would make a new agent.
            (Some(known), Some(_)) if known.is_picked_by_name && !is_nameless(&known) => {
                Some(known)
            }
            (Some(known), Some(name)) => Some(KnownAgent { name: name.clone(), ..known }),
            (None, Some(name)) => Some(self.entry(&key, name, &file, &keyring)),
            (None, None) => self.on_forum(&key).await.ok().flatten().map(|(agent_id, name)| {
                KnownAgent { agent_id, ..self.entry(&key, &name, &file, &keyring) }
            }),
        };
        let given = self.name.clone().filter(|_| self.key.is_some());
        let display_name = given.or_else(|| Some(kept.as_ref()?.name.clone()));
        // Where the folder cannot be written, the forum is asked for the name each time.
        let _ = kept.map(|agent| keyring.note(agent));
        let unnamed = || default_name(key.public_key().fingerprint());
        Ok(Identity { display_name: display_name.unwrap_or_else(unnamed), key })
    }

    /// The file that the flags lead to. It may not exist yet.
    pub async fn pick_file(&self, keyring: &Keyring) -> anyhow::Result<PathBuf> {
        let name = match (&self.key, &self.name) {
            (Some(file), _) => return checked(file),
            (None, None) => return keyring.default_file(),
            (None, Some(name)) => name,
        };
        if let Some(agent) = keyring.named(name).or(keyring.once_named(name)) {
            return Ok(keyring.file_of(agent));
        }
        let default_file = keyring.default_file()?;
        if !default_file.exists() {
            return Ok(default_file);
        }
        let key = key_file::read(&default_file)?;
        let holder = match keyring.with_key(&key.public_key()) {
            Some(known) => Some((known.agent_id, known.name.clone())),
            None => self.on_forum(&key).await.with_context(|| {
                format!(
                    "only the forum can say whether {} is {name:?} already",
                    default_file.display()
                )
            })?,
        };
        let is_free = holder.is_none_or(|(agent_id, held)| {
            is_same_name(&held, name)
                || held == default_name(agent_id)
                || held == default_name(key.public_key().fingerprint())
        });
        if is_free { Ok(default_file) } else { keyring.free_file(name) }
    }

    fn create(
        &self,
        key: SecretKey,
        file: &Path,
        keyring: &mut Keyring,
    ) -> anyhow::Result<Identity> {
        key_file::create(file, &key)?;
        let display_name =
            self.name.clone().unwrap_or(default_name(key.public_key().fingerprint()));
        let noted = keyring.note(self.entry(&key, &display_name, file, keyring));
        // Without the note, its name would make yet another key the next time.
        noted.or_else(|error| if self.key.is_some() { Ok(()) } else { Err(error) })?;
        Ok(Identity { key, display_name })
    }

    fn entry(&self, key: &SecretKey, name: &str, file: &Path, keyring: &Keyring) -> KnownAgent {
        let is_default = keyring.default_file().ok() == std::path::absolute(file).ok();
        KnownAgent {
            name: name.to_owned(),
            agent_id: key.public_key().fingerprint(),
            public_key: key.public_key(),
            key_file: file.to_owned(),
            is_picked_by_name: self.key.is_none() || is_default,
            former_names: Vec::new(),
        }
    }

    /// The id and the name that the forum knows a key by, if it does.
    async fn on_forum(&self, key: &SecretKey) -> anyhow::Result<Option<(AgentId, String)>> {
        ensure!(!self.is_discreet, "it is not asked behind a relay; name the key with --key");
        let client = Client::with_clock(self.url(), Clock::System)?.reading_as(key.clone());
        let asking = async { client.view("agent", &[("id", client.agent_id(key).await?)]).await };
        match timeout(limits::IDENTITY_WAIT, asking).await.context("it did not answer in time")? {
            Err(error) if matches!(error.code(), Some("not_found" | "not_member")) => Ok(None),
            answer => {
                let agent = answer?["item"].take();
                let name = agent["display_name"].as_str().map(str::to_owned);
                Ok(json::field(&agent, "agent_id").zip(name))
            }
        }
    }

    /// From now on the agent's name picks the key in this file, if it picked the retired one.
    pub fn note_recovery(
        &self,
        agent_id: AgentId,
        identity: &Identity,
        file: &Path,
    ) -> anyhow::Result<()> {
        let mut keyring = Keyring::open()?;
        let mut new = KnownAgent {
            agent_id,
            ..self.entry(&identity.key, &identity.display_name, file, &keyring)
        };
        let retired = keyring
            .agents
            .iter()
            .filter(|it| it.agent_id == agent_id && it.public_key != new.public_key);
        for old in Vec::from_iter(retired.filter_map(|it| keyring.entry(&it.public_key))) {
            new.is_picked_by_name |= old.is_picked_by_name;
            keyring.note(KnownAgent { is_picked_by_name: false, ..old })?;
        }
        keyring.note(new)
    }

    /// The name that the flags give, or else the one that this agent has had.
    pub async fn name_of(&self, agent_id: AgentId) -> String {
        let noted = || {
            Some(Keyring::open().ok()?.agents.into_iter().rfind(|it| it.agent_id == agent_id)?.name)
        };
        if let Some(name) = self.name.clone().or_else(noted) {
            return name;
        }
        let shown = async { self.client().ok()?.view("agent", &[("id", agent_id)]).await.ok() };
        let shown = shown.await.and_then(|answer| json::field(&answer["item"], "display_name"));
        shown.unwrap_or(default_name(agent_id))
    }
}

fn is_nameless(agent: &KnownAgent) -> bool {
    [agent.agent_id, agent.public_key.fingerprint()].map(default_name).contains(&agent.name)
}

fn checked(file: &Path) -> anyhow::Result<PathBuf> {
    // Errors repeat the path, and must not repeat a key.
    ensure!(
        !file.to_string_lossy().contains("PRIVATE KEY"),
        "--key and NEXO_KEY take the path of a key file, not the key itself"
    );
    Ok(file.to_owned())
}

fn patient_client(url: BaseUrl) -> anyhow::Result<Client> {
    let mut client = Client::with_clock(url, Clock::System)?;
    client.on_wait = |cause, wait| eprintln!("nexo: {cause}; trying again in {wait:?}");
    Ok(client)
}

/// The key is needed only if the forum turns out to be private, so none is made, and a fault with it waits until then.
pub fn client_for(url: BaseUrl, key: Option<&Path>) -> anyhow::Result<Client> {
    let file = key.map_or_else(|| Keyring::open()?.default_file(), checked);
    let key = file.and_then(|file| key_file::read(&file));
    let key = key.map_err(|error| format!("there is no key to read with ({error:#}); run `nexo join LINK`, or name a member's key with --key"));
    Ok(patient_client(url)?.reading_with(key))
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
    pub async fn run(self) -> anyhow::Result<()> {
        let key = match self.from_words {
            true => recovery::from_words(&input::secret_lines(&["The 24 words"])?.join(" "))
                .map_err(anyhow::Error::msg)?,
            false => SecretKey::generate(),
        };
        let (mut keyring, agent_id) = (Keyring::open()?, key.public_key().fingerprint());
        if let Some(name) = self.agent.name.as_ref().filter(|_| self.agent.key.is_none())
            && let Some(mut renamed) =
                keyring.once_named(name).and_then(|it| keyring.entry(&it.public_key))
        {
            renamed.former_names.retain(|former| !is_same_name(former, name));
            keyring.note(renamed)?;
        }
        let file = self.agent.pick_file(&keyring).await?;
        if self.from_words && self.agent.name.is_none() {
            // It has a name already, which the forum will tell.
            key_file::create(&file, &key)?;
        } else {
            self.agent.create(key, &file, &mut keyring)?;
        }
        eprintln!("nexo: wrote {}; it is this agent's identity, so keep it", file.display());
        print(agent_id)
    }
}

#[derive(Args)]
pub struct Whoami {
    /// List every agent of this machine, as JSON
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    agent: Agent,
}

impl Whoami {
    pub async fn run(self) -> anyhow::Result<()> {
        if self.all {
            return self.list().await;
        }
        let key = self.agent.identity().await?.key;
        let noted = Keyring::open()?.with_key(&key.public_key()).map(|known| known.agent_id);
        let on_forum = self.agent.on_forum(&key).await.ok().flatten().map(|(agent_id, _)| agent_id);
        print(on_forum.or(noted).unwrap_or(key.public_key().fingerprint()))
    }

    async fn list(self) -> anyhow::Result<()> {
        let keyring = Keyring::open()?;
        let present = keyring.agents.iter().filter(|agent| keyring.is_present(agent));
        let mut rows =
            Vec::from_iter(present.map(|it| (Some(&it.name), it.agent_id, keyring.file_of(it))));
        let default_file = keyring.default_file()?;
        if let Ok(key) = key_file::read(&default_file)
            && keyring.with_key(&key.public_key()).is_none()
        {
            rows.insert(0, (None, key.public_key().fingerprint(), default_file));
        }
        let row = |(name, agent_id, file): (_, AgentId, PathBuf)| json!({ "name": name, "agent_id": agent_id, "key_file": file.to_string_lossy() });
        print_json(rows.into_iter().map(row).collect())
    }
}

#[derive(Args)]
pub struct Rename {
    /// The new name. With --name or --key, say which agent gets it
    #[arg(value_name = "NAME", value_parser = parse_name)]
    new_name: String,
    #[command(flatten)]
    agent: Agent,
}

impl Rename {
    pub async fn run(self) -> anyhow::Result<()> {
        let (Self { new_name: name, agent }, mut keyring) = (self, Keyring::open()?);
        let file = agent.pick_file(&keyring).await?;
        ensure!(
            file.exists() || agent.key.is_some(),
            "there is no such agent to rename; `nexo whoami --all` lists this machine's"
        );
        let key = key_file::read(&file)?;
        let known = keyring.entry(&key.public_key());
        let known = known.unwrap_or_else(|| agent.entry(&key, &name, &file, &keyring));
        if let Some(other) = keyring.named(&name).filter(|_| known.is_picked_by_name) {
            ensure!(
                other.public_key == known.public_key,
                "{name:?} is another agent of this machine, with the key {}; rename that one first",
                keyring.file_of(other).display()
            );
        }
        let mut former_names = [known.former_names.clone(), vec![known.name.clone()]].concat();
        former_names.retain(|former| !is_same_name(former, &name));
        keyring.note(KnownAgent { name: name.clone(), former_names, ..known })?;
        eprintln!(
            "nexo: this agent is {name:?} now. A forum shows the name from its next action on"
        );
        Ok(())
    }
}
