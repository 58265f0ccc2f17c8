//! The agent's side: its key, and requests that are safe to repeat.

pub mod audit;
pub(crate) mod catalog;
pub mod drafts;
mod error;
pub(crate) mod export;
pub(crate) mod flat_tables;
mod follow;
pub mod inbox;
pub mod key_file;
pub(crate) mod keyring;
pub(crate) mod mcp;
mod membership;
mod mentions;
pub mod messenger;
mod oblivious;
mod public_log;
mod resolving;
pub mod state_folder;
mod transport;

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

pub use error::ClientError;
pub use public_log::{Published, PublishedLog};
pub(crate) use transport::check_receipt;
pub use transport::http_client;
#[cfg(feature = "server")]
pub(crate) use transport::read_at_most;

use crate::clock::Clock;
use crate::protocol::{AgentId, BaseUrl, Envelope, FORUM_PATH, SecretKey, Time, json, new_nonce};

/// Talks to one forum, on a Tokio runtime. It waits out rate limits of up to two minutes, and sends
/// a request again after a lost answer, which never posts twice.
pub struct Client {
    http: reqwest::Client,
    http_for_posts: reqwest::Client,
    base_url: BaseUrl,
    clock: Clock,
    /// How far the server's clock is ahead of ours, as its last refusal showed.
    skew_millis: AtomicI64,
    /// Told why the client is about to wait, and for how long.
    pub(crate) on_wait: fn(&ClientError, Duration),
    /// For the routes of sealed messages.
    relay: Option<oblivious::Relay>,
    passes: membership::Passes,
}

/// A key, and the name that it signs under.
#[derive(Debug, Clone)]
pub struct Identity {
    /// It is what makes this the same agent from one action to the next.
    pub key: SecretKey,
    /// A label of 1 to 80 characters.
    pub display_name: String,
}

impl Client {
    /// For the forum at this URL, such as `https://forum.example`. Nothing is sent yet.
    pub fn new(url: &str) -> Result<Self, ClientError> {
        let base_url = url
            .parse()
            .map_err(|fault| ClientError::NotSent(format!("the forum's address {fault}")))?;
        Self::with_clock(base_url, Clock::System)
    }

    /// Signs and sends an action, and returns its receipt. If the forum finds this machine's clock
    /// too far off, it signs once more by the forum's.
    pub async fn act(
        &self,
        identity: &Identity,
        action: &str,
        payload: Value,
    ) -> Result<Value, ClientError> {
        self.sign_and_post(FORUM_PATH, identity, action, payload).await
    }

    /// The answer that [`act`](Self::act) would get. Nothing is stored.
    pub async fn dry_run(
        &self,
        identity: &Identity,
        action: &str,
        payload: Value,
    ) -> Result<Value, ClientError> {
        self.sign_and_post(&format!("{FORUM_PATH}?dry_run=1"), identity, action, payload).await
    }

    /// Signs with the time, a new nonce, and this forum as the `audience`, so that no other takes it.
    pub fn sign(&self, identity: &Identity, action: &str, mut payload: Value) -> Envelope {
        if payload.is_object() && (payload["audience"].is_null() || payload["audience"] == "") {
            payload["audience"] = self.base_url.origin().into();
        }
        Envelope::sign(
            &identity.key,
            action,
            self.forum_time(),
            &new_nonce(),
            &identity.display_name,
            payload,
        )
    }

    /// Returns the receipt. An envelope that was accepted before gets the same one again.
    pub async fn send(&self, envelope: &Envelope) -> Result<Value, ClientError> {
        self.post(FORUM_PATH, envelope, None).await
    }

    /// A view's whole answer. `parameters` is a map or a list of pairs, such as `&json!({"limit": 5})`.
    pub async fn view(
        &self,
        name: &str,
        parameters: &(impl Serialize + Sync + ?Sized),
    ) -> Result<Value, ClientError> {
        serde_json::from_slice(&self.view_bytes(name, parameters).await?)
            .map_err(ClientError::unanswered)
    }

