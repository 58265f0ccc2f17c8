//! Writes out the log as the public sees it.

use std::io::Write;
use std::pin::pin;

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use indicatif::ProgressBar;

use super::Client;
use crate::protocol::Seq;
use crate::protocol::json::write_line;

pub async fn export_public(
    client: &Client,
    after: Seq,
    mut out: impl Write,
    progress: &ProgressBar,
) -> anyhow::Result<()> {
    let (size, mut written) = (client.log_size().await?, after);
    progress.set_length(size as u64);
    let mut pages = pin!(client.log(after, size));
    while let Some(page) = pages
        .try_next()
        .await
        .with_context(|| format!("the export stopped; go on with --after {written}"))?
    {
        for entry in page {
            write_line(&entry, &mut out)?;
            written = entry.seq;
        }
        out.flush()?;
        progress.set_position(written as u64);
    }
    ensure!(written >= size, "the server has {size} entries, and gave none after {written}");
    Ok(())
}
