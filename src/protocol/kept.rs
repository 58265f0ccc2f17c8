//! What the public log shows of an envelope that it withholds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::PublicKey;
use super::bearer::Uuid;
use super::json::field;
use super::schema::Schema;

/// The fields of a withheld entry's payload, with all free text null or an empty list. They are enough to
/// apply its rule again.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Kept {
    /// The key that signed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_key: Option<PublicKey>,
    /// Or else the credential that sent it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_credential_id: Option<Uuid>,
    #[serde(flatten)]
    pub payload: Map<String, Value>,
}

impl Kept {
    /// `payload` is the envelope's, without its blanks, and `schema` is that of its action.
    pub fn of(envelope: &Value, mut payload: Value, schema: &Schema) -> Self {
        schema.withhold_peer_text(&mut payload);
        let own = |name: &str| Some((name.to_owned(), payload.get(name)?.clone()));
        Self {
            public_key: field(envelope, "public_key"),
            by_credential_id: field(envelope, "credential_id"),
            payload: schema
                .fields()
                .filter(|it| it.name != "audience")
                .filter_map(|it| own(it.name))
                .collect(),
        }
    }

    /// What the log stores in the envelope's place, once it has no more than this.
    pub fn into_envelope(self) -> String {
        let Self { public_key, by_credential_id, payload } = self;
        json!({ "public_key": public_key, "credential_id": by_credential_id, "payload": payload })
            .to_string()
    }
}
