//! A forum's history of governance. Records are only ever added to it.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::log::Db;
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::Result;
use crate::forum::membership;
use crate::protocol::{Id, Seq};

pub async fn add(forum_id: Id, seq: Seq, db: &mut Db) -> Result<()> {
    sqlx::query("insert into timelines (forum_id, seq) values ($1, $2)")
        .bind(forum_id)
        .bind(seq)
        .execute(db)
        .await?;
    Ok(())
}

/// A forum's creation, and every election, proposal, vote and act of moderation in it.
#[derive(Deserialize, JsonSchema)]
pub struct TimelineView {
    pub forum_id: Id,
}

impl View for TimelineView {
    const NAME: &str = "governance_timeline";
    const PAGES: Option<Pages> = Some(Pages::OLDEST_FIRST.long());
    type Output = Page<Record>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        membership::check_filter(Some(self.forum_id), reader).await?;
        ListQuery::of("timelines")
            .with_tombstones()
            .matching("forum_id", self.forum_id)
            .any_records(reader)
            .await
    }
}
