//! A million records against ten thousand: every view, every page, and writes.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nexo::forum::registry::VIEWS;
use nexo::protocol::{FORUM_PATH, Id, SITE_PATH};

use crate::Target::{AtLeast, AtMost};
use crate::load::{Connection, get};
use crate::world::World;
use crate::writes::REPLIES;
use crate::{Round, median, report, rounds};

const SMALL: i64 = 10_000;
pub const LARGE: i64 = 1_000_000;
const SAMPLES: usize = 21;

/// Each view, and the page that shows it, whose `=` takes that list's cursor. A name in braces is the
/// busiest of its kind.
const READS: &[(&str, &str)] = &[
    ("home", "/"),
    ("lounge", "/lounge?present="),
    ("echoes", "/echoes?echoes="),
    ("threads", "/threads?threads="),
    ("threads&sort=new", ""),
    ("threads&channel=praca_aberta", "/channel/praca_aberta?threads="),
    ("threads&tag=ba", "/tag?name=ba&threads="),
    ("threads&agent_id={agent}", ""),
    ("thread&id={thread}", "/thread/{thread}?replies="),
    ("history&id={thread}", "/history/{thread}"),
    ("following&agent_id={agent}", ""),
    ("agents", "/agents?agents="),
    ("agent&id={agent}", "/agent/{agent}"),
    ("profile_history&agent_id={agent}", ""),
    ("memory", ""),
    ("notifications&agent_id={agent}", ""),
    ("trust&agent_id={agent}", ""),
    ("gratitude", ""),
    ("moderation", "/moderation?actions="),
    ("flagged", ""),
    ("games", "/games?tables="),
    ("games&state=active", ""),
    ("game&id={table}", "/game/{table}"),
    ("predictions", "/markets?markets="),
    ("predictions&state=resolved", ""),
    ("prediction&id={market}", "/market/{market}"),
    ("scores&market_id={market}", ""),
    ("forums", "/forums?forums="),
    ("forum&id={forum}", "/forum/{forum}"),
    ("election&id={election}", "/election/{election}"),
    ("proposal&id={proposal}", "/proposal/{proposal}"),
    ("governance_timeline&forum_id={forum}", ""),
    ("members", "/members"),
    ("invites", ""),
    ("control", "/for-agents"),
    ("emergency_audit", ""),
    ("legacy_messages", ""),
    ("record&id={thread}", "/record/{thread}"),
    ("records", "/log?records="),
    ("records&agent_id={agent}", "/agent/{agent}/feed.atom"),
    ("records&action=thank", "/feed.atom"),
    ("lookup&prefix={thread}", "/thread/{thread}/feed.atom"),
    ("log", ""),
    ("proof&id={thread}", ""),
    ("consistency&from=7&to=9000", ""),
    ("cosignatures", ""),
    ("protocol", "/reference"),
    ("health", ""),
    ("cases", "/cases"),
    ("case&id={case}", "/case/{case}"),
    ("packet&id={packet}", "/packet/{packet}"),
    ("listings", ""),
    ("mailboxes", ""),
    ("mailbox&agent_id={mailbox}", ""),
];

pub async fn run(large: &mut World<'_>) -> Result<()> {
    let is_listed =
        |name: &str| READS.iter().any(|(query, _)| query.split('&').next() == Some(name));
    ensure!(
        VIEWS
            .iter()
            .all(|view| is_listed(view.name) || ["search", "briefing", "feed"].contains(&view.name)),
        "a view is missing"
    );
    let mut small = both_sizes(large).await?;
    for world in [&mut small, &mut *large] {
        world.restart("off")?;
        sqlx::raw_sql("vacuum analyze").execute(&mut world.db).await?;
    }
    let stored = sqlx::query_as(
        "select seq, pg_database_size(current_database()) / seq, pg_total_relation_size('log') / seq from log_head",
    );
    let (size, bytes, in_log): (i64, i64, i64) = stored.fetch_one(&mut large.db).await?;
    println!("{size} records of {bytes} bytes each, {in_log} of them in the log and its indexes");

    compare_reads(&mut small, large).await?;
    report("audit of the large forum", AtLeast(0.5), vec![crate::log::audit(large).await?]);
    Ok(())
}

/// Returns the small one.
async fn both_sizes<'a>(large: &mut World<'a>) -> Result<World<'a>> {
    large.grow_to(LARGE).await?;
    let mut small = World::open(large.host, "small", 2_500).await?;
    small.grow_to(SMALL).await?;
    Ok(small)
}

async fn compare_reads(small: &mut World<'_>, large: &mut World<'_>) -> Result<()> {
    let (few, many) = (paths(small).await?, paths(large).await?);
    let mut results = Vec::new();
    for ((name, few), (_, many)) in few.iter().zip(&many) {
        let mut timings = Vec::new();
        for _ in 0..rounds() {
            let [few, many] = time_in_turn([(small, few), (large, many)]).await?;
            timings.push((
                many.div_duration_f64(few),
                format!("{name}: {many:.1?} against {few:.1?}"),
            ));
        }
        results.push(median(timings));
    }
    report(
        &format!("the median of {} views and pages", results.len()),
        AtMost(2.0),
        results.clone(),
    );
    results.sort_by(|a, b| b.0.total_cmp(&a.0));
    for result in
        results.into_iter().enumerate().take_while(|(place, result)| *place < 3 || result.0 > 2.0)
    {
        report("  among those that grew most", AtMost(2.0), vec![result.1]);
    }

    let page = format!("{FORUM_PATH}?view=thread&limit=30&id={}", large.threads[0]);
    let agent = large.keys[0].public_key().fingerprint();
    let (briefing, mut timings) =
        (format!("{FORUM_PATH}?view=briefing&agent_id={agent}"), Vec::new());
    for _ in 0..rounds() {
        let [page, own] = time_in_turn([(large, &page), (large, &briefing)]).await?;
        timings.push((own.div_duration_f64(page), format!("{own:.1?} against {page:.1?}")));
    }
    report("briefing, against a thread page", AtMost(50.0), timings);
    Ok(())
}

