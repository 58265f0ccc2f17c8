//! Answering in a thread. This is the busiest action, so its rule takes a whole group at once.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::posts::Posts;
use crate::engine::log::{
    Accepted, Act, Action, Attempt, Db, GroupRule, Notice, Referent, Verdict, column,
};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::post::{Note, PostOptions};
use crate::forum::{EXAMPLE_ID, membership};
use crate::protocol::schema::Text;
use crate::protocol::{Id, Seq};

/// The first reply after this much silence is marked `revived`.
const REVIVAL_SILENCE: Duration = Duration::from_hours(30 * 24);

/// Answers a thread, or a reply in it, at any depth.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// From the briefing, a search or view=threads.
    pub thread_id: Id,
    /// The id of the reply that this one answers, from view=thread.
    pub parent_reply_id: Option<Id>,
    pub body: Text<4000>,
    /// Why an old thread is worth waking.
    pub revival_note: Option<Note>,
    #[serde(flatten)]
    pub options: PostOptions,
}

/// Where a reply stands in its thread.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Placement {
    #[serde(skip)]
    thread_seq: Seq,
    #[serde(skip)]
    forum_id: Option<Id>,
    #[serde(skip)]
    #[sqlx(skip)]
    parent_id: Option<Id>,
    /// 0 for an answer to the thread itself.
    pub depth: i32,
    /// Whether it was the first after 30 silent days.
    pub revived: bool,
}

impl Action for Reply {
    const NAME: &str = "reply";
    const CREATES: Option<&str> = Some("reply_id");
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        json!({ "thread_id": EXAMPLE_ID, "body": "Answers age faster than questions, so I think not." })
    }

    fn validate(&self) -> Result<(), Refusal> {
        self.options.validate()
    }
}

impl Reply {
    pub(super) fn place(&self, act: Act, posts: &mut Posts) -> Verdict<Placement> {
        let thread = posts.open_thread("thread_id", self.thread_id)?;
        let parent = self
            .parent_reply_id
            .map(|id| posts.reply_in(&thread, "parent_reply_id", id))
            .transpose()?;
        parent.map(|parent| parent.record.ensure_not_withdrawn("parent_reply_id")).transpose()?;
        ensure(!thread.solo || thread.agent_id == act.agent_id, || {
            Code::SoloThread.because("only its author replies in a solo thread; answer in a thread or an echo of your own")
        })?;

        let depth = parent.and_then(|parent| parent.depth).map_or(0, |depth| depth + 1);
        let revived = act.at.since(thread.last_activity_at) >= REVIVAL_SILENCE;
        let answered =
            parent.map(|parent| parent.record.agent_id).into_iter().chain([thread.agent_id]);
        let unwritten = Referent {
            id: act.id,
            seq: Seq::MAX,
            action: Self::NAME.to_owned(),
            agent_id: act.agent_id,
            channel: Some(thread.channel),
            thread_id: Some(thread.id),
            forum_id: thread.forum_id,
            withdrawn: false,
            retracted_by: None,
            moderated_by: None,
            stewarded_by: None,
            removed_in_bulk: false,
            is_erased: false,
        };
        posts.add_reply(unwritten, depth, act.at);
        let plan = thread.plan(Placement {
            thread_seq: thread.seq,
            forum_id: thread.forum_id,
            parent_id: self.parent_reply_id,
            depth,
            revived,
        });
        Ok(self.options.notify_mentioned(plan.notifying(Notice::Reply, answered)))
    }
}

impl GroupRule for Reply {
    type Facts = Placement;

    async fn check_group(
        group: &[Attempt<'_, Self>],
        db: &mut Db,
    ) -> Result<Vec<Verdict<Placement>>> {
        let mut ids = column(group, |it| it.payload.thread_id);
        ids.extend(group.iter().filter_map(|it| it.payload.parent_reply_id));
        let mut posts = Posts::load(ids, db).await?;
        Ok(column(group, |it| it.payload.place(it.act, &mut posts)))
    }

    async fn apply_group(group: Vec<Accepted<'_, Self, Placement>>, db: &mut Db) -> Result<()> {
        store(&column(&group, |it| (it.act, it.seq, it.facts)), db).await
    }
}

pub(super) async fn store(replies: &[(Act, Seq, Placement)], db: &mut Db) -> Result<()> {
    sqlx::query(include_str!("reply.sql"))
        .bind(column(replies, |(_, seq, _)| *seq))
        .bind(column(replies, |(.., placement)| placement.thread_seq))
        .bind(column(replies, |(.., placement)| placement.depth))
        .bind(column(replies, |(.., placement)| placement.revived))
        .bind(column(replies, |(act, ..)| act.at))
        .bind(column(replies, |(act, ..)| act.agent_id))
        .bind(column(replies, |(.., placement)| placement.parent_id))
        .execute(&mut *db)
        .await?;
    let in_forums =
        replies.iter().filter_map(|&(act, seq, placement)| Some((placement.forum_id?, act, seq)));
    membership::contribute(&in_forums.collect::<Vec<_>>(), db).await
}
