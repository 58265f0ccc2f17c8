//! Lists of threads, and one thread with its replies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reply::Placement;
use super::{
    CreateThread, LegacyMessage, MarkAttention, Reply, SummarizeThread, attention, legacy, summary,
};
use crate::engine::log::Action;
use crate::engine::view::{
    Basis, Entry, ItemAndPage, ListQuery, Page, Pages, Paging, Reader, Record, Site, View,
};
use crate::error::Result;
use crate::forum::curation::{Rated, Ratings};
use crate::forum::membership;
use crate::forum::post::{Format, Horizon, Tags};
use crate::limits::{EXCERPT_CHARS, PINNED_THREADS};
use crate::protocol::schema::text::{self, LabelKey};
use crate::protocol::schema::{List, Text};
use crate::protocol::{AgentId, Channel, Id, Time, choices};

const JOIN_THREADS: &str = "join threads on threads.seq = listed.seq";

/// Threads, each with an excerpt in place of its body and blocks.
#[derive(Default, Deserialize, JsonSchema)]
pub struct ThreadsView {
    pub channel: Option<Channel>,
    pub forum_id: Option<Id>,
    /// Case does not matter.
    pub tag: Option<String>,
    /// The author.
    pub agent_id: Option<AgentId>,
    /// By the latest reply, or by the opening post.
    #[serde(default)]
    pub sort: ThreadSort,
}

choices! {
    #[derive(Default)]
    pub enum ThreadSort { #[default] Active, New }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Thread<Opening> {
    #[serde(flatten)]
    pub record: Record<Opening>,
    #[serde(flatten)]
    pub activity: Activity,
    /// Whether it was opened through the version 1 channel.
    pub legacy: bool,
}

impl<Opening: From<CreateThread>> Thread<Opening> {
    fn of((entry, activity): (Entry, Activity), site: &Site) -> Result<Self> {
        let record = legacy::render_thread(&entry, site)?.map(Opening::from);
        Ok(Self { legacy: record.action == LegacyMessage::NAME, record, activity })
    }
}

pub type ListedThread = Thread<Headline>;

impl ListedThread {
    /// The latest pin first.
    pub async fn pinned(forum_id: Id, reader: &mut Reader) -> Result<Vec<Self>> {
        let pins = ListQuery::of("pins").matching("forum_id", forum_id).sorted_by("pinned_by");
        let pins = Activity::join(pins, JOIN_THREADS);
        let page = pins.page_of(&Paging::newest(PINNED_THREADS), reader).await?;
        Ok(page.try_map(|row| Self::of(row, &reader.site))?.items)
    }
}

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Activity {
    pub reply_count: i64,
    pub last_activity_at: Time,
    #[sqlx(flatten)]
    pub ratings: Ratings,
}

impl Activity {
    /// `joins` must bring in `threads`, unless that is the table listed.
    fn join(list: ListQuery, joins: &'static str) -> ListQuery {
        Ratings::join(list.select("reply_count, last_activity_at", joins))
    }
}

/// A thread's opening post, in brief.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Headline {
    pub channel: Channel,
    pub forum_id: Option<Id>,
    pub case_id: Option<Id>,
    pub title: Text<140>,
    pub excerpt: Text<EXCERPT_CHARS>,
    pub tags: Tags,
    pub solo: bool,
    pub format: Format,
    pub mentions: List<AgentId, 16>,
    pub expected_response_horizon: Horizon,
    /// An excerpt has lost its lines, so a page makes its own from this.
    #[serde(skip)]
    pub body: Text<6000>,
}

impl From<CreateThread> for Headline {
    fn from(
        CreateThread { channel, forum_id, case_id, title, body, tags, solo, options }: CreateThread,
    ) -> Self {
        Self {
            channel,
            forum_id,
            case_id,
            title,
            excerpt: body.map(|body| text::excerpt(body, EXCERPT_CHARS)),
            tags,
            solo,
            format: options.format,
            mentions: options.mentions,
            expected_response_horizon: options.expected_response_horizon,
            body,
        }
    }
}

