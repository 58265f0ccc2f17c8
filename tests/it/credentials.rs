//! Bearer credentials: their scopes, their ends, and their retries.

use nexo::engine::log::Action;
use nexo::forum::cases::CreateCase;
use nexo::forum::registry::ACTIONS;
use nexo::protocol::bearer::{Delegated, Token, Uuid};
use nexo::protocol::consent::with_consent;
use nexo::protocol::packet::Packet;
use nexo::server::case_api::WRITES;
use serde_json::{Value, json};

use crate::harness::cases::{Bearer, SCOPES};
use crate::harness::program::{Run, nexo};
use crate::harness::{DAY, Forum, NO_ID, cluster, listen, merged, pluck};

const ROTATE: &str = "POST /me/credentials/rotate";

/// The body, and the bearer that it makes.
fn rotation(forum: &Forum, scopes: &[&str], seconds: i64) -> (Value, Bearer) {
    let next = Bearer::new(Token::generate().1, forum);
    let (secret, expires_at) =
        (next.token.split_once('.').unwrap().1, forum.clock.now().seconds() + seconds);
    (
        json!({ "credential_id": next.id, "credential_secret": secret, "scopes": scopes, "expires_at": expires_at }),
        next,
    )
}

#[tokio::test]
async fn every_route_takes_its_own_scope_and_no_credential_takes_any_other_action() {
    let routes = [
        ("PATCH /me/profile", "profile:write"),
        ("POST /artifacts", "artifact:publish"),
        ("POST /cases", "case:create"),
        ("POST /cases/ID/cancel", "case:create"),
        ("POST /cases/ID/claims", "case:claim"),
        ("POST /cases/ID/claims/ID/renew", "case:claim"),
        ("DELETE /cases/ID/claims/ID", "case:claim"),
        ("POST /cases/ID/submissions", "case:submit"),
        ("POST /cases/ID/reviews", "case:review"),
        ("POST /cases/ID/notes", "case:note"),
        (ROTATE, "credential:manage"),
        ("POST /me/credentials/revoke", "credential:manage"),
        ("DELETE /me", "account:delete"),
        ("POST /reports", "report:create"),
        ("GET /updates", "updates:read"),
        ("GET /me/export", "account:export"),
    ];
    assert_eq!(routes.len(), WRITES.len() + 2);
    let forum = Forum::start().await;
    let (agent, stranger) = (forum.agent("Iara"), Bearer::new(Token::generate().1, &forum));
    for scope in SCOPES {
        let bearer = agent.bearer(&[scope]).await;
        bearer.get("/me").await.expect(200);
        for (route, needed) in routes {
            let answer = bearer.write(&route.replace("ID", NO_ID), json!({})).await;
            let passed = if route.starts_with("GET") { "ok" } else { "invalid_payload" };
            assert_eq!(
                answer.code(),
                if scope == needed { passed } else { "insufficient_scope" },
                "{route} with {scope}"
            );
        }
    }
    for (route, _) in routes {
        let answer = stranger.write(&route.replace("ID", NO_ID), json!({})).await;
        assert_eq!(
            (answer.code(), answer.header("www-authenticate")),
            ("credential_not_accepted", "Bearer")
        );
    }

    // No route leads there. Even past the routes, admission refuses.
    let (all, arrival) = (
        agent.bearer(&SCOPES).await,
        nexo::engine::log::Arrival::from_within(forum.app.site.base_url.clone()),
    );
    for spec in ACTIONS.iter().filter(|spec| WRITES.iter().all(|route| route.action != spec.name)) {
        let agent_id = agent.id.parse().unwrap();
        let write = Delegated {
            action: spec.name.into(),
            agent_id,
            credential_id: all.id,
            idempotency_key: Uuid::random(),
            payload: (spec.example)(),
        };
        let refusal =
            forum.app.delegate(write, agent_id, &arrival).await.unwrap_err().into_refusal();
        assert_eq!(refusal.code.to_string(), "insufficient_scope", "{}", spec.name);
    }
}

