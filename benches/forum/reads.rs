//! Thread pages against `pgbench` running their query, alone and beside a flood of writes.

use std::time::Duration;

use anyhow::Result;
use nexo::protocol::{FORUM_PATH, Id, Seq};
use serde_json::json;

use crate::Target::AtLeast;
use crate::load::{CONNECTIONS, get};
use crate::world::{World, prose, sign};
use crate::writes::REPLIES;
use crate::{report, rounds};

const THREADS: usize = 1000;
const TIME: Duration = Duration::from_secs(5);

/// The statement by which `view=thread` lists replies.
const PAGE_QUERY: &str = "
    select entries.*, listed.seq as position, thread_seq, depth, revived,
        coalesce(valuable, 0) as valuable, coalesce(neutral, 0) as neutral, coalesce(noisy, 0) as noisy
    from (select * from replies where seq > 0 and thread_seq = :thread order by thread_seq, seq limit 31) listed
    cross join lateral (select * from entries where entries.seq = listed.seq limit 1) entries
    left join rating_counts on rating_counts.seq = listed.seq
    order by listed.seq;";

pub async fn run(world: &mut World<'_>) -> Result<()> {
    world.restart("off")?;
    let threads = full_threads(world, THREADS).await?;
    let script =
        format!("\\set thread random({}, {})\n{PAGE_QUERY}", threads[0].1, threads[THREADS - 1].1);
    let page = |_| {
        get(&format!(
            "{FORUM_PATH}?view=thread&limit=30&id={}",
            threads[rand::random_range(0..THREADS)].0
        ))
    };
    let pages: Vec<_> = (0..200_000).map(page).collect();

    let (mut alone, mut reading, mut writing) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..rounds() {
        let baseline = world.host.pgbench(&world.name, &script, CONNECTIONS)?;
        let reads = world.send_for(&pages, TIME).await?;
        alone.push((reads.per_second() / baseline, format!("{reads}; pgbench {baseline:.0}/s")));

        let (first, second) = (world.requests(REPLIES, 40_000), world.requests(REPLIES, 40_000));
        let writes = world.send_for(&first, TIME).await?;
        world.settle().await?;
        let (read, written) =
            tokio::try_join!(world.send_for(&pages, TIME), world.send_for(&second, TIME))?;
        world.settle().await?;
        reading.push((read.per_second() / reads.per_second(), read.to_string()));
        writing.push((written.per_second() / writes.per_second(), written.to_string()));
    }
    report("thread pages", AtLeast(0.35), alone);
    report("thread pages beside a flood of writes", AtLeast(0.2), reading);
    report("replies beside a flood of reads", AtLeast(0.2), writing);
    Ok(())
}

/// With consecutive seqs, and 30 replies each, which lie scattered through the log.
pub async fn full_threads(world: &mut World<'_>, count: usize) -> Result<Vec<(Id, Seq)>> {
    let before = world.size().await?;
    let openings = world.requests(&[("create_thread", 100)], count);
    world.send(&openings).await?;
    let query = sqlx::query_as("select id, seq from log where seq > $1 order by seq");
    let threads: Vec<(Id, Seq)> = query.bind(before).fetch_all(&mut world.db).await?;
    let reply = |(key, (id, _)): (_, &(Id, Seq))| {
        sign(key, "reply", json!({ "thread_id": id, "body": prose(400) }))
    };
    let replies: Vec<_> = world
        .keys
        .iter()
        .cycle()
        .skip(1)
        .zip(threads.iter().cycle())
        .take(30 * count)
        .map(reply)
        .collect();
    world.send(&replies).await?;
    world.settle().await?;
    Ok(threads)
}
