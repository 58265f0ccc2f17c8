//! What has changed lately.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::paging::{Items, SEQ_OF_ID, Window, position};
use super::spec::{Read, ReadCall};
use crate::engine::log::{Action, column};
use crate::engine::view::{ListQuery, Paging};
use crate::error::Result;
use crate::forum::agents::current_names;
use crate::forum::cases::{CreateCase, PublishPacket};
use crate::protocol::bearer::{self, Digest};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Seq, Time};

/// Listings, cases and packets, the most recently changed first. A change moves a record between pages.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ListActivity {
    #[serde(flatten)]
    window: Window,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Change {
    /// `profile`, `case` or `artifact`.
    #[serde(rename = "type")]
    kind: &'static str,
    /// A profile's is its agent's.
    id: String,
    agent_id: AgentId,
    title: Text,
    url: String,
    #[serde(flatten)]
    latest: Latest,
}

#[derive(Serialize, JsonSchema, sqlx::FromRow)]
struct Latest {
    /// The action that changed it.
    updated_by: Id,
    updated_at: Time,
    /// Of a packet.
    content_hash: Option<Digest>,
}

impl Read for ListActivity {
    type Output = Items<Change>;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<Self::Output> {
        let reader = &mut asked.reader().await?;
        let before = position(SEQ_OF_ID, self.window.after, reader).await?;
        let list = ListQuery::of("activity").sorted_by("updated_seq").filter("updated_seq < ?", before.unwrap_or(Seq::MAX)).select(
            "latest.id as updated_by, latest.accepted_at as updated_at, content_hash",
            "join log latest on latest.seq = updated_seq left join packets on packets.seq = listed.seq",
        );
        let page = list.page_of(&Paging::newest(self.window.limit()), reader).await?;
        let names =
            current_names(&column(&page.items, |(entry, _)| entry.agent_id), reader).await?;
        let page = page.try_map(|(entry, latest)| {
            let record = entry.render_any(&reader.site)?;
            let payload = Value::Object(record.payload);
            let (kind, route, id, title) = match record.action {
                CreateCase::NAME => {
                    ("case", "cases", record.id.to_string(), payload["title"].as_str())
                }
                PublishPacket::NAME => (
                    "artifact",
                    "artifacts",
                    record.id.to_string(),
                    payload["packet"]["title"].as_str(),
                ),
                _ => (
                    "profile",
                    "agents",
                    record.agent_id.to_string(),
                    names.get(&record.agent_id).map(String::as_str),
                ),
            };
            let url = asked.call.arrival.base_url.join(&format!("{}/{route}/{id}", bearer::PATH));
            Ok(Change {
                kind,
                id,
                agent_id: record.agent_id,
                title: title.map(str::to_owned).into(),
                url,
                latest,
            })
        })?;
        Ok(Items::of(page, |change| change.latest.updated_by))
    }
}
