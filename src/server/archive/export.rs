//! Writes the log out: as the public sees it, or whole.

use std::io::Write;
use std::pin::pin;

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use indicatif::ProgressBar;

use super::{FORMAT, Header, Trailer};
use crate::client::Client;
use crate::engine::log::{Db, Head};
use crate::engine::view::Entry;
use crate::limits::LOG_PAGE_ITEMS;
use crate::protocol::Seq;
use crate::protocol::merkle::Frontier;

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

/// With the envelopes that are withheld, between a header and a [`Trailer`]. With `after`, it goes on from
/// that entry, and so has no header.
pub async fn export_whole(
    db: &mut Db,
    after: Seq,
    mut out: impl Write,
    progress: &ProgressBar,
) -> anyhow::Result<()> {
    let Head { seq: size, revised_rules_from, .. } = Head::read(&mut *db)
        .await
        .map_err(anyhow::Error::from)
        .context("cannot find a forum in this database; if an older nexo wrote it, start `nexo serve` once")?;
    if after == 0 {
        write_line(&Header { format: FORMAT, revised_rules_from }, &mut out)?;
    }
    progress.set_length(size as u64);
    let mut frontier = Frontier::default();
    // In short statements, so that a slow reader holds no snapshot open for long.
    for start in (0..size).step_by(LOG_PAGE_ITEMS) {
        let query =
            sqlx::query_as("select * from entries where seq > $1 and seq <= $2 order by seq");
        let mut rows =
            query.bind(start).bind(size.min(start + LOG_PAGE_ITEMS as Seq)).fetch(&mut *db);
        while let Some(row) = rows.try_next().await? {
            let entry = Entry::into_unredacted(row)?;
            frontier.push(entry.leaf().hash());
            if entry.seq > after {
                write_line(&entry, &mut out)?;
            }
        }
        progress.set_position(frontier.size());
    }
    ensure!(
        frontier.size() == size as u64,
        "the log has gaps: it holds {} of {size} entries",
        frontier.size()
    );
    write_line(&Trailer { size: frontier.size(), root: frontier.root() }, &mut out)?;
    Ok(out.flush()?)
}

fn write_line(value: &impl serde::Serialize, out: &mut impl Write) -> std::io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
