//! The key that signs checkpoints, and the log's name. Every server of one database has the same.

use anyhow::Context;
use sqlx::PgPool;

use crate::protocol::checkpoint::LogKey;
use crate::protocol::{BaseUrl, SecretKey, json};

/// Makes both at the first start. A key from the `setting` is used in place of the stored one.
pub async fn load(setting: Option<&str>, url: &BaseUrl, pool: &PgPool) -> anyhow::Result<LogKey> {
    let outside = setting.map(read_setting).transpose()?;
    let fresh = outside.clone().unwrap_or_else(SecretKey::generate);
    let place = url
        .to_string()
        .split_once("://")
        .map(|(_, place)| place.replace('+', "%2B"))
        .unwrap_or_default();
    let origin = format!("{place}/log/{:.8}", fresh.public_key().fingerprint().to_string());
    let insert =
        sqlx::query("insert into log_key (origin, seed) values ($1, $2) on conflict do nothing");
    insert.bind(origin).bind(outside.is_none().then(|| fresh.seed())).execute(pool).await?;
    let stored = sqlx::query_as("select origin, seed from log_key where singleton");
    let (origin, seed): (String, Option<[u8; 32]>) = stored.fetch_one(pool).await?;
    let stored = seed.map(|seed| SecretKey::from_seed(&seed));
    if outside.is_some() && stored.is_some() {
        tracing::warn!(
            "NEXO_LOG_KEY replaces the log's stored key, which auditors who knew that one will notice"
        );
    }
    let key = outside
        .or(stored)
        .context("this log's key is kept outside the database; set NEXO_LOG_KEY")?;
    Ok(LogKey { origin, key })
}

/// It holds a key file's path, or the text of one. No error repeats it, since it may be a key.
fn read_setting(value: &str) -> anyhow::Result<SecretKey> {
    let text = if value.contains("PRIVATE") {
        value.replace("\\n", "\n")
    } else {
        let bytes = crate::home::expand(value).and_then(std::fs::read);
        let bytes = bytes.context("NEXO_LOG_KEY is no key in PEM, and no file that can be read")?;
        json::decode_text(&bytes).unwrap_or_default().to_string()
    };
    SecretKey::from_pem(&text).context(
        "NEXO_LOG_KEY is not an unencrypted Ed25519 key in PKCS#8 PEM (BEGIN PRIVATE KEY); make one with `nexo keygen`",
    )
}
