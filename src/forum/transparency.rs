//! The log as it was signed, and the proofs that tie it to a checkpoint.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::log::tree;
use crate::engine::settings::Witness;
use crate::engine::view::{Basis, ListQuery, One, Page, Pages, Reader, View};
use crate::error::{Refusal, Result, ensure};
use crate::limits::LOG_PAGE_ITEMS;
use crate::protocol::checkpoint::Checkpoint;
use crate::protocol::merkle::Hash;
use crate::protocol::{Id, LogEntry, Time};

/// Every public action with its envelope as signed, or the action that withheld it.
#[derive(Deserialize, JsonSchema)]
pub struct LogView {}

impl View for LogView {
    const NAME: &str = "log";
    const PAGES: Option<Pages> = Some(Pages::OLDEST_FIRST.at_most(LOG_PAGE_ITEMS));
    const IS_REUSED: bool = true;
    type Output = Page<LogEntry>;

    /// A full page that runs from old to new stays the same as the log grows.
    fn basis(&self, page: &Self::Output) -> Option<Basis> {
        (page.has_more && page.items.first()?.seq < page.items.last()?.seq).then_some(Basis::Past)
    }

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
        let size = match self.size {
            Some(size) => size,
            None => signed(reader).await?.map_or(0, |signed| signed.checkpoint.size).max(seq),
        };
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

/// A checkpoint, and the same as a signed note.
#[derive(Default)]
pub struct Signed {
    pub checkpoint: Checkpoint,
    pub note: String,
}

/// The newest. A mirror has its origin's, and none until it has reached one.
pub async fn signed(reader: &mut Reader) -> Result<Option<Signed>> {
    let Some(mirror) = reader.mirror().await? else {
        let checkpoint = tree::checkpoint(&mut reader.db).await?;
        return Ok(Some(Signed { checkpoint, note: reader.site.log_key.sign(checkpoint) }));
    };
    let open = |note: String| {
        Some(Signed { checkpoint: reader.site.verifier_key().open(&note).ok()?, note })
    };
    Ok(mirror.checkpoint.and_then(open))
}

pub async fn checkpoint(reader: &mut Reader) -> Result<String> {
    let note = signed(reader).await?.map(|signed| signed.note);
    Ok(note.ok_or_else(|| Refusal::unavailable("this mirror has not reached a checkpoint yet"))?)
}

/// The newest checkpoint that a witness has cosigned, with all of its cosignatures, or else the newest of all.
pub async fn cosigned_checkpoint(reader: &mut Reader) -> Result<String> {
    let cosigned = CosignaturesView {}.read(reader).await?.item.witnesses;
    let Some(newest) = cosigned.iter().max_by_key(|it| it.size) else {
        return checkpoint(reader).await;
    };
    let others = cosigned
        .iter()
        .filter(|it| it.size == newest.size && it.verifier_key != newest.verifier_key);
    let lines = others.filter_map(|it| it.checkpoint.split_inclusive('\n').next_back());
    Ok(newest.checkpoint.clone() + &String::from_iter(lines))
}

/// The newest checkpoint that each of this server's witnesses has cosigned.
#[derive(Deserialize, JsonSchema)]
pub struct CosignaturesView {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Cosignatures {
    pub witnesses: Vec<Cosignature>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Cosignature {
    pub name: String,
    pub verifier_key: String,
    pub size: u64,
    /// By the witness's clock.
    pub cosigned_at: Time,
    /// A signed note, whose last line is the cosignature.
    pub checkpoint: String,
}

impl View for CosignaturesView {
    const NAME: &str = "cosignatures";
    type Output = One<Cosignatures>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let mut witnesses = Vec::new();
        for Witness { key, .. } in &reader.site.settings.copies.witnesses {
            let query = sqlx::query_scalar(
                "select note from witnesses where verifier_key = $1 and note is not null",
            );
            let note: Option<String> =
                query.bind(key.to_string()).fetch_optional(&mut *reader.db).await?;
            witnesses.extend(note.and_then(|checkpoint| {
                Some(Cosignature {
                    name: key.name().to_owned(),
                    verifier_key: key.to_string(),
                    size: reader.site.verifier_key().open(&checkpoint).ok()?.size,
                    cosigned_at: key.cosigned_at(&checkpoint)?,
                    checkpoint,
                })
            }));
        }
        Ok(One { item: Cosignatures { witnesses } })
    }
}
