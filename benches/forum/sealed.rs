//! Scanning the feed for one's own rows, against bare key agreements on one core.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use k256::{ProjectivePoint, Scalar};
use nexo::client::Client;
use nexo::protocol::SecretKey;
use nexo::protocol::sealing::{KemSecret, MailboxKeys, Row};
use serde_json::json;

use crate::Target::AtLeast;
use crate::load::post;
use crate::world::World;
use crate::{report, rounds};

const DISTINCT_ROWS: usize = 2_000;
const COPIES: i64 = 25;
const PREKEYS: usize = 20;

pub async fn run(world: &mut World<'_>) -> Result<()> {
    nexo::forum::sealed_rows::empty(&mut world.db).await.map_err(anyhow::Error::from)?;
    let rows: Vec<_> = (0..DISTINCT_ROWS)
        .map(|_| post("/api/messages/v2/send", &json!(Row::decoy()).to_string()))
        .collect();
    println!("sealed rows accepted: {}", world.send(&rows).await?);
    // Sealing costs several times what scanning does, so each row stands in the feed many times.
    sqlx::query(
        "with copied as (
             insert into sealed_rows select seq + row_number() over (), sha256(digest || int8send(copy)), now(), ephemeral_key, view_tag, ct
             from sealed_head, generate_series(1, $1) copy, (
                 select digest, ephemeral_key, view_tag, ct from sealed_waiting
                 union all select digest, ephemeral_key, view_tag, ct from sealed_rows
             ) sent returning seq
         ) update sealed_head set seq = (select max(seq) from copied)",
    ).bind(COPIES).execute(&mut world.db).await?;

    let client = Client::new(&format!("http://{}", world.server.address))?;
    let mut results = Vec::new();
    for _ in 0..rounds() {
        let (bare, key, started) = (agreements_per_second(), SecretKey::generate(), Instant::now());
        let prekeys = (0..PREKEYS).map(|_| KemSecret::from_seed(&rand::random())).collect();
        let pages = nexo::client::messenger::scan(
            &client,
            0,
            key.public_key().fingerprint(),
            MailboxKeys::of(&key),
            prekeys,
        );
        let rows = pages.try_fold(0, async |rows, page| Ok(rows + page.rows)).await?;
        ensure!(rows >= DISTINCT_ROWS * COPIES as usize);
        let rate = rows as f64 / started.elapsed().as_secs_f64();
        results.push((rate / bare, format!("{rate:.0} rows/s; bare {bare:.0}/s")));
    }
    report("scanning the sealed feed", AtLeast(0.7), results);
    Ok(nexo::forum::sealed_rows::empty(&mut world.db).await?)
}

fn agreements_per_second() -> f64 {
    const SAMPLES: u32 = 5_000;
    let (secret, started) = (Scalar::from(rand::random::<u64>()).invert().unwrap(), Instant::now());
    for _ in 0..SAMPLES {
        black_box((black_box(ProjectivePoint::GENERATOR) * secret).to_affine());
    }
    f64::from(SAMPLES) / started.elapsed().as_secs_f64()
}