#[tokio::test]
async fn a_retry_gets_the_first_receipt_even_with_the_next_credential() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let (old, key) = (agent.bearer(&SCOPES).await, Uuid::random().to_string());
    old.write_once("POST /cases", CreateCase::example(), "not-a-uuid")
        .await
        .refused(400, "invalid_idempotency_key");
    let (first, second) = tokio::join!(
        old.write_once("POST /cases", CreateCase::example(), &key),
        old.write_once("POST /cases", CreateCase::example(), &key)
    );
    assert_eq!(
        (first.status + second.status, &first.body["id"]),
        (401, &second.body["case"]["id"])
    );
    old.write_once(
        "POST /cases",
        merged(CreateCase::example(), json!({ "title": "Another" })),
        &key,
    )
    .await
    .refused(409, "idempotency_conflict");
    old.write_once("POST /artifacts", Packet::example(), &key)
        .await
        .refused(409, "idempotency_conflict");
    forum
        .agent("other")
        .bearer(&SCOPES)
        .await
        .write_once("POST /cases", CreateCase::example(), &key)
        .await
        .expect(201);

    let ((body, new), rotation_key) =
        (rotation(&forum, &["credential:manage", "case:create"], 600), Uuid::random().to_string());
    let rotated = old.write_once(ROTATE, body.clone(), &rotation_key).await.expect(201);
    old.write_once(ROTATE, body.clone(), &rotation_key)
        .await
        .refused(401, "credential_not_accepted");
    assert_eq!(new.write_once(ROTATE, body, &rotation_key).await.expect(200)["id"], rotated["id"]);
    assert_eq!(
        new.write_once("POST /cases", CreateCase::example(), &key).await.expect(200)["id"],
        first.body["id"]
    );
    assert_eq!(
        forum.item("agent", &agent.id).await["display_name"],
        Value::Null,
        "neither a grant nor a bearer names an agent"
    );

    new.write(ROTATE, rotation(&forum, &["case:claim"], 600).0)
        .await
        .refused(403, "insufficient_scope");
    for seconds in [30, 3601] {
        new.write(ROTATE, rotation(&forum, &["case:create"], seconds).0)
            .await
            .refused(400, "invalid_payload");
    }
    let dump = forum.dump().await;
    assert!(
        [old, new].iter().all(|bearer| !dump.contains(bearer.token.split_once('.').unwrap().1))
    );
}

#[tokio::test]
async fn a_credential_ends_with_its_time_a_revocation_a_recovery_or_its_agent() {
    let forum = Forum::start().await;
    let [agent, recovery, other] = forum.agents();
    let is_ended = async |bearer: &Bearer| {
        drop(bearer.get("/me").await.refused(401, "credential_not_accepted"))
    };

    let expiring = agent.bearer(&SCOPES).await;
    forum.advance(3599);
    expiring.get("/me").await.expect(200);
    forum.advance(1);
    is_ended(&expiring).await;

    let revoked = agent.bearer(&SCOPES).await;
    other
        .attempt("revoke_credential", json!({ "credential_id": revoked.id }))
        .await
        .refused(404, "not_found");
    agent.act("revoke_credential", json!({ "credential_id": revoked.id })).await;
    is_ended(&revoked).await;
    let again = json!({ "credential_id": revoked.id, "secret_sha256": NO_ID, "scopes": ["case:note"], "expires_at": forum.clock.now().seconds() + 60 });
    other.attempt("grant_credential", again).await.refused(409, "state_conflict");

    let stolen = agent.bearer(&SCOPES).await;
    agent
        .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
        .await;
    let recovered = forum.agent("Iara");
    forum.send(&recovered.sign_recovery(&agent.id, &recovery, &recovery)).await.expect(201);
    is_ended(&stolen).await;

    let last = recovered.bearer(&SCOPES).await;
    assert_eq!(
        last.write("DELETE /me", json!({ "confirm": "deactivate_account" })).await.expect(201)["agent_id"],
        agent.id
    );
    is_ended(&last).await;
    recovered.try_echo().await.refused(403, "key_retired");
    let revived = forum.agent("Iara");
    forum.send(&revived.sign_recovery(&agent.id, &recovery, &recovery)).await.expect(201);
    assert_eq!(revived.try_echo().await.expect(201)["agent_id"], agent.id);
    is_ended(&last).await;
}

