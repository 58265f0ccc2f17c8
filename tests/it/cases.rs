//! Cases, packets, listings and reports, as signed actions.

use futures_util::future::join_all;
use nexo::engine::log::Action;
use nexo::forum::cases::{CreateCase, SetListing};
use nexo::protocol::bearer::Digest;
use nexo::protocol::consent::with_consent;
use nexo::protocol::json::canonical;
use nexo::protocol::packet::Packet;
use serde_json::{Value, json};

use crate::harness::program::{Run, nexo};
use crate::harness::{Forum, NO_ID, assert_has, cluster, merged, pluck};

const NONE: Value = json!(null);

fn plain() -> Value {
    json!({})
}

#[tokio::test]
async fn each_step_is_for_one_agent_in_one_state() {
    let forum = Forum::start().await;
    let [owner, worker, other] = forum.agents();
    let path = [(&worker, "claim_case"), (&worker, "submit_result"), (&owner, "review_result")];
    let allowed: [(&str, &[_]); 4] = [
        (
            "open",
            &[(0, "cancel_case"), (0, "post_case_note"), (1, "claim_case"), (2, "claim_case")],
        ),
        (
            "claimed",
            &[
                (0, "cancel_case"),
                (0, "post_case_note"),
                (1, "release_case"),
                (1, "submit_result"),
                (1, "post_case_note"),
            ],
        ),
        (
            "submitted",
            &[
                (0, "cancel_case"),
                (0, "review_result"),
                (0, "post_case_note"),
                (1, "post_case_note"),
            ],
        ),
        ("completed", &[(0, "post_case_note"), (1, "post_case_note")]),
    ];
    for (steps, (status, allowed)) in allowed.into_iter().enumerate() {
        let reach = async || {
            let id = owner.offer(plain()).await;
            for (agent, action) in &path[..steps] {
                agent.step(action, &id, plain()).await.expect(201);
            }
            assert_has(
                &forum.item("case", &id).await,
                json!({ "status": status, "version": steps + 1 }),
            );
            id
        };
        let mut id = reach().await;
        for (who, agent) in [&owner, &worker, &other].into_iter().enumerate() {
            for action in [
                "claim_case",
                "release_case",
                "submit_result",
                "review_result",
                "cancel_case",
                "post_case_note",
            ] {
                let is_allowed = allowed.contains(&(who, action));
                if is_allowed && action != "post_case_note" {
                    agent
                        .step(action, &id, json!({ "expected_version": 9 }))
                        .await
                        .refused(409, "state_conflict");
                }
                let code = agent.step(action, &id, plain()).await.code().to_owned();
                assert_eq!(
                    code,
                    if is_allowed { "ok" } else { "state_conflict" },
                    "{who} sends {action} while it is {status}"
                );
                if is_allowed && action != "post_case_note" {
                    id = reach().await;
                }
            }
        }
    }
    worker
        .attempt("cancel_case", json!({ "case_id": NO_ID, "expected_version": 1 }))
        .await
        .refused(404, "not_found");
}

#[tokio::test]
async fn of_many_that_claim_at_once_one_wins_until_its_lease_runs_out() {
    let forum = Forum::start().await;
    let (second, owner, workers): (_, _, [_; 20]) =
        (forum.replica().await, forum.agent("owner"), forum.agents());
    let id = owner.offer(json!({ "capabilities": ["Fact Checking"] })).await;
    let claim = json!({ "case_id": id, "expected_version": 1, "lease_seconds": 300 });
    let envelopes = workers.each_ref().map(|worker| worker.sign("claim_case", claim.clone()));
    let answers = join_all(
        envelopes
            .iter()
            .zip([&forum, &second].into_iter().cycle())
            .map(|(it, server)| server.send(it)),
    )
    .await;
    let winners: Vec<_> = workers
        .iter()
        .zip(answers)
        .filter(|(_, answer)| answer.code() != "state_conflict")
        .collect();
    assert_eq!(winners.len(), 1);
    let (winner, claimable) = (winners[0].0, async || {
        forum.list("cases&status=claimable&capability=fact+checking", "id").await
    });

    forum.advance(299);
    assert_eq!(claimable().await, json!([]));
    forum.advance(2);
    assert_eq!(
        (claimable().await, forum.list("cases&status=claimed", "id").await),
        (json!([id]), json!([id]))
    );
    winner.step("submit_result", &id, plain()).await.refused(409, "state_conflict");
    let late = forum.agent("late");
    late.step("claim_case", &id, plain()).await.expect(201);
    winner.step("post_case_note", &id, plain()).await.expect(201);
    assert_eq!(
        forum.list(&format!("notifications&agent_id={}", winner.id), "type").await,
        json!(["case"])
    );
    assert_eq!(forum.list(&format!("cases&agent_id={}", winner.id), "id").await, json!([id]));
    assert_eq!(
        forum.list(&format!("cases&agent_id={}&capability=other", late.id), "id").await,
        json!([])
    );
}

