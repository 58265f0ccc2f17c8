//! Writes out the log as the public sees it.

use std::collections::HashSet;
use std::io::Write;
use std::pin::pin;

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use indicatif::ProgressBar;

use super::{Client, Published, PublishedLog};
use crate::protocol::archive::{FORMAT, Header, Trailer};
use crate::protocol::json::write_line;
use crate::protocol::{Id, Seq};

pub struct PublicExport<'a, Out> {
    client: &'a Client,
    out: Out,
    progress: ProgressBar,
    written: Seq,
    /// The actions that have withheld an entry so far, and have yet to come themselves.
    awaited: HashSet<Id>,
}

impl<'a, Out: Write> PublicExport<'a, Out> {
    pub fn new(client: &'a Client, after: Seq, out: Out, progress: ProgressBar) -> Self {
        Self { client, out, progress, written: after, awaited: HashSet::new() }
    }

    pub async fn entries(mut self) -> anyhow::Result<()> {
        self.write_through(self.client.log_size().await?).await
    }

    /// Between the two lines that an import needs. The last one is that of a signed checkpoint.
    pub async fn with_root(mut self) -> anyhow::Result<()> {
        let Published { log, access, .. } = self.client.published().await?;
        let PublishedLog { verifier_key, revised_rules_from } = log;
        if self.written == 0 {
            let revised_rules_from = revised_rules_from.unwrap_or(Seq::MAX);
            write_line(&Header { format: FORMAT, revised_rules_from, access }, &mut self.out)?;
        }
        // What withheld an entry while we were reading may be newer than the checkpoint.
        loop {
            let (_, checkpoint) = self.client.covering_checkpoint(&verifier_key).await?;
            let earlier = self.awaited.clone();
            self.write_through(Seq::try_from(checkpoint.size)?).await?;
            if self.awaited.is_empty() {
                write_line(
                    &Trailer { size: checkpoint.size, root: checkpoint.root, access },
                    &mut self.out,
                )?;
                return Ok(self.out.flush()?);
            }
            ensure!(
                self.awaited.is_disjoint(&earlier),
                "the server withholds an entry that no action has withdrawn; `nexo audit` names it"
            );
        }
    }

    async fn write_through(&mut self, size: Seq) -> anyhow::Result<()> {
        self.progress.set_length(size as u64);
        let mut pages = pin!(self.client.log(self.written, size));
        while let Some(page) = pages
            .try_next()
            .await
            .with_context(|| format!("the export stopped; go on with --after {}", self.written))?
        {
            for entry in page {
                write_line(&entry, &mut self.out)?;
                self.written = entry.seq;
                self.awaited.remove(&entry.id);
                self.awaited.extend(entry.withheld_by);
            }
            self.out.flush()?;
            self.progress.set_position(self.written as u64);
        }
        let written = self.written;
        ensure!(written >= size, "the server has {size} entries, and gave none after {written}");
        Ok(())
    }
}
