//! Sends one request again and again, for as long as that can help.

use bytes::Bytes;
use reqwest::{RequestBuilder, Response, StatusCode, header, redirect};
use serde_json::Value;
use tokio::time::sleep;

use super::{Client, ClientError};
use crate::limits;
use crate::protocol::sealing::GATEWAY_KEYS_PATH;
use crate::protocol::{BaseUrl, Envelope, checkpoint};

impl Client {
    /// Repeats the very same request, which the server applies at most once.
    pub(super) async fn persist(
        &self,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Bytes, ClientError> {
        self.keep_trying(|| async {
            let response = self.with_pass(request()).send().await.map_err(failure)?;
            let is_raw = response.status().is_success()
                && [checkpoint::PATH, GATEWAY_KEYS_PATH]
                    .iter()
                    .any(|path| response.url().path().ends_with(path));
            let (status, body) = read(response).await?;
            if is_raw { Ok(body) } else { interpret(status, body) }
        })
        .await
    }

    pub(super) async fn keep_trying<Tried>(
        &self,
        attempt: impl Fn() -> Tried,
    ) -> Result<Bytes, ClientError>
    where
        Tried: Future<Output = Result<Bytes, ClientError>>,
    {
        let (mut may_have_arrived, mut has_new_pass, mut tries) = (false, false, 0);
        loop {
            let backoff = limits::CLIENT_BACKOFF * 2u32.pow(tries);
            tries += 1;
            let (wait, error) = match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(ClientError::NotSent(cause)) if !may_have_arrived => (
                    (tries < limits::CLIENT_CONNECT_ATTEMPTS).then_some(backoff),
                    self.unreachable(&cause),
                ),
                Err(ClientError::Unanswered(cause) | ClientError::NotSent(cause)) => {
                    may_have_arrived = true;
                    (Some(backoff), ClientError::Unanswered(cause))
                }
                Err(refused) if refused.code() == Some("pass_required") && !has_new_pass => {
                    has_new_pass = true;
                    self.meet_demand(refused)?;
                    continue;
                }
                Err(refused) => (refused.worth_waiting(), refused),
            };
            let Some(wait) = wait.filter(|_| tries < limits::CLIENT_ATTEMPTS) else {
                return Err(error);
            };
            (self.on_wait)(&error, wait);
            sleep(wait).await;
        }
    }

    pub(super) fn unreachable(&self, cause: &str) -> ClientError {
        ClientError::NotSent(format!("cannot reach {}: {cause}", self.base_url))
    }
}

pub(super) async fn read(response: Response) -> Result<(StatusCode, Bytes), ClientError> {
    read_at_most(limits::ANSWER_BYTES, response).await
}

pub(crate) async fn read_at_most(
    most: usize,
    mut response: Response,
) -> Result<(StatusCode, Bytes), ClientError> {
    if let Some(to) =
        response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection())
    {
        return Err(ClientError::NotSent(format!(
            "it answers with a redirect to {to:?}, which would lose the request"
        )));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        body.extend_from_slice(&chunk);
        if body.len() > most {
            return Err(ClientError::NotSent(format!("its answer is longer than {most} bytes")));
        }
    }
    Ok((response.status(), body.into()))
}

pub(super) fn interpret(status: StatusCode, body: Bytes) -> Result<Bytes, ClientError> {
    // A page of the log is large, so it is not parsed just to find that it is an answer.
    if status.is_success() && body.starts_with(br#"{"ok":true"#) {
        return Ok(body);
    }
    match serde_json::from_slice::<Value>(&body) {
        Ok(answer) if answer["ok"] == true => Ok(body),
        Ok(answer) if answer["ok"] == false => Err(ClientError::Refused(answer)),
        _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
            Err(ClientError::Unanswered(format!("a proxy answered {status}")))
        }
        _ => Err(ClientError::NotSent(format!("the answer ({status}) is not a forum's"))),
    }
}

pub(super) fn failure(error: reqwest::Error) -> ClientError {
    let kind = if error.is_connect() || error.is_builder() {
        ClientError::NotSent
    } else {
        ClientError::Unanswered
    };
    kind(anyhow::Error::from(error).root_cause().to_string())
}

/// Follows only the redirects that keep a POST a POST. After any other, a read would answer for it.
pub(super) fn keeping_posts() -> redirect::Policy {
    redirect::Policy::custom(|attempt| match attempt.status() {
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {
            redirect::Policy::default().redirect(attempt)
        }
        _ => attempt.stop(),
    })
}

/// Only a receipt with the signed id shows that the forum has the action.
pub(crate) fn check_receipt(answer: &[u8], envelope: &Envelope) -> Result<Value, ClientError> {
    let answer: Value = serde_json::from_slice(answer).map_err(ClientError::unanswered)?;
    match answer["id"] == envelope.id().to_string() {
        true => Ok(answer),
        false => Err(ClientError::unanswered("what came back is no receipt for this action")),
    }
}

pub fn http_client(
    server: &BaseUrl,
    redirects: redirect::Policy,
) -> Result<reqwest::Client, ClientError> {
    // It fails only if a provider is installed already.
    #[allow(
        deprecated,
        reason = "sqlx brings ring already, and the alternative is a second C library"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("nexo/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .pool_idle_timeout(limits::SAFE_IDLE)
        .connect_timeout(limits::CLIENT_CONNECT_WAIT)
        .read_timeout(limits::CLIENT_READ_WAIT);
    // Plain HTTP must work on a machine that has no certificates to load.
    let builder =
        if server.origin().starts_with("https:") { builder } else { builder.tls_certs_only([]) };
    builder.build().map_err(|error| {
        ClientError::NotSent(format!(
            "cannot set up HTTPS ({}); install the system's CA certificates",
            failure(error)
        ))
    })
}
