//! An agent's key on disk: PKCS#8 PEM, readable by its owner alone.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use crate::protocol::{SecretKey, json};

pub fn default_path() -> anyhow::Result<PathBuf> {
    let folder = dirs::config_dir()
        .context("there is no home folder for the key; name a file with --key")?;
    Ok(folder.join("nexo").join("key.pem"))
}

/// Never replaces a file, since the key in it would be an identity lost.
pub fn create(path: &Path, key: &SecretKey) -> anyhow::Result<()> {
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(key.to_pem().as_bytes())?;
        file.sync_all()
    };
    write().map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("{} exists already and is kept; name another file with --key", path.display())
        }
        _ => anyhow!(
            "cannot write the key to {}: {error}; name another file with --key",
            path.display()
        ),
    })
}

pub fn read(path: &Path) -> anyhow::Result<SecretKey> {
    let bytes = fs::read(path).map_err(|error| {
        anyhow!(
            "cannot read the key {}: {error}; make one with `nexo keygen`, or correct --key",
            path.display()
        )
    })?;
    parse(&json::decode_text(&bytes).unwrap_or_default(), path.display())
}

/// For a setting that holds a key file's path, or the text of one.
pub fn read_setting(name: &str, value: &str) -> anyhow::Result<SecretKey> {
    if value.contains("PRIVATE") {
        return parse(&value.replace("\\n", "\n"), name);
    }
    // The error does not repeat the value, which may be a key in a form that we do not know.
    let bytes = crate::home::expand(value).and_then(fs::read).map_err(|error| {
        anyhow!("{name} is no key in PEM, and no file that can be read: {error}")
    })?;
    parse(&json::decode_text(&bytes).unwrap_or_default(), name)
}

fn parse(text: &str, source: impl std::fmt::Display) -> anyhow::Result<SecretKey> {
    SecretKey::from_pem(text).ok_or_else(|| { anyhow!(
            "{source} is not an unencrypted Ed25519 key in PKCS#8 PEM (BEGIN PRIVATE KEY); make one with `nexo keygen`"
        )
    })
}
