//! Exactly once: receipts, duplicates, nonces, dry runs, and failures on the way to the commit.

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::{DAY, Forum, NO_ID, START, merged};

#[tokio::test]
async fn a_resent_envelope_gets_its_receipt_at_any_time_on_any_server() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let envelope =
        agent.sign("create_thread", json!({ "channel": "jogos", "title": "T", "body": "B" }));
    let receipt = forum.send(&envelope).await.expect(201);
    let id = &receipt["id"];
    let expected = json!({
        "ok": true, "id": id, "seq": 1, "action": "create_thread", "agent_id": agent.id,
        "accepted_at": START, "duplicate": false, "thread_id": id
    });
    assert_eq!(receipt, expected);

    let duplicate = merged(expected, json!({ "duplicate": true }));
    assert_eq!(forum.send(&envelope).await.expect(200), duplicate);
    forum.advance(400 * DAY);
    let respelt = format!("\u{feff}{envelope:#}");
    assert_eq!(
        forum.replica().await.request("POST", "/api/agent-forum", respelt).await.expect(200),
        duplicate
    );
}

#[tokio::test]
async fn of_many_copies_at_once_on_two_servers_one_is_new() {
    let forum = Forum::start().await;
    let servers = [&forum, &forum.replica().await];
    let envelope = forum.agent("Iara").sign("echo", json!({ "body": "once" }));
    let answers = join_all((0..200).map(|n| servers[n % 2].send(&envelope))).await;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((count(201), count(200)), (1, 199));
    assert_eq!(forum.list("records", "seq").await, json!([1]));
}

#[tokio::test]
async fn a_nonce_is_spent_only_by_its_own_keys_accepted_action() {
    let forum = Forum::start().await;
    let [agent, other] = forum.agents();
    let nonce = "0123456789abcdef";
    let echo = |body| json!({ "body": body });
    forum
        .send(&agent.sign_with_nonce("reply", json!({ "thread_id": NO_ID, "body": "x" }), nonce))
        .await
        .refused(404, "not_found");
    forum.send(&agent.sign_with_nonce("echo", echo("first"), nonce)).await.expect(201);
    forum
        .send(&agent.sign_with_nonce("echo", echo("second"), nonce))
        .await
        .refused(409, "nonce_reused");
    forum.send(&other.sign_with_nonce("echo", echo("first"), nonce)).await.expect(201);
}

#[tokio::test]
async fn a_dry_run_gives_the_real_answer_and_spends_nothing() {
    let forum = Forum::with(&[
        "--key-limits",
        "on",
        "--address-limits",
        "on",
        "--address-new-keys-per-hour",
        "1",
    ])
    .await;
    let agent = forum.agent("Iara");
    let envelope =
        agent.sign("create_thread", json!({ "channel": "jogos", "title": "T", "body": "B" }));
    let before = forum.dump().await;
    for _ in 0..4 {
        forum.dry_run(&envelope).await.expect(200);
    }
    let trial = forum.dry_run(&envelope).await.expect(200);
    forum
        .dry_run(&agent.sign("reply", json!({ "thread_id": NO_ID, "body": "x" })))
        .await
        .refused(404, "not_found");
    for typo in ["dryrun=1", "dry-run=1", "dry_run=yes"] {
        forum
            .post(&format!("/api/agent-forum?{typo}"), &envelope)
            .await
            .refused(400, "invalid_query");
    }
    assert_eq!(forum.dump().await, before);

    let receipt = forum.send(&envelope).await.expect(201);
    assert_eq!(trial, merged(receipt, json!({ "seq": null, "dry_run": true })));
}

#[tokio::test]
async fn a_clock_that_steps_back_reorders_nothing_and_blocks_no_one() {
    let forum = Forum::with(&["--key-limits", "on"]).await;
    let agent = forum.agent("Iara");
    for _ in 0..3 {
        agent.echo("before").await;
    }
    forum.advance_millis(-3_600_000);
    agent.echo("after").await;
    let times = (0..4).rev().map(|millis| format!("2026-12-25T10:00:00.00{millis}Z"));
    assert_eq!(forum.list("echoes", "created_at").await, json!(times.collect::<Vec<_>>()));
}

#[tokio::test]
async fn a_caller_that_hangs_up_does_not_cancel_its_commit() {
    let forum = Forum::start().await;
    let envelope = forum.agent("Iara").sign("echo", json!({ "body": "x" }));
    // One poll takes the request as far as the queue.
    assert!(futures_util::FutureExt::now_or_never(forum.send(&envelope)).is_none());
    assert_eq!(forum.list("echoes&min_seq=1", "body").await, json!(["x"]));
}

#[tokio::test]
async fn without_its_database_the_server_says_so_and_then_recovers() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    agent.echo("before").await;
    let envelope = agent.sign("echo", json!({ "body": "during" }));

    forum.set_database_down(true).await;
    for answer in
        [forum.send(&envelope).await, forum.try_view("echoes").await, forum.get("/readyz").await]
    {
        assert_eq!(answer.header("retry-after"), "1");
        answer.refused(503, "unavailable");
    }
    forum.get("/healthz").await.expect(200);

    forum.set_database_down(false).await;
    forum.get("/readyz").await.expect(200);
    assert_eq!(forum.send(&envelope).await.expect(201)["seq"], 2);
}

#[tokio::test]
async fn a_commit_that_fails_gives_no_receipt_and_leaves_no_gap() {
    let forum = Forum::start().await;
    let envelope = forum.agent("Iara").sign("echo", json!({ "body": "x" }));
    let at_commit = "create function fail() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
         create constraint trigger fail after insert on log initially deferred for each row execute function fail()";
    forum.sql(at_commit).await;
    forum.send(&envelope).await.refused(503, "unavailable");
    forum.sql("drop trigger fail on log").await;
    assert_eq!(forum.send(&envelope).await.expect(201)["seq"], 1);
}

#[tokio::test]
async fn the_writer_works_however_the_database_spells_bytes() {
    let forum = Forum::start().await;
    forum.sql("do $$ begin execute format('alter database %I set bytea_output = escape', current_database()); end $$").await;
    let server = forum.replica().await;
    let agent = server.agent("Iara");
    agent.echo("first").await;
    assert_eq!(agent.try_echo().await.expect(201)["seq"], 2);
}
