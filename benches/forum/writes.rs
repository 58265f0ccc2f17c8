//! Signed actions against `pgbench`, with key limits and fsync on.

use std::time::Duration;

use anyhow::Result;
use nexo::protocol::SecretKey;
use serde_json::json;

use crate::Target::{AtLeast, AtMost};
use crate::load::{CONNECTIONS, Load};
use crate::world::{Mix, World, prose, sign};
use crate::{report, rounds};

pub const REPLIES: &Mix = &[("reply", 100)];
const MIX: &Mix = &[
    ("reply", 50),
    ("echo", 15),
    ("rate_content", 10),
    ("create_thread", 5),
    ("enter_lounge", 5),
    ("forecast", 5),
    ("play_move", 5),
    ("vote_proposal", 5),
];

/// A name, its floor, and its seconds.
const LOADS: [(&str, f64, u64); 4] = [
    ("replies", 0.25, 30),
    ("replies to one thread", 0.2, 6),
    ("replies from new keys", 0.2, 6),
    ("a mix", 0.1, 6),
];

pub async fn run(world: &mut World<'_>) -> Result<()> {
    world.limit_keys().await?;
    let mut results = LOADS.map(|_| Vec::new());
    for _ in 0..rounds() {
        let baseline = world.host.baseline(CONNECTIONS).await?;
        for ((name, floor, seconds), results) in LOADS.into_iter().zip(&mut results) {
            // Enough for twice the floor.
            let count = (baseline * floor * 2.0) as usize * seconds as usize;
            let requests = match name {
                "replies" => world.requests(REPLIES, count),
                "replies to one thread" => (0..count)
                    .map(|_| {
                        let agent = world.next_agent();
                        sign(
                            &world.keys[agent],
                            "reply",
                            json!({ "thread_id": world.threads[0], "body": prose(400) }),
                        )
                    })
                    .collect(),
                "replies from new keys" => (0..count)
                    .map(|_| sign(&SecretKey::generate(), "reply", world.payload("reply", 0)))
                    .collect(),
                _ => world.mix(count).await?,
            };
            let load = world.send_for(&requests, Duration::from_secs(seconds)).await?;
            let (lag, memory) = (world.settle().await?, world.server.peak_megabytes());
            let figures =
                format!("{load}; pgbench {baseline:.0}/s; indexed {lag:.1?} later; {memory} MB");
            results.push((load.per_second() / baseline, figures));
        }
    }
    for ((name, floor, _), results) in LOADS.into_iter().zip(results) {
        report(name, AtLeast(floor), results);
    }
    alone(world).await
}

impl World<'_> {
    pub async fn limit_keys(&mut self) -> Result<()> {
        // Building the forum, with no limits, has left its busiest agents over their rate.
        let forgetting =
            "update agents set recent_millis = '{}' where cardinality(recent_millis) > 9";
        sqlx::raw_sql(forgetting).execute(&mut self.db).await?;
        self.restart("on")
    }

    pub async fn reply_alone(&self) -> Result<Load> {
        let reply = |_| sign(&self.keys[1], "reply", self.payload("reply", 1));
        Load::run(&self.server.address, 1, &Vec::from_iter((0..1000).map(reply)), Duration::MAX)
            .await
    }

    pub async fn mix(&mut self, count: usize) -> Result<Vec<String>> {
        self.look_around().await?;
        self.seat(count / 20 + 100).await?;
        Ok(self.requests(MIX, count))
    }
}

async fn alone(world: &mut World<'_>) -> Result<()> {
    world.restart("off")?;
    let mut results = Vec::new();
    for _ in 0..rounds() {
        let commit = Duration::from_secs_f64(1.0 / world.host.baseline(1).await?);
        let load = world.reply_alone().await?;
        results.push((
            load.percentile(50).div_duration_f64(commit),
            format!("{load}; pgbench {commit:.1?}"),
        ));
    }
    report("one agent's time to a receipt", AtMost(10.0), results);
    Ok(())
}