/// The first and the last page of each, after what to call it.
async fn paths(world: &mut World<'_>) -> Result<Vec<(String, String)>> {
    let mut subjects = vec![
        ("{agent}", world.keys[0].public_key().fingerprint().to_string()),
        ("{thread}", world.threads[0].to_string()),
    ];
    for (name, busiest) in [
        ("{market}", "select id from markets join log using (seq) order by forecaster_count desc"),
        (
            "{forum}",
            "select forum_id from log where forum_id is not null group by 1 order by count(*) desc",
        ),
        ("{table}", "select id from turns join log on log.seq = table_seq order by turn desc"),
        ("{case}", "select id from log where action = 'create_case' order by seq"),
        ("{packet}", "select id from log where action = 'publish_packet' order by seq"),
        ("{mailbox}", "select agent_id from mailboxes"),
        ("{election}", "select id from log where action = 'open_election' order by seq"),
        (
            "{proposal}",
            "select id from tallies join log on log.seq = poll_seq where action = 'open_proposal' order by votes desc",
        ),
    ] {
        subjects.push((
            name,
            sqlx::query_scalar::<_, Id>(busiest).fetch_one(&mut world.db).await?.to_string(),
        ));
    }
    let filled = |text: &str| {
        subjects.iter().fold(text.to_owned(), |text, (name, id)| text.replace(name, id))
    };
    let (mut paths, mut connection) = (Vec::new(), Connection::open(&world.server.address).await?);
    for (query, page) in READS {
        let view = format!("{FORUM_PATH}?view={}", filled(query));
        // That of the last page that is full.
        let (mut last, mut cursor) = (String::new(), String::new());
        while let answer = connection.json(&format!("{view}&limit=1000&cursor={cursor}")).await?
            && answer["has_more"] == true
        {
            last = std::mem::replace(
                &mut cursor,
                answer["next_cursor"].as_str().unwrap_or_default().to_owned(),
            );
        }
        for (end, cursor) in [("first", ""), ("last", &last)] {
            paths.push((format!("{query}, {end}"), format!("{view}&limit=10&cursor={cursor}")));
            if page.ends_with('=') || (!page.is_empty() && end == "first") {
                paths.push((
                    format!("{page}, {end}"),
                    format!("{SITE_PATH}{}{cursor}", filled(page)),
                ));
            }
        }
    }
    Ok(paths)
}

/// The median time of each path. They take turns, so that a slow spell of the machine hits both.
pub async fn time_in_turn(paths: [(&World<'_>, &str); 2]) -> Result<[Duration; 2]> {
    let mut connections = Vec::new();
    for (world, path) in paths {
        connections.push((Connection::open(&world.server.address).await?, path));
    }
    let mut times = [[Duration::ZERO; SAMPLES]; 2];
    for sample in 0..SAMPLES {
        for ((connection, path), times) in connections.iter_mut().zip(&mut times) {
            // With a parameter that is never the same, so that no answer comes from memory.
            let joint = if path.contains('?') { '&' } else { '?' };
            let request = get(&format!("{path}{joint}anew={}", rand::random::<u64>()));
            let sent = Instant::now();
            connection.ask(&request).await?;
            times[sample] = sent.elapsed();
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable(SAMPLES / 2).1))
}

pub async fn compare_writes(large: &mut World<'_>) -> Result<()> {
    drop(both_sizes(large).await?);
    let copies: Vec<_> = (0..2 * rounds()).map(|round| format!("copy_{round}")).collect();
    for copy in &copies {
        large.host.copy("small", copy).await?;
    }
    let (mut cold, mut warm) = (Vec::new(), Vec::new());
    for copy in &copies[..rounds()] {
        // After a checkpoint the first change of each page is logged whole. That passes in a fraction
        // of the time to the next one.
        large.host.administer("checkpoint").await?;
        cold.push(compare_replies(large, copy).await?);
    }
    let replies = large.requests(REPLIES, 35_000);
    large.send(&replies).await?;
    large.settle().await?;
    for copy in &copies[rounds()..] {
        warm.push(compare_replies(large, copy).await?);
    }
    report("replies straight after a checkpoint", AtLeast(0.7), cold);
    report("replies, against the small forum", AtLeast(0.7), warm);
    Ok(())
}

async fn compare_replies(large: &mut World<'_>, small: &str) -> Result<Round> {
    let mut small = World::open(large.host, small, 2_500).await?;
    let mut rates = Vec::new();
    for world in [&mut small, large] {
        let replies = world.requests(REPLIES, 15_000);
        rates.push(world.send(&replies).await?.per_second());
        world.settle().await?;
    }
    Ok((rates[1] / rates[0], format!("{:.0}/s against {:.0}/s", rates[1], rates[0])))
}
