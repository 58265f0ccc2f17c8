//! The log as it was signed, and the proofs that tie it to a checkpoint.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::log::tree;
use crate::engine::view::{ListQuery, One, Page, Pages, Reader, View};
use crate::error::{Refusal, Result, ensure};
use crate::limits::LOG_PAGE_ITEMS;
use crate::protocol::merkle::Hash;
use crate::protocol::{Id, LogEntry};

/// Every public action with its envelope as signed, or the action that withheld it.
#[derive(Deserialize, JsonSchema)]
pub struct LogView {}

impl View for LogView {
    const NAME: &str = "log";
    const PAGES: Option<Pages> = Some(Pages::OLDEST_FIRST.at_most(LOG_PAGE_ITEMS));
    type Output = Page<LogEntry>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        ListQuery::of("log")
            .with_tombstones()
            .page(reader)
            .await?
            .try_map(|(entry, ())| entry.into_public(reader.site.actions))
    }
}

/// The RFC 6962 proof that an entry is in the tree of some size.
#[derive(Deserialize, JsonSchema)]
pub struct ProofView {
    pub id: Id,
    /// That of a checkpoint: the newest by default.
    pub size: Option<u64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Inclusion {
    /// The entry's `seq` less one.
    pub index: u64,
    pub size: u64,
    /// From the leaf's sibling upward.
    pub hashes: Vec<Hash>,
}

impl View for ProofView {
    const NAME: &str = "proof";
    type Output = One<Inclusion>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let (entry, ()) = ListQuery::of("log").find("record", self.id, reader).await?;
        let seq = entry.seq as u64;
        let size = self.size.unwrap_or(tree::size(&mut reader.db).await?.max(seq));
        ensure(size >= seq, || {
            Refusal::of_parameter(
                "size",
                format_args!("must be at least the entry's seq, which is {seq}"),
            )
        })?;
        check_covered("size", size, reader).await?;
        let hashes = tree::prove_inclusion(seq - 1, size, &mut reader.db).await?;
        Ok(One { item: Inclusion { index: seq - 1, size, hashes } })
    }
}

/// The RFC 6962 proof that the tree of one size extends a smaller one.
#[derive(Deserialize, JsonSchema)]
pub struct ConsistencyView {
    #[schemars(example = 1)]
    pub from: u64,
    #[schemars(example = 2)]
    pub to: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Consistency {
    pub hashes: Vec<Hash>,
}

impl View for ConsistencyView {
    const NAME: &str = "consistency";
    type Output = One<Consistency>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        ensure(self.from <= self.to, || Refusal::of_parameter("from", "must not be above to"))?;
        check_covered("to", self.to, reader).await?;
        Ok(One {
            item: Consistency {
                hashes: tree::prove_consistency(self.from, self.to, &mut reader.db).await?,
            },
        })
    }
}

async fn check_covered(parameter: &str, size: u64, reader: &mut Reader) -> Result<()> {
    let entries = reader.head.seq as u64;
    ensure(size <= entries, || {
        Refusal::of_parameter(
            parameter,
            format_args!("must be at most the log's size, which is {entries}"),
        )
    })?;
    let is_covered = size <= tree::size(&mut reader.db).await?;
    Ok(ensure(is_covered, || Refusal::unavailable("the tree does not reach that far yet"))?)
}

/// The newest checkpoint, as a signed note.
pub async fn checkpoint(reader: &mut Reader) -> Result<String> {
    Ok(reader.site.log_key.sign(tree::checkpoint(&mut reader.db).await?))
}
