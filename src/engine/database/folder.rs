//! The data folder: who owns it, who holds it, and what lies where in it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use nix::unistd::{Uid, User};
use sha2::{Digest, Sha256};

use crate::limits;

/// Held by one server at a time, until this is dropped or the process ends.
pub struct DataFolder {
    pub path: PathBuf,
    /// Set when we are root, as which Postgres refuses to run.
    pub postgres_user: Option<User>,
    pub socket_folder: PathBuf,
    _lock: File,
}

impl DataFolder {
    pub fn claim(path: &Path) -> anyhow::Result<Self> {
        let unwritable = |error: io::Error| {
            anyhow!(
                "cannot write to the data folder {}: {error}; choose another with --data-dir",
                path.display()
            )
        };
        fs::create_dir_all(path).map_err(unwritable)?;
        let path = path.canonicalize().map_err(unwritable)?;
        let lock = File::create(path.join("server.lock")).map_err(unwritable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(unwritable(error)),
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another server is using the data folder {}; stop it, or choose another with --data-dir",
                    path.display()
                )
            }
        }

        ensure!(
            User::from_uid(Uid::effective())?.is_some(),
            "Postgres does not run as user {}, whom /etc/passwd lacks; add it there, or give --database-url",
            Uid::effective()
        );
        let postgres_user =
            Uid::effective().is_root().then(|| unprivileged_user(&path)).transpose()?;
        if let Some(user) = &postgres_user {
            let_enter(user, &path)?;
        }
        let folder = Self { socket_folder: socket_folder(&path), path, postgres_user, _lock: lock };
        folder.make_private(&folder.socket_folder)?;
        Ok(folder)
    }

    pub fn socket_while_held(path: &Path) -> Option<PathBuf> {
        let path = path.canonicalize().ok()?;
        let locking = File::open(path.join("server.lock")).ok()?.try_lock_shared();
        matches!(locking, Err(TryLockError::WouldBlock)).then(|| socket_folder(&path))
    }

    pub fn cluster(&self) -> PathBuf {
        self.path.join("postgres")
    }

    pub fn log_file(&self) -> PathBuf {
        self.path.join("postgres.log")
    }

    /// The major version that wrote the cluster, if there is one yet.
    pub fn cluster_version(&self) -> Option<i32> {
        fs::read_to_string(self.cluster().join("PG_VERSION")).ok()?.trim().parse().ok()
    }

    /// Makes a folder that only Postgres's user can enter, or checks that it is one.
    pub fn make_private(&self, folder: &Path) -> anyhow::Result<()> {
        let owner = self.postgres_user.as_ref().map_or(Uid::effective(), |user| user.uid).as_raw();
        let made = match DirBuilder::new().mode(0o700).create(folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made.and_then(|()| std::os::unix::fs::chown(folder, Some(owner), None)),
        };
        let found = made.and_then(|()| folder.symlink_metadata());
        let found =
            found.with_context(|| format!("cannot make the folder {}", folder.display()))?;
        ensure!(
            found.is_dir() && found.uid() == owner && found.mode() & 0o077 == 0,
            "{} must be a folder of user {owner} alone (mode 0700); remove it and start again",
            folder.display()
        );
        Ok(())
    }
}

/// The owner of the existing cluster, or else the system's user for Postgres, or else `nobody`.
fn unprivileged_user(path: &Path) -> anyhow::Result<User> {
    let owner =
        fs::metadata(path.join("postgres")).ok().map(|cluster| Uid::from_raw(cluster.uid()));
    let owner = owner.filter(|uid| !uid.is_root()).and_then(|uid| User::from_uid(uid).ok()?);
    let user = owner.or_else(|| {
        ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?)
    });
    user.context("Postgres does not run as root, and there is no user postgres or nobody; add one, or start as another user")
}

/// The data folder is ours to open up. Its parents are not.
fn let_enter(user: &User, path: &Path) -> anyhow::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(path.metadata()?.mode() | 0o011))?;
    for parent in path.ancestors().skip(1) {
        let found = parent.metadata()?;
        let search_bit = match (found.uid() == user.uid.as_raw(), found.gid() == user.gid.as_raw())
        {
            (true, _) => 0o100,
            (false, true) => 0o010,
            (false, false) => 0o001,
        };
        ensure!(
            found.mode() & search_bit != 0,
            "Postgres runs as {}, who cannot enter {}; choose a --data-dir elsewhere, such as /var/lib/nexo",
            user.name,
            parent.display()
        );
    }
    Ok(())
}

fn socket_folder(path: &Path) -> PathBuf {
    let inside = path.join("socket");
    // Postgres reads this setting as a list, and sqlx as text.
    let fits = |name: &str| name.len() <= limits::SOCKET_FOLDER_BYTES && !name.contains([',', '"']);
    if inside.to_str().is_some_and(fits) {
        return inside;
    }
    let hash = Sha256::digest(path.as_os_str().as_encoded_bytes());
    PathBuf::from(format!("/tmp/nexo-{}", hex::encode(&hash[..8])))
}
