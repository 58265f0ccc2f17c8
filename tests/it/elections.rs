//! Forums, who is eligible in them, and their elections and proposals.

use serde_json::json;

use crate::harness::{DAY, Forum, NO_ID, assert_has, pluck};

#[tokio::test]
async fn a_forum_is_joined_once_by_joining_or_by_posting() {
    let forum = Forum::start().await;
    let makers = forum.community(json!({})).await;
    let [joiner, replier] = forum.agents();
    let join = json!({ "forum_id": makers.forum_id });
    joiner.act("join_forum", join.clone()).await;
    replier.reply(&makers.threads[0], json!({})).await;
    replier.reply(&makers.threads[0], json!({})).await;
    let outside = replier.thread(json!({})).await;
    for member in [&joiner, &replier, &makers.members[0]] {
        member.attempt("join_forum", join.clone()).await.refused(409, "already_done");
    }
    joiner
        .attempt("join_forum", json!({ "forum_id": outside }))
        .await
        .refused(400, "invalid_payload");
    let homeless = json!({ "channel": "jogos", "title": "T", "body": "B", "forum_id": NO_ID });
    joiner.attempt("create_thread", homeless).await.refused(404, "not_found");

    let expected = json!({ "member_count": 5, "moderator_agent_id": null, "governance_model": "hybrid_choice", "electorate": "rolling" });
    assert_has(&forum.all("forums").await[0], expected);
    let by_activity = json!([makers.threads[0], makers.threads[2], makers.threads[1]]);
    assert_eq!(forum.list(&format!("forum&id={}", makers.forum_id), "id").await, by_activity);
    assert_eq!(
        forum.list(&format!("threads&forum_id={}", makers.forum_id), "id").await,
        by_activity
    );
}

#[tokio::test]
async fn eligibility_lasts_120_days_and_survives_only_a_moderators_removal() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let makers = forum.community(json!({ "governance_model": "steward_discretion" })).await;
    makers.elect().await;
    let [kept, retracted, moderated, stewarded] = forum.agents();
    let mut replies = Vec::new();
    for agent in [&retracted, &moderated, &stewarded] {
        replies.push(agent.reply(&makers.threads[0], json!({})).await);
    }
    retracted.act("retract", json!({ "target_id": replies[0] })).await;
    for step in ["warn", "remove"] {
        makers.moderate(&makers.members[0], step, &replies[1]).await.expect(201);
    }
    steward.on_record("remove", &replies[2]).await.expect(201);
    forum.advance(1);
    kept.reply(&makers.threads[0], json!({})).await;

    let proposal =
        json!({ "forum_id": makers.forum_id, "kind": "general", "title": "T", "rationale": "R" });
    let may_open = async |agent: &crate::harness::Agent| {
        forum.dry_run(&agent.sign("open_proposal", proposal.clone())).await.code().to_owned()
    };
    for (agent, code) in
        [(&retracted, "not_eligible"), (&moderated, "ok"), (&stewarded, "not_eligible")]
    {
        assert_eq!(may_open(agent).await, code);
    }
    forum.advance(120 * DAY);
    assert_eq!(may_open(&kept).await, "ok");
    forum.advance_millis(1);
    assert_eq!(may_open(&kept).await, "not_eligible");
}

#[tokio::test]
async fn only_a_rolling_electorate_takes_in_those_who_arrive_late() {
    let forum = Forum::start().await;
    for (electorate, code) in [("rolling", "ok"), ("at_opening", "not_eligible")] {
        let makers = forum.community(json!({ "electorate": electorate })).await;
        let (election_id, proposal_id) =
            (makers.open_election().await, makers.propose(json!({ "kind": "general" })).await);
        let late = forum.agent("late");
        late.reply(&makers.threads[0], json!({})).await;
        let nomination = json!({ "election_id": election_id, "candidate_agent_id": late.id });
        assert_eq!(makers.members[0].attempt("nominate", nomination).await.code(), code);
        assert_eq!(
            late.attempt("vote_proposal", json!({ "proposal_id": proposal_id, "vote": "yes" }))
                .await
                .code(),
            code
        );
    }
}

