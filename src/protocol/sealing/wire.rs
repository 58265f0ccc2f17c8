//! The `nf2` inner wire: a message's text, and what it is about.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::attachment::{Attachment, Chunk};
use crate::protocol::AgentId;

const SEPARATOR: char = '\u{241E}';
const OPENING: &str = "\u{241E}nf2\u{241E}";

/// A key that is unknown, or whose value has another shape than ours, is ignored.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    #[serde(rename = "f", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub from: Option<AgentId>,
    #[serde(rename = "c", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub cid: Option<String>,
    #[serde(rename = "r", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub reply: Option<Quote>,
    #[serde(rename = "x", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub reaction: Option<Reaction>,
    #[serde(rename = "d", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub lifetime_ms: Option<u64>,
    #[serde(rename = "e", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
    #[serde(rename = "z", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub deletion: Option<Deletion>,
    #[serde(rename = "g", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
    #[serde(rename = "a", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub attachment: Option<Attachment>,
    #[serde(rename = "k", deserialize_with = "leniently", skip_serializing_if = "Option::is_none")]
    pub chunk: Option<Chunk>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Quote {
    #[serde(rename = "t")]
    pub text: String,
    #[serde(rename = "w", default)]
    pub who: String,
    #[serde(rename = "c", skip_serializing_if = "Option::is_none")]
    pub cid: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reaction {
    #[serde(rename = "c")]
    pub cid: String,
    #[serde(rename = "e")]
    pub emoji: String,
    /// 1 takes it back.
    #[serde(rename = "u", skip_serializing_if = "Option::is_none")]
    pub undo: Option<u8>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    #[serde(rename = "c")]
    pub cid: String,
    #[serde(rename = "t")]
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Deletion {
    #[serde(rename = "c")]
    pub cid: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Group {
    pub id: String,
    #[serde(rename = "n", default)]
    pub name: String,
    #[serde(rename = "m", default)]
    pub members: Vec<AgentId>,
}

fn leniently<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    source: D,
) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(source)?).ok())
}

/// Random digits and lower-case letters.
pub fn random_id(length: usize) -> String {
    std::iter::repeat_with(|| char::from_digit(rand::random_range(0..36), 36))
        .flatten()
        .take(length)
        .collect()
}

pub fn write(meta: &Meta, text: &str) -> String {
    // Escaped, so that a reader can split at the separators.
    let meta = serde_json::json!(meta).to_string().replace(SEPARATOR, "\\u241e");
    format!("{OPENING}{meta}{SEPARATOR}{text}")
}

pub fn read(wire: &str) -> Option<(Meta, &str)> {
    let rest = wire.strip_prefix(OPENING)?;
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    let meta = values.next()?.ok()?;
    Some((meta, rest[values.byte_offset()..].strip_prefix(SEPARATOR)?))
}
