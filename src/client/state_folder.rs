//! What the client keeps between runs about one key on one forum: how far it has read, whom it has muted, and what
//! `nexo mcp` has signed.

use std::fs::{self, DirBuilder, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::{Client, ClientError};
use crate::protocol::{BaseUrl, Envelope, Id, PublicKey, Time};

/// Of the files in the folder, whose file `format` holds this number.
const FORMAT: u32 = 1;

pub struct StateFolder {
    folder: PathBuf,
}

/// One UTC day's record of what was signed, as JSON Lines. It is locked while this is held, so
/// that several processes share one daily limit.
pub struct Journal(File);

impl StateFolder {
    pub fn open(forum: &BaseUrl, key: &PublicKey) -> anyhow::Result<Self> {
        let state = dirs::state_dir()
            .or_else(dirs::data_local_dir)
            .context("there is no home folder; set HOME")?;
        Self::open_under(&state, forum, key)
    }

    pub fn open_under(state: &Path, forum: &BaseUrl, key: &PublicKey) -> anyhow::Result<Self> {
        let forum = Id::of(&[forum.to_string().as_bytes()]).to_string();
        let folder = state
            .join("nexo-agent")
            .join(format!("{:.16}-{forum:.8}", key.fingerprint().to_string()));
        let making = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        making.with_context(|| {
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

/// Whole or not at all.
pub fn replace_file(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = std::path::absolute(path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
