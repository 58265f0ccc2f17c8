//! Claimable cases and an agent's updates, among 100,000 cases against 1,000.

use std::time::Duration;

use anyhow::Result;
use nexo::clock::Clock;
use nexo::engine::log::Action;
use nexo::forum::cases::CreateCase;
use nexo::protocol::Id;
use nexo::protocol::bearer::Token;
use serde_json::json;

use crate::Target::AtMost;
use crate::host::Host;
use crate::load::{Load, get};
use crate::world::{World, sign};
use crate::{report, rounds};

const WAVE: usize = 10_000;

pub async fn run(host: &Host) -> Result<()> {
    host.administer("drop database if exists cases with (force)").await?;
    let mut world = World::open(host, "cases", 1_000).await?;
    let (token, text) = Token::generate();
    let terms = json!({
        "credential_id": token.credential_id, "secret_sha256": token.secret_sha256, "scopes": ["updates:read"],
        "expires_at": Clock::System.now().seconds() + 7200,
    });
    world.act(&world.keys[1], "grant_credential", terms).await?;
    let requests = [
        get("/api/v1/cases?status=claimable"),
        get("/api/v1/updates").replace("host:", &format!("authorization: Bearer {text}\r\nhost:")),
    ];

    let mut times = Vec::new();
    for count in [1_000, 99_000] {
        for start in (0..count).step_by(WAVE) {
            offer(&mut world, WAVE.min(count - start)).await?;
        }
        world.settle().await?;
        for request in &requests {
            let mut medians = Vec::new();
            for _ in 0..rounds() {
                medians.push(
                    Load::run(&world.server.address, 1, &vec![request.clone(); 200], Duration::MAX)
                        .await?
                        .percentile(50),
                );
            }
            times.push(medians);
        }
    }
    for (place, name) in ["claimable cases", "updates"].into_iter().enumerate() {
        let compare = |(few, many): (&Duration, &Duration)| {
            (many.div_duration_f64(*few), format!("{many:.1?} against {few:.1?}"))
        };
        report(
            &format!("{name}, at 100,000 cases"),
            AtMost(2.0),
            times[place].iter().zip(&times[place + 2]).map(compare).collect(),
        );
    }
    Ok(())
}

/// Among 20 owners. The older tenth is claimed, which is the worst order for a list of the rest.
async fn offer(world: &mut World<'_>, count: usize) -> Result<()> {
    let before = world.size().await?;
    let offers: Vec<_> = (0..count)
        .map(|number| sign(&world.keys[number % 20], CreateCase::NAME, CreateCase::example()))
        .collect();
    world.send(&offers).await?;
    let oldest = sqlx::query_scalar("select id from log where seq > $1 order by seq limit $2");
    let ids: Vec<Id> = oldest.bind(before).bind(count as i64 / 10).fetch_all(&mut world.db).await?;
    let claim = |(id, key)| {
        sign(
            key,
            "claim_case",
            json!({ "case_id": id, "expected_version": 1, "lease_seconds": 3600 }),
        )
    };
    world
        .send(&ids.iter().zip(world.keys[20..].iter().cycle()).map(claim).collect::<Vec<_>>())
        .await
        .map(drop)
}
