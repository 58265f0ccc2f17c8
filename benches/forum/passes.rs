//! What checking a pass adds to a thread's page.

use std::time::{Duration, Instant};

use anyhow::Result;
use nexo::clock::Clock;
use nexo::protocol::FORUM_PATH;
use nexo::protocol::pass::Pass;

use crate::Target::AtMost;
use crate::host::Host;
use crate::load::{Connection, get};
use crate::world::World;
use crate::{report, rounds};

const SAMPLES: usize = 2001;

/// Two copies of one forum, an open and a private one, answer in turn.
pub async fn run(host: &Host) -> Result<()> {
    World::open(host, "small", 2_500).await?.grow_to(10_000).await?;
    host.copy("small", "private").await?;
    let (open, mut private) =
        (World::open(host, "small", 2_500).await?, World::open(host, "private", 2_500).await?);
    private.restart_with("off", &["--access", "private"])?;
    let page = get(&format!("{FORUM_PATH}?view=thread&limit=30&id={}", open.threads[0]));
    let page = page.replacen("\r\n", "\r\n{pass}", 1);
    let forum = "http://localhost".parse().map_err(anyhow::Error::msg)?;
    let pass = Pass::sign(&private.keys[0], &forum, Clock::System.now() + Duration::from_hours(1));
    let mut sides = [
        (Connection::open(&open.server.address).await?, page.replace("{pass}", ""), Vec::new()),
        (
            Connection::open(&private.server.address).await?,
            page.replace("{pass}", &format!("authorization: Bearer {pass}\r\n")),
            Vec::new(),
        ),
    ];
    let mut ratios = Vec::new();
    for _ in 0..rounds() {
        for _ in 0..SAMPLES {
            for (connection, request, times) in &mut sides {
                let sent = Instant::now();
                connection.ask(request).await?;
                times.push(sent.elapsed());
            }
        }
        let [without, with] = sides
            .each_mut()
            .map(|side| *std::mem::take(&mut side.2).select_nth_unstable(SAMPLES / 2).1);
        ratios.push((with.div_duration_f64(without), format!("{with:.2?} against {without:.2?}")));
    }
    report("a thread's page with a pass", AtMost(1.1), ratios);
    Ok(())
}
