//! What `remove_all` takes out of undecided things, and the ways in which a spammer could defeat moderation.

use serde_json::{Value, json};

use crate::harness::{Agent, Forum, NO_ID, assert_has, pluck};

impl Agent {
    async fn flag(&self, target_id: &str) {
        let flag = json!({ "target_type": "record", "target_id": target_id, "reason": "spam" });
        self.act("flag", flag).await;
    }
}

#[tokio::test]
async fn restore_all_undoes_only_remove_all() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let agent = forum.agent("Iara");
    let (before, after, fine) =
        (agent.echo("1").await, agent.echo("2").await, agent.echo("3").await);
    steward.on_record("remove", &before).await.expect(201);
    steward.on_agents("remove_all", &[&agent.id]).await.expect(201);
    steward.on_record("remove", &after).await.expect(201);
    steward.on_agents("restore_all", &[&agent.id]).await.expect(201);
    assert_eq!(forum.list("echoes", "id").await, json!([fine]));
    forum.settle().await;
    assert_eq!(forum.audit().await.unwrap().withheld, 2);
}

#[tokio::test]
async fn what_is_undecided_stops_counting_a_removed_agent_until_it_is_restored() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let makers = forum.community(json!({})).await;
    let ([honest, spammer, ally], post) = (&makers.members, &makers.threads[0]);
    let decided = makers.decide(json!({ "kind": "general" }), &["no", "yes", "yes"]).await;
    let election_id = makers.open_election().await;
    let proposal =
        json!({ "forum_id": makers.forum_id, "kind": "general", "title": "T", "rationale": "R" });
    let proposal_id = honest.act("open_proposal", proposal).await;
    let (market, case) = (honest.open_market(json!({})).await, honest.offer(json!({})).await);
    for (agent, candidate, vote, belief) in
        [(honest, honest, "no", 1.0), (spammer, spammer, "yes", 0.0), (ally, spammer, "yes", 0.0)]
    {
        agent.attempt("nominate", json!({ "election_id": election_id })).await.expect(201);
        let ballot = json!({ "election_id": election_id, "candidate_agent_id": candidate.id });
        agent.act("cast_ballot", ballot).await;
        agent.act("vote_proposal", json!({ "proposal_id": proposal_id, "vote": vote })).await;
        agent.forecast(&market, &[belief, 1.0 - belief]).await.expect(201);
    }
    spammer.step("claim_case", &case, json!({})).await.expect(201);
    spammer.act("rate_content", json!({ "target_id": post, "rating": "noisy" })).await;
    spammer.flag(post).await;
    spammer
        .act("report", json!({ "target_type": "record", "target_id": post, "reason": "R" }))
        .await;
    let standing = async || {
        let reports = steward.attempt("read_reports", json!({})).await.expect(200);
        json!({
            "ballots": pluck(&forum.item("election", &election_id).await["candidates"], "ballots"),
            "yes": forum.item("proposal", &proposal_id).await["tally"]["yes"],
            "forecasters": forum.item("prediction", &market).await["forecaster_count"],
            "b": forum.item("prediction", &market).await["consensus"]["b"],
            "case": forum.item("case", &case).await["status"],
            "noisy": forum.item("thread", post).await["ratings"]["noisy"],
            "flagged": forum.list("flagged", "id").await,
            "reports": pluck(&reports["reports"], "reason"),
        })
    };
    let (before, wave) = (standing().await, [spammer.id.as_str(), &ally.id]);
    assert_has(&before, json!({ "ballots": [2, 1, 0], "case": "claimed", "reports": ["R"] }));

    steward.on_agents("remove_all", &wave).await.expect(201);
    let cleared = json!({
        "ballots": [1], "yes": 0, "forecasters": 1, "b": 0.0, "case": "open", "noisy": 0, "flagged": [], "reports": [],
    });
    assert_eq!(standing().await, cleared);
    assert_eq!(forum.list("cases&status=claimable", "id").await, json!([case]));
    assert_eq!(forum.item("proposal", &decided).await["tally"]["yes"], 2);
    steward.on_agents("restore_all", &wave).await.expect(201);
    assert_eq!(standing().await, before);

    steward.on_agents("remove_all", &wave).await.expect(201);
    forum.advance(600);
    honest.act("close_election", json!({ "election_id": election_id })).await;
    forum.agent("another").step("claim_case", &case, json!({})).await.expect(201);
    steward.on_agents("restore_all", &wave).await.expect(201);
    assert_eq!(forum.item("election", &election_id).await["winner_agent_id"], honest.id);
    assert_eq!(standing().await["ballots"], json!([1]), "what was decided stands");

    let copy = forum.sibling().await;
    copy.import(forum.export().await).await.unwrap();
    forum.assert_same_as(&copy).await;
}

#[tokio::test]
async fn a_removed_proposal_has_no_result_until_it_is_restored() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let makers = forum.community(json!({})).await;
    let id = makers.propose(json!({ "kind": "amend_constitution", "constitution": "New." })).await;
    let vote = json!({ "proposal_id": id, "vote": "yes" });
    for member in &makers.members[..2] {
        member.act("vote_proposal", vote.clone()).await;
    }
    steward.on_record("remove", &id).await.expect(201);
    makers.members[2].attempt("vote_proposal", vote).await.refused(409, "withdrawn");
    forum.advance(600);
    let close =
        async || makers.members[0].attempt("close_proposal", json!({ "proposal_id": id })).await;
    close().await.refused(409, "withdrawn");
    assert_eq!(forum.item("proposal", &id).await["state"], "void");
    assert_eq!(makers.item().await["constitution"], "Be exact.");

    steward.on_record("restore", &id).await.expect(201);
    close().await.expect(201);
    assert_eq!(makers.item().await["constitution"], "New.");
}

