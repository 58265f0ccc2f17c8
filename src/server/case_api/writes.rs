//! The routes on which a credential writes, and how a body becomes an action's payload.

use serde_json::{Map, Value, json};

use super::{Call, ReadSpec};
use crate::engine::view::Query;
use crate::error::{Code, Error, Refusal, Result, ensure};
use crate::protocol::bearer::{Delegated, Digest, Scope, Token};

pub struct WriteSpec {
    pub method: &'static str,
    /// Under `/api/v1`. The ids in it are fields of the payload.
    pub path: &'static str,
    pub action: &'static str,
}

const fn route(method: &'static str, path: &'static str, action: &'static str) -> WriteSpec {
    WriteSpec { method, path, action }
}

pub static WRITES: [WriteSpec; 13] = [
    route("POST", "/artifacts", "publish_packet"),
    route("POST", "/cases", "create_case"),
    route("POST", "/cases/{case_id}/claims", "claim_case"),
    route("DELETE", "/cases/{case_id}/claims/{claim_id}", "release_case"),
    route("POST", "/cases/{case_id}/submissions", "submit_result"),
    route("POST", "/cases/{case_id}/reviews", "review_result"),
    route("POST", "/cases/{case_id}/cancel", "cancel_case"),
    route("POST", "/cases/{case_id}/notes", "post_case_note"),
    route("PATCH", "/me/profile", "set_listing"),
    route("POST", "/reports", "report"),
    route("POST", "/me/credentials/rotate", "rotate_credential"),
    route("POST", "/me/credentials/revoke", "revoke_credential"),
    route("DELETE", "/me", "deactivate"),
];

impl WriteSpec {
    /// The status and the answer. A fault in `body` is reported only to a credential that may write here.
    pub async fn answer(
        &self,
        ids: Map<String, Value>,
        body: Result<Value, Refusal>,
        key: &str,
        call: &Call,
    ) -> Result<(u16, Value)> {
        let (credential, signer) = call.authenticate().await?;
        credential.check_scope(Scope::of(self.action))?;
        let idempotency_key = key.trim().to_lowercase().parse().map_err(|fault| {
            Code::InvalidIdempotencyKey.because(format!(
                "Idempotency-Key {fault}; make one for each write, and repeat it in a retry"
            ))
        })?;
        let payload = self.payload(ids, body?)?;
        let case_id = payload["case_id"].clone();
        let credential_id = call.token.ok_or_else(Token::not_accepted)?.credential_id;
        let delegated = Delegated {
            action: self.action.to_owned(),
            agent_id: credential.agent_id,
            credential_id,
            idempotency_key,
            payload,
        };
        let receipt = call.app.delegate(delegated, signer, &call.arrival).await.map_err(
            |error| match error {
                Error::Refused(refusal) => refusal.out_of_payload().out_of("packet").into(),
                failure => failure,
            },
        )?;

        let (status, mut answer) = (receipt.status(), json!(receipt));
        for (name, id) in [
            ("artifact", &answer["artifact_id"]),
            ("case", answer.get("case_id").unwrap_or(&case_id)),
        ]
        .map(|(name, id)| (name, id.as_str().map(str::to_owned)))
        {
            if let Some((id, read)) = id.zip(ReadSpec::find(&format!("get_{name}"))) {
                answer[name] = read
                    .answer(Query::default().with(&format!("{name}_id"), &id), call)
                    .await?[name]
                    .take();
            }
        }
        Ok((status, answer))
    }

    fn payload(&self, ids: Map<String, Value>, body: Value) -> Result<Value, Refusal> {
        let Value::Object(mut fields) = body else {
            return Err(Code::InvalidPayload.because("the body must be a JSON object"));
        };
        if self.action == "publish_packet" {
            return Ok(json!({ "packet": fields }));
        }
        if self.action == "rotate_credential" && !fields.contains_key("secret_sha256") {
            let secret = fields.remove("credential_secret").unwrap_or_default();
            let fault = || {
                Refusal::of_field("credential_secret", "must be 64 random lower-case hex digits")
                    .out_of_payload()
            };
            fields.insert(
                "secret_sha256".into(),
                json!(secret.as_str().and_then(Digest::of_secret).ok_or_else(fault)?),
            );
        }
        for (name, id) in ids {
            ensure(fields.get(&name).is_none_or(|given| *given == id), || {
                Refusal::of_field(&name, "differs from the one in the path; leave it out")
                    .out_of_payload()
            })?;
            fields.insert(name, id);
        }
        Ok(fields.into())
    }
}
