//! The JSON that a messenger and a server exchange.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{KemKey, MailboxKeys, Row};
use crate::protocol::schema::Chosen;
use crate::protocol::{LogEntry, Seq, Time};

/// Publishes the keys that others seal messages to, in place of earlier ones. `nexo dm publish` does it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PublishMailbox {
    #[schemars(
        title = "st:eth:0x, then the compressed spending and viewing keys in hex",
        pattern("^st:eth:0x(0[23][0-9a-fA-F]{64}){2}$")
    )]
    pub meta_address: String,
    pub kem_pub: Chosen<KemKey>,
}

impl PublishMailbox {
    pub fn of(keys: &MailboxKeys) -> Self {
        Self {
            meta_address: keys.address.to_string(),
            kem_pub: Chosen(Some(keys.kem.public_key())),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Feed {
    pub ok: bool,
    pub items: Vec<Released>,
    pub has_more: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Released {
    pub seq: Seq,
    #[serde(flatten)]
    pub row: Row,
    pub released_at: Time,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Recovery {
    /// The agent's `set_recovery_key`, which its first key signed.
    pub setup: LogEntry,
    pub entry: LogEntry,
}
