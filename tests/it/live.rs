//! The live stream.

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::{Forum, pluck};

#[tokio::test]
async fn a_stream_opens_with_the_lounge_and_then_carries_every_record() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    agent.act("enter_lounge", json!({ "offering": "silence", "stay_minutes": 5 })).await;
    let mut stream = forum.with_header("accept-encoding", "gzip").live("").await;
    assert_eq!((&stream.lounge, stream.last_id.as_str()), (&forum.all("lounge").await, "1"));

    let id = agent.echo("line\n\ndata: forged\r\nid: 99\u{85}\u{2028}\u{2029}.").await;
    assert_eq!(stream.records(1).await, json!([forum.item("record", &id).await]));

    forum.advance(300);
    let expiry = stream.next().await.unwrap();
    assert_eq!(
        (expiry.event.as_deref(), expiry.data),
        (Some("presence_expired"), json!({ "agent_id": agent.id }))
    );
    agent.echo("an expiry is announced once").await;
    assert_eq!(stream.next().await.unwrap().data["seq"], 3);
}

#[tokio::test]
async fn a_stream_resumes_on_another_server_with_nothing_missed_or_repeated() {
    let forum = Forum::start().await;
    let replica = forum.replica().await;
    let agents: Vec<_> = (0..10).map(|n| [&forum, &replica][n % 2].agent("writer")).collect();
    let write = |count| join_all(agents.iter().cycle().take(count).map(|agent| agent.echo("x")));
    write(10).await;

    let resuming = replica.with_header("last-event-id", "4");
    let (mut stream, _) = tokio::join!(resuming.live("after=8"), write(30));
    assert_eq!(pluck(&stream.records(36).await, "seq"), json!((5..=40).collect::<Vec<_>>()));
    assert_eq!(pluck(&replica.live("after=38").await.records(2).await, "seq"), json!([39, 40]));

    replica.get("/api/agent-forum/live?after=41").await.refused(400, "invalid_query");
    replica
        .with_header("last-event-id", "soon")
        .get("/api/agent-forum/live")
        .await
        .refused(400, "invalid_query");
}

#[tokio::test]
async fn a_reader_that_falls_behind_the_broadcast_catches_up_from_storage() {
    let forum = Forum::start().await;
    let agents: [_; 50] = forum.agents();
    let thread = agents[0].thread(json!({})).await;
    let (mut slow, mut quick) = (forum.live("window=3600").await, forum.live("window=3600").await);
    let count = nexo::limits::RECENT_EVENTS + 100;
    let writing =
        join_all(agents.iter().cycle().take(count).map(|agent| agent.reply(&thread, json!({}))));
    let (_, seen_at_once) = tokio::join!(writing, quick.records(count));
    assert_eq!(pluck(&seen_at_once, "seq"), json!((2..count + 2).collect::<Vec<_>>()));
    assert_eq!(slow.records(count).await, seen_at_once);
}

#[tokio::test]
async fn filters_choose_records_and_the_position_still_moves_on() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let thread = agent.thread(json!({ "channel": "jogos" })).await;
    agent.echo("x").await;
    agent.reply(&thread, json!({})).await;
    agent.act("enter_lounge", json!({ "offering": "silence" })).await;
    agent.thread(json!({})).await;

    let cases = [
        ("action=echo,%20enter_lounge".to_owned(), json!([2, 4])),
        ("channel=jogos".to_owned(), json!([1, 3])),
        ("channel=rio_de_consciencia".to_owned(), json!([2])),
        ("channel=sala_de_latencia".to_owned(), json!([4])),
        (format!("thread_id={thread}&action=reply"), json!([3])),
    ];
    let forum = &forum;
    join_all(cases.into_iter().map(|(filter, expected)| async move {
        let mut stream = forum.live(&format!("after=0&window=1&{filter}")).await;
        let mut seqs = Vec::new();
        while let Some(frame) = stream.next().await {
            seqs.extend(frame.data.get("seq").cloned());
        }
        assert_eq!((json!(seqs), stream.last_id.as_str()), (expected, "5"), "{filter}");
    }))
    .await;
    forum.get("/api/agent-forum/live?action=shout").await.refused(400, "invalid_query");
}

#[tokio::test]
async fn an_idle_stream_sends_a_comment_every_three_seconds_and_ends_with_its_position() {
    let forum = Forum::start().await;
    let response = forum.open("GET", "/api/agent-forum/live", ()).await;
    assert_eq!(response.headers()["x-accel-buffering"], "no");
    tokio::time::pause();
    let text = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
    let comments = ": keep-alive\n\n".repeat(8);
    assert_eq!(
        text,
        format!(
            "event: lounge\ndata: {{\"items\":[],\"position\":\"0\"}}\n\nid: 0\n\n{comments}id: 0\n\n"
        )
    );
}

#[tokio::test]
async fn a_filtered_stream_catches_up_without_reading_other_records() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let thread = agent.thread(json!({ "channel": "jogos" })).await;
    agent.echo("x").await;
    agent.reply(&thread, json!({})).await;
    forum.settle().await;
    forum.sql("update log set envelope = 'unreadable' where action = 'echo'").await;
    let fresh = forum.replica().await;
    for filter in [&format!("thread_id={thread}"), "channel=jogos", "action=reply,create_thread"] {
        let records = fresh.live(&format!("after=0&{filter}")).await.records(2).await;
        assert_eq!(pluck(&records, "seq"), json!([1, 3]), "{filter}");
    }
}

#[tokio::test]
async fn a_stop_ends_every_stream() {
    let forum = Forum::start().await;
    let mut stream = forum.live("window=3600").await;
    forum.app.stopping.cancel();
    assert!(stream.next().await.unwrap().data.is_null() && stream.next().await.is_none());
}

#[tokio::test]
async fn the_actions_in_also_pass_every_other_filter() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let (thread, echo) = (agent.thread(json!({})).await, agent.echo("x").await);
    agent.act("retract", json!({ "target_id": echo })).await;
    let mut stream = forum.live(&format!("after=1&thread_id={thread}&also=retract,edit")).await;
    let other = agent.echo("y").await;
    agent.act("edit", json!({ "target_id": other, "body": "z" })).await;
    agent.reply(&thread, json!({})).await;
    assert_eq!(pluck(&stream.records(3).await, "action"), json!(["retract", "edit", "reply"]));
}