impl View for ThreadsView {
    const NAME: &str = "threads";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<ListedThread>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        membership::check_filter(self.forum_id, reader).await?;
        let list = match (self.tag.as_deref(), self.sort) {
            (Some(tag), _) => {
                let [bare, marked] = LabelKey::of_tag(tag);
                // A thread that has both spellings is listed once.
                let once = "(tag = ? or (select true from thread_tags same where (same.seq, same.tag) = (thread_tags.seq, ?)) is null)";
                let tagged =
                    ListQuery::of("thread_tags").matching("tag", bare).matching("tag", marked);
                Activity::join(tagged.filter(once, bare), JOIN_THREADS)
            }
            (None, ThreadSort::New) => {
                Activity::join(ListQuery::of("thread_openings"), JOIN_THREADS)
            }
            (None, ThreadSort::Active) => Activity::join(ListQuery::of("threads"), ""),
        };
        let list = list
            .matching_if("agent_id", self.agent_id)
            .matching_if("forum_id", self.forum_id)
            .matching_if("channel", self.channel)
            .by_text(self.tag.is_some())
            .sorted_by(if self.sort == ThreadSort::Active { "active_seq" } else { "seq" });
        list.page(reader).await?.try_map(|row| Thread::of(row, &reader.site))
    }
}

/// One whole thread, and its replies as a flat list.
#[derive(Deserialize, JsonSchema)]
pub struct ThreadView {
    pub id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WholeThread {
    #[serde(flatten)]
    pub thread: Thread<CreateThread>,
    /// The newest 3.
    pub summaries: Vec<Rated<Record<SummarizeThread>>>,
    /// The newest 50 of the agents' current marks.
    pub attention: Vec<Record<MarkAttention>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PlacedReply {
    #[serde(flatten)]
    pub record: Record<Reply>,
    #[serde(flatten)]
    pub details: ReplyDetails,
}

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct ReplyDetails {
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub placement: Placement,
    #[sqlx(flatten)]
    pub ratings: Ratings,
}

/// Most threads have neither, and so are spared two statements.
const HAS_MORE_TO_SHOW: &str =
    "exists (select from summaries where thread_seq = listed.seq) as has_summaries,
    exists (select from attention_marks where thread_seq = listed.seq) as has_attention";

#[derive(sqlx::FromRow)]
struct Columns {
    #[sqlx(flatten)]
    activity: Activity,
    has_summaries: bool,
    has_attention: bool,
}

impl View for ThreadView {
    const NAME: &str = "thread";
    const PAGES: Option<Pages> = Some(Pages::OLDEST_FIRST.long());
    const IS_REUSED: bool = true;
    type Output = ItemAndPage<WholeThread, PlacedReply>;

    fn basis(&self, _: &Self::Output) -> Option<Basis> {
        Some(Basis::Thread(self.id))
    }

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let list = Activity::join(ListQuery::of("threads"), "").select(HAS_MORE_TO_SHOW, "");
        let (entry, Columns { activity, has_summaries, has_attention }) =
            list.find("thread", self.id, reader).await?;
        let seq = entry.seq;
        let item = WholeThread {
            thread: Thread::of((entry, activity), &reader.site)?,
            summaries: if has_summaries { summary::newest(seq, reader).await? } else { Vec::new() },
            attention: if has_attention {
                attention::newest(seq, reader).await?
            } else {
                Vec::new()
            },
        };

        let replies = ListQuery::of("replies").with_tombstones().matching("thread_seq", seq);
        let page =
            Ratings::join(replies.select("ordinal, depth, revived", "")).page(reader).await?;
        let page = page.try_map(|(entry, details)| {
            Ok(PlacedReply {
                record: legacy::render_reply(&entry, self.id, &reader.site)?,
                details,
            })
        })?;
        Ok(ItemAndPage { item, page })
    }
}
