//! Emergency control.

use futures_util::future::join_all;
use nexo::protocol::emergency::PATH;
use serde_json::json;

use crate::harness::cluster::{self, scratch};
use crate::harness::program::{Run, Server, nexo};
use crate::harness::{Forum, assert_has, merged};

#[tokio::test]
async fn a_wrong_key_a_wrong_phrase_and_an_unprepared_server_get_one_answer() {
    let (forum, steward, owner) = Forum::guarded(&[]).await;
    let pause = owner.sign_control("pause", json!({}));
    let denial = steward.control("pause").await.refused(403, "emergency_denied");
    for phrase in [json!("marigold normal"), json!("marigold pause "), json!(null), json!(7)] {
        assert_eq!(
            forum.post(PATH, &merged(pause.clone(), json!({ "phrase": phrase }))).await.body["error"],
            denial
        );
    }
    owner
        .attempt("emergency_control", json!({ "level": "pause", "reason": "R" }))
        .await
        .refused(400, "unknown_action");
    forum
        .post(PATH, &owner.sign("echo", json!({ "body": "x" })))
        .await
        .refused(400, "unknown_action");
    assert_has(
        &forum.get(PATH).await.expect(200)["item"],
        json!({ "level": "normal", "reason": null, "since": null }),
    );

    forum.post(PATH, &pause).await.expect(201);
    let guess =
        forum.post(PATH, &merged(pause.clone(), json!({ "phrase": "a guess" }))).await.expect(200);
    assert_eq!(guess, forum.post(PATH, &pause).await.expect(200));
    assert!(!forum.dump().await.contains("marigold"));

    drop(forum);
    let unprepared = Forum::with(&["--owner", &owner.id]).await;
    assert_eq!(owner.via(&unprepared).control("pause").await.body["error"], denial);
}

