//! This build against an earlier one, which `NEXO_BASELINE` names. They take turns, each on a forum that it grew itself.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nexo::protocol::{FORUM_PATH, Id, SITE_PATH};

use crate::Target::{self, AtLeast, AtMost};
use crate::host::Host;
use crate::load::{Connection, get};
use crate::reads::full_threads;
use crate::world::World;
use crate::writes::REPLIES;
use crate::{Round, report, rounds};

const AGENTS: usize = 20_000;
const RECORDS: i64 = 60_000;
/// Requests are signed beforehand for at most this rate.
const MOST_WRITES_A_SECOND: usize = 7500;
const TRICKLE_A_SECOND: usize = 500;
const READ_TIME: Duration = Duration::from_secs(3);

/// The earlier build's forum, and this one's.
type Pair<'a> = [World<'a>; 2];

async fn both(host: &Host) -> Result<Pair<'_>> {
    let earlier =
        std::env::var_os("NEXO_BASELINE").context("NEXO_BASELINE must name the earlier binary")?;
    let mut pair = [
        World::of_build(host, "earlier", AGENTS, earlier.into()).await?,
        World::of_build(host, "current", AGENTS, crate::host::binary()).await?,
    ];
    for world in &mut pair {
        world.grow_to(RECORDS).await?;
    }
    Ok(pair)
}

/// `measure` gives a figure and its details.
async fn compare<'a>(
    load: &str,
    target: Target,
    pair: &mut Pair<'a>,
    mut measure: impl AsyncFnMut(&mut World<'a>) -> Result<Round>,
) -> Result<()> {
    let mut results = Vec::new();
    for _ in 0..rounds() {
        let (earlier, current) = (measure(&mut pair[0]).await?, measure(&mut pair[1]).await?);
        results.push((current.0 / earlier.0, format!("{} against {}", current.1, earlier.1)));
    }
    report(load, target, results);
    Ok(())
}

async fn compare_bytes(pair: &mut Pair<'_>) -> Result<()> {
    compare("bytes for each record", AtMost(0.65), pair, async |world| {
        let records = world.size().await?;
        let bytes = world.stored_bytes().await? as f64 / records as f64;
        Ok((bytes, format!("{bytes:.0} at {records} records")))
    })
    .await
}

pub async fn writes(host: &Host) -> Result<()> {
    let pair = &mut both(host).await?;
    compare_bytes(pair).await?;
    compare("one agent's time to a receipt", AtMost(0.7), pair, async |world| {
        let load = world.reply_alone().await?;
        Ok((load.percentile(50).as_secs_f64(), load.to_string()))
    })
    .await?;
    for world in &mut *pair {
        world.limit_keys().await?;
    }
    for (name, floor, seconds) in [("a mix", 1.7, 5), ("replies", 2.0, 30)] {
        compare(name, AtLeast(floor), pair, async |world| {
            let count = MOST_WRITES_A_SECOND * seconds;
            let requests = if name == "replies" {
                world.requests(REPLIES, count)
            } else {
                world.mix(count).await?
            };
            let load = world.send_for(&requests, Duration::from_secs(seconds as u64)).await?;
            Ok((load.per_second(), format!("{load}, indexed {:.1?} later", world.settle().await?)))
        })
        .await?;
    }
    Ok(())
}

pub async fn reads(host: &Host) -> Result<()> {
    let pair = &mut both(host).await?;
    fill(pair, 300).await?;
    let loads: [(_, _, Path); 3] = [
        ("thread pages as JSON", 4.0, as_json),
        ("the site's thread page", 3.0, |id| format!("{SITE_PATH}/thread/{id}")),
        ("the site's front page", 3.0, |_| format!("{SITE_PATH}/")),
    ];
    for (name, floor, path) in loads {
        compare(name, AtLeast(floor), pair, async |world| {
            let load = world.send_for(&pages(&world.threads, path), READ_TIME).await?;
            Ok((load.per_second(), load.to_string()))
        })
        .await?;
    }
    Ok(())
}

/// Too many threads to keep in memory, and all of them changing.
pub async fn wide_reads(host: &Host) -> Result<()> {
    let pair = &mut both(host).await?;
    fill(pair, 20_000).await?;
    compare_bytes(pair).await?;
    compare("thread pages as JSON, beside replies", AtLeast(2.0), pair, async |world| {
        let replies = world.requests(REPLIES, TRICKLE_A_SECOND * READ_TIME.as_secs() as usize);
        let pages = pages(&world.threads, as_json);
        let (load, ()) =
            tokio::try_join!(world.send_for(&pages, READ_TIME), trickle(world, &replies))?;
        world.settle().await?;
        Ok((load.per_second(), load.to_string()))
    })
    .await
}

async fn fill(pair: &mut Pair<'_>, threads: usize) -> Result<()> {
    for world in pair {
        world.threads = full_threads(world, threads).await?.into_iter().map(|(id, _)| id).collect();
    }
    Ok(())
}

type Path = fn(Id) -> String;

fn as_json(thread_id: Id) -> String {
    format!("{FORUM_PATH}?view=thread&limit=30&id={thread_id}")
}

fn pages(threads: &[Id], path: Path) -> Vec<String> {
    (0..100_000).map(|_| get(&path(threads[rand::random_range(0..threads.len())]))).collect()
}

/// Sends each request at its own time, however slow the answers are.
async fn trickle(world: &World<'_>, requests: &[String]) -> Result<()> {
    const SENDERS: usize = 50;
    let started = Instant::now();
    let senders = (0..SENDERS).map(|first| async move {
        let mut connection = Connection::open(&world.server.address).await?;
        for (number, request) in requests.iter().enumerate().skip(first).step_by(SENDERS) {
            let due = started + Duration::from_secs_f64(number as f64 / TRICKLE_A_SECOND as f64);
            tokio::time::sleep_until(due.into()).await;
            connection.ask(request).await?;
        }
        anyhow::Ok(())
    });
    futures_util::future::try_join_all(senders).await.map(drop)
}