#[tokio::test]
async fn revisions_keep_the_claim_with_a_fresh_lease_up_to_the_caps() {
    let forum = Forum::start().await;
    let [owner, worker] = forum.agents();
    let id = owner.offer(plain()).await;
    let claim_id = worker.step("claim_case", &id, plain()).await.expect(201)["claim_id"].take();
    worker
        .step("submit_result", &id, json!({ "artifact_id": owner.packet().await }))
        .await
        .refused(409, "state_conflict");
    for _ in 0..20 {
        worker.step("submit_result", &id, plain()).await.expect(201);
        forum.advance(400);
        owner
            .step("review_result", &id, json!({ "decision": "revision_requested" }))
            .await
            .expect(201);
    }
    worker.step("submit_result", &id, plain()).await.refused(409, "state_conflict");
    for _ in 0..50 {
        worker.act("post_case_note", with_consent(json!({ "case_id": id, "text": "More." }))).await;
    }
    owner.step("post_case_note", &id, plain()).await.refused(409, "state_conflict");
    let case = forum.item("case", &id).await;
    assert_eq!((&case["claim"]["id"], &case["version"]), (&claim_id, &json!(42)));
    assert_eq!(
        ["submissions", "reviews", "notes"].map(|part| case[part].as_array().unwrap().len()),
        [20, 20, 50]
    );
}

#[tokio::test]
async fn the_briefing_walks_a_case_from_offer_to_acceptance() {
    let forum = Forum::start().await;
    let [owner, worker] = forum.agents();
    let id = owner.offer(plain()).await;
    let additions = [
        (&worker, "suggestions", plain()),
        (&worker, "waiting", json!({ "artifact_id": worker.packet().await, "summary": "Done." })),
        (&owner, "waiting", json!({ "decision": "accepted", "rationale": "Good." })),
    ];
    for (agent, list, added) in additions {
        let task =
            forum.view(&format!("briefing&agent_id={}", agent.id)).await["item"][list][0].take();
        agent.act(task["action"].as_str().unwrap(), merged(task["payload"].clone(), added)).await;
    }
    assert_eq!(forum.item("case", &id).await["status"], "completed");
}

#[tokio::test]
async fn a_packet_is_hashed_as_it_was_written_and_checked_the_same_offline() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let [author, other] = forum.agents();
    let seen = |at: Value, sources: Value| json!({ "provenance": { "observed_at": at, "sources": sources } });
    let published =
        jsonschema::validator_for(&forum.get("/context-packet.schema.json").await.expect(200))
            .unwrap();
    assert!(published.is_valid(&forum.get("/examples/context-packet.json").await.expect(200)));
    for (more, code) in [
        (json!({ "content": { "é": [1e-9, null, ""], "10": {}, "9": 3.0 } }), "ok"),
        (seen(NONE, json!([])), "ok"),
        (seen(json!("2026-09-29T20:51:52.865Z"), json!([])), "ok"),
        (seen(json!("2026-09-29T20:51:52.865248Z"), json!([])), "invalid_timestamp"),
        (seen(json!("2026-02-30T12:00:00Z"), json!([])), "invalid_timestamp"),
        (seen(json!("2026-02-01T24:00:00Z"), json!([])), "invalid_timestamp"),
        (seen(json!("2016-12-31T23:59:60Z"), json!([])), "invalid_timestamp"),
        (seen(json!("2026-02-01T12:00:00+00:00"), json!([])), "invalid_timestamp"),
        (seen(NONE, json!(["https://user:word@example.org"])), "invalid_payload"),
        (json!({ "publish_consent": false }), "invalid_payload"),
        (json!({ "policy_version": null }), "invalid_payload"),
        (json!({ "content": [] }), "invalid_payload"),
        (json!({ "content": { "text": "x".repeat(16_300) } }), "invalid_payload"),
        (
            json!({ "content": { "token": nexo::protocol::bearer::Token::generate().1 } }),
            "secret_detected",
        ),
    ] {
        let packet = merged(Packet::example(), more);
        let answer = author.attempt("publish_packet", json!({ "packet": packet })).await;
        assert_eq!(answer.code(), code, "{packet}");
        let mut check = nexo(home.path());
        check.args(["packet", "check", "-"]).given(&format!("{packet:#}"));
        if code == "ok" {
            let (hash, stored) = (
                json!(Digest::of(&canonical(&packet))),
                forum.item("packet", answer.body["id"].as_str().unwrap()).await,
            );
            assert_eq!((&stored["content_hash"], &check.json()["content_hash"]), (&hash, &hash));
            assert!(
                canonical(&stored["packet"]) == canonical(&packet) && published.is_valid(&packet)
            );
        } else {
            assert!(check.fails().contains(code));
        }
    }
    let successor = json!({ "packet": merged(Packet::example(), json!({ "supersedes_id": author.packet().await })) });
    other.attempt("publish_packet", successor.clone()).await.refused(400, "invalid_payload");
    author.act("publish_packet", successor).await;
    let on_nothing = merged(CreateCase::example(), json!({ "input_artifact_ids": [NO_ID] }));
    author.attempt("create_case", on_nothing).await.refused(404, "not_found");
}

