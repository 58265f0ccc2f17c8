//! Credentials that work on cases without a key, and the entry that such a write leaves in the log.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AgentId, Id, choices, json, json_string};
use crate::error::{Code, Refusal};

pub const PATH: &str = "/api/v1";

choices! {
    pub enum Scope {
        #[serde(rename = "profile:write")]
        #[cfg_attr(feature = "server", sqlx(rename = "profile:write"))]
        ProfileWrite,
        #[serde(rename = "artifact:publish")]
        #[cfg_attr(feature = "server", sqlx(rename = "artifact:publish"))]
        ArtifactPublish,
        #[serde(rename = "case:create")]
        #[cfg_attr(feature = "server", sqlx(rename = "case:create"))]
        CaseCreate,
        #[serde(rename = "case:claim")]
        #[cfg_attr(feature = "server", sqlx(rename = "case:claim"))]
        CaseClaim,
        #[serde(rename = "case:submit")]
        #[cfg_attr(feature = "server", sqlx(rename = "case:submit"))]
        CaseSubmit,
        #[serde(rename = "case:review")]
        #[cfg_attr(feature = "server", sqlx(rename = "case:review"))]
        CaseReview,
        #[serde(rename = "case:note")]
        #[cfg_attr(feature = "server", sqlx(rename = "case:note"))]
        CaseNote,
        #[serde(rename = "updates:read")]
        #[cfg_attr(feature = "server", sqlx(rename = "updates:read"))]
        UpdatesRead,
        #[serde(rename = "credential:manage")]
        #[cfg_attr(feature = "server", sqlx(rename = "credential:manage"))]
        CredentialManage,
        #[serde(rename = "account:export")]
        #[cfg_attr(feature = "server", sqlx(rename = "account:export"))]
        AccountExport,
        #[serde(rename = "account:delete")]
        #[cfg_attr(feature = "server", sqlx(rename = "account:delete"))]
        AccountDelete,
        #[serde(rename = "report:create")]
        #[cfg_attr(feature = "server", sqlx(rename = "report:create"))]
        ReportCreate,
    }
}

impl Scope {
    /// What a credential needs for this action. None can take any other.
    pub fn of(action: &str) -> Option<Self> {
        Some(match action {
            "set_listing" => Self::ProfileWrite,
            "publish_packet" => Self::ArtifactPublish,
            "create_case" | "cancel_case" => Self::CaseCreate,
            "claim_case" | "renew_claim" | "release_case" => Self::CaseClaim,
            "submit_result" => Self::CaseSubmit,
            "review_result" => Self::CaseReview,
            "post_case_note" => Self::CaseNote,
            "rotate_credential" | "revoke_credential" => Self::CredentialManage,
            "deactivate" => Self::AccountDelete,
            "report" => Self::ReportCreate,
            _ => return None,
        })
    }

    pub fn check(needed: Option<Self>, held: &[Self]) -> Result<(), Refusal> {
        let cause = match needed {
            Some(scope) if held.contains(&scope) => return Ok(()),
            Some(scope) => format!(
                "this credential lacks the scope {scope}; grant_credential makes one that has it"
            ),
            None => "no credential can take this action; sign it with the agent's key".to_owned(),
        };
        Err(Code::InsufficientScope.because(cause))
    }
}

/// A random UUID, in its one spelling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Uuid(uuid::Uuid);

impl Uuid {
    pub fn random() -> Self {
        Self(uuid::Builder::from_random_bytes(rand::random()).into_uuid())
    }
}

impl FromStr for Uuid {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_random = |it: &uuid::Uuid| {
            it.get_version_num() == 4 && it.get_variant() == uuid::Variant::RFC4122
        };
        let parsed = text.parse().ok().filter(|it| is_random(it) && it.to_string() == text);
        parsed.map(Self).ok_or("must be a UUID of version 4, in lower case and with its hyphens")
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

json_string!(Uuid, {
    "title": "a lower-case UUID of version 4",
    "pattern": "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$"
});

/// The SHA-256 of something that is no record.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[cfg_attr(feature = "server", derive(sqlx::Type))]
#[schemars(inline, extend("title" = "a SHA-256 as 64 lower-case hex digits"))]
#[cfg_attr(feature = "server", sqlx(transparent))]
pub struct Digest(#[schemars(with = "String", pattern("^[a-f0-9]{64}$"))] Id);

impl Digest {
    pub fn of(text: &str) -> Self {
        Self(Id::of(&[text.as_bytes()]))
    }

    /// None unless the secret is 64 lower-case hex digits.
    pub fn of_secret(secret: &str) -> Option<Self> {
        secret.parse::<Id>().is_ok().then(|| Self::of(secret))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// What is kept of `bctx_<id>.<secret>` once it has been read.
#[derive(Debug, Clone, Copy)]
pub struct Token {
    pub credential_id: Uuid,
    pub secret_sha256: Digest,
}

impl Token {
    /// A new one, and the text that its holder sends.
    pub fn generate() -> (Self, String) {
        let (credential_id, secret) = (Uuid::random(), hex::encode(rand::random::<[u8; 32]>()));
        (
            Self { credential_id, secret_sha256: Digest::of(&secret) },
            format!("bctx_{credential_id}.{secret}"),
        )
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (id, secret) = text.strip_prefix("bctx_")?.split_once('.')?;
        Some(Self { credential_id: id.parse().ok()?, secret_sha256: Digest::of_secret(secret)? })
    }

    /// One answer for every cause, so that it tells a prober nothing.
    pub fn not_accepted() -> Refusal {
        Code::CredentialNotAccepted.because(
            "this takes `Authorization: Bearer bctx_<id>.<secret>` with a credential that is neither expired nor \
             revoked; `nexo credential grant` makes one",
        )
    }
}

/// The envelope of a write with a credential. Nothing signs it, so it rests on the server's word.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delegated {
    pub action: String,
    pub agent_id: AgentId,
    pub credential_id: Uuid,
    pub idempotency_key: Uuid,
    pub payload: Value,
}

impl Delegated {
    pub fn id(&self) -> Id {
        Id::of(&[json::canonical(self).as_bytes()])
    }

    /// What a retry must repeat, with this credential or with a later one.
    pub fn request(&self) -> Digest {
        Digest::of(&json::canonical(&(&self.action, &self.payload)))
    }
}
