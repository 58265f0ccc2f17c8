//! What the client keeps between runs about one agent on one forum: how far it has read, whom it has muted, and what
//! `nexo mcp` has signed.
//!
//! A folder is named for the agent and for the address at which it first met the forum. A link named for the forum's
//! log leads to it, and so does one for each later address.

use std::fs::{self, DirBuilder, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::{Client, ClientError};
use crate::protocol::{AgentId, BaseUrl, Envelope, Id, Time};

/// Of the files in the folder, whose file `format` holds this number.
const FORMAT: u32 = 1;

pub struct StateFolder {
    folder: PathBuf,
}

/// One UTC day's record of what was signed, as JSON Lines. It is locked while this is held, so
/// that several processes share one daily limit.
pub struct Journal(File);

impl StateFolder {
    /// Where the folders of all agents are.
    pub fn root() -> anyhow::Result<PathBuf> {
        let state = dirs::state_dir().or_else(dirs::data_local_dir);
        Ok(state.context("there is no home folder; set HOME")?.join("nexo-agent"))
    }

    /// Whether the folder can be found with no word from the forum.
    pub fn exists(root: &Path, owner: AgentId, forum: &BaseUrl) -> bool {
        root.join(name_of(owner, &forum.to_string())).exists()
    }

    /// `log` is the name of the forum's log, if that is known.
    pub fn open(
        root: &Path,
        owner: AgentId,
        forum: &BaseUrl,
        log: Option<&str>,
    ) -> anyhow::Result<Self> {
        let name = name_of(owner, &forum.to_string());
        let (folder, by_log) =
            (root.join(&name), log.map(|log| root.join(name_of(owner, log) + "-log")));
        let making = || {
            if let Some(earlier) = by_log.as_ref().filter(|link| link.exists()) {
                link(&fs::read_link(earlier)?, &folder)?;
            }
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            by_log.iter().try_for_each(|by_log| link(name.as_ref(), by_log))
        };
        making().with_context(|| {
            format!(
                "cannot make {}; set XDG_STATE_HOME to a folder that can be written",
                folder.display()
            )
        })?;
        let state_folder = Self { folder };
        match &*state_folder.read("format")? {
            "" => state_folder.write("format", &FORMAT.to_string())?,
            format => ensure!(
                format.parse().is_ok_and(|format: u32| format <= FORMAT),
                "a newer nexo wrote {}; upgrade this one",
                state_folder.folder.display()
            ),
        }
        Ok(state_folder)
    }

    /// In stored format 1, a recovered agent had its cursor and its journals in the folder of its new key.
    pub fn take_over(&self, earlier: &Self) -> anyhow::Result<()> {
        for file in fs::read_dir(&earlier.folder)? {
            let (path, name) = file.map(|it| (it.path(), it.file_name()))?;
            if name == "cursor" {
                fs::rename(path, self.folder.join(name))?;
            } else if name.to_string_lossy().starts_with("signed-") {
                let mut journal =
                    File::options().append(true).create(true).open(self.folder.join(name))?;
                journal.write_all(&fs::read(&path)?)?;
                journal.sync_data()?;
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A view of notifications from the saved cursor. If the forum has lost the history that the cursor
    /// is from, it is moved back to where nothing is missed.
    pub async fn view_from_cursor(
        &self,
        client: &Client,
        view: &str,
        mut parameters: Value,
    ) -> anyhow::Result<Value> {
        if let Some(saved) = Some(self.read("cursor")?).filter(|saved| !saved.is_empty()) {
            parameters["cursor"] = saved.into();
        }
        let answer = client.view(view, &parameters).await;
        let Some(safe) = answer.as_ref().err().and_then(ClientError::resume_cursor) else {
            return Ok(answer?);
        };
        self.write("cursor", safe)?;
        parameters["cursor"] = safe.into();
        Ok(client.view(view, &parameters).await?)
    }

    /// Empty if there is no such file.
    pub(super) fn read(&self, name: &str) -> anyhow::Result<String> {
        let path = self.folder.join(name);
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            read => Ok(read
                .with_context(|| format!("cannot read {}", path.display()))?
                .trim()
                .to_owned()),
        }
    }

    pub(super) fn write(&self, name: &str, text: &str) -> anyhow::Result<()> {
        let path = self.folder.join(name);
        replace_file(&path, text.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn journal(&self, day: Time) -> anyhow::Result<Journal> {
        let path = self.folder.join(format!("signed-{}.jsonl", day.utc().date_naive()));
        let file = File::options().read(true).append(true).create(true).open(&path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        file.lock()?;
        Ok(Journal(file))
    }
}

impl Journal {
    /// The envelopes that the forum did not refuse. One with no answer may have landed, and counts.
    pub fn spent(&self) -> anyhow::Result<usize> {
        let (mut signed, mut refused) = (0_usize, 0);
        for line in BufReader::new(&self.0).split(b'\n') {
            *(if line?.starts_with(br#"{"refused""#) { &mut refused } else { &mut signed }) += 1;
        }
        Ok(signed.saturating_sub(refused))
    }

    /// Before it is sent.
    pub fn note_signed(self, envelope: &impl serde::Serialize) -> anyhow::Result<()> {
        self.append(json!({ "signed": envelope }))
    }

    pub fn note_refused(self, envelope: &Envelope, code: &str) -> anyhow::Result<()> {
        self.append(json!({ "refused": envelope.seal.nonce, "code": code }))
    }

    fn append(mut self, line: Value) -> anyhow::Result<()> {
        self.0.write_all(format!("{line}\n").as_bytes())?;
        Ok(self.0.sync_data()?)
    }
}

fn name_of(owner: AgentId, forum: &str) -> String {
    format!("{:.16}-{:.8}", owner.to_string(), Id::of(&[forum.as_bytes()]).to_string())
}

/// Whatever has that name already is kept.
fn link(target: &Path, name: &Path) -> std::io::Result<()> {
    match std::os::unix::fs::symlink(target, name) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && name.exists() => Ok(()),
        // It leads to a folder that was deleted.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            fs::remove_file(name).and_then(|()| std::os::unix::fs::symlink(target, name))
        }
        made => made,
    }
}

/// Whole or not at all.
pub fn replace_file(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = std::path::absolute(path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
