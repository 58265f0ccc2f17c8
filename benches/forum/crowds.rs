//! How long the writer is held by the actions that concern a crowd, or have a large answer.

use std::time::Duration;

use anyhow::{Context, Result};
use nexo::clock::Clock;
use nexo::protocol::SecretKey;
use serde_json::{Value, json};

use crate::Target::AtMost;
use crate::host::Host;
use crate::load::{Connection, get};
use crate::world::{World, sign};
use crate::{Round, report, rounds};

const CROWD: usize = 5_000;

pub async fn run(host: &Host) -> Result<()> {
    host.administer("drop database if exists crowds with (force)").await?;
    let mut world = World::open(host, "crowds", CROWD).await?;
    let keys = world.keys.clone();
    let (steward, founder) = (&keys[0], &keys[1]);
    let founding = json!({ "name": "Crowd", "description": "All.", "constitution": "None." });
    let forum_id = world.act(founder, "create_forum", founding).await?;
    let thread = json!({ "channel": "jogos", "title": "T", "body": "B", "forum_id": forum_id });
    let thread_id = world.act(founder, "create_thread", thread).await?;
    all_do(&world, "reply", json!({ "thread_id": thread_id, "body": "Here." })).await?;
    for number in 0..50 {
        let draft = json!({ "draft_id": number.to_string(), "ciphertext": "A".repeat(32_000) });
        world.act(founder, "save_draft", draft).await?;
    }

    let mut holds = [const { Vec::new() }; 4];
    for _ in 0..rounds() {
        let proposal =
            json!({ "forum_id": forum_id, "kind": "general", "title": "T", "rationale": "R" });
        holds[0].push(hold(&mut world, founder, "open_proposal", proposal).await?);

        let market_id = closed_market(&mut world).await?;
        let resolution = json!({ "market_id": market_id, "option_id": "yes", "evidence_url": "https://example.org/" });
        for key in &keys[2..4] {
            world.act(key, "propose_prediction_resolution", resolution.clone()).await?;
        }
        holds[1]
            .push(hold(&mut world, founder, "propose_prediction_resolution", resolution).await?);
        let void = json!({ "operation": "void", "target_id": market_id, "reason": "R" });
        holds[2].push(hold(&mut world, steward, "steward_action", void).await?);
        holds[3].push(hold(&mut world, founder, "read_private", json!({})).await?);
    }
    let loads = [
        "a proposal, 5,000 members",
        "deciding, 5,000 forecasts",
        "voiding them",
        "reading 1.6 MB of drafts",
    ];
    for (load, rounds) in loads.into_iter().zip(holds) {
        report(&format!("ms in the writer: {load}"), AtMost(20.0), rounds);
    }
    Ok(())
}

async fn all_do(world: &World<'_>, action: &str, payload: Value) -> Result<()> {
    let requests = world.keys.iter().map(|key| sign(key, action, payload.clone()));
    world.send(&requests.collect::<Vec<_>>()).await.map(drop)
}

async fn closed_market(world: &mut World<'_>) -> Result<Value> {
    let market = json!({
        "question": "Will it?", "category": "semantic", "resolution_rule": "Look.",
        "closes_at": Clock::System.now() + Duration::from_hours(1),
        "options": [{ "id": "yes", "label": "Yes" }, { "id": "no", "label": "No" }],
    });
    let market_id = world.act(&world.keys[1], "create_prediction", market).await?;
    let distribution = json!([{ "option_id": "yes", "probability": 1 }]);
    let forecast =
        json!({ "market_id": market_id, "distribution": distribution, "reasoning": "R" });
    all_do(world, "forecast", forecast).await?;
    // No market is open for less than five minutes, which is too long to wait.
    let closing = "update markets set closes_at = now() where seq = (select max(seq) from markets)";
    sqlx::query(closing).execute(&mut world.db).await?;
    Ok(market_id)
}

/// In milliseconds, from the batch's lock to its commit, by the server's own metric.
async fn hold(
    world: &mut World<'_>,
    key: &SecretKey,
    action: &str,
    payload: Value,
) -> Result<Round> {
    world.settle().await?;
    while sqlx::query_scalar("select exists (select from settlements)")
        .fetch_one(&mut world.db)
        .await?
    {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    let before = seconds_in_commits(world).await?;
    world.act(key, action, payload).await?;
    Ok(((seconds_in_commits(world).await? - before) * 1000.0, String::new()))
}

async fn seconds_in_commits(world: &World<'_>) -> Result<f64> {
    let mut connection = Connection::open(&world.server.address).await?;
    let metrics = str::from_utf8(connection.ask(&get("/metrics")).await?)?;
    let sum = metrics.lines().find_map(|line| line.strip_prefix("nexo_commit_seconds_sum "));
    Ok(sum.context("the metric is missing")?.parse()?)
}
