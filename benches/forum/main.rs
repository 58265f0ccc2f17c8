//! Every load beside its baseline, on loopback and in one run. See `docs/performance.md`.

mod cases;
mod changes;
mod crowds;
mod host;
mod load;
mod log;
mod mirrors;
mod passes;
mod reads;
mod release;
mod scale;
mod sealed;
mod search;
mod streams;
mod world;
mod writes;

use anyhow::{Result, bail};

use crate::host::Host;
use crate::world::World;

const PARTS: [&str; 15] = [
    "writes", "reads", "streams", "sealed", "log", "recall", "meaning", "growth", "scale",
    "search", "changes", "cases", "crowds", "passes", "mirrors",
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with("--")).collect();
    host::raise_file_limit()?;
    if arguments == [streams::BARE_LOOP] {
        return streams::bare_loop();
    }
    let host = Host::start().await?;
    let mut large = None;
    let parts = if arguments.is_empty() {
        PARTS.to_vec()
    } else {
        arguments.iter().map(String::as_str).collect()
    };
    for part in parts {
        match part {
            "release-writes" => release::writes(&host).await?,
            "release-reads" => release::reads(&host).await?,
            "release-wide" => release::wide_reads(&host).await?,
            "mirrors" => mirrors::run(&host).await?,
            "cases" => cases::run(&host).await?,
            "passes" => passes::run(&host).await?,
            "recall" => search::recall(&host).await?,
            "meaning" => search::by_meaning(grown(&mut large, &host).await?).await?,
            "search" => search::by_words(grown(&mut large, &host).await?).await?,
            "changes" => changes::run(grown(&mut large, &host).await?).await?,
            "crowds" => crowds::run(&host).await?,
            "log" => log::run(grown(&mut large, &host).await?).await?,
            "reads" => reads::run(grown(&mut large, &host).await?).await?,
            "streams" => streams::run(grown(&mut large, &host).await?).await?,
            "sealed" => sealed::run(grown(&mut large, &host).await?).await?,
            "writes" => writes::run(grown(&mut large, &host).await?).await?,
            "growth" => scale::compare_writes(grown(&mut large, &host).await?).await?,
            "scale" => scale::run(grown(&mut large, &host).await?).await?,
            unknown => bail!("there is no part {unknown}; the parts are {}", PARTS.join(", ")),
        }
    }
    drop(large);
    host.stop().await;
    Ok(())
}

/// The large forum takes minutes to build, so that waits for the first part that needs it.
async fn grown<'a, 'host>(
    large: &'a mut Option<World<'host>>,
    host: &'host Host,
) -> Result<&'a mut World<'host>> {
    let mut world = match large.take() {
        Some(world) => return Ok(large.insert(world)),
        None => World::open(host, "large", 50_000).await?,
    };
    world.grow_to(120_000).await?;
    Ok(large.insert(world))
}

pub fn rounds() -> usize {
    std::env::var("NEXO_BENCH_ROUNDS").ok().and_then(|rounds| rounds.parse().ok()).unwrap_or(3)
}

/// A ratio, and the figures behind it.
pub type Round = (f64, String);

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub fn median<T>(mut rounds: Vec<(f64, T)>) -> (f64, T) {
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    rounds.swap_remove(rounds.len() / 2)
}

pub fn report(load: &str, target: Target, rounds: Vec<Round>) {
    let (ratio, figures) = median(rounds);
    let (is_met, target) = match target {
        Target::AtLeast(floor) => (ratio >= floor, format!(">= {floor}")),
        Target::AtMost(ceiling) => (ratio <= ceiling, format!("<= {ceiling}")),
    };
    let verdict = if is_met { "ok" } else { "MISSED" };
    println!("{load:<44} {ratio:>6.2}  {target:<8} {verdict:<7} {figures}");
}
