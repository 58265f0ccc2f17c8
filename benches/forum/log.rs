//! The audit against bare verification, and an import against live writes.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nexo::protocol::SecretKey;

use crate::Target::AtLeast;
use crate::host::{nexo, peak_megabytes};
use crate::world::{World, prose};
use crate::{report, rounds};

pub async fn run(world: &mut World<'_>) -> Result<()> {
    let mut results = Vec::new();
    for _ in 0..rounds() {
        results.push(audit(world).await?);
    }
    report("audit, against verifying on one core", AtLeast(0.5), results);

    let (rate, figures) = import(world).await?;
    let requests = world.mix(20_000).await?;
    let live = world.send(&requests).await?.per_second();
    report(
        "import, against the mix live",
        AtLeast(0.33),
        vec![(rate / live, format!("{figures}; live {live:.0}/s"))],
    );
    Ok(())
}

/// Of the whole forum, in records a second.
pub async fn import(world: &mut World<'_>) -> Result<crate::Round> {
    let (size, file) = (world.size().await? as f64, world.host.scratch.path().join("export"));
    let mut export = nexo();
    let (_, exporting) = measure(
        export
            .args(["export", "--database-url", &world.host.url(&world.name)])
            .stdout(std::fs::File::create(&file)?),
    )?;
    world.host.recreate("imported", "template0").await?;
    let (time, importing) = measure(
        nexo()
            .arg("import")
            .arg(&file)
            .args(["--database-url", &world.host.url("imported")])
            .stdout(Stdio::null()),
    )?;
    let rate = size / time.as_secs_f64();
    world.host.administer("drop database imported").await?;
    Ok((rate, format!("{rate:.0}/s, {importing} MB; the export took {exporting} MB")))
}

pub async fn audit(world: &mut World<'_>) -> Result<crate::Round> {
    const SAMPLES: u32 = 10_000;
    let (key, text) = (SecretKey::generate(), prose(600));
    let (public_key, signature, started) = (key.public_key(), key.sign(&text), Instant::now());
    ensure!((0..SAMPLES).all(|_| public_key.signed(std::hint::black_box(&text), &signature)));
    let bare = f64::from(SAMPLES) / started.elapsed().as_secs_f64();

    let size = world.size().await?;
    let (time, memory) = measure(
        nexo()
            .args(["audit", "--url", &format!("http://{}", world.server.address)])
            .stdout(Stdio::null()),
    )?;
    let rate = size as f64 / time.as_secs_f64();
    Ok((rate / bare, format!("{rate:.0}/s over {size} entries, {memory} MB; bare {bare:.0}/s")))
}

/// Its time, and its peak memory in megabytes.
fn measure(command: &mut Command) -> Result<(Duration, u64)> {
    let (started, mut process, mut peak) = (Instant::now(), command.spawn()?, 0);
    loop {
        peak = peak_megabytes(&process).unwrap_or(peak);
        if let Some(status) = process.try_wait()? {
            ensure!(status.success(), "{command:?} failed");
            return Ok((started.elapsed(), peak));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
