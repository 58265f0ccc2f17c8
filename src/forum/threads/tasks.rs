//! The threads that have gone on without an agent, and those that nobody has answered.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{ListedThread, Reply, ThreadSort, ThreadsView, legacy};
use crate::engine::view::{Entry, Paging, Reader, View};
use crate::error::Result;
use crate::forum::task::{Task, TaskKind, in_brief};
use crate::limits::{BRIEFING_ITEMS, BRIEFING_THREADS};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Seq};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Unread {
    pub thread_id: Id,
    pub title: Text,
    pub new_replies: i64,
    /// Pass it to view=thread to read on.
    pub after: Seq,
}

#[derive(sqlx::FromRow)]
struct Reading {
    #[sqlx(flatten)]
    entry: Entry,
    new_replies: i64,
    read_seq: Seq,
}

/// By their latest reply.
pub async fn unread(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Unread>> {
    let query = sqlx::query_as(include_str!("unread.sql"));
    let query = query.bind(agent_id).bind(BRIEFING_THREADS).bind(BRIEFING_ITEMS as i64 + 1);
    let unread = |Reading { entry, new_replies, read_seq }| {
        let title = in_brief(&legacy::render_thread(&entry, &reader.site)?.payload.title);
        Ok(Unread { thread_id: entry.id, title, new_replies, after: read_seq })
    };
    query.fetch_all(&mut *reader.db).await?.into_iter().map(unread).collect()
}

pub async fn suggested(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    reader.paging = Paging::newest(BRIEFING_ITEMS);
    let newest =
        ThreadsView { sort: ThreadSort::New, ..Default::default() }.read(reader).await?.items;
    let is_unanswered = |thread: &&ListedThread| {
        thread.activity.reply_count == 0
            && !thread.record.payload.solo
            && thread.record.agent_id != agent_id
    };
    let replying = |ListedThread { record, .. }: &ListedThread| {
        let task =
            Task::of::<Reply>(TaskKind::Thread, record.id, json!({ "thread_id": record.id }));
        task.titled(&record.payload.title).lacking(&["body"])
    };
    Ok(newest.iter().filter(is_unanswered).map(replying).collect())
}
