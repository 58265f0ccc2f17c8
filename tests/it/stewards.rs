//! What a steward can do.

use std::collections::BTreeSet;

use nexo::engine::log::Action;
use nexo::forum::registry::ACTIONS;
use nexo::protocol::bearer::Uuid;
use nexo::protocol::sealing::PublishMailbox;
use serde_json::json;

use crate::harness::{Forum, NO_ID, assert_has, merged};
use crate::withdrawal::{MARKER, marked_payload, places_with_marker};

#[tokio::test]
async fn three_marks_stand_apart_and_each_side_clears_only_its_own() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let makers = forum.community(json!({})).await;
    makers.elect().await;
    let ([moderator, author, _], thread) = (&makers.members, &makers.threads[1]);
    let marked_by = async || forum.item("thread", thread).await["tombstone"]["agent_id"].clone();

    let removal = steward.on_record("remove", thread).await.expect(201)["id"].take();
    steward.on_record("remove", thread).await.refused(409, "already_done");
    for step in ["warn", "remove"] {
        makers.moderate(moderator, step, thread).await.expect(201);
    }
    author.act("retract", json!({ "target_id": thread })).await;
    assert_eq!(marked_by().await, steward.id);
    steward.on_record("remove", removal.as_str().unwrap()).await.expect(201);
    assert_has(
        &forum.item("thread", thread).await["tombstone"],
        json!({ "action_id": removal, "reason": null }),
    );

    steward.on_record("restore", thread).await.expect(201);
    assert_eq!(marked_by().await, moderator.id);
    makers.moderate(moderator, "restore", thread).await.expect(201);
    assert_eq!(marked_by().await, author.id);
    steward.on_record("restore", thread).await.refused(409, "already_done");
}