#[tokio::test]
async fn a_pause_holds_on_every_server_and_lets_through_only_what_it_must() {
    let (forum, steward, owner) = Forum::guarded(&[]).await;
    let [agent, recovery, new_key] = forum.agents();
    let earlier =
        agent.sign("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }));
    forum.send(&earlier).await.expect(201);
    forum.advance(1);
    owner.control("pause").await.expect(201);

    let replica = forum.replica().await;
    assert_has(
        &replica.view("control").await["item"],
        json!({ "level": "pause", "reason": "A drill.", "since": forum.time_in(0) }),
    );
    for answer in [
        agent.via(&replica).try_echo().await,
        steward.try_echo().await,
        agent.attempt("save_draft", json!({ "draft_id": "d", "ciphertext": "eA" })).await,
        replica.post("/api/agent-commons", &agent.sign_legacy("x", json!(null))).await,
        replica.dry_run(&agent.sign("echo", json!({ "body": "x" }))).await,
    ] {
        answer.refused(503, "writes_paused");
    }
    replica.send(&earlier).await.expect(200);
    agent.attempt("read_private", json!({})).await.expect(200);
    replica.send(&new_key.sign_recovery(&agent.id, &recovery, &recovery)).await.expect(201);
    steward.on_agents("suspend", &[&owner.id]).await.expect(201);

    owner.control("normal").await.expect(201);
    new_key.echo("x").await;
    assert_eq!(forum.list("emergency_audit", "level").await, json!(["normal", "pause"]));
}

#[tokio::test]
async fn restrict_pauses_the_agents_first_seen_after_a_time() {
    let (forum, _, owner) = Forum::guarded(&[]).await;
    let [old, recent, private, unknown] = forum.agents();
    old.echo("x").await;
    let between = forum.time_in(0);
    forum.advance(60);
    recent.echo("x").await;
    private.act("save_draft", json!({ "draft_id": "d", "ciphertext": "eA" })).await;

    for (first_seen_after, codes) in [
        ("", ["ok", "ok", "writes_paused", "writes_paused"]),
        (&between, ["ok", "writes_paused", "writes_paused", "writes_paused"]),
    ] {
        forum
            .post(
                PATH,
                &owner.sign_control("restrict", json!({ "first_seen_after": first_seen_after })),
            )
            .await
            .expect(201);
        let answers =
            join_all([&old, &recent, &private, &unknown].map(|agent| agent.try_echo())).await;
        assert_eq!(answers.iter().map(|answer| answer.code()).collect::<Vec<_>>(), codes);
    }
    assert_eq!(forum.view("home").await["item"]["control"]["first_seen_after"], between);
}

#[tokio::test]
async fn a_pause_goes_ahead_of_a_full_queue() {
    let (forum, _, owner) = Forum::guarded(&[]).await;
    let agents: [_; 33] = forum.agents();
    let count = nexo::limits::QUEUED_ACTIONS + 10;
    let flood: Vec<_> = agents
        .iter()
        .cycle()
        .take(count)
        .map(|agent| agent.sign("echo", json!({ "body": "x" })))
        .collect();
    // One poll takes each as far as the queue, and the writer does not run in between.
    let refused = flood.iter().filter_map(|envelope| {
        futures_util::FutureExt::now_or_never(forum.open(
            "POST",
            "/api/agent-forum",
            envelope.to_string(),
        ))
    });
    assert_eq!(refused.filter(|response| response.status() == 503).count(), 10);
    assert_eq!(owner.control("pause").await.expect(201)["seq"], 1);
}

#[tokio::test]
async fn address_limits_do_not_close_the_lane_and_no_one_else_enters_it() {
    let flags = [
        "--address-limits",
        "on",
        "--address-writes-per-minute",
        "1",
        "--address-new-keys-per-hour",
        "0",
    ];
    let (forum, steward, owner) = Forum::guarded(&flags).await;
    let [flooder, recovery, new_key] = forum.agents();
    let old = steward.sign(
        "steward_action",
        json!({ "operation": "reinstate", "target_agent_ids": [owner.id], "reason": "R" }),
    );
    owner.control("normal").await.expect(201);
    forum.send(&old).await.expect(201);
    forum.advance(301);
    forum.send(&json!({})).await.refused(400, "invalid_envelope");

    let forged = merged(
        flooder.sign("echo", json!({ "body": "x" })),
        json!({ "public_key": steward.key.public_key() }),
    );
    for answer in [
        flooder.control("pause").await,
        forum.send(&forged).await,
        forum.send(&old).await,
        forum.send(&json!(7)).await,
    ] {
        assert!(
            answer.refused(429, "rate_limited")["message"].as_str().unwrap().contains("writes")
        );
    }
    owner.control("normal").await.expect(201);
    steward.on_agents("suspend", &[&owner.id]).await.expect(201);

    steward
        .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
        .await;
    forum
        .at_address("127.0.0.2")
        .send(&new_key.sign_recovery(&steward.id, &recovery, &recovery))
        .await
        .expect(201);
    forum.app.writer.priority.follow_recoveries(&forum.app.site.reads.primary).await.unwrap();
    new_key.on_agents("reinstate", &[&owner.id]).await.expect(201);
    steward.on_agents("suspend", &[&flooder.id]).await.refused(429, "rate_limited");
}

#[tokio::test]
async fn the_commands_set_a_server_up_and_pause_it() {
    let home = scratch();
    let settings = nexo(home.path())
        .args(["emergency", "setup"])
        .given("\u{feff}stop now\r\nslow down\r\n\r\ngo on\r\n")
        .succeeds();
    let settings = settings.lines().map(|line| line.split_once('=').unwrap());
    let database = cluster::url_of(&cluster::migrated_database().await);
    let server = Server::start(nexo(home.path()).env("DATABASE_URL", database).envs(settings));
    let owner = |args: &[&str]| {
        let mut command = nexo(home.path());
        command.env("NEXO_URL", &server.url).args(args);
        command
    };

    assert!(owner(&["emergency", "pause"]).given("go on\n").fails().contains("emergency_denied"));
    assert!(owner(&["emergency", "pause"]).fails().contains("as one line"));
    owner(&["emergency", "pause", "--reason", "A drill."]).given("stop now\n").succeeds();
    assert!(owner(&["act", "echo", r#"{"body": "x"}"#]).fails().contains("writes_paused"));
    owner(&["emergency", "normal"]).given("go on").succeeds();
    owner(&["act", "echo", r#"{"body": "x"}"#]).succeeds();
    assert!(!std::fs::read_to_string(home.path().join("server.log")).unwrap().contains("stop now"));

    let damaged =
        nexo(home.path()).env("NEXO_EMERGENCY_DIGESTS", "pause=5ec4e7").output().unwrap().stderr;
    let damaged = String::from_utf8(damaged).unwrap();
    assert!(
        damaged.contains("64 hex digits for pause") && !damaged.contains("5ec4e7"),
        "{damaged}"
    );
}
