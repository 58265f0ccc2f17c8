//! Where one process keeps its word index.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::TempDir;

const TEMPORARY_PREFIX: &str = "nexo-search-";
const LOCK: &str = "server.lock";

/// Only its owner can enter it, since an index gives away the words of its records.
pub struct Folder {
    path: PathBuf,
    _temporary: Option<TempDir>,
    _lock: File,
}

impl Folder {
    /// In the data folder. A temporary one serves if there is none, or if another server has taken it.
    pub fn claim(data_dir: Option<&Path>) -> anyhow::Result<Self> {
        if let Some(path) = data_dir.map(|folder| folder.join("search")) {
            match create(&path).and_then(|()| lock(&path.join(LOCK))) {
                Ok(lock) => return Ok(Self { path, _temporary: None, _lock: lock }),
                Err(cause) => {
                    tracing::warn!(?path, %cause, "keeping the search index in a temporary folder")
                }
            }
        }
        let _ = remove_abandoned();
        Self::temporary().context(
            "cannot make a temporary folder for the search index; give a --data-dir, or set TMPDIR to a folder that can be written",
        )
    }

    fn temporary() -> io::Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(TEMPORARY_PREFIX).permissions(private).tempdir()?;
        // It gets its name once it is held, or another server could take the folder for abandoned.
        let unnamed = folder.path().join("new.lock");
        let lock = lock(&unnamed)?;
        fs::rename(unnamed, folder.path().join(LOCK))?;
        Ok(Self { path: folder.path().to_owned(), _temporary: Some(folder), _lock: lock })
    }

    pub fn index(&self) -> PathBuf {
        self.path.join("index")
    }

    pub fn empty(&self) -> io::Result<()> {
        let _ = fs::remove_dir_all(self.index());
        create(&self.index())
    }
}

fn create(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    file.try_lock()?;
    Ok(file)
}

/// A server that was killed leaves its temporary folder behind.
fn remove_abandoned() -> io::Result<()> {
    for entry in fs::read_dir(std::env::temp_dir())?.flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX)
            && entry.metadata().is_ok_and(|found| {
                found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw()
            });
        if is_ours && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}