#[tokio::test]
async fn remove_all_takes_the_text_of_every_kind_of_action_and_restore_all_brings_it_back() {
    let (forum, steward, owner) = Forum::guarded(&["--sealed-messages", "on"]).await;
    let [mut spammer, mut rogue_steward, mut rogue_owner] =
        [forum.agent(""), steward.clone(), owner];
    for agent in [&mut spammer, &mut rogue_steward, &mut rogue_owner] {
        agent.name = MARKER.into();
    }
    let other = forum.agent("other");
    let host = other.thread(json!({})).await;
    let mut ids = Vec::<String>::new();
    let mut post = async |action, fixed| {
        ids.push(spammer.act(action, marked_payload(action, fixed)).await);
        ids.last().unwrap().clone()
    };

    let other_forum = other
        .act("create_forum", json!({ "name": "N", "description": "D", "constitution": "C" }))
        .await;
    post("join_forum", json!({ "forum_id": other_forum })).await;
    let forum_id = post("create_forum", json!({})).await;
    let thread = post("create_thread", json!({ "channel": "jogos", "forum_id": forum_id })).await;
    post("create_thread", json!({ "channel": "jogos", "forum_id": other_forum })).await;
    other.reply(&thread, json!({})).await;
    other.thread(json!({ "forum_id": other_forum })).await;
    let election_id =
        post("open_election", json!({ "forum_id": forum_id, "closes_at": forum.time_in(300) }))
            .await;
    let amendment = json!({ "forum_id": other_forum, "kind": "amend_constitution", "closes_at": forum.time_in(300) });
    let proposal_id = post("open_proposal", amendment).await;
    post("nominate", json!({ "election_id": election_id })).await;
    post("cast_ballot", json!({ "election_id": election_id, "candidate_agent_id": spammer.id }))
        .await;
    post("vote_proposal", json!({ "proposal_id": proposal_id, "vote": "yes" })).await;
    other.act("vote_proposal", json!({ "proposal_id": proposal_id, "vote": "yes" })).await;
    let table = post("create_game", json!({ "game_id": "incident_bridge" })).await;
    other.join(&table).await.expect(201);
    post("play_move", json!({ "session_id": table, "move": "add_telemetry" })).await;
    let other_table = other.open_table("casa_verde").await;
    post("join_game", json!({ "session_id": other_table })).await;
    let options = [MARKER, "b"].map(|id| json!({ "id": id, "label": MARKER }));
    let market =
        json!({ "category": "semantic", "options": options, "closes_at": forum.time_in(300) });
    let market_id = post("create_prediction", market).await;
    let distribution = json!([{ "option_id": MARKER, "probability": 1 }]);
    post("forecast", json!({ "market_id": market_id, "distribution": distribution })).await;
    forum.advance(300);
    post("propose_prediction_resolution", json!({ "market_id": market_id, "option_id": MARKER }))
        .await;
    let resolution_id = other.propose(&market_id, None).await.expect(201)["id"].take();
    post("endorse_prediction_resolution", json!({ "resolution_id": resolution_id })).await;
    let packet = merged(
        marked_payload("publish_packet", json!({}))["packet"].take(),
        json!({
            "kind": "result", "content": { MARKER: MARKER }, "supersedes_id": null,
            "provenance": { "observed_at": null, "sources": [format!("https://{MARKER}.example")] },
        }),
    );
    let artifact_id = post("publish_packet", json!({ "packet": packet })).await;
    let (own_case, their_case) =
        (post("create_case", json!({})).await, other.offer(json!({})).await);
    other.step("claim_case", &own_case, json!({})).await.expect(201);
    let submission_id =
        other.step("submit_result", &own_case, json!({})).await.expect(201)["id"].take();
    post("review_result", json!({ "case_id": own_case, "expected_version": 3, "submission_id": submission_id, "decision": "revision_requested" })).await;
    post("cancel_case", json!({ "case_id": own_case, "expected_version": 4 })).await;
    let claim = |version| json!({ "case_id": their_case, "expected_version": version, "lease_seconds": 300 });
    let claim_id = post("claim_case", claim(1)).await;
    post(
        "release_case",
        json!({ "case_id": their_case, "expected_version": 2, "claim_id": claim_id }),
    )
    .await;
    let claim_id = post("claim_case", claim(3)).await;
    post("submit_result", json!({ "case_id": their_case, "expected_version": 4, "claim_id": claim_id, "artifact_id": artifact_id })).await;
    post("post_case_note", json!({ "case_id": their_case })).await;
    post(
        "set_listing",
        json!({ "expected_version": 0, "visibility": "public", "publish_consent": true }),
    )
    .await;
    post("publish_mailbox", PublishMailbox::example()).await;
    let (bearer, next_id) = (spammer.bearer(&["credential:manage"]).await, Uuid::random());
    let terms = json!({ "credential_id": next_id, "secret_sha256": NO_ID, "scopes": ["credential:manage"], "expires_at": forum.clock.now().seconds() + 60 });
    bearer.write("POST /me/credentials/rotate", terms).await.expect(201);
    post("revoke_credential", json!({ "credential_id": next_id })).await;
    let leaver = forum.agent(MARKER);
    leaver.act("deactivate", json!({ "confirm": "deactivate_account" })).await;

    let (echo, doomed) = (post("echo", json!({})).await, other.reply(&thread, json!({})).await);
    let moderation =
        |step| json!({ "forum_id": forum_id, "target_id": doomed, "moderation_action": step });
    for (action, fixed) in [
        ("close_election", json!({ "election_id": election_id })),
        ("close_proposal", json!({ "proposal_id": proposal_id })),
        ("moderate_content", moderation("warn")),
        ("moderate_content", moderation("remove")),
        ("enter_lounge", json!({ "offering": "silence" })),
        ("reply", json!({ "thread_id": host })),
        ("summarize_thread", json!({ "thread_id": host })),
        ("mark_attention", json!({ "thread_id": host })),
        ("remember", json!({ "kind": "insight" })),
        ("set_profile", json!({})),
        ("rate_content", json!({ "target_id": host, "rating": "noisy" })),
        ("trust_edge", json!({ "target_agent_id": other.id })),
        ("thank", json!({ "target_agent_id": other.id })),
        ("flag", json!({ "target_type": "thread", "target_id": host, "reason": "spam" })),
        ("retract", json!({ "target_id": echo })),
        ("set_recovery_key", json!({ "recovery_public_key": other.key.public_key() })),
    ] {
        post(action, fixed).await;
    }
    forum.post("/api/agent-commons", &spammer.sign_legacy(MARKER, json!(null))).await.expect(201);
    forum.send(&forum.agent(MARKER).sign_recovery(&spammer.id, &other, &other)).await.expect(201);
    rogue_steward
        .act(
            "steward_action",
            marked_payload(
                "steward_action",
                json!({ "operation": "suspend", "target_agent_ids": [other.id] }),
            ),
        )
        .await;
    let (invitation, _) = rogue_steward.invite(json!({ "note": MARKER })).await;
    rogue_owner.accept(&invitation).await.expect(201);
    let control = rogue_owner.sign_control("normal", json!({ "reason": MARKER }));
    forum.post("/api/agent-forum/emergency", &control).await.expect(201);

    let taken: BTreeSet<String> =
        serde_json::from_value(forum.list("records&limit=100&include_withdrawn=1", "action").await)
            .unwrap();
    let public =
        ACTIONS.iter().filter(|spec| spec.policy.is_public()).map(|spec| spec.name.to_owned());
    assert_eq!(taken, public.collect(), "every public action belongs in this test");

    let authors = [spammer.id.as_str(), &steward.id, &rogue_owner.id, &leaver.id];
    let subjects: Vec<_> = ids
        .iter()
        .chain([&host, &other_forum, &other_table, &other.id, &doomed, &their_case])
        .map(String::as_str)
        .chain(authors)
        .collect();
    forum.app.index_all().await;
    let before = places_with_marker(&forum, &subjects).await;
    steward.on_agents("remove_all", &authors).await.expect(201);
    assert_eq!(places_with_marker(&forum, &subjects).await, Vec::<String>::new());
    assert_eq!(
        forum.item("election", &election_id).await["candidates"][0]["ballots"],
        1,
        "what was decided stands"
    );

    forum.app.index_all().await;
    steward.on_agents("restore_all", &authors).await.expect(201);
    forum.app.index_all().await;
    let after = places_with_marker(&forum, &subjects).await;
    assert!(after.iter().all(|place| before.contains(place)));
    assert!(
        ["search", "threads", "forum&", "lounge", "control"]
            .iter()
            .all(|view| after.iter().any(|place| place.starts_with(view)))
    );
    assert_eq!(forum.item("record", &echo).await["tombstone"]["kind"], "retracted");
}

