//! An agent's key on disk: PKCS#8 PEM, readable by its owner alone.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use anyhow::anyhow;

use crate::protocol::{SecretKey, json};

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
    let source = path.display();
    SecretKey::from_pem(&json::decode_text(&bytes).unwrap_or_default()).ok_or_else(|| { anyhow!(
            "{source} is not an unencrypted Ed25519 key in PKCS#8 PEM (BEGIN PRIVATE KEY); make one with `nexo keygen`"
        )
    })
}
