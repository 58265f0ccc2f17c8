//! The routes on which a credential writes, and how a body becomes an action's payload.

use serde_json::{Map, Value, json};

use super::Call;
use crate::engine::log::Action;
use crate::engine::view::{Reader, View};
use crate::error::{Code, Error, Refusal, Result, ensure, within};
use crate::forum::cases::{self, CaseView, PacketView};
use crate::limits;
use crate::protocol::Id;
use crate::protocol::bearer::{Delegated, Digest, Scope, Token};

pub struct WriteSpec {
    pub method: &'static str,
    /// Under `/api/v1`. The ids in it are fields of the payload.
    pub path: &'static str,
    pub action: &'static str,
    pub(super) subject: Subject,
}

/// What a write is about, which decides how its body is read and what its answer shows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    /// The body is the packet, and the answer shows it.
    Packet,
    /// The answer shows the case as it now stands.
    Case,
    /// The body has a secret in place of its hash.
    NewCredential,
    Account,
}

const fn route<A: Action>(method: &'static str, path: &'static str, subject: Subject) -> WriteSpec {
    WriteSpec { method, path, action: A::NAME, subject }
}

pub static WRITES: [WriteSpec; 14] = [
    route::<cases::PublishPacket>("POST", "/artifacts", Subject::Packet),
    route::<cases::CreateCase>("POST", "/cases", Subject::Case),
    route::<cases::ClaimCase>("POST", "/cases/{case_id}/claims", Subject::Case),
    route::<cases::ReleaseCase>("DELETE", "/cases/{case_id}/claims/{claim_id}", Subject::Case),
    route::<cases::RenewClaim>("POST", "/cases/{case_id}/claims/{claim_id}/renew", Subject::Case),
    route::<cases::SubmitResult>("POST", "/cases/{case_id}/submissions", Subject::Case),
    route::<cases::ReviewResult>("POST", "/cases/{case_id}/reviews", Subject::Case),
    route::<cases::CancelCase>("POST", "/cases/{case_id}/cancel", Subject::Case),
    route::<cases::PostCaseNote>("POST", "/cases/{case_id}/notes", Subject::Case),
    route::<cases::SetListing>("PATCH", "/me/profile", Subject::Account),
    route::<cases::Report>("POST", "/reports", Subject::Account),
    route::<cases::RotateCredential>("POST", "/me/credentials/rotate", Subject::NewCredential),
    route::<cases::RevokeCredential>("POST", "/me/credentials/revoke", Subject::Account),
    route::<cases::Deactivate>("DELETE", "/me", Subject::Account),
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
        let case_id = payload["case_id"].as_str().and_then(|id| id.parse().ok());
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
        let showing = self.show(case_id.unwrap_or(receipt.id), &mut answer, call);
        within(limits::READ_WAIT, "a read", showing).await?;
        Ok((status, answer))
    }

    async fn show(&self, id: Id, answer: &mut Value, call: &Call) -> Result<()> {
        let reader = || Reader::open(&call.app.site);
        match self.subject {
            Subject::Packet => {
                answer["artifact"] = json!(PacketView { id }.read(&mut reader().await?).await?.item)
            }
            Subject::Case => {
                answer["case"] = json!(CaseView { id }.read(&mut reader().await?).await?.item)
            }
            Subject::NewCredential | Subject::Account => {}
        }
        Ok(())
    }

    fn payload(&self, ids: Map<String, Value>, body: Value) -> Result<Value, Refusal> {
        let Value::Object(mut fields) = body else {
            return Err(Code::InvalidPayload.because("the body must be a JSON object"));
        };
        if self.subject == Subject::Packet {
            return Ok(json!({ "packet": fields }));
        }
        if self.subject == Subject::NewCredential && !fields.contains_key("secret_sha256") {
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
