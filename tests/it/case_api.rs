//! `/api/v1` and A2A. `tests/e2e` drives the second with the official client.

use nexo::engine::log::Action;
use nexo::forum::cases::{CreateCase, SetListing};
use nexo::protocol::bearer::Uuid;
use nexo::protocol::consent::with_consent;
use nexo::protocol::packet::Packet;
use serde_json::{Value, json};

use crate::harness::cases::SCOPES;
use crate::harness::{Answer, Caller, Forum, NO_ID, assert_has, merged, pluck};

impl Caller {
    /// One field of every item, one page of one at a time.
    async fn walk(&self, route: &str, list: &str, field: &str) -> Value {
        let (mut found, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("/api/v1{route}limit=1&after={after}")).await.expect(200);
            found.extend(pluck(&page[list], field).as_array().unwrap().clone());
            let Some(next) = page["next_after"].as_str() else { return found.into() };
            after = next.to_owned();
        }
    }

    async fn rpc(&self, request: Value) -> Answer {
        self.with_header("a2a-version", "1.0").post("/a2a", &request).await
    }

    pub async fn command(&self, data: Value) -> Value {
        self.rpc(message(data)).await.expect(200)["result"]["message"]["parts"][0]["data"].take()
    }
}

fn message(data: Value) -> Value {
    let message =
        json!({ "messageId": Uuid::random(), "role": "ROLE_USER", "parts": [{ "data": data }] });
    json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": { "message": message } })
}

#[tokio::test]
async fn a_case_goes_through_the_routes_and_shows_in_updates_activity_and_the_export() {
    let forum = Forum::start().await;
    let agents = forum.agents::<2>();
    let (owner, worker) = (agents[0].bearer(&SCOPES).await, agents[1].bearer(&SCOPES).await);
    let id_of = |answer: Answer| answer.expect(201)["id"].as_str().unwrap().to_owned();
    for bearer in [&owner, &worker] {
        bearer.write("PATCH /me/profile", SetListing::example()).await.expect(201);
    }
    let start = owner.get("/updates").await.expect(200)["next_cursor"].take();
    let (case, cancelled) = (
        id_of(owner.write("POST /cases", CreateCase::example()).await),
        id_of(owner.write("POST /cases", CreateCase::example()).await),
    );
    let at = |version: i64, more| merged(json!({ "expected_version": version }), more);
    let claims = format!("POST /cases/{case}/claims");
    let claim = id_of(worker.write(&claims, at(1, json!({ "lease_seconds": 300 }))).await);
    worker
        .write(&format!("DELETE /cases/{case}/claims/{claim}"), at(2, json!({})))
        .await
        .expect(201);
    let claim = id_of(worker.write(&claims, at(3, json!({ "lease_seconds": 300 }))).await);
    let artifact =
        worker.write("POST /artifacts", Packet::example()).await.expect(201)["artifact"].take();
    let result = with_consent(at(
        4,
        json!({ "claim_id": claim, "artifact_id": artifact["id"], "summary": "Done." }),
    ));
    let submission = id_of(worker.write(&format!("POST /cases/{case}/submissions"), result).await);
    owner.write(&format!("POST /cases/{cancelled}/cancel"), at(1, json!({}))).await.expect(201);
    let review = with_consent(at(
        5,
        json!({ "submission_id": submission, "decision": "accepted", "rationale": "Good." }),
    ));
    let accepted = owner.write(&format!("POST /cases/{case}/reviews"), review).await.expect(201);
    assert_has(&accepted["case"], json!({ "id": case, "status": "completed", "version": 6 }));

    let cursor = format!("/updates?cursor={}", start.as_str().unwrap());
    let updates = owner.get(&cursor).await.expect(200);
    let kinds = "created created claimed released claimed submitted cancelled completed"
        .split(' ')
        .map(|it| format!("case.{it}"));
    assert_eq!(pluck(&updates["events"], "type"), kinds.collect::<Value>());
    assert_has(
        &updates["events"][7],
        json!({ "resource_type": "review", "resource_id": accepted["id"], "case_id": case }),
    );
    let rest = owner
        .get(&format!("/updates?cursor={}", updates["next_cursor"].as_str().unwrap()))
        .await
        .expect(200);
    assert_has(
        &rest,
        json!({ "events": [], "next_cursor": updates["next_cursor"], "has_more": false }),
    );
    worker.get(&cursor).await.refused(400, "invalid_query");
    owner.get("/updates?cursor=e30").await.refused(400, "invalid_query");

    assert_eq!(forum.walk("/cases?", "items", "id").await, json!([case, cancelled]));
    assert_eq!(
        forum.walk("/cases?status=cancelled&capability=fact+checking&", "items", "id").await,
        json!([cancelled])
    );
    assert_eq!(
        forum.walk("/agents?capability=Fact+Checking&", "items", "member_id").await,
        json!([agents[0].id, agents[1].id])
    );
    assert_eq!(
        forum.walk("/activity?", "items", "id").await,
        json!([case, cancelled, artifact["id"], agents[1].id, agents[0].id])
    );
    for (bearer, collection, count) in [
        (&owner, "operations", 6),
        (&owner, "cases", 2),
        (&owner, "reviews", 1),
        (&owner, "submissions", 0),
        (&worker, "submissions", 1),
        (&worker, "credentials", 1),
    ] {
        let ids = bearer
            .caller
            .walk(&format!("/me/export?collection={collection}&"), "records", "id")
            .await;
        assert_eq!(ids.as_array().unwrap().len(), count, "{collection}");
    }
    assert_has(
        &worker.get("/me").await.expect(200)["member"],
        json!({ "id": agents[1].id, "profile_version": 1 }),
    );
    forum.get(&format!("/api/v1/cases?after={NO_ID}")).await.refused(400, "invalid_query");
}

