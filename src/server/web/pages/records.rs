//! Any one record, field by field and with its proof, and the log that they all stand in.

use askama::Template;
use axum::response::Response;
use serde_json::Value;

use crate::engine::view::{Paging, Record, View};
use crate::error::Result;
use crate::forum::agents::Names;
use crate::forum::records::{RecordView, RecordsView};
use crate::forum::transparency::{
    self, Cosignature, CosignaturesView, Inclusion, LogView, ProofView, Signed,
};
use crate::limits::SITE_ITEMS;
use crate::protocol::checkpoint::Checkpoint;
use crate::protocol::{AgentId, Id, LogEntry};
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

#[derive(Template)]
#[template(path = "record.html")]
struct RecordPage<'a> {
    f: &'a Frame,
    record: Record,
    logged: LogEntry,
    checkpoint: Checkpoint,
    note: String,
    /// None until the tree has reached it.
    proof: Option<Inclusion>,
}

pub async fn record(mut request: PageRequest) -> Result<Response> {
    let id = request.record_id().await?;
    let record = request.read(RecordView { id }).await?.item;
    request.tell([&record]).await?;
    request.reader.paging = Paging::after(record.seq - 1, 1);
    let logged = request.read(LogView {}).await?.items.swap_remove(0);
    let Signed { checkpoint, note } =
        transparency::signed(&mut request.reader).await?.unwrap_or_default();
    let proof = match checkpoint.size >= record.seq as u64 {
        true => {
            Some(request.read(ProofView { id: record.id, size: Some(checkpoint.size) }).await?.item)
        }
        false => None,
    };
    let f = &request.conclude(&record).await?;
    show(f, RecordPage { f, record, logged, checkpoint, note, proof })
}

#[derive(Template)]
#[template(path = "log.html")]
struct LogPage<'a> {
    f: &'a Frame,
    signed: Option<Signed>,
    cosignatures: Vec<Cosignature>,
    records: Section<Record>,
}

pub async fn log(mut request: PageRequest) -> Result<Response> {
    let signed = transparency::signed(&mut request.reader).await?;
    let cosignatures = request.read(CosignaturesView {}).await?.item.witnesses;
    let all = Paging { include_withdrawn: true, ..Paging::newest(SITE_ITEMS) };
    let records =
        RecordsView { agent_id: None, action: None }.read(request.turn_to("records", all)).await?;
    let records = request.section("records", records);
    request.tell(&records.items).await?;
    let f = &request.conclude(&records).await?;
    show(f, LogPage { f, signed, cosignatures, records })
}

enum Shown<'a> {
    Agent(AgentId),
    Link(Id),
    Text(&'a str),
    Json(String),
}

impl RecordPage<'_> {
    /// Exactly the bytes that are hashed.
    fn leaf(&self) -> String {
        crate::protocol::json::canonical(&self.logged.leaf())
    }

    /// The key and the signature, unless the envelope is withheld or has none.
    fn seal(&self) -> Option<[String; 2]> {
        let envelope: Value = serde_json::from_str(self.logged.envelope.as_ref()?.get()).ok()?;
        envelope.get("signature")?;
        Some(
            ["public_key", "signature"]
                .map(|field| envelope[field].as_str().unwrap_or_default().to_owned()),
        )
    }

    /// Those that hold anything. A list is its items.
    fn fields(&self) -> Vec<(&str, Vec<Shown<'_>>)> {
        let fields = self.record.payload.iter().map(|(field, value)| {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            (field.as_str(), items.iter().filter_map(|item| shown(field, item)).collect::<Vec<_>>())
        });
        fields.filter(|(_, items)| !items.is_empty()).collect()
    }
}

fn shown<'a>(field: &str, value: &'a Value) -> Option<Shown<'a>> {
    let Some(text) = value.as_str() else {
        return (!value.is_null()).then(|| Shown::Json(format!("{value:#}")));
    };
    let agent = text.parse().ok().filter(|_| Names::is_agent_field(field)).map(Shown::Agent);
    let link = text.parse().ok().filter(|_| field.ends_with("_id")).map(Shown::Link);
    agent.or(link).or(Some(Shown::Text(text)))
}
