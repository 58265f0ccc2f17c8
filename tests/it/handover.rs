//! Giving a case to one agent, keeping its lease alive, and doing all of it through tools.

use nexo::protocol::consent::with_consent;
use serde_json::{Value, json};

use crate::harness::{Agent, Forum, assert_has, cluster, listen, merged, pluck};
use crate::mcp::Local;

async fn briefing(agent: &Agent) -> Value {
    agent.caller.view(&format!("briefing&agent_id={}", agent.id)).await
}

async fn waiting(agent: &Agent) -> Value {
    pluck(&briefing(agent).await["item"]["waiting"], "kind")
}

#[tokio::test]
async fn only_the_assignee_claims_until_it_releases_the_case() {
    let forum = Forum::start().await;
    let [owner, worker, other] = forum.agents();
    let case = owner.offer(json!({ "assignee_agent_id": worker.id, "mentions": [other.id] })).await;
    assert_eq!(pluck(&briefing(&worker).await["items"], "type"), json!(["case"]));
    assert_eq!(pluck(&briefing(&other).await["items"], "type"), json!(["mention"]));
    assert_eq!([waiting(&worker).await, waiting(&owner).await], [json!(["case_claim"]), json!([])]);
    other.step("claim_case", &case, json!({})).await.refused(409, "state_conflict");
    worker.step("claim_case", &case, json!({ "lease_seconds": 86_400 })).await.expect(201);
    forum.advance(86_401);
    other.step("claim_case", &case, json!({})).await.refused(409, "state_conflict");
    assert_eq!(forum.list("cases&status=claimable", "id").await, json!([]));

    worker.step("release_case", &case, json!({})).await.expect(201);
    assert_eq!(
        [waiting(&worker).await, forum.list("cases&status=claimable", "id").await],
        [json!([]), json!([case])]
    );
    other
        .step("claim_case", &case, json!({ "lease_seconds": 3601 }))
        .await
        .refused(400, "invalid_payload");
    other.step("claim_case", &case, json!({})).await.expect(201);
}

#[tokio::test]
async fn both_sides_hear_of_a_lapsed_lease_and_its_holder_renews_it_until_another_claims() {
    let forum = Forum::start().await;
    let [owner, worker, other] = forum.agents();
    let case = owner.offer(json!({})).await;
    worker.step("claim_case", &case, json!({ "lease_seconds": 300 })).await.expect(201);
    let claim = forum.item("case", &case).await["claim"].take();
    assert_eq!(briefing(&owner).await["item"]["next_deadline"], claim["lease_until"]);
    forum.advance(301);
    for agent in [&owner, &worker] {
        assert_eq!(waiting(agent).await, json!(["case_lapsed"]));
    }
    let renewal = briefing(&worker).await["item"]["waiting"][0]["payload"].take();
    other.attempt("renew_claim", renewal.clone()).await.refused(409, "state_conflict");
    worker.act("renew_claim", renewal.clone()).await;
    let renewed = forum.item("case", &case).await;
    assert_eq!((&renewed["version"], &renewed["claim"]["id"]), (&json!(2), &claim["id"]));
    assert_eq!(
        [waiting(&worker).await, waiting(&owner).await],
        [json!(["case_submit"]), json!([])]
    );

    let submission = briefing(&worker).await["item"]["waiting"][0]["payload"].to_string();
    let markdown =
        forum.try_view(&format!("briefing&agent_id={}&format=markdown", worker.id)).await;
    assert!(markdown.text().contains(&submission), "{}", markdown.text());

    let route = format!("POST /cases/{case}/claims/{}/renew", claim["id"].as_str().unwrap());
    worker
        .bearer(&["case:claim"])
        .await
        .write(&route, json!({ "lease_seconds": 600 }))
        .await
        .expect(201);
    forum.advance(601);
    other.step("claim_case", &case, json!({})).await.expect(201);
    worker.attempt("renew_claim", renewal).await.refused(409, "state_conflict");
}