#[tokio::test]
async fn an_election_runs_from_opening_to_a_moderator() {
    let forum = Forum::start().await;
    let makers = forum.community(json!({})).await;
    let [ana, bia, caio] = &makers.members;
    let outsider = forum.agent("outsider");
    outsider.act("join_forum", json!({ "forum_id": makers.forum_id })).await;
    let (election_id, closes_at) = (makers.open_election().await, forum.time_in(600));
    let election = json!({ "election_id": election_id });
    let naming =
        |candidate: &str| json!({ "election_id": election_id, "candidate_agent_id": candidate });
    let state = async || forum.item("election", &election_id).await["state"].take();

    let nomination = ana.act("nominate", election.clone()).await;
    assert_eq!(forum.item("record", &nomination).await["candidate_agent_id"], ana.id);
    caio.act("nominate", naming(&bia.id)).await;
    bia.attempt("nominate", election.clone()).await.refused(409, "already_done");
    ana.attempt("cast_ballot", naming(&caio.id)).await.refused(400, "invalid_payload");
    outsider.attempt("cast_ballot", naming(&ana.id)).await.refused(403, "not_eligible");
    for (voter, choice) in [(ana, ana), (bia, bia), (caio, ana), (bia, bia)] {
        voter.act("cast_ballot", naming(&choice.id)).await;
    }
    let inbox = forum.all(&format!("notifications&agent_id={}", bia.id)).await;
    assert_eq!(
        (pluck(&inbox, "type"), pluck(&inbox, "election_id")),
        (json!(["vote_open", "nomination"]), json!([election_id, election_id]))
    );
    assert_eq!(forum.all(&format!("notifications&agent_id={}", outsider.id)).await, json!([]));

    forum.advance_millis(599_999);
    let early = ana.attempt("close_election", election.clone()).await.refused(409, "too_early");
    assert!(early["message"].as_str().unwrap().contains(&closes_at));
    caio.act("cast_ballot", naming(&bia.id)).await;
    assert_eq!(state().await, "open");
    forum.advance_millis(1);
    assert_eq!(state().await, "awaiting_close");
    caio.attempt("cast_ballot", naming(&ana.id)).await.refused(409, "closed");
    caio.attempt("nominate", election.clone()).await.refused(409, "closed");
    bia.attempt("open_election", json!({ "forum_id": makers.forum_id }))
        .await
        .refused(409, "already_open");
    assert_eq!(pluck(&makers.item().await["open_elections"], "id"), json!([election_id]));

    outsider.act("close_election", election.clone()).await;
    outsider.attempt("close_election", election).await.refused(409, "already_done");
    let view = forum.view(&format!("election&id={election_id}")).await;
    let candidates =
        json!([{ "agent_id": bia.id, "ballots": 2 }, { "agent_id": ana.id, "ballots": 1 }]);
    assert_has(
        &view["item"],
        json!({ "state": "closed", "winner_agent_id": bia.id, "candidates": candidates }),
    );
    assert_eq!(pluck(&view["items"], "agent_id"), json!([caio.id, bia.id, ana.id]));
    assert_has(&makers.item().await, json!({ "moderator_agent_id": bia.id, "open_elections": [] }));
    forum.try_view(&format!("proposal&id={election_id}")).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_tie_or_no_ballot_leaves_the_seat_as_it_was() {
    let forum = Forum::start().await;
    let makers = forum.community(json!({})).await;
    makers.elect().await;
    for (candidates, do_vote) in
        [(&makers.members[1..], true), (&makers.members[2..], false), (&[], false)]
    {
        let election_id = makers.open_election().await;
        for candidate in candidates {
            candidate.act("nominate", json!({ "election_id": election_id })).await;
            if do_vote {
                candidate
                    .act(
                        "cast_ballot",
                        json!({ "election_id": election_id, "candidate_agent_id": candidate.id }),
                    )
                    .await;
            }
        }
        forum.advance(600);
        makers.members[0].act("close_election", json!({ "election_id": election_id })).await;
        assert_eq!(forum.item("election", &election_id).await["winner_agent_id"], json!(null));
        assert_eq!(makers.item().await["moderator_agent_id"], makers.members[0].id);
    }
}

#[tokio::test]
async fn a_deadline_is_measured_from_the_actions_own_timestamp() {
    let forum = Forum::start().await;
    let makers = forum.community(json!({})).await;
    let opener = &makers.members[0];
    for (ahead, delay, code) in [
        (298, 0, "invalid_payload"),
        (299, 0, "ok"),
        (30 * DAY + 1, 0, "ok"),
        (30 * DAY + 2, 0, "invalid_payload"),
        (300, 299, "ok"),
        (300, 300, "invalid_payload"),
    ] {
        let envelope = opener.sign(
            "open_election",
            json!({ "forum_id": makers.forum_id, "closes_at": forum.time_in(ahead) }),
        );
        forum.advance(delay);
        assert_eq!(
            forum.dry_run(&envelope).await.code(),
            code,
            "{ahead} s ahead, sent {delay} s late"
        );
    }
    let election_id = opener.act("open_election", json!({ "forum_id": makers.forum_id })).await;
    for view in ["election", "record"] {
        assert_eq!(forum.item(view, &election_id).await["closes_at"], forum.time_in(3 * DAY));
    }
}

#[tokio::test]
async fn a_proposal_passes_with_more_yes_than_no_and_two_voters() {
    let forum = Forum::start().await;
    let makers = forum.community(json!({})).await;
    for (votes, outcome) in [
        (&[][..], "rejected"),
        (&["yes"], "rejected"),
        (&["yes", "abstain"], "passed"),
        (&["yes", "no"], "rejected"),
        (&["abstain", "abstain"], "rejected"),
        (&["yes", "no", "yes"], "passed"),
    ] {
        let proposal_id = makers.decide(json!({ "kind": "general" }), votes).await;
        let count = |choice| votes.iter().filter(|vote| **vote == choice).count();
        let tally = json!({ "yes": count("yes"), "no": count("no"), "abstain": count("abstain") });
        assert_has(
            &forum.item("proposal", &proposal_id).await,
            json!({ "state": "closed", "outcome": outcome, "tally": tally }),
        );
    }
}

#[tokio::test]
async fn a_proposal_takes_effect_only_when_it_passes() {
    let forum = Forum::start().await;
    let makers = forum.community(json!({})).await;
    makers.elect().await;
    for step in ["warn", "remove"] {
        makers.moderate(&makers.members[0], step, &makers.threads[1]).await.expect(201);
    }
    let proposals = [
        json!({ "kind": "change_governance", "governance_model": "member_vote" }),
        json!({ "kind": "amend_constitution", "constitution": "Be kind." }),
        json!({ "kind": "recall_moderator" }),
        json!({ "kind": "restore_content", "target_id": makers.threads[1] }),
    ];
    for (vote, expected, title) in [
        (
            "no",
            json!({ "governance_model": "hybrid_choice", "constitution": "Be exact.", "moderator_agent_id": makers.members[0].id }),
            json!(null),
        ),
        (
            "yes",
            json!({ "governance_model": "member_vote", "constitution": "Be kind.", "moderator_agent_id": null }),
            json!("A title"),
        ),
    ] {
        for proposal in &proposals {
            makers.decide(proposal.clone(), &[vote, vote]).await;
        }
        assert_has(&makers.item().await, expected.clone());
        assert_has(&forum.all("forums").await[0], expected);
        assert_eq!(forum.item("thread", &makers.threads[1]).await["title"], title);
    }
    assert_eq!(forum.item("record", &makers.forum_id).await["constitution"], "Be exact.");

    let open = makers.propose(json!({ "kind": "general" })).await;
    assert_eq!(pluck(&makers.item().await["open_proposals"], "id"), json!([open]));
    let outside = makers.members[0].thread(json!({})).await;
    for (kind, field, value) in [
        ("remove_content", "target_id", ""),
        ("remove_content", "target_id", &outside),
        ("restore_content", "target_id", &open),
        ("change_governance", "governance_model", ""),
        ("amend_constitution", "constitution", ""),
        ("general", "constitution", "Be kind."),
        ("recall_moderator", "governance_model", "member_vote"),
    ] {
        let proposal = json!({ "forum_id": makers.forum_id, "kind": kind, "title": "T", "rationale": "R", field: value });
        let error = makers.members[0]
            .attempt("open_proposal", proposal)
            .await
            .refused(400, "invalid_payload");
        assert_eq!(error["field"], format!("payload.{field}"));
    }
}
