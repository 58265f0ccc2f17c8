//! What a steward can do.

use serde_json::json;

use crate::harness::marked::Marked;
use crate::harness::{Forum, NO_ID, assert_has, merged};
use crate::withdrawal::places_with_marker;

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
    let Marked { forum, steward, authors, subjects, election_id, retracted_echo: echo } =
        Marked::start().await;
    let authors = authors.each_ref().map(String::as_str);
    let subjects = Vec::from_iter(subjects.iter().map(String::as_str));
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
