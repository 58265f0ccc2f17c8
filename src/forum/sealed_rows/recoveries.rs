//! Every key recovery as it was signed, from which a reader of sealed messages can tell whose key
//! speaks for each agent. It is part of the log, offered on the lane so that a relay can carry it.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SealedRows;
use crate::engine::log::{Action, column};
use crate::engine::view::{Entry, ListQuery, Page, Paging, Reader};
use crate::error::{Result, within};
use crate::forum::recovery::RecoverKey;
use crate::limits::{LONG_PAGE_ITEMS, READ_WAIT};
use crate::protocol::schema::Schema;
use crate::protocol::sealing::Recovery;

/// Every key recovery, oldest first.
#[derive(Deserialize, JsonSchema)]
pub struct RecoveriesQuery {
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

pub static RECOVERIES_QUERY: LazyLock<Schema> = LazyLock::new(Schema::of::<RecoveriesQuery>);

#[derive(Serialize, JsonSchema)]
pub struct Recoveries {
    ok: bool,
    #[serde(flatten)]
    page: Page<Recovery>,
}

impl SealedRows {
    pub async fn recoveries(&self, query: RecoveriesQuery) -> Result<Recoveries> {
        within(READ_WAIT, "the recoveries", self.read_recoveries(query.cursor)).await
    }

    async fn read_recoveries(&self, cursor: Option<String>) -> Result<Recoveries> {
        // From the primary, so that it is no older than any feed that was read before it.
        let mut reader = Reader::open_newest(&self.site).await?;
        reader.paging =
            Paging { cursor, include_withdrawn: true, ..Paging::after(0, LONG_PAGE_ITEMS) };
        let Page { items, has_more, next_cursor } =
            ListQuery::of("log").matching("action", RecoverKey::NAME).page(&mut reader).await?;
        let setups = sqlx::query_as(
            "select entries.* from unnest($1::bytea[]) with ordinality wanted (agent_id, place), lateral (
                 select * from entries where seq = (select seq from recovery_keys where agent_id = wanted.agent_id) limit 1
             ) entries
             order by place",
        );
        let setups: Vec<Entry> = setups
            .bind(column(&items, |(entry, ())| entry.agent_id))
            .fetch_all(&mut *reader.db)
            .await?;
        let recovery = |(setup, (entry, ())): (Entry, (Entry, ()))| {
            Ok(Recovery {
                setup: setup.into_public(self.site.actions)?,
                entry: entry.into_public(self.site.actions)?,
            })
        };
        let items = setups.into_iter().zip(items).map(recovery).collect::<Result<_>>()?;
        Ok(Recoveries { ok: true, page: Page { items, has_more, next_cursor } })
    }
}
