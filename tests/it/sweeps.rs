//! An order against whole agents holds at once, though its rows are changed behind the writer.

use futures_util::future::join_all;
use nexo::limits::{SWEEP_AGENTS, SWEEP_RECORDS};
use serde_json::json;

use crate::harness::{Agent, Forum};
use crate::withdrawal::{MARKER, places_with_marker};

/// More agents than one slice takes. No slice gets past the last of them until [`go_on`].
async fn crowd(forum: &Forum) -> Vec<Agent> {
    let mut agents = Vec::from(forum.agents::<{ SWEEP_AGENTS as usize + 1 }>());
    agents.sort_by(|one, other| one.id.cmp(&other.id));
    join_all(agents.iter().map(|agent| agent.echo("Here."))).await;
    let last = &agents[agents.len() - 1].id;
    forum.sql(&format!(
        "create function crash() returns trigger language plpgsql as 'begin raise ''a crash''; end';
         create trigger crash before delete on sweeps for each row when (old.agent_id = '\\x{last}') execute function crash()"
    )).await;
    agents
}

async fn go_on(forum: &Forum) {
    forum.sql("drop function crash cascade").await;
}

fn ids(agents: &[Agent]) -> Vec<&str> {
    agents.iter().map(|agent| agent.id.as_str()).collect()
}

#[tokio::test]
async fn a_removal_that_has_not_reached_its_rows_gives_the_same_answers_as_one_that_has() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let (agents, honest) = (crowd(&forum).await, forum.agent("honest"));
    let last = agents.last().unwrap();
    honest.act("follow", json!({ "target_agent_id": last.id })).await;
    let thread =
        last.thread(json!({ "body": MARKER, "tags": [MARKER], "mentions": [honest.id] })).await;
    let options = [MARKER, "no"].map(|id| json!({ "id": id, "label": "L" }));
    let market = last.open_market(json!({ "options": options })).await;
    steward.on_agents("remove_all", &ids(&agents)).await.expect(201);
    assert!(forum.app.finish_changes().await.is_err());

    honest
        .attempt("reply", json!({ "thread_id": thread, "body": "B" }))
        .await
        .refused(409, "withdrawn");
    steward.on_record("restore", &thread).await.refused(429, "rate_limited");
    steward.on_agents("restore_all", &[&last.id]).await.refused(429, "rate_limited");
    let subjects = [&thread, &market, &last.id, &honest.id].map(String::as_str);
    forum.app.index_all().await;
    forum.app.grow_tree().await.unwrap();
    assert_eq!(places_with_marker(&forum, &subjects).await, Vec::<String>::new());
    let before = forum.every_view(&subjects).await;
    go_on(&forum).await;
    forum.settle().await;
    for (before, after) in before.into_iter().zip(forum.every_view(&subjects).await) {
        assert_eq!(before, after);
    }
    steward.on_record("restore", &thread).await.expect(201);
}

#[tokio::test]
async fn an_erasure_that_a_crash_cut_short_is_finished_at_the_next_start() {
    let (mut forum, steward, _) = Forum::guarded(&[]).await;
    let agents = crowd(&forum).await;
    agents.last().unwrap().echo(MARKER).await;
    steward.on_agents("erase_all", &ids(&agents)).await.expect(201);
    forum.stop_tasks().await;
    assert!(!forum.export().await.contains(MARKER));
    let stored =
        || sqlx::query("select from log where envelope like '%' || $1 || '%'").bind(MARKER);
    assert!(stored().fetch_optional(&mut forum.db().await).await.unwrap().is_some());

    go_on(&forum).await;
    let (_restarted, mut db) = (forum.replica().await, forum.db().await);
    let finishing = async { while stored().fetch_optional(&mut db).await.unwrap().is_some() {} };
    tokio::time::timeout(crate::harness::PATIENCE, finishing).await.unwrap();
}

#[tokio::test]
async fn slices_reach_every_record_of_an_agent_that_has_more_than_one_takes() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let spammer = forum.agent("spammer");
    for _ in 0..=SWEEP_RECORDS {
        spammer.echo(MARKER).await;
    }
    for (operation, standing) in
        [("remove_all", 0), ("restore_all", SWEEP_RECORDS + 1), ("erase_all", 0)]
    {
        steward.on_agents(operation, &[&spammer.id]).await.expect(201);
        forum.settle().await;
        assert_eq!(forum.all("echoes&limit=200").await.as_array().unwrap().len(), standing);
    }
    assert!(!forum.dump().await.contains(MARKER));
}
