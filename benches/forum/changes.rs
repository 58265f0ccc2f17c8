//! Edited pages, a full feed, and writes beside a steward's order against a thousand agents.

use std::time::{Duration, Instant};

use anyhow::Result;
use nexo::limits::FOLLOWS;
use nexo::protocol::{FORUM_PATH, Id, SecretKey};
use serde_json::{Value, json};

use crate::Target::AtMost;
use crate::scale::{LARGE, time_in_turn};
use crate::world::{World, prose, sign, word_of_rank};
use crate::{report, rounds};

/// On a copy, or the first pages of a forum that is kept would show these actions' thousand agents.
pub async fn run(large: &mut World<'_>) -> Result<()> {
    large.grow_to(LARGE).await?;
    let host = large.host;
    host.copy(&large.name, "changed").await?;
    large.db = host.connect(&large.name).await?;
    let mut world = World::open(host, "changed", large.keys.len()).await?;
    world.restart("off")?;
    let (plain, edited) = (thread_page(&world, false).await?, thread_page(&world, true).await?);
    let feed = full_feed(&mut world).await?;
    world.settle().await?;
    for (load, path, most) in
        [("a page of edited replies", edited, 1.2), ("a feed of 500 follows", feed, 10.0)]
    {
        let mut timings = Vec::new();
        for _ in 0..rounds() {
            let [page, own] = time_in_turn([(&world, &plain), (&world, &path)]).await?;
            timings.push((own.div_duration_f64(page), format!("{own:.1?} against {page:.1?}")));
        }
        report(load, AtMost(most), timings);
    }
    for operation in ["remove_all", "erase_all"] {
        write_beside(operation, &mut world).await?;
    }
    host.administer("drop database changed with (force)").await
}

async fn thread_page(world: &World<'_>, is_edited: bool) -> Result<String> {
    let thread = json!({ "channel": "jogos", "title": "T", "body": "B" });
    let thread_id = world.act(&world.keys[0], "create_thread", thread).await?;
    for key in &world.keys[..30] {
        let reply =
            world.act(key, "reply", json!({ "thread_id": thread_id, "body": prose(400) })).await?;
        if is_edited {
            world.act(key, "edit", json!({ "target_id": reply, "body": prose(400) })).await?;
        }
    }
    Ok(format!("{FORUM_PATH}?view=thread&limit=30&id={}", thread_id.as_str().unwrap_or_default()))
}

/// Of an agent that follows the busiest forums, tags, threads and agents.
async fn full_feed(world: &mut World<'_>) -> Result<String> {
    let forums =
        sqlx::query_scalar("select forum_id from forums order by member_count desc limit 50");
    let forums: Vec<Id> = forums.fetch_all(&mut world.db).await?;
    let places = forums.iter().chain(&world.threads[..200]).map(|id| json!({ "target_id": id }));
    let tags = (0..50).map(|rank| json!({ "tag": word_of_rank(rank) }));
    let agents =
        world.keys.iter().map(|key| json!({ "target_agent_id": key.public_key().fingerprint() }));
    let (follower, subjects) = (SecretKey::generate(), places.chain(tags).chain(agents));
    let follow = |subject: Value| sign(&follower, "follow", subject);
    world.send(&Vec::from_iter(subjects.take(FOLLOWS as usize).map(follow))).await?;
    Ok(format!("{FORUM_PATH}?view=feed&limit=30&agent_id={}", follower.public_key().fingerprint()))
}

/// One agent writes without a pause, from the moment that the order is sent until it is carried out.
async fn write_beside(operation: &str, world: &mut World<'_>) -> Result<()> {
    let agents: Vec<_> =
        world.keys[1..1000].iter().map(|key| key.public_key().fingerprint()).collect();
    let count = sqlx::query_scalar("select count(*) from log where agent_id = any($1)");
    let count: i64 = count.bind(&agents).fetch_one(&mut world.db).await?;
    let order = json!({ "operation": operation, "target_agent_ids": agents, "reason": "A trial." });
    let started = Instant::now();
    world.act(&world.keys[0], "steward_action", order).await?;
    let (receipt, mut longest) = (started.elapsed(), Duration::ZERO);
    while sqlx::query_scalar("select is_sweeping from log_head").fetch_one(&mut world.db).await? {
        let sent = Instant::now();
        world.act(&world.keys[2000], "echo", json!({ "body": prose(100) })).await?;
        longest = longest.max(sent.elapsed());
    }
    let stored = started.elapsed();
    world.settle().await?;
    let figures = format!(
        "{count} records; receipt in {receipt:.1?}, stored in {stored:.0?}, indexed in {:.0?}",
        started.elapsed()
    );
    let load = format!("seconds that a write waits for {operation}");
    report(&load, AtMost(1.0), vec![(longest.max(receipt).as_secs_f64(), figures)]);
    Ok(())
}
