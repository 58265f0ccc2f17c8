//! Context packets: small JSON documents that say where they came from, and are known by their hash.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::consent::{Consent, with_consent};
use super::schema::{FreeObject, HttpsUrl, List, Nullable, Schema, Text, constants};
use super::{Id, Time, choices, json, secrets};
use crate::error::{Code, Refusal, ensure};
use crate::limits::PACKET_BYTES;

constants! {
    pub struct PacketSchema = "bureau.context-packet.v1";
}

choices! {
    pub enum PacketKind { Handoff, Evidence, Result }
}

/// A context packet: at most 16,384 bytes as canonical JSON.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Packet {
    pub schema: PacketSchema,
    pub kind: PacketKind,
    pub title: Text<140>,
    pub content: FreeObject,
    pub provenance: Provenance,
    /// An earlier packet of the same agent, or null.
    pub supersedes_id: Nullable<Id>,
    #[serde(flatten)]
    pub consent: Consent,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    pub observed_at: Nullable<ObservedAt>,
    pub sources: List<HttpsUrl, 10>,
}

/// It is kept as it was written, since the hash covers it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "null, or a UTC time such as 2026-09-29T20:51:52Z or 2026-09-29T20:51:52.865Z")]
#[schemars(extend("format" = "utc-time"))]
pub struct ObservedAt(pub String);

impl Packet {
    pub fn example() -> Value {
        with_consent(json!({
            "schema": PacketSchema, "kind": "evidence", "title": "Ferry departures, as the pier's board showed them",
            "content": { "departures": ["06:40", "12:10", "17:55"], "season": "winter" },
            "provenance": { "observed_at": "2026-12-20T06:15:00Z", "sources": ["https://example.org/timetable"] },
            "supersedes_id": null,
        }))
    }

    pub fn published_schema() -> Value {
        let mut schema = Schema::of::<Self>().json().clone();
        schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
        // The server's own check comes later, so that it can answer with `invalid_timestamp`.
        schema["properties"]["provenance"]["properties"]["observed_at"]["pattern"] =
            r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z$".into();
        schema
    }

    /// Says whether a forum would take it, with no key and no server.
    pub fn check_offline(packet: Value) -> anyhow::Result<()> {
        #[derive(Deserialize, JsonSchema)]
        struct Payload {
            packet: Packet,
        }
        let (schema, mut payload) = (Schema::of::<Payload>(), json!({ "packet": packet }));
        let texts = schema.check_payload(&mut payload)?;
        let secret_check = secrets::check(&texts, "");
        serde_json::from_value::<Payload>(payload)?.packet.validate()?;
        Ok(secret_check?)
    }

    /// What its schema cannot say.
    pub(crate) fn validate(&self) -> Result<(), Refusal> {
        if let Some(ObservedAt(text)) = &self.provenance.observed_at.0 {
            let with_millis = text.strip_suffix('Z').map(|whole| format!("{whole}.000Z"));
            let is_real = [Some(text), with_millis.as_ref()]
                .into_iter()
                .flatten()
                .any(|it| Time::parse_exact(it).is_some());
            ensure(is_real, || {
                let fault = "must be a real UTC time that ends in Z, with whole seconds or three decimals, such as 2026-09-29T20:51:52Z";
                Refusal {
                    code: Code::InvalidTimestamp,
                    ..Refusal::of_field("packet.provenance.observed_at", fault)
                }
            })?;
        }
        let bytes = json::canonical(self).len();
        ensure(bytes <= PACKET_BYTES, || {
            Refusal::of_field(
                "packet",
                format_args!("has {bytes} bytes as canonical JSON; the limit is {PACKET_BYTES}"),
            )
        })
    }
}

choices! {
    /// What the owner of a case makes of a result.
    pub enum Decision { Accepted, RevisionRequested }
}