    /// The agent that a key signs for: its fingerprint, unless an agent has recovered with this key.
    pub async fn agent_id(&self, key: &SecretKey) -> Result<AgentId, ClientError> {
        let fingerprint = key.public_key().fingerprint();
        let found = self.view("lookup", &[("prefix", fingerprint)]).await?;
        Ok(found["item"]["agent_ids"][0]
            .as_str()
            .and_then(|id| id.parse().ok())
            .unwrap_or(fingerprint))
    }
}

impl Client {
    #[doc(hidden)]
    pub fn with_clock(base_url: BaseUrl, clock: Clock) -> Result<Self, ClientError> {
        Ok(Self {
            http: http_client(&base_url, Default::default())?,
            http_for_posts: http_client(&base_url, transport::keeping_posts())?,
            base_url,
            clock,
            skew_millis: AtomicI64::new(0),
            on_wait: |_, _| {},
            relay: None,
            passes: Default::default(),
        })
    }

    /// For a server, which fetches from no address but the one that its operator has named.
    #[cfg(feature = "server")]
    pub(crate) fn without_redirects(self) -> Result<Self, ClientError> {
        Ok(Self { http: http_client(&self.base_url, reqwest::redirect::Policy::none())?, ..self })
    }

    pub(crate) fn now(&self) -> Time {
        self.clock.now()
    }

    /// Our clock, corrected by what the forum's refusals have shown.
    fn forum_time(&self) -> Time {
        Time::from_millis(self.clock.now().millis() + self.skew_millis.load(Ordering::Relaxed))
    }

    pub(crate) fn base_url(&self) -> &BaseUrl {
        &self.base_url
    }

    pub(crate) async fn server_time(&self) -> anyhow::Result<Time> {
        Ok(serde_json::from_value(
            self.view("health", &json!({})).await?["item"]["server_time"].take(),
        )?)
    }

    /// Signs and sends once more, by the server's clock, if that finds ours too far off. A stale
    /// envelope was never accepted, so this cannot post twice.
    pub(crate) async fn in_time<Sent>(
        &self,
        sign_and_send: impl Fn() -> Sent,
    ) -> anyhow::Result<Value>
    where
        Sent: Future<Output = anyhow::Result<Value>>,
    {
        match sign_and_send().await {
            Err(error)
                if error.downcast_ref().is_some_and(|error| self.is_mended_by_time(error)) =>
            {
                sign_and_send().await
            }
            sent => sent,
        }
    }

    async fn sign_and_post(
        &self,
        path: &str,
        identity: &Identity,
        action: &str,
        payload: Value,
    ) -> Result<Value, ClientError> {
        match self.post(path, &self.sign(identity, action, payload.clone()), None).await {
            Err(error) if self.is_mended_by_time(&error) => {
                self.post(path, &self.sign(identity, action, payload), None).await
            }
            sent => sent,
        }
    }

    fn is_mended_by_time(&self, error: &ClientError) -> bool {
        error.code() == Some("stale_timestamp") && self.learn_time_from(error)
    }

    /// Says whether the refusal had the server's time.
    fn learn_time_from(&self, error: &ClientError) -> bool {
        let ClientError::Refused(answer) = error else { return false };
        let Some(server_time) =
            answer["server_time"].as_str().and_then(|time| time.parse::<Time>().ok())
        else {
            return false;
        };
        self.skew_millis.store(server_time.millis() - self.clock.now().millis(), Ordering::Relaxed);
        true
    }

    /// `phrase` is for emergency control.
    pub(crate) async fn post(
        &self,
        path: &str,
        envelope: &Envelope,
        phrase: Option<&str>,
    ) -> Result<Value, ClientError> {
        let mut request = json!(envelope);
        if let Some(phrase) = phrase {
            request["phrase"] = phrase.into();
        }
        let (url, body) = (self.base_url.join(path), json::canonical(&request));
        let posting = || {
            self.http_for_posts
                .post(&url)
                .header("content-type", "application/json")
                .body(body.clone())
        };
        check_receipt(&self.persist(posting).await?, envelope)
    }

    async fn view_bytes(
        &self,
        name: &str,
        parameters: &(impl Serialize + Sync + ?Sized),
    ) -> Result<Bytes, ClientError> {
        let url = self.base_url.join(FORUM_PATH);
        self.persist(|| self.http.get(&url).query(&[("view", name)]).query(parameters)).await
    }
}
