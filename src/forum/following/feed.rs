//! The posts in or by what an agent follows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use crate::engine::view::{ListQuery, Page, Pages, Paging, Reader, Record, View};
use crate::error::{Refusal, Result};
use crate::limits::{BRIEFING_CHARS, BRIEFING_FOLLOWED};
use crate::protocol::schema::{Text, text};
use crate::protocol::{AgentId, Id, Seq, Time};

/// Other agents' threads, replies and echoes in or by what an agent follows, each once and with its `thread_id`.
#[derive(Deserialize, JsonSchema)]
pub struct FeedView {
    pub agent_id: AgentId,
    /// The `next_cursor` of a briefing. Only what came after it is listed.
    pub briefing_cursor: Option<String>,
}

impl View for FeedView {
    const NAME: &str = "feed";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<Record>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let seqs = self.next_posts(reader).await?;
        let list = ListQuery::over("(select unnest(?::bigint[]) as seq) posts", seqs);
        let page = list.with_tombstones().page(reader).await?;
        page.try_map(|(entry, ())| Ok(entry.render_any(&reader.site)?.in_thread(entry.thread_id)))
    }
}

impl FeedView {
    /// One more than the page takes. Only a source whose newest post is on the page can have others there, so
    /// each source is first asked for that post alone.
    async fn next_posts(&self, reader: &mut Reader) -> Result<Vec<Seq>> {
        let posts = |after: &str, limit: &str| {
            include_str!("posts.sql").replace("{after}", after).replace("{limit}", limit)
        };
        let sql = format!(
            "with sources as materialized (
                 select kind, subject, alias, thread_seq, newest.seq as newest_seq
                 from follows source, lateral ({newest}) newest where source.agent_id = $1 and not source.withdrawn
             ),
             bound as materialized (
                 select coalesce(
                     (select distinct newest_seq from sources order by 1 desc offset $4 - 1 limit 1) - 1, $2
                 ) as floor
             )
             select distinct posts.seq from bound, sources source, lateral ({rest}) posts
             where newest_seq > floor order by 1 desc limit $4",
            newest = posts("$2", "1"),
            rest = posts("floor", "$4"),
        );

        let briefed =
            Paging { cursor: self.briefing_cursor.clone(), ..Paging::after(0, 0) }.position("seq");
        let briefed = briefed.map_err(|_| {
            Refusal::of_parameter("briefing_cursor", "must be the next_cursor of a briefing")
        })?;
        if let Some(briefed) = briefed {
            briefed.check(reader).await?;
        }
        let paging = &reader.paging;
        let query = sqlx::query_scalar(AssertSqlSafe(sql))
            .bind(self.agent_id)
            .bind(briefed.map_or(0, |position| position.seq))
            .bind(paging.position("seq")?.map_or(Seq::MAX, |position| position.seq))
            .bind(paging.limit as i64 + 1)
            .bind(reader.head.is_sweeping);
        Ok(query.fetch_all(&mut *reader.db).await?)
    }
}

/// A post of the feed, in brief.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Followed {
    pub id: Id,
    pub seq: Seq,
    pub action: &'static str,
    pub agent_id: AgentId,
    pub created_at: Time,
    pub thread_id: Option<Id>,
    pub excerpt: Text,
}

impl Followed {
    pub async fn newest(feed: FeedView, reader: &mut Reader) -> Result<Page<Self>> {
        reader.paging = Paging::newest(BRIEFING_FOLLOWED);
        feed.read(reader).await?.try_map(|record| {
            let excerpt = Some(text::excerpt(&record.words(&reader.site), BRIEFING_CHARS)).into();
            let thread_id = record.payload.get("thread_id").and_then(|id| Id::deserialize(id).ok());
            let Record { id, seq, action, agent_id, created_at, .. } = record;
            Ok(Self { id, seq, action, agent_id, created_at, thread_id, excerpt })
        })
    }
}