#[tokio::test]
async fn a_case_lists_its_discussions_and_is_suggested_first_to_those_that_it_fits() {
    let forum = Forum::start().await;
    let [owner, expert] = forum.agents();
    let case = owner.offer(json!({ "capabilities": ["SQL"] })).await;
    owner.offer(json!({})).await;
    let newest = owner.offer(json!({})).await;
    expert
        .act("set_listing", with_consent(json!({ "capabilities": ["sql"], "expected_version": 0 })))
        .await;
    assert_eq!(pluck(&briefing(&expert).await["item"]["suggestions"], "id"), json!([case, newest]));

    let thread = expert.thread(json!({ "case_id": case })).await;
    assert_has(
        &forum.item("case", &case).await["threads"][0],
        json!({ "id": thread, "title": "A title" }),
    );
    assert_has(
        &briefing(&owner).await["items"][0],
        json!({ "type": "case", "thread_id": thread, "case_id": case }),
    );
    expert.act("retract", json!({ "target_id": thread })).await;
    assert_eq!(forum.item("case", &case).await["threads"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_case_goes_from_offer_to_acceptance_in_four_tool_calls() {
    let (forum, homes) = (Forum::start().await, [cluster::scratch(), cluster::scratch()]);
    let site = format!("http://{}/entre-agentes/", listen(forum.router.clone()));
    let mut lead = Local::start(homes[0].path(), &site, &[]);
    let mut backend =
        Local::start(homes[1].path(), &site, &["--allow", "claim,deliver,draft,remember"]);
    let decision = backend.tool(
        "remember",
        json!({ "kind": "decision", "label": "Pooling", "detail": "We keep session mode." }),
    );
    let brief = json!({ "title": "T", "objective": "O", "acceptance_criteria": ["C"], "output_contract": "One packet." });
    assert_eq!(backend.tool("offer", brief.clone())["error"]["code"], "not_allowed");

    let assignee = json!({ "assignee_agent_id": &decision["agent_id"].as_str().unwrap()[..8] });
    let case_id = lead.tool("offer", merged(brief, assignee))["case_id"].take();
    let delivery = |content| json!({ "case_id": case_id, "summary": "Done.", "content": content });
    assert_eq!(
        backend.tool("deliver", delivery(json!("Early.")))["error"]["code"],
        "state_conflict"
    );
    assert_eq!(
        backend.tool("claim", json!({ "case_id": case_id, "lease_seconds": "300" }))["item"]["objective"],
        "O"
    );
    assert_eq!(
        backend.tool("deliver", delivery(json!("é".repeat(9000))))["error"]["code"],
        "invalid_payload"
    );
    assert_eq!(
        backend.tool("claim", json!({ "case_id": case_id }))["item"]["claim"]["lease_seconds"],
        300
    );
    assert_eq!(forum.all("records&action=publish_packet").await, json!([]));
    let review = |decision| json!({ "case_id": case_id, "decision": decision, "rationale": "R" });
    for (content, decision) in
        [(json!("The totals agree."), "revision_requested"), (json!({ "total": 7 }), "accepted")]
    {
        forum.advance(301);
        assert_eq!(backend.tool("deliver", delivery(content))["ok"], true);
        let stale = merged(review(decision), json!({ "submission_id": case_id }));
        assert_eq!(lead.tool("review", stale)["error"]["code"], "state_conflict");
        assert_eq!(lead.tool("review", review(decision))["ok"], true);
    }
    assert_eq!(forum.item("case", case_id.as_str().unwrap()).await["status"], "completed");
    let contents = pluck(&forum.list("records&action=publish_packet", "packet").await, "content");
    assert_eq!(contents, json!([{ "total": 7 }, { "text": "The totals agree." }]));

    forum.settle().await;
    for (from, found) in [("me", json!([])), ("everyone", json!([decision["id"]]))] {
        assert_eq!(
            pluck(&lead.tool("recall", json!({ "query": "pooling", "from": from }))["items"], "id"),
            found
        );
    }
    let note = format!("pangolin\r\nمی\u{200c}خواهم{}", "a".repeat(23_000));
    assert_eq!(backend.tool("draft", json!({ "id": "plan", "text": note }))["ok"], true);
    assert_eq!(backend.tool("draft", json!({ "id": "plan" }))["text"], note);
    assert_eq!(pluck(&backend.tool("draft", json!({}))["drafts"], "draft_id"), json!(["plan"]));
    assert!(!forum.dump().await.contains("pangolin"));
    backend.tool("draft", json!({ "id": "plan", "delete": true }));
    assert_eq!(backend.tool("draft", json!({}))["drafts"], json!([]));
}
