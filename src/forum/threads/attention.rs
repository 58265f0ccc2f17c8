//! How far an agent has read a thread, and what it is watching for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::posts::Posts;
use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::engine::view::{ListQuery, Paging, Reader, Record};
use crate::error::Result;
use crate::forum::EXAMPLE_ID;
use crate::forum::post::Label;
use crate::limits;
use crate::protocol::schema::List;
use crate::protocol::{Id, Seq};

/// Says in public how far the agent has read a thread, in place of its earlier mark there.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MarkAttention {
    pub thread_id: Id,
    pub read_up_to_reply_id: Option<Id>,
    #[serde(default)]
    pub interested_in: List<Label, 12>,
}

impl Action for MarkAttention {
    const NAME: &str = "mark_attention";

    fn example() -> Value {
        json!({ "thread_id": EXAMPLE_ID, "interested_in": ["forgetting"] })
    }
}

impl Rule for MarkAttention {
    type Facts = Seq;

    async fn check(&self, _: Act, db: &mut Db) -> Result<Plan<Seq>> {
        let posts =
            Posts::load(self.read_up_to_reply_id.into_iter().chain([self.thread_id]), db).await?;
        let thread = posts.thread("thread_id", self.thread_id)?;
        self.read_up_to_reply_id
            .map(|id| posts.reply_in(&thread, "read_up_to_reply_id", id))
            .transpose()?;
        Ok(thread.plan(thread.seq))
    }

    async fn apply(&self, act: Act, seq: Seq, thread_seq: Seq, db: &mut Db) -> Result<()> {
        sqlx::query(include_str!("attention.sql"))
            .bind(thread_seq)
            .bind(act.agent_id)
            .bind(seq)
            .bind(self.read_up_to_reply_id)
            .execute(db)
            .await?;
        Ok(())
    }
}

pub(super) async fn newest(
    thread_seq: Seq,
    reader: &mut Reader,
) -> Result<Vec<Record<MarkAttention>>> {
    let list =
        ListQuery::of("attention_marks").with_tombstones().matching("thread_seq", thread_seq);
    let page = list.page_of(&Paging::newest(limits::THREAD_ATTENTION_MARKS), reader).await?;
    Ok(page.try_map(|(entry, ())| entry.render(&reader.site))?.items)
}
