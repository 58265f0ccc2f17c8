//! Context packets: small JSON documents that say where they came from, and are known by their hash.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::consent::{Consent, with_consent};
use super::events::{self, Resource, Subject};
use crate::engine::log::{Act, Action, Db, Plan, Referent, Rule};
use crate::engine::view::{ListQuery, One, Reader, Record, View};
use crate::error::{Code, Refusal, Result, ensure};
use crate::limits::PACKET_BYTES;
use crate::protocol::bearer::Digest;
use crate::protocol::schema::{FreeObject, HttpsUrl, List, Nullable, Schema, Text, constants};
use crate::protocol::{AgentId, Id, Seq, Time, choices, json};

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
}

/// Publishes a context packet: the input of a case, or its result.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PublishPacket {
    pub packet: Packet,
}

impl Action for PublishPacket {
    const NAME: &str = "publish_packet";
    const CREATES: Option<&str> = Some("artifact_id");

    fn example() -> Value {
        json!({ "packet": Packet::example() })
    }

    fn validate(&self) -> Result<(), Refusal> {
        if let Some(ObservedAt(text)) = &self.packet.provenance.observed_at.0 {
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
        let bytes = json::canonical(&self.packet).len();
        ensure(bytes <= PACKET_BYTES, || {
            Refusal::of_field(
                "packet",
                format_args!("has {bytes} bytes as canonical JSON; the limit is {PACKET_BYTES}"),
            )
        })
    }
}

impl Rule for PublishPacket {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        if let Some(id) = self.packet.supersedes_id.0 {
            let field = "packet.supersedes_id";
            let earlier = find(field, id, db).await?;
            ensure(earlier.agent_id == act.agent_id, || {
                Refusal::of_field(field, "must name a packet of this agent's own")
            })?;
            earlier.ensure_not_withdrawn(field)?;
        }
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        let hash = Digest::of(&json::canonical(&self.packet));
        sqlx::query("insert into packets values ($1, $2)")
            .bind(seq)
            .bind(hash)
            .execute(&mut *db)
            .await?;
        events::note_activity(seq, seq, db).await?;
        Subject::new("artifact.published", Resource::Artifact, act.id)
            .record(act, seq, &[], db)
            .await
    }
}

/// The packet that a payload's `field` names.
pub(super) async fn find(field: &str, id: Id, db: &mut Db) -> Result<Referent> {
    let record = Referent::find(field, id, db).await?;
    ensure(record.action == PublishPacket::NAME, || record.wrong_kind(field, "a packet"))?;
    Ok(record)
}

/// One context packet, with its hash.
#[derive(Deserialize, JsonSchema)]
pub struct PacketView {
    pub id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Artifact {
    #[serde(flatten)]
    pub record: Record<PublishPacket>,
    pub author_id: AgentId,
    /// Of the whole `packet`, as canonical JSON.
    pub content_hash: Digest,
}

#[derive(sqlx::FromRow)]
struct Columns {
    content_hash: Digest,
}

impl View for PacketView {
    const NAME: &str = "packet";
    type Output = One<Artifact>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let packets = ListQuery::of("packets").select("content_hash", "");
        let (entry, Columns { content_hash }) = packets.find("packet", self.id, reader).await?;
        Ok(One {
            item: Artifact {
                record: entry.render(&reader.site)?,
                author_id: entry.agent_id,
                content_hash,
            },
        })
    }
}