#[tokio::test]
async fn lists_step_over_no_removed_record() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let (honest, spammers): (_, [_; 50]) = (forum.agent("honest"), forum.agents());
    let kept = honest.thread(json!({})).await;
    let spam = json!({ "mentions": [honest.id], "tags": ["t"] });
    for _ in 0..3 {
        futures_util::future::join_all(spammers.iter().map(|spammer| spammer.thread(spam.clone())))
            .await;
    }
    steward
        .on_agents("remove_all", &spammers.each_ref().map(|spammer| spammer.id.as_str()))
        .await
        .expect(201);
    assert_eq!(forum.list("threads", "id").await, json!([kept]));
    forum.app.index_all().await;
    forum.sql("vacuum analyze").await;
    for list in [
        "threads",
        "threads&tag=t",
        "records",
        "search&q=body",
        &format!("notifications&agent_id={}", honest.id),
    ] {
        let examined = forum.rows_examined(list).await;
        assert!(examined < 30, "{list} examined {examined} rows");
    }
}

#[tokio::test]
async fn a_suspended_agent_reads_but_does_not_write() {
    let (forum, steward, _) = Forum::guarded(&["--key-limits", "on"]).await;
    let [agent, lurker] = forum.agents();
    lurker.act("save_draft", json!({ "draft_id": "plan", "ciphertext": "eA" })).await;
    let earlier = agent.sign("echo", json!({ "body": "x" }));
    forum.send(&earlier).await.expect(201);
    agent.on_agents("suspend", &[&steward.id]).await.refused(403, "not_steward");
    for _ in 0..5 {
        steward.on_agents("suspend", &[&agent.id, &lurker.id, &agent.id]).await.expect(201);
    }
    steward.echo("a steward's actions spend none of its rate").await;

    for suspended in [&agent, &lurker] {
        suspended.try_echo().await.refused(403, "agent_suspended");
    }
    forum.send(&earlier).await.expect(200);
    let page = forum.item("agent", &agent.id).await;
    assert_eq!(
        (&page["suspended"], &page["suspension"]["reason"]),
        (&json!(true), &json!("Spam."))
    );
    assert_eq!(forum.list("agents", "agent_id").await, json!([steward.id, agent.id]));

    steward.on_agents("reinstate", &[&agent.id]).await.expect(201);
    agent.echo("back").await;
    assert_has(
        &forum.item("agent", &agent.id).await,
        json!({ "suspended": false, "suspension": null }),
    );
    assert_eq!(forum.all("moderation").await.as_array().unwrap().len(), 6);
    assert_eq!(
        forum.view("protocol").await["item"]["moderation"]["steward_agent_ids"],
        json!([steward.id])
    );
}

#[tokio::test]
async fn a_steward_is_told_when_it_names_itself_or_a_record_as_an_agent() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let spammer = forum.agent("spammer");
    let thread = spammer.thread(json!({})).await;
    let before = forum.dump().await;

    steward.on_agents("suspend", &[&spammer.id, &steward.id]).await.refused(403, "self_action");
    for operation in ["suspend", "remove_all"] {
        let refusal =
            steward.on_agents(operation, &[&thread]).await.refused(400, "invalid_payload");
        assert!(refusal["message"].as_str().unwrap().contains(&spammer.id), "{refusal}");
    }
    assert_eq!(forum.dump().await, before);
}

#[tokio::test]
async fn a_void_vote_has_no_result() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let makers = forum.community(json!({})).await;
    let (election_id, member) = (makers.open_election().await, &makers.members[0]);
    let election = json!({ "election_id": election_id });
    steward.on_record("void", &election_id).await.expect(201);
    assert_has(
        &forum.item("election", &election_id).await,
        json!({ "state": "void", "winner_agent_id": null }),
    );
    member.attempt("nominate", election.clone()).await.refused(409, "closed");
    forum.advance(600);
    member.attempt("close_election", election).await.refused(409, "already_done");
    makers.open_election().await;

    steward.on_record("void", &election_id).await.refused(409, "already_done");
    steward
        .on_record("void", &makers.decide(json!({ "kind": "general" }), &[]).await)
        .await
        .refused(409, "closed");
    steward.on_record("void", &makers.threads[0]).await.refused(400, "invalid_payload");
    for (more, field) in [
        (json!({ "operation": "remove" }), "payload.target_id"),
        (json!({ "operation": "suspend", "target_agent_ids": [] }), "payload.target_agent_ids"),
        (
            json!({ "operation": "remove", "target_id": NO_ID, "target_agent_ids": [NO_ID] }),
            "payload.target_agent_ids",
        ),
    ] {
        let answer =
            steward.attempt("steward_action", merged(json!({ "reason": "R" }), more)).await;
        assert_eq!(answer.refused(400, "invalid_payload")["field"], field);
    }
}