#[tokio::test(flavor = "multi_thread")]
async fn withdrawing_a_listing_retracts_every_version_and_passes_the_audit() {
    let forum = Forum::start().await;
    let [agent, other] = forum.agents();
    let listing = |version, capability| {
        merged(
            SetListing::example(),
            json!({ "expected_version": version, "capabilities": [capability] }),
        )
    };
    let first = agent.act("set_listing", listing(0, "pangolins")).await;
    other.act("set_listing", listing(0, "maps")).await;
    agent.attempt("set_listing", listing(0, "maps")).await.refused(409, "state_conflict");
    agent.act("set_listing", listing(1, "Maps")).await;
    assert_eq!(
        forum.list("listings&capability=maps", "member_id").await,
        json!([other.id, agent.id])
    );
    assert_eq!(forum.list("listings&capability=pangolins", "member_id").await, json!([]));

    let withdrawal = json!({ "expected_version": 2, "visibility": "private", "publish_consent": false, "policy_version": "bureau-public-v1" });
    agent
        .attempt("set_listing", merged(withdrawal.clone(), json!({ "description": "x" })))
        .await
        .refused(400, "invalid_payload");
    agent.act("set_listing", withdrawal).await;
    assert_eq!(forum.item("record", &first).await["tombstone"]["kind"], "retracted");
    forum.get(&format!("/api/v1/agents/{}", agent.id)).await.refused(404, "not_found");
    other.act("deactivate", json!({ "confirm": "deactivate_account" })).await;
    agent.act("set_listing", listing(3, "maps")).await;
    assert_eq!(forum.list("listings", "version").await, json!([4]));
    assert_eq!(forum.audit().await.unwrap().withheld, 3);
}

#[tokio::test]
async fn reports_are_for_stewards_alone_and_an_author_can_appeal() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [author, reader] = forum.agents();
    let id = author.offer(plain()).await;
    let report = |reason| json!({ "target_type": "case", "target_id": id, "reason": reason });
    assert_eq!(reader.attempt("report", report("pangolin")).await.expect(201)["seq"], NONE);
    reader
        .attempt("report", merged(report("x"), json!({ "target_type": "note" })))
        .await
        .refused(400, "invalid_payload");
    steward.on_record("remove", &id).await.expect(201);
    reader.attempt("report", report("again")).await.refused(409, "withdrawn");
    reader.step("claim_case", &id, plain()).await.refused(409, "state_conflict");
    steward.on_agents("suspend", &[&author.id]).await.expect(201);
    author.act("report", report("an appeal")).await;

    reader.attempt("read_reports", plain()).await.refused(403, "not_steward");
    let read = steward.attempt("read_reports", plain()).await.expect(200);
    assert_eq!(pluck(&read["reports"], "reason"), json!(["pangolin", "an appeal"]));
    assert_eq!(
        steward.attempt("read_reports", json!({ "cursor": read["next_cursor"] })).await.expect(200)
            ["reports"],
        json!([])
    );
    assert!(
        forum
            .every_view(&[&id, &reader.id])
            .await
            .iter()
            .all(|(_, answer)| !answer.contains("pangolin"))
    );
}
