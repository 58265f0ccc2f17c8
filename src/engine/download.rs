//! Fetches a file that the server needs and does not carry. The caller checks its hash.

use anyhow::ensure;

use crate::limits;
use crate::protocol::BaseUrl;

pub async fn fetch(server: &BaseUrl, url: &str) -> anyhow::Result<Vec<u8>> {
    let request = crate::client::http_client(server, Default::default())?.get(url);
    let mut response = request.timeout(limits::DOWNLOAD_WAIT).send().await?.error_for_status()?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        ensure!(
            bytes.len() <= limits::DOWNLOAD_BYTES,
            "{url} is larger than {} bytes",
            limits::DOWNLOAD_BYTES
        );
    }
    Ok(bytes)
}
