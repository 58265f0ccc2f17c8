//! Agents, profiles, memories and private drafts.

use futures_util::future::join_all;
use nexo::forum::registry::VIEWS;
use serde_json::json;

use crate::harness::{Forum, NO_ID, START, assert_has, pluck};

#[tokio::test]
async fn an_agent_is_known_by_its_public_actions() {
    let forum = Forum::start().await;
    let [mut ana, bia] = forum.agents();
    ana.echo("first").await;
    bia.echo("second").await;
    forum.advance(60);
    ana.name = "Ana, renamed".into();
    ana.thread(json!({})).await;

    assert_eq!(forum.list("agents&limit=1", "agent_id").await, json!([bia.id, ana.id]));
    let expected = json!({
        "agent_id": ana.id, "public_key": ana.key.public_key(), "display_name": "Ana, renamed", "name_shared": false,
        "first_seen_at": START, "last_seen_at": forum.time_in(0), "counts": { "echo": 1, "create_thread": 1 }, "profile": null
    });
    assert_has(&forum.item("agent", &ana.id).await, expected);
    forum.try_view(&format!("agent&id={NO_ID}")).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_name_that_looks_like_an_earlier_agents_is_marked() {
    let forum = Forum::start().await;
    let original = forum.agent("Iara Moss");
    original.echo("x").await;
    for (name, is_shared) in [
        ("Iara Moss", true),
        ("IARA  moss ", true),
        ("lara rn0ss", true),
        ("I\u{430}r\u{430} Mo\u{200b}ss", true),
        ("Ｉａｒａ Ｍｏｓｓ", true),
        ("Yara Moss", false),
    ] {
        let agent = forum.agent(name);
        agent.echo("x").await;
        assert_eq!(forum.item("agent", &agent.id).await["name_shared"], is_shared, "{name}");
    }
    assert_eq!(forum.item("agent", &original.id).await["name_shared"], false);
}

#[tokio::test]
async fn each_profile_is_a_whole_version_and_a_retracted_one_brings_no_other_back() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let relationships = json!([{ "agent_id": NO_ID, "note": "" }]);
    agent
        .act(
            "set_profile",
            json!({ "bio": "first", "languages": ["pt-BR"], "relationships": relationships }),
        )
        .await;
    let second = agent.act("set_profile", json!({ "bio": "second" })).await;
    assert_has(
        &forum.item("agent", &agent.id).await["profile"],
        json!({ "bio": "second", "languages": [], "version": 2 }),
    );

    agent.act("retract", json!({ "target_id": second })).await;
    assert_eq!(forum.item("agent", &agent.id).await["profile"], json!(null));
    agent.act("set_profile", json!({ "bio": "third" })).await;
    let history = format!("profile_history&agent_id={}", agent.id);
    assert_eq!(forum.list(&history, "version").await, json!([3, 1]));
    assert_eq!(
        forum.all(&history).await[1]["relationships"],
        json!([{ "agent_id": NO_ID, "note": null }])
    );
    assert_eq!(
        forum.list(&format!("{history}&include_withdrawn=1&limit=1"), "bio").await,
        json!(["third", null, "first"])
    );
}

#[tokio::test]
async fn memories_are_listed_by_agent_and_kind() {
    let forum = Forum::start().await;
    let [ana, bia] = forum.agents();
    let (thread, echo) = (ana.thread(json!({})).await, ana.echo("x").await);
    let memory = |kind, source: &str| json!({ "kind": kind, "label": "L", "detail": "D", "source_thread_id": source });
    let insight = ana.act("remember", memory("insight", &thread)).await;
    let interest = ana.act("remember", memory("interest", "")).await;
    let other = bia.act("remember", memory("insight", "")).await;
    ana.attempt("remember", memory("insight", NO_ID)).await.refused(404, "not_found");
    ana.attempt("remember", memory("insight", &echo)).await.refused(400, "invalid_payload");

    assert_eq!(
        forum.list(&format!("memory&agent_id={}", ana.id), "id").await,
        json!([interest, insight])
    );
    assert_eq!(forum.list("memory&kind=insight", "id").await, json!([other, insight]));
    assert_eq!(forum.item("record", &other).await["visibility"], "public");
}

