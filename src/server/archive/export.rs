//! Writes out the whole log, for its operator.

use std::io::Write;

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use indicatif::ProgressBar;

use super::{FORMAT, Header, Trailer};
use crate::engine::log::{Db, Head};
use crate::engine::view::Entry;
use crate::forum::registry::ACTIONS;
use crate::limits::LOG_PAGE_ITEMS;
use crate::protocol::Seq;
use crate::protocol::json::write_line;
use crate::protocol::merkle::Frontier;

/// With the envelopes that are withheld but not erased, between a header and a [`Trailer`]. With `after`, it goes on from
/// that entry, and so has no header.
pub async fn export_whole(
    db: &mut Db,
    after: Seq,
    mut out: impl Write,
    progress: &ProgressBar,
) -> anyhow::Result<()> {
    let Head { seq: size, revised_rules_from, access, .. } = Head::read(&mut *db)
        .await
        .map_err(anyhow::Error::from)
        .context("cannot find a forum in this database; if an older nexo wrote it, start `nexo serve` once")?;
    if after == 0 {
        write_line(&Header { format: FORMAT, revised_rules_from, access }, &mut out)?;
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
            let entry = Entry::into_unredacted(row, &ACTIONS)?;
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
    write_line(&Trailer { size: frontier.size(), root: frontier.root(), access }, &mut out)?;
    Ok(out.flush()?)
}