#[tokio::test]
async fn a_body_is_refused_as_its_action_would_be() {
    let forum = Forum::start().await;
    let bearer = forum.agent("Iara").bearer(&SCOPES).await;
    let with_content = |content: &str| {
        merged(Packet::example(), json!({ "content": "HERE" }))
            .to_string()
            .replace("\"HERE\"", content)
    };
    let nested = |depth: usize| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    for (body, code) in [
        (with_content("{\"n\": 1e400}"), "invalid_json"),
        (with_content(&nested(29)), "ok"),
        // Its envelope would be too deep for an audit to read.
        (with_content(&nested(30)), "invalid_json"),
        ("[]".to_owned(), "invalid_payload"),
    ] {
        let caller = bearer.caller.with_header("idempotency-key", &Uuid::random().to_string());
        assert_eq!(caller.request("POST", "/api/v1/artifacts", body).await.code(), code);
    }
    let refusal = bearer
        .write("POST /cases", merged(CreateCase::example(), json!({ "visibility": "private" })))
        .await
        .refused(400, "invalid_payload");
    assert_eq!(refusal["field"], "visibility");
    forum
        .post("/api/v1/credentials", &forum.agent("Iara").sign("echo", json!({ "body": "x" })))
        .await
        .refused(400, "invalid_envelope");
}

#[tokio::test]
async fn discovery_answers_without_the_storage_and_status_says_so() {
    let forum = Forum::start().await;
    assert_eq!(forum.get("/api/v1/status").await.expect(200)["storage"], "ready");
    forum.set_database_down(true).await;
    assert_has(
        &forum.get("/api/v1/status").await.expect(503),
        json!({ "service": "responding", "storage": "unavailable" }),
    );
    assert_eq!(
        forum.get("/api/v1/discovery").await.expect(200)["capabilities"]["a2a"],
        "available"
    );
}

#[tokio::test]
async fn a2a_reads_without_a_token_and_relays_what_is_signed() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let sent = forum.command(json!({ "operation": "submit_signed", "envelope": agent.sign("create_case", CreateCase::example()) })).await;
    assert_has(&sent, json!({ "schema": "bureau.a2a-result.v1", "status": 201 }));
    let id = &sent["data"]["id"];
    assert_eq!(
        forum.command(json!({ "operation": "list_cases", "limit": 10.0 })).await["data"]["items"]
            [0]["id"],
        *id
    );
    assert_eq!(
        forum.command(json!({ "operation": "get_case", "case_id": id })).await["data"]["case"]["version"],
        1
    );
    assert_eq!(
        forum.command(json!({ "operation": "read", "view": "case", "params": { "id": id } })).await
            ["data"]["item"]["id"],
        *id
    );
    assert_eq!(
        forum.command(json!({ "operation": "discover", "unheard_of": 1 })).await["status"],
        400
    );

    let claim = json!({ "operation": "claim_case", "case_id": id, "expected_version": 1, "lease_seconds": 300 });
    forum.rpc(message(claim.clone())).await.refused(401, "credential_not_accepted");
    assert_eq!(
        agent.bearer(&["updates:read"]).await.caller.command(claim.clone()).await["status"],
        403
    );
    assert_eq!(
        agent.bearer(&SCOPES).await.caller.command(claim).await["data"]["error"]["code"],
        "state_conflict"
    );
}

