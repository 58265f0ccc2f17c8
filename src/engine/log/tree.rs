//! The Merkle tree in Postgres. It trails the log, and its progress is committed with its hashes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use anyhow::anyhow;
use sqlx::PgPool;
use tlog_tiles::{HashReader, stored_hash_count, stored_hash_index};

use super::Db;
use crate::error::{Error, Result};
use crate::limits::TREE_BATCH;
use crate::protocol::checkpoint::Checkpoint;
use crate::protocol::merkle::{Frontier, Hash};
use crate::protocol::{Leaf, Seq};

/// Hashes to a row: as many as Postgres stores inline. It is part of the stored format.
const CHUNK: u64 = 48;

/// Returns once the tree has all that was committed before the call.
pub async fn catch_up(pool: &PgPool) -> Result<()> {
    while extend(pool).await? {}
    Ok(())
}

/// Takes one batch, and says whether it was a full one.
async fn extend(pool: &PgPool) -> Result<bool> {
    let mut db = pool.begin_with("begin isolation level read committed").await?;
    let size: Seq = sqlx::query_scalar("select size from tree_head where singleton for update")
        .fetch_one(&mut *db)
        .await?;
    let leaves = leaves(size, TREE_BATCH, &mut db).await?;
    let Some(last) = leaves.last() else { return Ok(false) };
    if last.seq != size + leaves.len() as Seq {
        return Err(Error::Internal(anyhow!("the log has a gap after seq {size}")));
    }
    let mut frontier = frontier(size as u64, &mut db).await?;
    let hashes = leaves.iter().flat_map(|leaf| frontier.push(leaf.hash()));
    let (mut numbers, mut chunks) = (Vec::new(), Vec::<Vec<u8>>::new());
    for (index, hash) in (stored_hash_count(size as u64)..).zip(hashes) {
        match chunks.last_mut().filter(|_| index % CHUNK != 0) {
            Some(chunk) => chunk.extend(hash.0),
            None => {
                numbers.push((index / CHUNK) as i64);
                chunks.push(hash.0.into());
            }
        }
    }
    sqlx::query(
        "with grown as (update tree_head set size = $3 where singleton)
         insert into tree_hashes select * from unnest($1::bigint[], $2::bytea[])
         on conflict (chunk) do update set hashes = tree_hashes.hashes || excluded.hashes",
    )
    .bind(numbers)
    .bind(chunks)
    .bind(last.seq)
    .execute(&mut *db)
    .await?;
    db.commit().await?;
    Ok(leaves.len() as i64 == TREE_BATCH)
}

pub async fn leaves(after: Seq, count: i64, db: &mut Db) -> Result<Vec<Leaf>> {
    let query = sqlx::query_as(
        "select seq, id, action, agent_id, accepted_at from log where seq > $1 order by seq limit $2",
    );
    Ok(query.bind(after).bind(count).fetch_all(db).await?)
}

/// The hashes of some subtrees of that height, side by side.
pub async fn row(height: u8, places: Range<u64>, db: &mut Db) -> Result<Vec<Hash>> {
    read(&Vec::from_iter(places.map(|place| stored_hash_index(height, place))), db).await
}

pub async fn size(db: &mut Db) -> Result<u64> {
    let size: i64 =
        sqlx::query_scalar("select size from tree_head where singleton").fetch_one(db).await?;
    Ok(size as u64)
}

pub async fn checkpoint(db: &mut Db) -> Result<Checkpoint> {
    let size = size(db).await?;
    Ok(Checkpoint { size, root: frontier(size, db).await?.root() })
}

/// That the leaf at `index` is in the tree of `size` leaves.
pub async fn prove_inclusion(index: u64, size: u64, db: &mut Db) -> Result<Vec<Hash>> {
    prove(|hashes| tlog_tiles::prove_record(size, index, hashes), db).await
}

/// That the tree of `to` leaves extends the one of `from`. Every tree extends the empty one.
pub async fn prove_consistency(from: u64, to: u64, db: &mut Db) -> Result<Vec<Hash>> {
    if from == 0 {
        Ok(Vec::new())
    } else {
        prove(|hashes| tlog_tiles::prove_tree(to, from, hashes), db).await
    }
}

/// The prover reads synchronously, and which hashes it reads depends on the sizes alone. So it is
/// run once to learn which, and again with them.
async fn prove(prover: impl Fn(&Known) -> Hashes, db: &mut Db) -> Result<Vec<Hash>> {
    let run = |known: &Known| prover(known).map_err(|error| Error::Internal(error.into()));
    let mut known = Known::default();
    run(&known)?;
    let indexes = known.asked.take();
    known.hashes = indexes.iter().copied().zip(read(&indexes, db).await?).collect();
    Ok(run(&known)?.into_iter().map(Hash::from).collect())
}

type Hashes = Result<Vec<tlog_tiles::Hash>, tlog_tiles::Error>;

#[derive(Default)]
struct Known {
    hashes: HashMap<u64, Hash>,
    asked: RefCell<Vec<u64>>,
}

impl HashReader for Known {
    fn read_hashes(&self, indexes: &[u64]) -> Hashes {
        self.asked.borrow_mut().extend(indexes);
        Ok(indexes
            .iter()
            .map(|index| self.hashes.get(index).copied().unwrap_or_default().into())
            .collect())
    }
}

pub async fn frontier(size: u64, db: &mut Db) -> Result<Frontier> {
    Ok(Frontier::new(size, read(&Frontier::indexes(size), db).await?))
}

async fn read(indexes: &[u64], db: &mut Db) -> Result<Vec<Hash>> {
    let query = sqlx::query_scalar(
        "select (select substring(hashes from (index % $2 * 32 + 1)::integer for 32) from tree_hashes where chunk = index / $2)
         from unnest($1::bigint[]) with ordinality wanted (index, place) order by place",
    );
    let indexes: Vec<_> = indexes.iter().map(|&index| index as i64).collect();
    Ok(query.bind(indexes).bind(CHUNK as i64).fetch_all(db).await?.into_iter().map(Hash).collect())
}