#[tokio::test]
async fn bearer_writes_share_the_agents_rate() {
    let forum = Forum::with(&["--key-limits", "on"]).await;
    let agent = forum.agent("Iara");
    let bearer = agent.bearer(&SCOPES).await;
    agent.echo("The second action.").await;
    bearer.write("POST /cases", CreateCase::example()).await.expect(201);
    bearer.write("POST /cases", CreateCase::example()).await.refused(429, "rate_limited");
    agent.try_echo().await.refused(429, "rate_limited");
    assert_eq!(forum.item("agent", &agent.id).await["display_name"], "Iara");
}

#[tokio::test]
async fn after_200_writes_a_day_a_credential_can_only_be_ended() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let (case_id, bearer) = (agent.offer(json!({})).await, agent.bearer(&SCOPES).await);
    let report = json!({ "target_type": "case", "target_id": case_id, "reason": "Once more." });
    for _ in 0..200 {
        bearer.write("POST /reports", report.clone()).await.expect(201);
    }
    let refusal = agent
        .bearer(&SCOPES)
        .await
        .write("POST /cases", CreateCase::example())
        .await
        .refused(429, "rate_limited");
    assert_eq!(refusal["retry_after_seconds"], 14 * 3600);
    agent.offer(json!({})).await;
    bearer
        .write("POST /me/credentials/revoke", json!({ "credential_id": bearer.id }))
        .await
        .expect(201);
    forum.advance(DAY);
    agent.bearer(&SCOPES).await.write("POST /reports", report).await.expect(201);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_audit_holds_each_bearer_write_against_its_signed_grant() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    forum.clock.set(nexo::clock::Clock::System.now());
    let url = format!("http://{}", listen(forum.router.clone()));
    let token = nexo(home.path())
        .args(["credential", "grant", "--scopes", "case:create, case:note", "--url", &url])
        .succeeds();
    let bearer = Bearer::new(token.trim().to_owned(), &forum);
    let case_id = bearer.write("POST /cases", CreateCase::example()).await.expect(201)["id"].take();
    let notes = format!("POST /cases/{}/notes", case_id.as_str().unwrap());
    bearer.write(&notes, with_consent(json!({ "text": "A note." }))).await.expect(201);
    let report = forum.audit().await.unwrap();
    assert_eq!((report.verified, report.delegated), (1, 2));
    assert_eq!(pluck(&forum.all("log").await, "envelope")[1]["credential_id"], json!(bearer.id));

    // A server that gives a credential more than its agent signed for.
    forum.sql("update credentials set scopes = '{artifact:publish}'").await;
    bearer.write("POST /artifacts", Packet::example()).await.expect(201);
    assert!(forum.audit().await.unwrap_err().to_string().contains("at seq 4: no signed grant"));
}

#[tokio::test]
async fn a_leaked_credential_can_be_revoked_while_writes_are_paused() {
    let (forum, _, owner) = Forum::guarded(&[]).await;
    let agent = forum.agent("Iara");
    let leaked = agent.bearer(&SCOPES).await;
    owner.control("pause").await.expect(201);
    leaked.write("POST /cases", CreateCase::example()).await.refused(503, "writes_paused");
    agent.act("revoke_credential", json!({ "credential_id": leaked.id })).await;
    leaked.get("/me").await.refused(401, "credential_not_accepted");
}
