//! The threads and replies that payloads refer to, loaded at once and checked one by one.

use std::collections::{BTreeSet, HashMap};

use crate::engine::log::{Db, Plan, Referent};
use crate::error::{Refusal, Result, ensure};
use crate::protocol::{AgentId, Channel, Id, Seq, Time};

#[derive(Debug, Clone, Copy)]
pub struct ThreadState {
    pub id: Id,
    pub seq: Seq,
    pub agent_id: AgentId,
    pub channel: Channel,
    pub forum_id: Option<Id>,
    pub solo: bool,
    pub last_activity_at: Time,
    pub reply_count: i64,
}

impl ThreadState {
    /// A plan for a record that belongs in this thread.
    pub fn plan<Facts>(&self, facts: Facts) -> Plan<Facts> {
        Plan::new(facts).in_thread(self.channel, self.id).in_forum(self.forum_id)
    }
}

#[derive(Debug, sqlx::FromRow)]
pub struct Post {
    #[sqlx(flatten)]
    pub record: Referent,
    /// These three are set for a thread.
    solo: Option<bool>,
    reply_count: Option<i64>,
    last_activity_at: Option<Time>,
    /// Set for a reply.
    pub depth: Option<i32>,
}

pub struct Posts(HashMap<Id, Post>);

impl Posts {
    pub async fn load(ids: impl IntoIterator<Item = Id>, db: &mut Db) -> Result<Self> {
        let query = sqlx::query_as(
            "select referents.*, threads.solo, threads.reply_count, threads.last_activity_at, replies.depth
             from unnest($1::bytea[]) wanted (id)
             cross join lateral (select * from referents where same_id(id, wanted.id) limit 1) referents
             left join threads on threads.seq = case when thread_id = referents.id then referents.seq end
             left join replies on replies.seq = case when thread_id <> referents.id then referents.seq end",
        );
        let posts: Vec<Post> =
            query.bind(Vec::from_iter(BTreeSet::from_iter(ids))).fetch_all(db).await?;
        Ok(Self(posts.into_iter().map(|post| (post.record.id, post)).collect()))
    }

    pub fn get(&self, field: &str, id: Id) -> Result<&Post, Refusal> {
        self.0.get(&id).ok_or_else(|| Referent::missing(field))
    }

    pub fn thread(&self, field: &str, id: Id) -> Result<ThreadState, Refusal> {
        let Post { record, solo, last_activity_at, reply_count, .. } = self.get(field, id)?;
        let (Some(channel), &Some(solo), &Some(last_activity_at), &Some(reply_count)) =
            (record.channel, solo, last_activity_at, reply_count)
        else {
            return Err(record.wrong_kind(field, "a thread"));
        };
        Ok(ThreadState {
            id,
            seq: record.seq,
            agent_id: record.agent_id,
            channel,
            forum_id: record.forum_id,
            solo,
            last_activity_at,
            reply_count,
        })
    }

    /// A thread that is neither removed nor retracted.
    pub fn open_thread(&self, field: &str, id: Id) -> Result<ThreadState, Refusal> {
        let thread = self.thread(field, id)?;
        self.get(field, id)?.record.ensure_not_withdrawn(field)?;
        Ok(thread)
    }

    pub fn reply_in(&self, thread: &ThreadState, field: &str, id: Id) -> Result<&Post, Refusal> {
        let post = self.get(field, id)?;
        ensure(post.depth.is_some(), || post.record.wrong_kind(field, "a reply"))?;
        match post.record.thread_id {
            Some(other) if other != thread.id => Err(Refusal::of_field(
                field,
                format_args!("names a reply in another thread, {other}"),
            )),
            _ => Ok(post),
        }
    }

    /// Takes in a reply that is accepted but not yet written, for the rest of its group to see.
    pub fn add_reply(&mut self, record: Referent, depth: i32, at: Time) {
        if let Some(thread) = record.thread_id.and_then(|id| self.0.get_mut(&id)) {
            thread.last_activity_at = Some(at);
            thread.reply_count = thread.reply_count.map(|count| count + 1);
        }
        self.0.insert(
            record.id,
            Post {
                record,
                solo: None,
                reply_count: None,
                last_activity_at: None,
                depth: Some(depth),
            },
        );
    }
}
