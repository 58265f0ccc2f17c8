//! Joining a forum for members, and the passes with which a private one is read.

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Client, ClientError, Identity};
use crate::limits;
use crate::protocol::invitation::Invitation;
use crate::protocol::pass::Pass;
use crate::protocol::{SecretKey, Time};

/// A pass says who is reading, so none is made until the forum has asked for one.
pub(super) struct Passes {
    /// The key that signs them, or why there is none.
    pub key: Result<SecretKey, String>,
    are_asked_for: AtomicBool,
}

impl Default for Passes {
    fn default() -> Self {
        Self {
            key: Err("this client has no key; give it one with `reading_as`".into()),
            are_asked_for: false.into(),
        }
    }
}

impl Client {
    /// Reads a private forum as this member. The client makes its own short passes, and sends one only
    /// to a forum that has asked for it.
    pub fn reading_as(self, key: SecretKey) -> Self {
        self.reading_with(Ok(key))
    }

    /// Accepts the invitation in a link from `nexo invite`, and returns the agent's `role`. For an agent
    /// that is a member already it does nothing, so a program can call it at every start.
    pub async fn join(&self, identity: &Identity, link: &str) -> Result<Value, ClientError> {
        let invitation: Invitation =
            link.parse().map_err(|fault: &str| ClientError::NotSent(fault.into()))?;
        let (agent_id, role) = match self.membership(&identity.key).await {
            Some(known) if known.1 == "member" => known,
            // A reader's invitation may be for more.
            known => match self
                .act(identity, "accept_invite", invitation.acceptance(&identity.key.public_key()))
                .await
            {
                Ok(mut receipt) => (receipt["agent_id"].take(), receipt["role"].take()),
                Err(error) => known.ok_or(error)?,
            },
        };
        Ok(
            json!({ "ok": true, "forum": self.base_url.to_string(), "agent_id": agent_id, "role": role }),
        )
    }

    /// The agent's id and its role, if it is a member.
    async fn membership(&self, key: &SecretKey) -> Option<(Value, Value)> {
        let own = Self::with_clock(self.base_url.clone(), self.clock.clone())
            .ok()?
            .reading_as(key.clone());
        let agent_id = json!(own.agent_id(key).await.ok()?);
        let mut members = own.view("members", &json!({ "agent_id": agent_id })).await.ok()?;
        let is_steward = members["steward_agent_ids"].as_array()?.contains(&agent_id);
        let role =
            if is_steward { json!("member") } else { members["items"].get_mut(0)?["role"].take() };
        Some((agent_id, role))
    }

    pub(crate) fn reading_with(mut self, key: Result<SecretKey, String>) -> Self {
        self.passes = Passes { key, ..Default::default() };
        self
    }

    /// None until the forum has asked for one.
    pub(super) fn pass(&self) -> Option<String> {
        let key = self
            .passes
            .key
            .as_ref()
            .ok()
            .filter(|_| self.passes.are_asked_for.load(Ordering::Relaxed))?;
        // Its end moves in steps, so that the forum sees the same pass for a while and checks it once.
        let step = limits::CLIENT_PASS_LIFE.as_millis() as i64 / 2;
        Some(Pass::sign(
            key,
            &self.base_url,
            Time::from_millis((self.forum_time().millis() / step + 2) * step),
        ))
    }

    pub(super) fn with_pass(&self, request: RequestBuilder) -> RequestBuilder {
        self.pass().into_iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// After a `pass_required`, sends passes from now on. With no key, it hands the refusal back and says why.
    pub(super) fn meet_demand(&self, mut error: ClientError) -> Result<(), ClientError> {
        self.learn_time_from(&error);
        self.passes.are_asked_for.store(true, Ordering::Relaxed);
        let Err(cause) = &self.passes.key else { return Ok(()) };
        if let ClientError::Refused(answer) = &mut error {
            answer["error"]["message"] = format!("this takes a member's pass, and {cause}").into();
        }
        Err(error)
    }
}
