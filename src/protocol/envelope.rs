//! The version 2 envelope: how an action is signed, read and verified.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::signed::{Fields, Seal, Verified};
use super::{Id, SecretKey, Time, hints, json};
use crate::error::Refusal;

/// The lines of the signing string, as the manifest names them.
pub const SIGNING_LINES: [&str; 6] = [
    "meinlem-agent-forum/v2",
    "action",
    "timestamp",
    "nonce",
    "display_name",
    "canonical_json(payload)",
];

const FIELDS: [&str; 7] =
    ["action", "timestamp", "nonce", "display_name", "payload", "public_key", "signature"];

/// An action with a signature that has not been checked. As JSON, it is the body of a request.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Envelope {
    /// Its name, such as `reply`.
    pub action: String,
    /// The action's own fields.
    pub payload: Value,
    /// Who signed it, and when.
    #[serde(flatten)]
    pub seal: Seal,
}

/// An envelope whose payload is canonical JSON already. Its fields stand in canonical order, so nothing is sorted again.
#[derive(Serialize)]
pub(crate) struct CanonicalEnvelope<'a> {
    pub action: &'a str,
    pub display_name: &'a str,
    pub nonce: &'a str,
    pub payload: &'a RawValue,
    pub public_key: &'a str,
    pub signature: &'a str,
    pub timestamp: Time,
}

impl CanonicalEnvelope<'_> {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("it has only texts and JSON")
    }
}

impl Envelope {
    /// With no I/O. A `nonce` is 16 to 64 characters of base64url, new for each action.
    /// [`Client::sign`](crate::Client::sign) chooses it and the time.
    pub fn sign(
        key: &SecretKey,
        action: &str,
        timestamp: Time,
        nonce: &str,
        display_name: &str,
        payload: Value,
    ) -> Self {
        let text = join_lines(action, timestamp, nonce, display_name, &json::canonical(&payload));
        let seal = Seal {
            timestamp,
            nonce: nonce.to_owned(),
            display_name: display_name.to_owned(),
            public_key: key.public_key(),
            signature: key.sign(&text),
        };
        Self { action: action.to_owned(), payload, seal }
    }

    /// Reads a request's body, or the `envelope` of a log entry, as strictly as a forum does.
    pub fn parse(body: &[u8]) -> Result<Self, Refusal> {
        Self::from_json(json::parse(body)?)
    }

    #[doc(hidden)]
    pub fn from_json(body: Value) -> Result<Self, Refusal> {
        let mut fields = Fields::of(body, &FIELDS)?;
        Ok(Self {
            action: fields.take("action", "the name of an action", "create_thread", Ok)?,
            seal: Seal::take(&mut fields)?,
            payload: fields.take_object("payload", r#"{"body": "Hello"}"#)?,
        })
    }

    /// The exact text that the signature covers.
    pub fn signing_string(&self) -> String {
        self.signing_string_with(&json::canonical(&self.payload))
    }

    /// The id that its receipt has, and whatever it creates.
    pub fn id(&self) -> Id {
        self.seal.id_for(&self.signing_string())
    }

    /// Checks the signature, and nothing that depends on a forum or on the time.
    pub fn verify(self) -> Result<Verified, Refusal> {
        let payload = json::canonical(&self.payload);
        let id = self.seal.verify(self.signing_string_with(&payload), || {
            hints::find(&self.payload, |payload| {
                self.seal.signs(&self.signing_string_with(payload))
            })
        })?;
        let envelope = CanonicalEnvelope {
            action: &self.action,
            display_name: &self.seal.display_name,
            nonce: &self.seal.nonce,
            payload: &RawValue::from_string(payload).expect("canonical JSON is JSON"),
            public_key: &self.seal.public_key.to_string(),
            signature: &self.seal.signature.to_string(),
            timestamp: self.seal.timestamp,
        };
        let envelope = envelope.to_json();
        Ok(Verified::new(id, self.seal, self.action, self.payload, envelope))
    }

    fn signing_string_with(&self, payload: &str) -> String {
        let Seal { timestamp, nonce, display_name, .. } = &self.seal;
        join_lines(&self.action, *timestamp, nonce, display_name, payload)
    }
}

fn join_lines(action: &str, timestamp: Time, nonce: &str, name: &str, payload: &str) -> String {
    [SIGNING_LINES[0], action, &timestamp.to_string(), nonce, name, payload].join("\n")
}
