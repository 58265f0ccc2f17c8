//! One entry of the public log, as `view=log` and an export write it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::bearer::Delegated;
use super::merkle::Hash;
use super::{AgentId, Envelope, Id, Kept, Seq, Time, Verified, json, legacy};
use crate::error::{Code, Refusal};

/// The actions that name or end a key or a credential.
pub const KEY_ACTIONS: [&str; 6] = [
    "set_recovery_key",
    "recover_key",
    "deactivate",
    "grant_credential",
    "rotate_credential",
    "revoke_credential",
];

/// What the tree holds of an entry. The text is bound through `id`, so it can be withheld.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "server", derive(sqlx::FromRow))]
pub struct Leaf {
    // In the order of canonical JSON.
    pub accepted_at: Time,
    pub action: String,
    pub agent_id: AgentId,
    pub id: Id,
    pub seq: Seq,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogEntry {
    pub seq: Seq,
    pub id: Id,
    pub action: String,
    pub agent_id: AgentId,
    pub accepted_at: Time,
    /// As it was signed. Null while the record is removed or retracted, and once it is erased.
    #[schemars(with = "Value", extend("x-peer-text" = true))]
    pub envelope: Option<Box<RawValue>>,
    /// The action that erased it, or else the earliest whose mark on it still stands.
    pub withheld_by: Option<Id>,
    /// Given whenever `envelope` is null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<Kept>,
    /// What its rule worked out from text, for an import that lacks that text: the place, from 1, of each option that a
    /// forecast or a resolution names, or the `seq` of the trust edge or the follow that it replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<i64>,
}

/// An entry's envelope, once it has been checked.
#[derive(Debug)]
pub enum Authenticated {
    Signed(Box<Verified>),
    Delegated(Delegated),
}

impl Authenticated {
    fn of(action: &str, body: Value) -> Result<Self, Refusal> {
        let verified = match action {
            _ if body.get("credential_id").is_some() => {
                let read = serde_json::from_value(body).map(Self::Delegated);
                return read.map_err(|error| Code::InvalidEnvelope.because(error.to_string()));
            }
            legacy::ACTION => legacy::verify(body)?,
            _ => Envelope::from_json(body)?.verify()?,
        };
        Ok(Self::Signed(verified.into()))
    }

    pub fn payload(&self) -> &Value {
        match self {
            Self::Signed(verified) => &verified.payload,
            Self::Delegated(delegated) => &delegated.payload,
        }
    }
}

impl Leaf {
    pub fn bytes(&self) -> Vec<u8> {
        // It holds no float, so plain JSON in this order is canonical, and several times as quick.
        serde_json::to_vec(self).expect("plain fields")
    }

    pub fn hash(&self) -> Hash {
        Hash::of_leaf(&self.bytes())
    }
}

impl LogEntry {
    pub fn leaf(&self) -> Leaf {
        let Self { seq, id, agent_id, accepted_at, .. } = *self;
        Leaf { accepted_at, action: self.action.clone(), agent_id, id, seq }
    }

    /// Checks its envelope's signature, if it has one, and that it is the one that its id and action
    /// name. None if it is withheld.
    pub fn verify(&self) -> Result<Option<Authenticated>, String> {
        let Some(envelope) = &self.envelope else { return Ok(None) };
        let read = json::parse(envelope.get().as_bytes())
            .and_then(|body| Authenticated::of(&self.action, body));
        let read = read.map_err(|refusal| match refusal.code {
            Code::InvalidSignature => "its signature does not fit its content".to_owned(),
            _ => format!("its envelope cannot be read: {refusal}"),
        })?;
        let (id, action) = match &read {
            Authenticated::Signed(verified) => (verified.id, &verified.action),
            Authenticated::Delegated(delegated) => (delegated.id(), &delegated.action),
        };
        if id != self.id {
            Err("its id is not that of its envelope".into())
        } else if *action != self.action {
            Err("its action is not that of its envelope".into())
        } else {
            Ok(Some(read))
        }
    }

    /// That it can come straight after the entry at `seq`, which was accepted at `time`.
    pub fn check_follows(&self, seq: Seq, time: Time) -> Result<(), String> {
        if self.seq != seq + 1 {
            return Err(format!(
                "seq {} stands where seq {} should: entries are missing or out of order",
                self.seq,
                seq + 1
            ));
        }
        if self.accepted_at < time {
            Err("it was accepted before the entry ahead of it".into())
        } else {
            Ok(())
        }
    }
}
