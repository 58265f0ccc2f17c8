//! Fetches a pinned Postgres release, for a machine that has none.

use std::path::Path;

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};

use super::Binaries;
use crate::engine::download::fetch;
use crate::protocol::BaseUrl;

pub const VERSION: &str = "18.6.0";
pub const MAJOR: i32 = 18;
const RELEASES: &str = "https://github.com/theseus-rs/postgresql-binaries/releases/download";

/// The SHA-256 of each system's archive, so that no mirror is trusted.
const PINNED: [(&str, &str); 4] = [
    (
        "x86_64-unknown-linux-gnu",
        "bb3d09f876b2383e25a8c9ce09e32d185a03656a23d074f5195542b1b1b3ca61",
    ),
    (
        "aarch64-unknown-linux-gnu",
        "5d2b5e8be9e96bfc3d7f22090057a836ec36d5d092542d8d3b93cc145cf4ee13",
    ),
    ("x86_64-apple-darwin", "f8918fbe747e0d79bda58ad8f8afcf23ac384b847ff3af18856f0825ba54b031"),
    ("aarch64-apple-darwin", "a257bcdb8aa3301a13d6a5bcec48f8c9517045b7cbae71e50788b2615539e95b"),
];

pub struct Release {
    /// Of the archive, less `.tar.gz`, and of the folder in it.
    pub name: String,
    /// None on a system for which none is pinned.
    pub sha256: Option<String>,
}

impl Release {
    pub fn for_this_system() -> Self {
        let system = match std::env::consts::OS {
            "macos" => "apple-darwin",
            _ if cfg!(target_env = "musl") => "unknown-linux-musl",
            _ => "unknown-linux-gnu",
        };
        let target = format!("{}-{system}", std::env::consts::ARCH);
        let pinned = PINNED.into_iter().find(|(known, _)| *known == target);
        Self {
            name: format!("postgresql-{VERSION}-{target}"),
            sha256: pinned.map(|(_, hash)| hash.to_owned()),
        }
    }
}

/// The release under `folder`, downloaded first if it is not there.
pub async fn ensure_release(
    Release { name, sha256 }: Release,
    mirror: Option<BaseUrl>,
    folder: &Path,
) -> anyhow::Result<Binaries> {
    let installed = folder.join(&name);
    if !installed.exists() {
        let sha256 = sha256.context("no release is pinned for this system")?;
        let mirror = mirror.unwrap_or_else(|| RELEASES.parse().expect("a valid URL"));
        let url = mirror.join(&format!("/{VERSION}/{name}.tar.gz"));
        tracing::info!(url, "no Postgres is installed, so one is being downloaded");
        let archive = fetch(&mirror, &url).await?;
        ensure!(
            hex::encode(Sha256::digest(&archive)) == sha256,
            "{url} does not match the SHA-256 that this nexo has for it"
        );
        // Unpacked aside and then renamed, so that an interruption leaves no half of a release.
        let unpacking = folder.join("unpacking");
        let _ = std::fs::remove_dir_all(&unpacking);
        tar::Archive::new(flate2::read::GzDecoder::new(&archive[..]))
            .unpack(&unpacking)
            .context("cannot unpack it")?;
        std::fs::rename(unpacking.join(&name), &installed)
            .context("the archive holds no Postgres")?;
        std::fs::remove_dir_all(&unpacking)?;
    }
    Binaries::at(&installed.join("bin"))
}