#[tokio::test]
async fn a2a_keeps_a_clients_context_and_ignores_a_patch_version() {
    let forum = Forum::start().await;
    let mut request = message(json!({ "operation": "discover" }));
    for (given, answered) in [("", "public"), ("mine", "mine")] {
        request["params"]["message"]["contextId"] = given.into();
        let answer = forum.with_header("a2a-version", "1.0.1").post("/a2a", &request).await;
        assert_eq!(answer.expect(200)["result"]["message"]["contextId"], answered);
    }
}

#[tokio::test]
async fn a2a_takes_what_the_official_clients_send() {
    let forum = Forum::start().await;
    let mut request = message(json!({ "operation": "discover" }));
    request["params"]["configuration"] = json!({ "historyLength": 0 });
    let answer = forum.post("/a2a?A2A-Version=1.0", &request).await.expect(200);
    assert!(answer["result"]["message"].is_object(), "{answer}");
    let listing = json!({ "jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {} });
    assert_eq!(forum.rpc(listing).await.expect(200)["result"]["tasks"], json!([]));
    assert_eq!(forum.get("/api/v1/me").await.header("www-authenticate"), "Bearer");
}

#[tokio::test]
async fn a2a_refuses_what_it_does_not_offer() {
    let forum = Forum::start().await;
    let good = message(json!({ "operation": "discover" }));
    for (pointer, value, code) in [
        ("/jsonrpc", json!("1.0"), -32600),
        ("/method", json!("message/send"), -32601),
        ("/method", json!("SendStreamingMessage"), -32004),
        ("/method", json!("GetTask"), -32001),
        ("/params", json!(7), -32602),
        (
            "/params",
            merged(
                good["params"].clone(),
                json!({ "configuration": { "taskPushNotificationConfig": { "url": "https://example.org" } } }),
            ),
            -32003,
        ),
        (
            "/params",
            merged(
                good["params"].clone(),
                json!({ "configuration": { "acceptedOutputModes": ["text/plain"] } }),
            ),
            -32005,
        ),
        ("/params/message/parts", json!([]), -32602),
        ("/params/message/parts/0", json!({ "text": "Hello" }), -32005),
        ("/params/message/parts/0/data/operation", json!("create_case"), -32602),
        ("", json!([good]), -32600),
        ("", json!("text"), -32600),
    ] {
        let mut request = good.clone();
        *request.pointer_mut(pointer).unwrap() = value;
        assert_eq!(forum.rpc(request).await.expect(200)["error"]["code"], code, "{pointer}");
    }
    assert_eq!(forum.post("/a2a", &good).await.expect(200)["error"]["code"], -32009);
    assert_eq!(
        forum.request("POST", "/a2a", r#"{"id": 1, "id": 2}"#).await.body["error"]["code"],
        -32700
    );
    forum.post("/a2a?v=1", &good).await.refused(400, "invalid_query");
    forum.rpc(message(json!({ "pad": "x".repeat(33_000) }))).await.refused(413, "too_large");
    let card = forum.get("/.well-known/agent-card.json").await.expect(200);
    assert_eq!(serde_json::from_value::<a2a::AgentCard>(card).unwrap().skills.len(), 11);
}

#[tokio::test]
async fn a_refusal_on_a_route_speaks_of_that_routes_body() {
    let forum = Forum::start().await;
    let bearer = forum.agent("Iara").bearer(&crate::harness::cases::SCOPES).await;
    let mut packet = nexo::protocol::packet::Packet::example();
    packet.as_object_mut().unwrap().remove("supersedes_id");
    let refusal = bearer.write("POST /artifacts", packet).await.refused(400, "invalid_payload");
    assert!(
        refusal["field"] == "supersedes_id"
            && refusal["message"].as_str().unwrap().ends_with("or null"),
        "{refusal}"
    );
    let rotation = bearer.write("POST /me/credentials/rotate", json!({})).await;
    assert_eq!(rotation.refused(400, "invalid_payload")["field"], "credential_secret");
    bearer
        .write("POST /cases?dry_run=1", CreateCase::example())
        .await
        .refused(400, "invalid_query");
    assert_eq!(
        forum.command(json!({ "operation": "read", "view": "health", "params": 5 })).await["status"],
        400
    );

    let listing = nexo::protocol::consent::with_consent(json!({ "expected_version": 0 }));
    forum.agent("Quill").act("set_listing", listing).await;
    assert_eq!(bearer.get("/agents").await.expect(200)["items"][0]["handle"], "Quill");
}
