//! Fetches the default model once, pinned by its revision and by the hash of each file.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use sha2::{Digest, Sha256};

use crate::engine::download::fetch;
use crate::protocol::BaseUrl;

const HUB: &str = "https://huggingface.co";
const NAME: &str = "all-MiniLM-L6-v2";
const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
const FILES: [(&str, &str); 3] = [
    ("config.json", "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
    ("tokenizer.json", "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
    ("model.safetensors", "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
];

/// The model's folder, in the data folder or else in the user's cache. A file that is missing or
/// damaged is downloaded first.
pub async fn ensure_model(hub: Option<&str>, data_dir: Option<&Path>) -> anyhow::Result<PathBuf> {
    let hub: BaseUrl =
        hub.unwrap_or(HUB).parse().map_err(|fault| anyhow!("HF_ENDPOINT {fault}"))?;
    let parent = data_dir.map(Path::to_owned).or_else(|| Some(dirs::cache_dir()?.join("nexo")));
    let folder = parent
        .context("there is no home folder to keep the model in; give a --data-dir")?
        .join("models")
        .join(NAME);
    for (name, sha256) in FILES {
        let is_pinned = |bytes: &[u8]| hex::encode(Sha256::digest(bytes)) == sha256;
        if std::fs::read(folder.join(name)).is_ok_and(|bytes| is_pinned(&bytes)) {
            continue;
        }
        let url = hub.join(&format!("/sentence-transformers/{NAME}/resolve/{REVISION}/{name}"));
        let fetching = async {
            std::fs::create_dir_all(&folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            tracing::info!(url, "downloading the model for search by meaning");
            let bytes = fetch(&hub, &url).await?;
            ensure!(
                is_pinned(&bytes),
                "{url} does not match the SHA-256 that this nexo has for it"
            );
            // Written aside and then renamed, since two servers may start at once.
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&bytes)?;
            Ok(file.persist(folder.join(name))?)
        };
        fetching.await.with_context(|| {
            format!(
                "cannot download the model for --semantic-search. Set HF_ENDPOINT to a mirror, or fetch config.json, \
                 tokenizer.json and model.safetensors from {HUB}/sentence-transformers/{NAME} \
                 into a folder and name it with --semantic-model"
            )
        })?;
    }
    Ok(folder)
}
