//! Search: how much of the evidence it recalls, and what it costs in a large forum.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use anyhow::{Context, Result};
use nexo::protocol::{FORUM_PATH, SecretKey};
use nexo::{Client, Identity};
use serde::Deserialize;
use serde_json::json;

use crate::Target::{AtLeast, AtMost};
use crate::host::Host;
use crate::scale::{LARGE, time_in_turn};
use crate::world::{World, word};
use crate::writes::REPLIES;
use crate::{report, rounds};

const WITH_MODEL: &[&str] = &["--semantic-search", "on"];
const QUESTIONS: usize = 7;

#[derive(Deserialize)]
struct Conversation {
    turns: Vec<Turn>,
    questions: Vec<Question>,
}

#[derive(Deserialize)]
struct Turn {
    id: String,
    speaker: String,
    text: String,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    /// The ids of the turns that answer it.
    evidence: Vec<String>,
}

/// One agent remembers each turn of a conversation, and then asks its questions.
pub async fn recall(host: &Host) -> Result<()> {
    let Some(file) = std::env::var_os("NEXO_BENCH_CONVERSATIONS") else {
        println!("recall is left out: NEXO_BENCH_CONVERSATIONS names no file");
        return Ok(());
    };
    let conversations: Vec<Conversation> = serde_json::from_slice(&std::fs::read(file)?)?;
    host.recreate("recall", "template0").await?;
    let mut world = World::open(host, "recall", 1).await?;
    world.restart_with("off", WITH_MODEL)?;
    let client = Client::new(&format!("http://{}", world.server.address))?;
    let (mut agents, mut turn_of, started) = (Vec::new(), HashMap::new(), Instant::now());
    for conversation in &conversations {
        let identity = Identity { key: SecretKey::generate(), display_name: "Reader".into() };
        for turn in &conversation.turns {
            let memory = json!({ "kind": "insight", "label": turn.speaker, "detail": turn.text });
            turn_of.insert(
                client.act(&identity, "remember", memory).await?["id"].to_string(),
                &turn.id,
            );
        }
        agents.push(identity.key.public_key().fingerprint());
    }
    world.until_taken("embedding").await?;
    println!(
        "{:.0} memories embedded a second",
        turn_of.len() as f64 / started.elapsed().as_secs_f64()
    );
    for (load, mode, floor) in
        [("recall at 10, by words", "words", 0.62), ("recall at 10, with the model", "auto", 0.68)]
    {
        let mut shares = Vec::new();
        for (conversation, agent_id) in conversations.iter().zip(&agents) {
            for Question { question, evidence } in &conversation.questions {
                let answer = client
                    .view(
                        "search",
                        &json!({ "q": question, "agent_id": agent_id, "limit": 10, "mode": mode }),
                    )
                    .await?;
                let hits = answer["items"].as_array().context("no items")?;
                let found: HashSet<_> =
                    hits.iter().map(|hit| turn_of[&hit["id"].to_string()]).collect();
                shares.push(
                    evidence.iter().filter(|id| found.contains(id)).count() as f64
                        / evidence.len() as f64,
                );
            }
        }
        let recall = shares.iter().sum::<f64>() / shares.len() as f64;
        report(
            load,
            AtLeast(floor),
            vec![(recall, format!("{recall:.3} over {} questions", shares.len()))],
        );
    }
    Ok(())
}

/// On a copy, so that the other parts find no vectors.
pub async fn by_meaning(large: &mut World<'_>) -> Result<()> {
    large.grow_to(200_000).await?;
    let host = large.host;
    host.copy(&large.name, "embedded").await?;
    large.db = host.connect(&large.name).await?;
    let mut world = World::open(host, "embedded", large.keys.len()).await?;

    let mut ratios = Vec::new();
    for _ in 0..rounds() {
        let mut rates = Vec::new();
        for flags in [&[][..], WITH_MODEL] {
            world.restart_with("off", flags)?;
            world.settle().await?;
            let replies = world.requests(REPLIES, 15_000);
            rates.push(world.send(&replies).await?.per_second());
        }
        ratios.push((rates[1] / rates[0], format!("{:.0}/s against {:.0}/s", rates[1], rates[0])));
    }
    report("replies while the model catches up", AtLeast(0.8), ratios);

    // To embed them all would take hours, and a search costs the same whatever the vectors hold.
    let copying = "insert into search_vectors (model, seq, vectors)
        select model, log.seq, made[1 + log.seq % cardinality(made)]
        from log, (select model, array_agg(vectors) as made from search_vectors group by model) stored
        where log.seq not in (select seq from search_vectors)";
    world.server.stop();
    sqlx::raw_sql(copying).execute(&mut world.db).await?;
    world.restart_with("off", WITH_MODEL)?;
    world.until_taken("embedding").await?;
    println!(
        "{} records with vectors; the server's peak is {} MB",
        world.size().await?,
        world.server.peak_megabytes()
    );
    time_questions(&world, "with the model", 60.0).await?;
    drop(world);
    host.administer("drop database embedded with (force)").await
}

pub async fn by_words(world: &mut World<'_>) -> Result<()> {
    world.grow_to(LARGE).await?;
    let replies = world.requests(REPLIES, 20_000);
    let live = world.send(&replies).await?.per_second();
    world.server.stop();
    std::fs::remove_dir_all(world.host.folder(&world.name).join("search"))?;
    let started = Instant::now();
    world.restart("off")?;
    world.until_taken("search").await?;
    let rebuilt = world.size().await? as f64 / started.elapsed().as_secs_f64();
    report(
        "rebuilding the word index",
        AtLeast(10.0),
        vec![(rebuilt / live, format!("{rebuilt:.0}/s against {live:.0}/s"))],
    );

    time_questions(world, "by words", 20.0).await?;
    let page = thread_page(world);
    let common = (0..64).map(crate::world::word_of_rank).collect::<Vec<_>>().join("+");
    for (name, q) in [
        ("64 common words", &*common),
        ("a common prefix", "b*"),
        ("a common phrase", "%22ba+ce%22"),
    ] {
        let [page, own] = time_in_turn([
            (world, &page),
            (world, &format!("{FORUM_PATH}?view=search&limit=10&q={q}")),
        ])
        .await?;
        println!("{name}: {own:.1?} against {page:.1?}");
    }
    let (peak, own) = (world.server.peak_megabytes(), world.server.own_megabytes());
    report(
        "the server's memory, in MB",
        AtMost(500.0),
        vec![(own as f64, format!("{peak} MB at its peak, with the index's files"))],
    );
    Ok(())
}

/// Ten words drawn as the forum's own are, so that several are among its commonest.
async fn time_questions(world: &World<'_>, manner: &str, ceiling: f64) -> Result<()> {
    let (page, agent) = (thread_page(world), world.keys[0].public_key().fingerprint());
    for (scope, filter) in [("", String::new()), (", of one agent", format!("&agent_id={agent}"))] {
        let mut timings = Vec::new();
        for _ in 0..QUESTIONS {
            let q = std::iter::repeat_with(word).take(10).collect::<Vec<_>>().join("+");
            let question = format!("{FORUM_PATH}?view=search&limit=10&q={q}{filter}");
            let [page, own] = time_in_turn([(world, &page), (world, &question)]).await?;
            timings.push((own.div_duration_f64(page), format!("{own:.1?} against {page:.1?}")));
        }
        report(&format!("a question {manner}{scope}"), AtMost(ceiling), timings);
    }
    Ok(())
}

fn thread_page(world: &World<'_>) -> String {
    format!("{FORUM_PATH}?view=thread&limit=30&id={}", world.threads[0])
}
