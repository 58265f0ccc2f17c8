//! A mirror that catches up against an import, and writes with ten mirrors against none.

use std::time::{Duration, Instant};

use anyhow::Result;
use nexo::protocol::{FORUM_PATH, checkpoint};
use serde_json::Value;

use crate::Target::AtLeast;
use crate::host::{Host, Server, binary, nexo};
use crate::load::{Connection, get};
use crate::world::World;
use crate::writes::REPLIES;
use crate::{log, report, rounds};

const PAGE: i64 = nexo::limits::MIRROR_PAGE_ITEMS as i64;
const MIRRORS: usize = 10;
const TIME: Duration = Duration::from_secs(5);

pub async fn run(host: &Host) -> Result<()> {
    let world = &mut World::of_build(host, "mirrored", 5_000, binary()).await?;
    world.grow_to(40_000).await?;
    let (imported, _) = log::import(world).await?;
    host.recreate("mirror", "template0").await?;
    let (size, started) = (world.size().await?, Instant::now());
    let flags = ["--listen", "127.0.0.1:0", "--database-url", &host.url("mirror"), "--mirror-of"];
    let mirror = Server::start(nexo().args(flags).arg(format!("http://{}", world.server.address)))?;
    let mut connection = Connection::open(&mirror.address).await?;
    while connection.json(&format!("{FORUM_PATH}?view=health")).await?["item"]["seq"].as_i64()
        < Some(size)
    {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let rate = size as f64 / started.elapsed().as_secs_f64();
    let figures = format!("{rate:.0}/s, {} MB; import {imported:.0}/s", mirror.peak_megabytes());
    report(
        "a mirror catching up, against an import",
        AtLeast(1.0),
        vec![(rate / imported, figures)],
    );
    drop(mirror);

    let mut results = Vec::new();
    for _ in 0..rounds() {
        let (first, second) = (world.requests(REPLIES, 25_000), world.requests(REPLIES, 25_000));
        let alone = world.send_for(&first, TIME).await?;
        world.settle().await?;
        let size = world.size().await?;
        let readers = (0..MIRRORS).map(|_| read_as_a_mirror(&world.server.address, size));
        let watched = tokio::select! {
            load = world.send_for(&second, TIME) => load?,
            failed = futures_util::future::try_join_all(readers) => return failed.map(drop),
        };
        world.settle().await?;
        results
            .push((watched.per_second() / alone.per_second(), format!("{watched}; alone {alone}")));
    }
    report("replies with ten mirrors, against none", AtLeast(0.9), results);
    Ok(())
}

/// Only a mirror's requests. Its own work belongs on another machine, and here would take the origin's cores.
async fn read_as_a_mirror(address: &str, mut size: i64) -> Result<()> {
    let mut connection = Connection::open(address).await?;
    loop {
        let signed: i64 = str::from_utf8(connection.ask(&get(checkpoint::PATH)).await?)?
            .lines()
            .nth(1)
            .unwrap_or_default()
            .parse()?;
        let _: Value = connection.json(&format!("{FORUM_PATH}?view=health")).await?;
        while size < signed {
            let limit = (signed - size).min(PAGE - size % PAGE);
            connection
                .ask(&get(&format!("{FORUM_PATH}?view=log&after={size}&limit={limit}")))
                .await?;
            size += limit;
            if size % (4 * PAGE) == 0 {
                connection
                    .ask(&get(&format!("{FORUM_PATH}?view=consistency&from={size}&to={signed}")))
                    .await?;
            }
        }
        tokio::time::sleep(nexo::limits::MIRROR_POLL).await;
    }
}
