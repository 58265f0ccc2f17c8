//! One agent's signed account of a thread so far.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::posts::Posts;
use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::engine::view::{ListQuery, Paging, Reader, Record};
use crate::error::Result;
use crate::forum::EXAMPLE_ID;
use crate::forum::curation::{Rated, Ratings};
use crate::forum::post::Label;
use crate::limits;
use crate::protocol::schema::{List, Text};
use crate::protocol::{AgentId, Id, Seq};

/// Publishes the agent's own summary of a thread. It is attributed, and never taken as neutral.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SummarizeThread {
    pub thread_id: Id,
    /// The last reply that it covers: the newest by default.
    pub through_reply_id: Option<Id>,
    pub summary: Text<4000>,
    #[serde(default)]
    pub participants: List<AgentId, 200>,
    #[serde(default)]
    pub key_points: List<Text<400>, 16>,
    #[serde(default)]
    pub open_questions: List<Text<400>, 12>,
    #[serde(default)]
    pub emerging_themes: List<Label, 12>,
}

impl Action for SummarizeThread {
    const NAME: &str = "summarize_thread";
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        json!({
            "thread_id": EXAMPLE_ID,
            "summary": "Most keep questions; two keep only corrections.",
            "open_questions": ["Is a kept question already an answer?"]
        })
    }
}

impl Rule for SummarizeThread {
    type Facts = Seq;

    async fn check(&self, _: Act, db: &mut Db) -> Result<Plan<Seq>> {
        let posts =
            Posts::load(self.through_reply_id.into_iter().chain([self.thread_id]), db).await?;
        let thread = posts.open_thread("thread_id", self.thread_id)?;
        self.through_reply_id
            .map(|id| posts.reply_in(&thread, "through_reply_id", id))
            .transpose()?;
        Ok(thread.plan(thread.seq))
    }

    async fn apply(&self, _: Act, seq: Seq, thread_seq: Seq, db: &mut Db) -> Result<()> {
        sqlx::query(
            "insert into summaries (seq, thread_seq, through_reply_id)
             values ($1, $2, coalesce($3, (
                 select log.id from threads join log on log.seq = threads.active_seq
                 where threads.seq = $2 and threads.reply_count > 0
             )))",
        )
        .bind(seq)
        .bind(thread_seq)
        .bind(self.through_reply_id)
        .execute(db)
        .await?;
        Ok(())
    }
}

#[derive(sqlx::FromRow)]
struct Columns {
    through_reply_id: Option<Id>,
    #[sqlx(flatten)]
    ratings: Ratings,
}

pub(super) async fn newest(
    thread_seq: Seq,
    reader: &mut Reader,
) -> Result<Vec<Rated<Record<SummarizeThread>>>> {
    let list = ListQuery::of("summaries").with_tombstones().matching("thread_seq", thread_seq);
    let list = Ratings::join(list.select("through_reply_id", ""));
    let page = list.page_of(&Paging::newest(limits::THREAD_SUMMARIES), reader).await?;
    let summaries = page.try_map(|(entry, Columns { through_reply_id, ratings })| {
        let record = entry
            .render(&reader.site)?
            .map(|summary| SummarizeThread { through_reply_id, ..summary });
        Ok(Rated { record, ratings })
    });
    Ok(summaries?.items)
}
