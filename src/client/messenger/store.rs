//! What the messenger keeps: one file that is replaced whole, so that a crash leaves the state
//! from before a step or from after it, and beside it the attachments.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use zeroize::{Zeroize, Zeroizing};

use super::history::History;
use crate::protocol::sealing::Row;
use crate::protocol::{AgentId, Id, Seq, Time};

const VERSION: u32 = 1;
const STATE: &str = "state.json";
const NEXT_STATE: &str = "state.new";

pub struct Store {
    pub state: State,
    pub folder: PathBuf,
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    version: u32,
    pub agent_id: Option<AgentId>,
    /// How far the feed has been read.
    pub since: Seq,
    /// When the row at `since` was released. After a restore, another row has that number.
    pub since_released_at: Option<Time>,
    /// Of the last letter sent. The next is later, so that edits have an order.
    pub sent_at: Option<Time>,
    pub prekeys: Vec<HeldPrekey>,
    /// Letters and burn links, so that none counts twice.
    pub seen: BTreeSet<Id>,
    pub outbox: Vec<Outgoing>,
    pub history: History,
}

impl State {
    /// The version is read first, since a newer one may have any other shape.
    fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = serde_json::from_slice(bytes)?;
        ensure!(version <= VERSION, "a newer nexo wrote it; upgrade this one");
        Ok(serde_json::from_slice(bytes)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct HeldPrekey {
    pub seed: [u8; 32],
    /// When a newer batch took its place on the server.
    pub replaced_at: Option<Time>,
}

impl Drop for HeldPrekey {
    fn drop(&mut self) {
        self.seed.zeroize();
    }
}

/// Sealed once, so that sending again repeats the very same rows, which the server stores once.
#[derive(Serialize, Deserialize)]
pub struct Outgoing {
    pub cid: String,
    pub rows: Vec<Row>,
}

impl Store {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(STATE);
        let opening = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join("files"))?;
            let lock = File::create(folder.join("lock"))?;
            lock.lock()?;
            let state = match fs::read(&path).map(Zeroizing::new) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    State { version: VERSION, ..State::default() }
                }
                bytes => State::parse(&bytes?)?,
            };
            anyhow::Ok(Self { state, folder: folder.to_owned(), _lock: lock })
        };
        opening().with_context(|| format!("cannot open {}", path.display()))
    }

    /// Also removes the files of messages that are gone.
    pub fn save(&self) -> anyhow::Result<()> {
        let saving = || {
            // Under one name, so that a crash leaves no stray copy with a prekey in it.
            write_durably(
                &self.folder.join(NEXT_STATE),
                &Zeroizing::new(serde_json::to_vec(&self.state)?),
            )?;
            fs::rename(self.folder.join(NEXT_STATE), self.folder.join(STATE))?;
            File::open(&self.folder)?.sync_all()?;
            let kept: BTreeSet<_> = self
                .state
                .history
                .messages
                .iter()
                .filter_map(|it| it.attachment.as_ref()?.path.as_ref()?.file_name())
                .collect();
            for file in fs::read_dir(self.folder.join("files"))? {
                let file = file?;
                if !kept.contains(&*file.file_name()) {
                    fs::remove_file(file.path())?;
                }
            }
            anyhow::Ok(())
        };
        saving().with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    /// Under a name of our own, since the sender's could be any path.
    pub fn keep_file(&self, bytes: &[u8]) -> anyhow::Result<PathBuf> {
        let files = self.folder.join("files");
        let path = files.join(crate::protocol::new_nonce());
        write_durably(&path, bytes)
            .and_then(|()| File::open(&files)?.sync_all())
            .with_context(|| format!("cannot write to {}", files.display()))?;
        Ok(path)
    }
}

fn write_durably(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    use std::os::unix::fs::OpenOptionsExt;
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}
