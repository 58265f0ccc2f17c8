//! This machine's agents: which key a name picks, and which name a key signs under.

use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::key_file;
use super::state_folder::replace_file;
use crate::protocol::schema::text::{LabelKey, fold_case};
use crate::protocol::{AgentId, PublicKey, json};

const FORMAT: u32 = 1;
const LIST_FILE: &str = "agents.json";
const DEFAULT_KEY_FILE: &str = "key.pem";
/// Of a name, in the name of its key's file.
const FILE_NAME_CHARS: usize = 40;

/// It is locked while this is held, so that agents that start together get a key each.
pub struct Keyring {
    /// None for a user with no home, who can still name a key file.
    folder: Option<PathBuf>,
    pub agents: Vec<KnownAgent>,
    _lock: Option<File>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownAgent {
    pub name: String,
    /// The key's own fingerprint, unless an agent has recovered with it.
    pub agent_id: AgentId,
    pub public_key: PublicKey,
    /// From the keyring's folder, if it lies in there.
    pub key_file: PathBuf,
    /// False for a key that is only ever given with `--key`.
    pub is_picked_by_name: bool,
    /// They go on picking it, so that a host that still has one in its settings stays the same agent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_names: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct List<Agents> {
    format: u32,
    agents: Agents,
}

/// What a key signs under until it is given a name.
pub fn default_name(agent_id: AgentId) -> String {
    format!("agent-{:.8}", agent_id.to_string())
}

pub fn is_same_name(one: &str, other: &str) -> bool {
    LabelKey::of(one) == LabelKey::of(other)
}

impl KnownAgent {
    pub fn was_named(&self, name: &str) -> bool {
        self.former_names.iter().any(|former| is_same_name(former, name))
    }
}

impl Keyring {
    pub fn open() -> anyhow::Result<Self> {
        let Some(folder) = dirs::config_dir().map(|config| config.join("nexo")) else {
            return Ok(Self { folder: None, agents: Vec::new(), _lock: None });
        };
        // Where the folder cannot be made, there is no list to guard.
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        let lock = File::open(&folder).ok().filter(|folder| folder.lock().is_ok());
        let path = folder.join(LIST_FILE);
        let agents = match fs::read(&path) {
            Err(error) if lock.is_none() || error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            read => read.map_err(Into::into).and_then(|bytes| parse(&bytes)),
        };
        let agents = agents.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { folder: Some(folder), agents, _lock: lock })
    }

    fn folder(&self) -> anyhow::Result<&Path> {
        self.folder
            .as_deref()
            .context("there is no home folder for the key; name a file with --key")
    }

    pub fn default_file(&self) -> anyhow::Result<PathBuf> {
        Ok(self.folder()?.join(DEFAULT_KEY_FILE))
    }

    pub fn file_of(&self, agent: &KnownAgent) -> PathBuf {
        self.folder.clone().unwrap_or_default().join(&agent.key_file)
    }

    /// An agent whose file was deleted or given another key no longer holds its name.
    pub fn is_present(&self, agent: &KnownAgent) -> bool {
        let file = self.file_of(agent);
        key_file::read(&file).map_or(file.exists(), |key| key.public_key() == agent.public_key)
    }

    pub fn named(&self, name: &str) -> Option<&KnownAgent> {
        let picks = |agent: &&KnownAgent| {
            agent.is_picked_by_name && is_same_name(&agent.name, name) && self.is_present(agent)
        };
        self.agents.iter().find(picks)
    }

    pub fn once_named(&self, name: &str) -> Option<&KnownAgent> {
        self.agents.iter().find(|agent| {
            agent.is_picked_by_name && agent.was_named(name) && self.is_present(agent)
        })
    }

    pub fn with_key(&self, key: &PublicKey) -> Option<&KnownAgent> {
        self.agents.iter().find(|agent| agent.public_key == *key)
    }

    /// For a new key of this name.
    pub fn free_file(&self, name: &str) -> anyhow::Result<PathBuf> {
        let plain = fold_case(name).replace(|it: char| !it.is_alphanumeric(), "-");
        let stem: String = plain.trim_matches('-').chars().take(FILE_NAME_CHARS).collect();
        let (stem, folder) = (if stem.is_empty() { "agent" } else { &stem }, self.folder()?);
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let stems = std::iter::once(stem.to_owned()).chain(numbered);
        let mut files = stems.map(|stem| folder.join(format!("agents/{stem}.pem")));
        Ok(files.find(|file| !file.exists()).expect("the numbers never end"))
    }

    /// It takes the place of whatever was known of the same key.
    pub fn note(&mut self, mut agent: KnownAgent) -> anyhow::Result<()> {
        let folder = self.folder()?.to_owned();
        let file = std::path::absolute(&agent.key_file)?;
        agent.key_file = file.strip_prefix(&folder).unwrap_or(&file).to_owned();
        match self.agents.iter_mut().find(|known| known.public_key == agent.public_key) {
            Some(known) if *known == agent => return Ok(()),
            Some(known) => *known = agent,
            None => self.agents.push(agent),
        }
        let (path, list) = (folder.join(LIST_FILE), List { format: FORMAT, agents: &self.agents });
        replace_file(&path, &serde_json::to_vec_pretty(&list)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// For [`Self::note`] to take back, changed.
    pub fn entry(&self, key: &PublicKey) -> Option<KnownAgent> {
        self.with_key(key).map(|it| KnownAgent { key_file: self.file_of(it), ..it.clone() })
    }
}

fn parse(bytes: &[u8]) -> anyhow::Result<Vec<KnownAgent>> {
    let text = json::decode_text(bytes).context("it is not UTF-8")?;
    let List::<serde_json::Value> { format, agents } = serde_json::from_str(&text)?;
    ensure!(format <= FORMAT, "a newer nexo wrote it; upgrade this one");
    Ok(serde_json::from_value(agents)?)
}
