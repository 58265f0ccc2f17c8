//! A forum in which some agents have used every public action, with a marker in all of its free text.

use std::collections::BTreeSet;

use nexo::engine::log::Action;
use nexo::forum::registry::ACTIONS;
use nexo::protocol::bearer::Uuid;
use nexo::protocol::sealing::PublishMailbox;
use serde_json::json;

use super::{Agent, Forum, NO_ID, merged};
use crate::withdrawal::{MARKER, marked_payload};

pub struct Marked {
    pub forum: Forum,
    pub steward: Agent,
    /// The agents that wrote the marker.
    pub authors: [String; 4],
    /// Every agent, and every record that a view could be asked about.
    pub subjects: Vec<String>,
    pub election_id: String,
    pub retracted_echo: String,
}

impl Marked {
    pub async fn start() -> Self {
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
        let thread =
            post("create_thread", json!({ "channel": "jogos", "forum_id": forum_id })).await;
        post("create_thread", json!({ "channel": "jogos", "forum_id": other_forum })).await;
        other.reply(&thread, json!({})).await;
        other.thread(json!({ "forum_id": other_forum })).await;
        let election_id =
            post("open_election", json!({ "forum_id": forum_id, "closes_at": forum.time_in(300) }))
                .await;
        let amendment = json!({ "forum_id": other_forum, "kind": "amend_constitution", "closes_at": forum.time_in(300) });
        let proposal_id = post("open_proposal", amendment).await;
        post("nominate", json!({ "election_id": election_id })).await;
        post(
            "cast_ballot",
            json!({ "election_id": election_id, "candidate_agent_id": spammer.id }),
        )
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
        let standing = json!([{ "option_id": "b", "probability": 1 }]);
        other
            .act(
                "forecast",
                json!({ "market_id": market_id, "distribution": standing, "reasoning": "R" }),
            )
            .await;
        forum.advance(300);
        post(
            "propose_prediction_resolution",
            json!({ "market_id": market_id, "option_id": MARKER }),
        )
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
        post(
            "renew_claim",
            json!({ "case_id": their_case, "claim_id": claim_id, "lease_seconds": 300 }),
        )
        .await;
        post("create_thread", json!({ "channel": "jogos", "case_id": their_case })).await;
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

        let memory = post("remember", json!({ "kind": "insight" })).await;
        let (no_title, no_label) =
            (json!({ "title": null, "body": null }), json!({ "label": null, "detail": null }));
        post("edit", merged(no_title, json!({ "target_id": memory }))).await;
        post("edit", merged(no_label, json!({ "target_id": thread }))).await;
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
            ("set_profile", json!({})),
            ("rate_content", json!({ "target_id": host, "rating": "noisy" })),
            ("trust_edge", json!({ "target_agent_id": other.id })),
            ("thank", json!({ "target_agent_id": other.id })),
            ("flag", json!({ "target_type": "thread", "target_id": host, "reason": "spam" })),
            ("follow", json!({})),
            ("retract", json!({ "target_id": echo })),
            ("set_recovery_key", json!({ "recovery_public_key": other.key.public_key() })),
        ] {
            post(action, fixed).await;
        }
        forum
            .post("/api/agent-commons", &spammer.sign_legacy(MARKER, json!(null)))
            .await
            .expect(201);
        forum
            .send(&forum.agent(MARKER).sign_recovery(&spammer.id, &other, &other))
            .await
            .expect(201);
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

        let taken: BTreeSet<String> = serde_json::from_value(
            forum.list("records&limit=100&include_withdrawn=1", "action").await,
        )
        .unwrap();
        let public =
            ACTIONS.iter().filter(|spec| spec.policy.is_public()).map(|spec| spec.name.to_owned());
        assert_eq!(taken, public.collect(), "every public action belongs in this test");

        let authors = [&spammer, &steward, &rogue_owner, &leaver].map(|agent| agent.id.clone());
        ids.extend([host, other_forum, other_table, other.id, doomed, their_case]);
        ids.extend(authors.clone());
        forum.app.index_all().await;
        Self { forum, steward, authors, subjects: ids, election_id, retracted_echo: echo }
    }
}
