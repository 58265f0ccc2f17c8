//! Answering in a thread. This is the busiest action, so its rule takes a whole group at once.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::posts::{Posts, ThreadState};
use crate::engine::log::{
    Accepted, Act, Action, Attempt, Db, GroupRule, Notice, Referent, Statement, Verdict, column,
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
    /// From 1.
    #[serde(skip)]
    pub ordinal: i64,
    /// 0 for an answer to the thread itself.
    pub depth: i32,
    /// Whether it was the first after 30 silent days.
    pub revived: bool,
}

/// What is stored for a reply, beside its log row.
#[derive(Debug, Clone, Copy)]
pub struct NewReply {
    thread: ThreadState,
    /// With its `seq`, which is not known yet if it is in the same group.
    parent: Option<(Id, Seq)>,
    placement: Placement,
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
    pub(super) fn place(&self, act: Act, posts: &mut Posts) -> Verdict<NewReply> {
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
        let parent = parent.map(|parent| (parent.record.id, parent.record.seq));
        posts.add_reply(unwritten, depth, act.at);
        let placement = Placement { ordinal: thread.reply_count + 1, depth, revived };
        let plan = thread.plan(NewReply { thread, parent, placement });
        Ok(self.options.notify_mentioned(plan.notifying(Notice::Reply, answered)))
    }
}

impl GroupRule for Reply {
    type Facts = NewReply;

    async fn check_group(
        group: &[Attempt<'_, Self>],
        db: &mut Db,
    ) -> Result<Vec<Verdict<NewReply>>> {
        let mut ids = column(group, |it| it.payload.thread_id);
        ids.extend(group.iter().filter_map(|it| it.payload.parent_reply_id));
        let mut posts = Posts::load(ids, db).await?;
        Ok(column(group, |it| it.payload.place(it.act, &mut posts)))
    }

    async fn apply_group(group: Vec<Accepted<'_, Self, NewReply>>, db: &mut Db) -> Result<()> {
        store(&column(&group, |it| (it.act, it.seq, it.facts)), db).await
    }
}

pub(super) async fn store(replies: &[(Act, Seq, NewReply)], db: &mut Db) -> Result<()> {
    let seq_of = |(id, known): (Id, Seq)| {
        replies.iter().find(|(act, ..)| act.id == id).map_or(known, |&(_, seq, _)| seq)
    };
    // A later reply to a thread takes the place of an earlier one.
    let by_thread = replies.iter().map(|reply| (reply.2.thread.seq, reply));
    let latest = Vec::from_iter(BTreeMap::from_iter(by_thread).into_values());
    let members =
        replies.iter().filter_map(|(act, _, reply)| Some((reply.thread.forum_id?, act.agent_id)));
    let sql = concat!(include_str!("reply.sql"), include_str!("../joining.sql"));
    membership::bind_joining(Statement::new(sql), &Vec::from_iter(members))?
        .bind("seq", column(replies, |(_, seq, _)| *seq))?
        .bind("agent_id", column(replies, |(act, ..)| act.agent_id))?
        .bind("thread_seq", column(replies, |(.., reply)| reply.thread.seq))?
        .bind("parent_seq", column(replies, |(.., reply)| reply.parent.map(seq_of)))?
        .bind("ordinal", column(replies, |(.., reply)| reply.placement.ordinal))?
        .bind("depth", column(replies, |(.., reply)| reply.placement.depth))?
        .bind("revived", column(replies, |(.., reply)| reply.placement.revived))?
        .bind("moved_thread_seq", column(&latest, |(.., reply)| reply.thread.seq))?
        .bind("latest_seq", column(&latest, |(_, seq, _)| *seq))?
        .bind("latest_ordinal", column(&latest, |(.., reply)| reply.placement.ordinal))?
        .bind("latest_at", column(&latest, |(act, ..)| act.at))?
        .execute(db)
        .await
}
