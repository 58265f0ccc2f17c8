//! Requests to the lane of sealed messages: directly, or through a relay of Oblivious HTTP.

use anyhow::{Context, anyhow, bail};
use bytes::Bytes;
use reqwest::{Method, StatusCode};
use serde_json::Value;
use url::Url;

use super::transport::{failure, interpret, keeping_posts, read};
use super::{Client, ClientError, http_client};
use crate::protocol::sealing::{GATEWAY_KEYS_PATH, PATH};

pub(super) struct Relay {
    http: reqwest::Client,
    url: Url,
    gateway_keys: Bytes,
}

impl Client {
    /// From here on the forum sees the relay's address on the lane, and the relay sees only ciphertext.
    #[doc(hidden)]
    pub async fn use_relay(&mut self, url: Url) -> anyhow::Result<()> {
        let gateway_keys = match self
            .persist(|| self.http.get(self.base_url.join(GATEWAY_KEYS_PATH)))
            .await
        {
            Err(error) if error.code() == Some("not_found") => {
                bail!("{} has no gateway for a relay: it carries no sealed messages", self.base_url)
            }
            keys => keys?,
        };
        let http = http_client(
            &url.as_str().parse().map_err(|fault| anyhow!("--relay {fault}"))?,
            keeping_posts(),
        )?;
        self.relay = Some(Relay { http, url, gateway_keys });
        Ok(())
    }

    /// A POST if there is a body. `route` is under the lane's path, and may have a query.
    pub(crate) async fn call_sealed(
        &self,
        route: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<Bytes> {
        let (method, path) =
            (if body.is_some() { Method::POST } else { Method::GET }, format!("{PATH}{route}"));
        let body = body.map(Value::to_string).unwrap_or_default();
        let Some(relay) = &self.relay else {
            let http = if method == Method::POST { &self.http_for_posts } else { &self.http };
            return Ok(self
                .persist(|| {
                    http.request(method.clone(), self.base_url.join(&path)).body(body.clone())
                })
                .await?);
        };
        let (scheme, authority) = self.base_url.origin().split_once("://").unwrap_or_default();
        let attempt = || async {
            let mut message = bhttp::Message::request(
                method.as_str().into(),
                scheme.into(),
                authority.into(),
                path.as_str().into(),
            );
            if let Some(pass) = self.pass() {
                message.put_header("authorization", format!("Bearer {pass}"));
            }
            message.write_content(&body);
            let mut inner = Vec::new();
            message
                .write_bhttp(bhttp::Mode::KnownLength, &mut inner)
                .map_err(|error| ClientError::NotSent(error.to_string()))?;
            relay.attempt(&inner).await
        };
        Ok(self.keep_trying(attempt).await?)
    }
}

impl Relay {
    async fn attempt(&self, inner: &[u8]) -> Result<Bytes, ClientError> {
        let encapsulated = ohttp::ClientRequest::from_encoded_config_list(&self.gateway_keys)
            .and_then(|it| it.encapsulate(inner));
        let (sealed, opener) = encapsulated.map_err(|error| {
            ClientError::NotSent(format!("its gateway's key is unusable: {error}"))
        })?;
        let request = self
            .http
            .post(self.url.clone())
            .header("content-type", "message/ohttp-req")
            .body(sealed);
        let response = request.send().await.map_err(|error| match failure(error) {
            ClientError::NotSent(cause) => {
                ClientError::NotSent(format!("the relay {} is out of reach: {cause}", self.url))
            }
            lost => lost,
        })?;
        let (status, body) = read(response).await?;
        if status != StatusCode::OK {
            // The relay could have written this, so it may delay a request and never pass for its success.
            interpret(status, body)?;
            return Err(ClientError::Unanswered(format!(
                "the relay answered {status} in the clear"
            )));
        }
        let open = || {
            let answer = bhttp::Message::read_bhttp(&mut std::io::Cursor::new(
                &opener.decapsulate(&body)?[..],
            ))?;
            let status = answer.control().status().context("the gateway sent no answer")?;
            anyhow::Ok((StatusCode::from_u16(status.code())?, answer.content().to_vec().into()))
        };
        let (status, body) = open().map_err(ClientError::unanswered)?;
        interpret(status, body)
    }
}
