//! Reads an export, and checks all about it that needs no database.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, anyhow, bail, ensure};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::{FORMAT, Header, Trailer};
use crate::engine::log::Rules;
use crate::engine::log::replay::Recorded;
use crate::forum::registry::ACTIONS;
use crate::limits::{INPUT_BYTES, LOG_PAGE_ITEMS, PAGE_BYTES};
use crate::protocol::merkle::Frontier;
use crate::protocol::{LogEntry, Seq, Time};

pub struct Lines<R> {
    source: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    number: u64,
    position: Position,
    header: Option<Header>,
    trailer: Option<Trailer>,
}

/// The tree of the entries so far, and the time of the last.
type Position = (Frontier, Time);

/// Entries, each after the number of its line.
pub type Page = (Vec<u64>, Vec<Recorded>);

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self {
            source: BufReader::new(text),
            number: 0,
            position: (Frontier::default(), Time::from_millis(0)),
            header: None,
            trailer: None,
        }
    }

    /// An empty one comes at the end.
    pub fn next_page(&mut self) -> anyhow::Result<Page> {
        let (mut page, mut bytes) = (Page::default(), 0);
        while page.0.len() < LOG_PAGE_ITEMS && bytes < PAGE_BYTES {
            let mut line = Vec::new();
            self.number += 1;
            match self.source.by_ref().take(INPUT_BYTES as u64).read_until(b'\n', &mut line)? {
                0 => break,
                INPUT_BYTES => bail!("line {}: it is longer than any entry", self.number),
                length => bytes += length,
            }
            let entry =
                self.take(line.trim_ascii()).with_context(|| format!("line {}", self.number))?;
            page.extend(entry.map(|entry| (self.number, entry)));
        }
        Ok(page)
    }

    /// After the last page. With the first `seq` under the revised rules.
    pub fn finish(self) -> anyhow::Result<(Trailer, Seq)> {
        let last = self.position.0.size();
        let revised_rules_from = self.revised_rules_from().min(last as Seq + 1);
        let access = self.header.map(|header| header.access).unwrap_or_default();
        self.trailer.map(|trailer| (Trailer { access: trailer.access.max(access), ..trailer }, revised_rules_from)).with_context(|| format!("the file ends after seq {last} with no last line of size and root: it was cut short, or was exported without --with-root"))
    }

    fn revised_rules_from(&self) -> Seq {
        self.header.as_ref().map_or(Seq::MAX, |header| header.revised_rules_from)
    }

    fn take(&mut self, line: &[u8]) -> anyhow::Result<Option<Recorded>> {
        if line.is_empty() {
            return Ok(None);
        }
        ensure!(!line.starts_with(b"PGDMP"), "the file is a backup, which `nexo restore` takes");
        ensure!(self.trailer.is_none(), "it stands after the last line");
        let entry: LogEntry = match serde_json::from_slice(line) {
            Ok(entry) => entry,
            Err(error) => {
                let format = serde_json::from_slice::<serde_json::Value>(line)
                    .ok()
                    .and_then(|line| line["format"].as_u64());
                ensure!(
                    format <= Some(FORMAT),
                    "the export is in a newer format than this nexo reads; upgrade it"
                );
                if format.is_some() {
                    ensure!(
                        self.header.is_none() && self.position.0.size() == 0,
                        "a header can only be the first line"
                    );
                    self.header =
                        Some(serde_json::from_slice(line).context("the header cannot be read")?);
                    return Ok(None);
                }
                let trailer: Trailer = serde_json::from_slice(line)
                    .map_err(|_| anyhow!("it is not an entry of the log: {error}"))?;
                ensure!(
                    trailer.size == self.position.0.size(),
                    "it counts {} entries, and the file has {}",
                    trailer.size,
                    self.position.0.size()
                );
                ensure!(
                    trailer.root == self.position.0.root(),
                    "its root is not that of the entries: it, or the time of one, was edited"
                );
                self.trailer = Some(trailer);
                return Ok(None);
            }
        };
        let revised_rules_from = self.revised_rules_from();
        check_entry(&entry, &mut self.position, revised_rules_from).map(Some)
    }
}

/// Checks that it is the next one and is signed, and moves the position past it.
pub fn check_entry(
    entry: &LogEntry,
    (frontier, time): &mut Position,
    revised_rules_from: Seq,
) -> anyhow::Result<Recorded> {
    entry.check_follows(frontier.size() as Seq, *time).map_err(anyhow::Error::msg)?;
    let verified = entry.verify().map_err(anyhow::Error::msg)?;
    let rules = if entry.seq < revised_rules_from { Rules::First } else { Rules::Revised };
    let recorded = Recorded::new(entry, verified, rules, &ACTIONS)?;
    frontier.push(recorded.leaf().hash());
    *time = entry.accepted_at;
    Ok(recorded)
}
