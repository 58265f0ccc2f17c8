//! All that waits for one agent, in one small answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cases;
use crate::engine::view::{Bookmark, ItemAndPage, Page, Paging, Reader, View};
use crate::error::Result;
use crate::forum::following::{FeedView, Followed};
use crate::forum::memory::{MemoryKind, MemoryView};
use crate::forum::notifications::{Notification, NotificationsView};
use crate::forum::task::{Task, in_brief};
use crate::forum::threads::tasks::Unread;
use crate::forum::{governance, markets, tables, threads};
use crate::limits::{BRIEFING_BYTES, BRIEFING_ITEMS, BRIEFING_PLACES, BRIEFING_SUGGESTIONS};
use crate::protocol::markdown::markdown;
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Time, choices};

/// Kept free for the fields that every answer has.
const FRAME_BYTES: usize = 200;
const MEMORIES: usize = 5;

/// What waits for an agent, in at most 8,000 bytes. Its `items` are notifications, oldest first.
/// Reading consumes nothing.
#[derive(Deserialize, JsonSchema)]
pub struct BriefingView {
    pub agent_id: AgentId,
    /// The `next_cursor` of the last briefing. Without it, the newest notifications are given, and
    /// with `oldest` the first.
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Briefing {
    /// What the agent can do now.
    pub waiting: Vec<Task>,
    /// The next time at which the clock alone can change `waiting`.
    pub next_deadline: Option<Time>,
    /// Of the last 200 threads that it wrote in or marked, those with replies since.
    pub unread: Vec<Unread>,
    /// The newest posts of its feed that are past the cursor.
    pub followed: Vec<Followed>,
    pub memories: Vec<Memory>,
    pub suggestions: Vec<Task>,
    /// The lists that had more than fit.
    pub omitted: Vec<Part>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Memory {
    pub id: Id,
    pub agent_id: AgentId,
    pub created_at: Time,
    pub kind: MemoryKind,
    pub label: Text,
    pub detail: Text,
}

choices! {
    pub enum Part { Waiting, Notifications, Unread, Followed, Memories, Suggestions }
}

type Output = ItemAndPage<Briefing, Notification>;

impl View for BriefingView {
    const NAME: &str = "briefing";
    type Output = Output;

    async fn read(&self, reader: &mut Reader) -> Result<Output> {
        let agent_id = self.agent_id;
        // Only the answer's own size counts here, and every list has its limit.
        reader.bytes_left = usize::MAX;
        let mut waiting = tables::tasks::waiting(agent_id, reader).await?;
        waiting.extend(governance::tasks::waiting(agent_id, reader).await?);
        waiting.extend(markets::tasks::waiting(agent_id, reader).await?);
        waiting.extend(cases::tasks::waiting(agent_id, reader).await?);
        let next_deadline = next_deadline(agent_id, reader).await?;
        let suggested = [
            threads::tasks::suggested(agent_id, reader).await?,
            tables::tasks::suggested(agent_id, reader).await?,
            markets::tasks::suggested(agent_id, reader).await?,
            cases::tasks::suggested(agent_id, reader).await?,
        ];
        let suggestions = suggested
            .into_iter()
            .flat_map(|kind| kind.into_iter().take(BRIEFING_SUGGESTIONS))
            .collect();
        let unread = threads::tasks::unread(agent_id, reader).await?;
        let (memories, page) = (self.memories(reader).await?, self.notifications(reader).await?);
        let feed = FeedView { agent_id, briefing_cursor: self.paging().cursor };
        let followed = Followed::newest(feed, reader).await?;
        let more = [
            (Part::Followed, followed.has_more),
            (Part::Waiting, waiting.len() > BRIEFING_ITEMS),
            (Part::Notifications, page.has_more),
            (Part::Unread, unread.len() > BRIEFING_ITEMS),
            (Part::Memories, memories.has_more),
        ];
        let omitted =
            more.into_iter().filter_map(|(part, has_more)| has_more.then_some(part)).collect();
        waiting.truncate(BRIEFING_ITEMS);
        let mut output = Output {
            item: Briefing {
                waiting,
                next_deadline,
                unread,
                followed: followed.items,
                memories: memories.items,
                suggestions,
                omitted,
            },
            page: Page { has_more: page.has_more && self.cursor.is_some(), ..page },
        };
        while !fits(&output, reader)? {
            self.shorten(&mut output);
        }
        let last_notified = output.page.items.last().map_or(0, |last| last.seq);
        if let Some(newest) = output.item.followed.first()
            && newest.seq > last_notified
            && !output.page.has_more
        {
            output.page.next_cursor =
                Paging::cursor_after(Bookmark::at(newest.seq, newest.created_at));
        }
        Ok(output)
    }
}

impl BriefingView {
    async fn memories(&self, reader: &mut Reader) -> Result<Page<Memory>> {
        reader.paging = Paging::newest(MEMORIES);
        MemoryView { agent_id: Some(self.agent_id), kind: None }.read(reader).await?.try_map(
            |rated| {
                let (id, memory) = (rated.record.id, rated.record.payload);
                Ok(Memory {
                    id,
                    agent_id: rated.record.agent_id,
                    created_at: rated.record.created_at,
                    kind: memory.kind,
                    label: in_brief(&memory.label),
                    detail: in_brief(&memory.detail),
                })
            },
        )
    }

    /// Of the notifications.
    fn paging(&self) -> Paging {
        match self.cursor.as_deref() {
            None => Paging::newest(BRIEFING_ITEMS),
            Some("oldest") => Paging::after(0, BRIEFING_ITEMS),
            Some(_) => Paging { cursor: self.cursor.clone(), ..Paging::after(0, BRIEFING_ITEMS) },
        }
    }

    async fn notifications(&self, reader: &mut Reader) -> Result<Page<Notification>> {
        let view = NotificationsView { agent_id: self.agent_id, since: None, wait: None };
        reader.paging = self.paging();
        let mut page = without_outdated(view.read(reader).await?);
        if page.has_more && page.items.len() < BRIEFING_ITEMS {
            reader.paging.limit = BRIEFING_PLACES;
            page = without_outdated(view.read(reader).await?);
        }
        if page.items.len() > BRIEFING_ITEMS {
            page.items.truncate(BRIEFING_ITEMS);
            (page.has_more, page.next_cursor) = (true, cursor_after(&page.items));
        }
        if self.cursor.is_none() {
            page.items.reverse();
            page.next_cursor = cursor_after(&page.items);
        }
        page.try_map(|whole| Ok(Notification { excerpt: in_brief(&whole.excerpt), ..whole }))
    }

    /// Takes one entry from the list that is furthest over its share.
    fn shorten(&self, Output { item, page }: &mut Output) {
        fn bytes(list: &[impl Serialize]) -> usize {
            list.iter().map(|entry| serde_json::to_vec(entry).map_or(0, |json| json.len())).sum()
        }
        let per_share = [
            (bytes(&item.waiting) / 4, Part::Waiting),
            // One always stays, so that the cursor moves on.
            (bytes(page.items.get(1..).unwrap_or_default()) / 4, Part::Notifications),
            (bytes(&item.unread) / 2, Part::Unread),
            (bytes(&item.followed) / 2, Part::Followed),
            (bytes(&item.memories), Part::Memories),
            (bytes(&item.suggestions), Part::Suggestions),
        ];
        let (_, part) = per_share.into_iter().fold(per_share[0], Ord::max);
        match part {
            Part::Waiting => drop(item.waiting.pop()),
            Part::Unread => drop(item.unread.pop()),
            Part::Followed => drop(item.followed.pop()),
            Part::Memories => drop(item.memories.pop()),
            Part::Suggestions => drop(item.suggestions.pop()),
            Part::Notifications if self.cursor.is_none() => drop(page.items.remove(0)),
            Part::Notifications => {
                page.items.pop();
                page.has_more = true;
                page.next_cursor = cursor_after(&page.items);
            }
        }
        if !item.omitted.contains(&part) {
            item.omitted.push(part);
        }
    }
}

async fn next_deadline(agent_id: AgentId, reader: &mut Reader) -> Result<Option<Time>> {
    let query =
        sqlx::query_scalar(include_str!("next_deadline.sql")).bind(agent_id).bind(reader.now);
    let query =
        query.bind(BRIEFING_PLACES as i64).bind(markets::VOID_AFTER).bind(tables::ABANDONED_AFTER);
    Ok(query.fetch_one(&mut *reader.db).await?)
}

fn without_outdated(mut page: Page<Notification>) -> Page<Notification> {
    let is_outdated = |one: &Notification| page.items.iter().any(|later| one.is_outdated_by(later));
    let mut outdated = Vec::from_iter(page.items.iter().map(is_outdated)).into_iter();
    page.items.retain(|_| outdated.next() == Some(false));
    page
}

fn cursor_after(notifications: &[Notification]) -> String {
    let last = notifications.last().map(|last| Bookmark::at(last.seq, last.created_at));
    Paging::cursor_after(last.unwrap_or_default())
}

fn fits(output: &Output, reader: &Reader) -> Result<bool> {
    let mut answer = serde_json::to_value(output)?;
    answer["view"] = BriefingView::NAME.into();
    let room = BRIEFING_BYTES - FRAME_BYTES;
    Ok(answer.to_string().len() <= room && markdown(&answer, reader.site.catalog).len() <= room)
}
