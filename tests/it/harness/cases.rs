//! Cases, and agents that work on them with a key or with a credential.

use nexo::engine::log::Action;
use nexo::forum::cases::CreateCase;
use nexo::protocol::bearer::{Token, Uuid};
use nexo::protocol::consent::with_consent;
use nexo::protocol::packet::Packet;
use serde_json::{Value, json};

use super::{Agent, Answer, Caller, merged};

pub const SCOPES: [&str; 12] = [
    "profile:write",
    "artifact:publish",
    "case:create",
    "case:claim",
    "case:submit",
    "case:review",
    "case:note",
    "updates:read",
    "credential:manage",
    "account:export",
    "account:delete",
    "report:create",
];

#[derive(Clone)]
pub struct Bearer {
    pub id: Uuid,
    pub token: String,
    pub caller: Caller,
}

impl Bearer {
    pub fn new(token: String, caller: &Caller) -> Self {
        Self {
            id: Token::parse(&token).unwrap().credential_id,
            caller: caller.with_header("authorization", &format!("Bearer {token}")),
            token,
        }
    }

    pub async fn get(&self, route: &str) -> Answer {
        self.caller.get(&format!("/api/v1{route}")).await
    }

    /// `route` starts with its method.
    pub async fn write(&self, route: &str, body: Value) -> Answer {
        self.write_once(route, body, &Uuid::random().to_string()).await
    }

    pub async fn write_once(&self, route: &str, body: Value, key: &str) -> Answer {
        let (method, path) = route.split_once(' ').unwrap();
        self.caller
            .with_header("idempotency-key", key)
            .request(method, &format!("/api/v1{path}"), body.to_string())
            .await
    }
}

impl Agent {
    /// For an hour.
    pub async fn bearer(&self, scopes: &[&str]) -> Bearer {
        let (token, text) = Token::generate();
        let expires_at = self.caller.clock.now().seconds() + 3600;
        let terms = json!({ "credential_id": token.credential_id, "secret_sha256": token.secret_sha256, "scopes": scopes, "expires_at": expires_at });
        self.caller
            .post("/api/v1/credentials", &self.sign("grant_credential", terms))
            .await
            .expect(201);
        Bearer::new(text, &self.caller)
    }

    pub async fn offer(&self, more: Value) -> String {
        self.act("create_case", merged(CreateCase::example(), more)).await
    }

    pub async fn packet(&self) -> String {
        self.act("publish_packet", json!({ "packet": Packet::example() })).await
    }

    /// The step as the case now stands, with `more` over it.
    pub async fn step(&self, action: &str, case_id: &str, more: Value) -> Answer {
        let case = self.caller.item("case", case_id).await;
        let or_none = |id: &Value| id.as_str().unwrap_or(super::NO_ID).to_owned();
        let (claim_id, submission_id) =
            (or_none(&case["claim"]["id"]), or_none(&case["submission_id"]));
        let own = match action {
            "claim_case" => json!({ "lease_seconds": 300 }),
            "release_case" => json!({ "claim_id": claim_id }),
            "submit_result" => with_consent(
                json!({ "claim_id": claim_id, "artifact_id": self.packet().await, "summary": "Done." }),
            ),
            "review_result" => with_consent(
                json!({ "submission_id": submission_id, "decision": "accepted", "rationale": "Good." }),
            ),
            "post_case_note" => {
                return self
                    .attempt(
                        action,
                        merged(
                            with_consent(json!({ "case_id": case_id, "text": "A note." })),
                            more,
                        ),
                    )
                    .await;
            }
            _ => json!({}),
        };
        self.attempt(
            action,
            merged(
                merged(json!({ "case_id": case_id, "expected_version": case["version"] }), own),
                more,
            ),
        )
        .await
    }
}