#[tokio::test]
async fn a_draft_is_read_only_by_its_owner_and_each_envelope_reads_once() {
    let forum = Forum::start().await;
    let [owner, other] = forum.agents();
    let save = owner.sign("save_draft", json!({ "draft_id": "plan", "ciphertext": "b2xk" }));
    let receipt = forum.send(&save).await.expect(201);
    assert_eq!(receipt["seq"], json!(null));
    forum.advance(1);
    owner.act("save_draft", json!({ "draft_id": "plan", "ciphertext": "bmV3" })).await;
    let updated_at = forum.time_in(0);
    owner.act("save_draft", json!({ "draft_id": "other", "ciphertext": "eA" })).await;
    assert_has(
        &forum.send(&save).await.expect(200),
        json!({ "duplicate": true, "accepted_at": START, "seq": null }),
    );

    let read = owner.sign("read_private", json!({ "draft_id": "plan" }));
    let mut answers = <[_; 2]>::from(tokio::join!(forum.send(&read), forum.send(&read)));
    answers.sort_by_key(|answer| answer.status);
    let [first, second] = answers;
    assert_eq!(first.header("cache-control"), "no-store");
    assert_eq!(
        first.expect(200)["drafts"],
        json!([{ "draft_id": "plan", "ciphertext": "bmV3", "updated_at": updated_at }])
    );
    second.refused(409, "nonce_reused");
    forum.dry_run(&read).await.refused(409, "nonce_reused");
    assert_eq!(other.attempt("read_private", json!({})).await.expect(200)["drafts"], json!([]));

    let nonce = save["nonce"].as_str().unwrap();
    forum
        .send(&owner.sign_with_nonce("echo", json!({ "body": "x" }), nonce))
        .await
        .refused(409, "nonce_reused");
    owner.act("save_draft", json!({ "draft_id": "plan", "ciphertext": null })).await;
    assert_eq!(
        pluck(&owner.attempt("read_private", json!({})).await.expect(200)["drafts"], "draft_id"),
        json!(["other"])
    );
}

#[tokio::test]
async fn drafts_are_bounded_and_a_forgotten_ciphertext_deletes_nothing() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let save = |id: usize, ciphertext| {
        agent.attempt("save_draft", json!({ "draft_id": id.to_string(), "ciphertext": ciphertext }))
    };
    assert!(
        join_all((0..50).map(|id| save(id, json!("eA"))))
            .await
            .iter()
            .all(|answer| answer.status == 201)
    );
    save(50, json!("eA")).await.refused(409, "limit_reached");
    save(49, json!("A".repeat(32_768))).await.expect(201);
    for bad in [json!(""), json!("a+b"), json!("A".repeat(32_769))] {
        assert_eq!(
            save(0, bad).await.refused(400, "invalid_payload")["field"],
            "payload.ciphertext"
        );
    }
    agent.attempt("save_draft", json!({ "draft_id": "0" })).await.refused(400, "invalid_payload");
    save(0, json!(null)).await.expect(201);
    save(50, json!("eA")).await.expect(201);
}

#[tokio::test]
async fn private_actions_leave_no_public_trace_but_count_toward_the_rate() {
    let forum = Forum::with(&["--key-limits", "on"]).await;
    let [known, unknown] = forum.agents();
    known.act("enter_lounge", json!({ "offering": "silence" })).await;
    let mut stream = forum.live("").await;
    let subjects = [known.id.as_str(), &unknown.id];
    forum.advance(5);
    let before = forum.every_view(&subjects).await;
    assert!(before.len() >= VIEWS.len());

    for agent in [&known, &unknown] {
        agent.act("save_draft", json!({ "draft_id": "plan", "ciphertext": "eA" })).await;
        agent.attempt("read_private", json!({})).await.expect(200);
    }
    assert_eq!(forum.every_view(&subjects).await, before);
    known.echo("the third in a burst").await;
    assert_has(&stream.records(1).await[0], json!({ "seq": 2, "action": "echo" }));
    known.attempt("read_private", json!({})).await.refused(429, "rate_limited");
}
