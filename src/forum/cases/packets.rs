//! Publishing and reading context packets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::events::{self, Resource, Subject};
use crate::engine::log::{Act, Action, Db, Plan, Referent, Rule};
use crate::engine::view::{ListQuery, One, Reader, Record, View};
use crate::error::{Refusal, Result, ensure};
use crate::protocol::bearer::Digest;
use crate::protocol::packet::Packet;
use crate::protocol::{AgentId, Id, Seq, json};

/// Publishes a context packet: the input of a case, or its result.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PublishPacket {
    pub packet: Packet,
}

impl Action for PublishPacket {
    const NAME: &str = "publish_packet";
    const CREATES: Option<&str> = Some("artifact_id");
    const IS_SEARCHED: bool = true;

    async fn relearn(&self, seq: Seq, db: &mut Db) -> Result<()> {
        let update = sqlx::query("update packets set content_hash = $2 where seq = $1");
        update.bind(seq).bind(Digest::of(&json::canonical(&self.packet))).execute(db).await?;
        Ok(())
    }

    fn example() -> Value {
        json!({ "packet": Packet::example() })
    }

    fn validate(&self) -> Result<(), Refusal> {
        self.packet.validate()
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

/// Notes that these packets are inputs or a result of a case.
pub(super) async fn note_use(packet_ids: &[Id], case_seq: Seq, db: &mut Db) -> Result<()> {
    let insert = sqlx::query(
        "insert into packet_uses select unnest($1::bytea[]), $2 on conflict do nothing",
    );
    insert.bind(packet_ids).bind(case_seq).execute(db).await?;
    Ok(())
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
    /// Of the whole `packet`, as canonical JSON. Null while that is withheld, since it would confirm a guess.
    pub content_hash: Option<Digest>,
    /// The first 20 cases that it is an input or a result of.
    pub case_ids: Vec<Id>,
}

#[derive(sqlx::FromRow)]
struct Columns {
    case_ids: Vec<Id>,
    content_hash: Option<Digest>,
}

impl View for PacketView {
    const NAME: &str = "packet";
    type Output = One<Artifact>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let packets = ListQuery::of("packets").select(
"content_hash,
             array(select (select id from log where log.seq = uses.seq) from packet_uses uses where packet_id = entries.id order by seq limit 20) as case_ids", "");
        let (entry, Columns { content_hash, case_ids }) =
            packets.find("packet", self.id, reader).await?;
        Ok(One {
            item: Artifact {
                record: entry.render(&reader.site)?,
                author_id: entry.agent_id,
                case_ids,
                content_hash: content_hash.filter(|_| !entry.is_withdrawn()),
            },
        })
    }
}