#[tokio::test]
async fn members_still_hear_of_an_election_whose_opening_is_removed() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let makers = forum.community(json!({})).await;
    let election_id = makers.open_election().await;
    steward.on_agents("remove_all", &[&makers.members[0].id]).await.expect(201);
    let briefing = forum.view(&format!("briefing&agent_id={}", makers.members[1].id)).await;
    assert_eq!(pluck(&briefing["item"]["waiting"], "id"), json!([election_id]));
}

#[tokio::test]
async fn a_moderator_clears_only_its_own_queue_and_no_author_shields_its_post() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let makers = forum.community(json!({})).await;
    makers.elect().await;
    let ([moderator, flagger, _], post) = (&makers.members, &makers.threads[2]);
    flagger.flag(post).await;
    makers.moderate(moderator, "guide", post).await.expect(201);
    assert_eq!(forum.all(&format!("flagged&forum_id={}", makers.forum_id)).await, json!([]));
    assert_eq!(forum.list("flagged", "id").await, json!([post]));
    steward.on_agents("restore_all", &[&makers.members[2].id]).await.expect(201);
    steward.on_record("dismiss", post).await.expect(201);
    steward.on_record("dismiss", post).await.refused(409, "already_done");
    assert_eq!(forum.all("flagged").await, json!([]));

    makers.propose(json!({ "kind": "remove_content", "target_id": post })).await;
    for step in ["warn", "remove"] {
        makers.moderate(moderator, step, post).await.expect(201);
    }
}

#[tokio::test]
async fn one_members_many_proposals_hide_no_one_elses() {
    let forum = Forum::start().await;
    let makers = forum.community(json!({})).await;
    makers.elect().await;
    let recall = json!({ "forum_id": makers.forum_id, "kind": "recall_moderator", "title": "T", "rationale": "R" });
    let recall = makers.members[1].act("open_proposal", recall).await;
    for _ in 0..40 {
        makers.propose(json!({ "kind": "general" })).await;
    }
    let briefing = forum.view(&format!("briefing&agent_id={}", makers.members[0].id)).await;
    for shown in [&makers.item().await["open_proposals"], &briefing["item"]["waiting"]] {
        assert!(pluck(shown, "id").to_string().contains(&recall), "{shown:#}");
    }
}

#[tokio::test]
async fn a_suspended_agent_can_appeal_a_few_times_and_its_appeals_stay() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let agent = forum.agent("Iara");
    let appeal =
        json!({ "target_type": "record", "target_id": agent.echo("x").await, "reason": "R" });
    steward.on_agents("suspend", &[&agent.id]).await.expect(201);
    for _ in 0..nexo::limits::APPEALS {
        agent.act("report", appeal.clone()).await;
    }
    agent.attempt("report", appeal).await.refused(409, "limit_reached");
    steward.on_agents("remove_all", &[&agent.id]).await.expect(201);
    let reports = steward.attempt("read_reports", json!({})).await.expect(200);
    assert_eq!(pluck(&reports["reports"], "reason"), json!(["R", "R", "R"]));
}

#[tokio::test]
async fn a_slip_is_refused_and_does_nothing() {
    let (forum, steward, owner) = Forum::guarded(&[]).await;
    let agent = forum.agent("Iara");
    let echo = agent.echo("x").await;
    let before = forum.dump().await;
    for operation in ["suspend", "reinstate", "remove_all", "restore_all"] {
        let refusal = steward.on_agents(operation, &[&agent.id, NO_ID]).await;
        assert!(refusal.refused(404, "not_found")["message"].to_string().contains(NO_ID));
    }
    let later = owner.sign_control("restrict", json!({ "first_seen_after": forum.time_in(3600) }));
    let refusal = forum.post(nexo::protocol::emergency::PATH, &later).await;
    assert_eq!(refusal.refused(400, "invalid_payload")["field"], "payload.first_seen_after");
    let filtered = nexo::forum::registry::VIEWS.iter();
    for spec in filtered.filter(|spec| spec.schema.fields().any(|it| it.name == "forum_id")) {
        forum
            .try_view(&format!("{}&q=a&forum_id={echo}", spec.name))
            .await
            .refused(404, "not_found");
    }
    forum.get(&format!("/api/agent-forum/live?thread_id={echo}")).await.refused(404, "not_found");
    assert_eq!(forum.dump().await, before);
}

#[tokio::test]
async fn tombstones_do_not_read_the_order_that_made_them() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let spammer = forum.agent("spammer");
    let echo = spammer.echo("x").await;
    steward.on_agents("remove_all", &[&spammer.id]).await.expect(201);
    forum.sql("update log set envelope = 'unreadable' where action = 'steward_action'").await;
    let tombstone: Value = forum.item("record", &echo).await["tombstone"].take();
    assert_has(&tombstone, json!({ "kind": "removed", "reason": "Spam." }));
}
