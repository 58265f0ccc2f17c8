//! The routes that take something signed.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::arrival::OverLimit;
use super::body;
use crate::engine::log::{Action, Arrival};
use crate::engine::view::Query;
use crate::error::{Code, Error, Refusal, Result, ensure};
use crate::forum::cases::GrantCredential;
use crate::protocol::{Envelope, FORUM_PATH, PublicKey, Verified, emergency, legacy};
use crate::server::app::{self, App, Mode};

pub async fn act(posted: Posted) -> Result<Response> {
    posted.submit(FORUM_PATH, None, verify_envelope).await
}

pub async fn grant(posted: Posted) -> Result<Response> {
    posted.submit_only(GrantCredential::NAME).await
}

pub async fn control(mut posted: Posted) -> Result<Response> {
    let phrase = posted.body.as_object_mut().and_then(|fields| fields.remove("phrase"));
    let phrase = phrase.as_ref().and_then(Value::as_str).map(String::from);
    posted.submit(emergency::PATH, phrase, verify_envelope).await
}

pub async fn act_in_version_1(posted: Posted) -> Result<Response> {
    posted.submit(legacy::PATH, None, legacy::verify).await.map_err(|error| match error {
        // A version 1 message has no `payload` around its fields.
        Error::Refused(refusal) => refusal.out_of_payload().into(),
        failure => failure,
    })
}

fn verify_envelope(body: Value) -> Result<Verified, Refusal> {
    Envelope::from_json(body)?.verify()
}

pub struct Posted {
    app: Arc<App>,
    arrival: Arrival,
    mode: Mode,
    body: Value,
    /// The answer, unless the request proves to be the owner's or a steward's.
    over_limit: Option<Refusal>,
}

impl FromRequest<Arc<App>> for Posted {
    type Rejection = Error;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let arrival = parts.extensions.remove().expect("limit_address has run");
        let over_limit = parts.extensions.remove().map(|OverLimit(refusal)| refusal);
        let read = async {
            Ok((body::read_json(body).await?, mode_of(parts.uri.query().unwrap_or_default())?))
        };
        let (body, mode) = read.await.map_err(|refusal| over_limit.clone().unwrap_or(refusal))?;
        Ok(Self { app: app.clone(), arrival, mode, body, over_limit })
    }
}

impl Posted {
    /// For a second route of one action.
    pub async fn submit_only(self, action: &str) -> Result<Response> {
        ensure(self.body["action"] == action, || {
            Code::InvalidEnvelope
                .because(format!(
                    "this route takes the envelope of a signed {action}, as {FORUM_PATH} does"
                ))
                .at("action")
        })?;
        self.submit(FORUM_PATH, None, verify_envelope).await
    }

    async fn submit(
        self,
        route: &'static str,
        phrase: Option<String>,
        verify: fn(Value) -> Result<Verified, Refusal>,
    ) -> Result<Response> {
        let verified = match self.over_limit.clone() {
            None => verify(self.body)?,
            Some(refusal) if self.may_have_priority() => {
                // The log is public, so anyone can replay an envelope of theirs.
                let now = self.app.site.clock.now();
                verify(self.body)
                    .ok()
                    .filter(|verified| {
                        verified.seal.is_fresh(now)
                            && !self.app.writer.priority.is_replay(verified.id)
                    })
                    .ok_or(refusal)?
            }
            Some(refusal) => return Err(refusal.into()),
        };
        let receipt = self
            .app
            .act(app::Request { route, verified, phrase, mode: self.mode }, &self.arrival)
            .await?;
        let status = StatusCode::from_u16(receipt.status()).expect("200 or 201");
        Ok((status, [(header::CACHE_CONTROL, "no-store")], Json(receipt)).into_response())
    }

    /// Asked before the signature is verified, so that a flood does not cost that.
    fn may_have_priority(&self) -> bool {
        let key = self.body["public_key"].as_str().and_then(|key| key.parse::<PublicKey>().ok());
        key.is_some_and(|key| self.app.writer.priority.has(key.fingerprint()))
    }
}

fn mode_of(query: &str) -> Result<Mode, Refusal> {
    let mut query = Query::parse(query);
    let is_dry = query.take_flag("dry_run")?;
    // Ignoring a misspelling would publish for good what was meant as a trial.
    match query.leftover_names().iter().find(|name| name.to_lowercase().starts_with("dry")) {
        Some(name) => {
            Err(Refusal::of_parameter(name, "is not known; for a dry run, write dry_run=1"))
        }
        None => Ok(if is_dry { Mode::DryRun } else { Mode::Commit }),
    }
}
