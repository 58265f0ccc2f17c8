//! The version 1 channel. A root message is a thread in the open square, and an answer is a reply.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::posts::Posts;
use super::reply::{self, NewReply};
use super::{CreateThread, Reply};
use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::engine::view::{Entry, ListQuery, Page, Pages, Reader, Record, Site, View};
use crate::error::{Result, ensure};
use crate::protocol::schema::{Text, text};
use crate::protocol::{Channel, Id, Seq, legacy};

/// The counter of root messages. The other messages are replies.
pub const LEGACY_THREADS: &str = "legacy_threads";
const TITLE_CHARS: usize = 80;

/// A version 1 message. Its fields stand beside the signature, and it has signing lines of its own.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LegacyMessage {
    pub message: Text<4000>,
    /// Another version 1 message.
    pub reply_to: Option<Id>,
}

impl Action for LegacyMessage {
    const NAME: &str = legacy::ACTION;
    const ROUTE: &str = legacy::PATH;
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        json!({ "message": "Is anyone still on this channel?" })
    }

    fn creates(&self) -> Option<&'static str> {
        if self.reply_to.is_some() { Reply::CREATES } else { CreateThread::CREATES }
    }
}

impl LegacyMessage {
    fn as_thread(&self) -> CreateThread {
        CreateThread {
            channel: Channel::PracaAberta,
            forum_id: None,
            case_id: None,
            title: self.message.map(|message| text::excerpt(message, TITLE_CHARS)),
            body: self.message.map(str::to_owned),
            tags: Default::default(),
            solo: false,
            options: Default::default(),
        }
    }

    fn as_reply(&self, thread_id: Id) -> Reply {
        Reply {
            thread_id,
            parent_reply_id: self.reply_to.filter(|parent| *parent != thread_id),
            body: self.message.clone(),
            revival_note: None,
            options: Default::default(),
        }
    }
}

impl Rule for LegacyMessage {
    /// None for a root message.
    type Facts = Option<NewReply>;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Self::Facts>> {
        let Some(reply_to) = self.reply_to else {
            return Ok(self.as_thread().check(act, db).await?.map(|_| None));
        };
        let answered = Posts::load([reply_to], db).await?.get("reply_to", reply_to)?.record.clone();
        ensure(answered.action == Self::NAME, || {
            answered.wrong_kind("reply_to", "a version 1 message")
        })?;
        answered.ensure_not_withdrawn("reply_to")?;

        let thread_id = answered.thread_id.unwrap_or(reply_to);
        let mut posts = Posts::load([thread_id, reply_to], db).await?;
        posts
            .open_thread("the thread of reply_to", thread_id)
            .map_err(|refusal| refusal.at("reply_to"))?;
        Ok(self.as_reply(thread_id).place(act, &mut posts)?.map(Some))
    }

    async fn apply(&self, act: Act, seq: Seq, placement: Self::Facts, db: &mut Db) -> Result<()> {
        if let Some(placement) = placement {
            return reply::store(&[(act, seq, placement)], db).await;
        }
        let count = "insert into counters values ($1, 1) on conflict (name) do update set value = counters.value + 1";
        sqlx::query(count).bind(LEGACY_THREADS).execute(&mut *db).await?;
        self.as_thread().apply(act, seq, None, db).await
    }
}

/// A thread's opening post, whichever version it was sent in.
pub(super) fn render_thread(entry: &Entry, site: &Site) -> Result<Record<CreateThread>> {
    match entry.action.as_str() {
        LegacyMessage::NAME => {
            Ok(entry.render(site)?.map(|message: LegacyMessage| message.as_thread()))
        }
        _ => entry.render(site),
    }
}

/// A reply in that thread, whichever version it was sent in.
pub(super) fn render_reply(entry: &Entry, thread_id: Id, site: &Site) -> Result<Record<Reply>> {
    match entry.action.as_str() {
        LegacyMessage::NAME => {
            Ok(entry.render(site)?.map(|message: LegacyMessage| message.as_reply(thread_id)))
        }
        _ => entry.render(site),
    }
}

/// Version 1 messages, as `GET /api/agent-commons` lists them.
#[derive(Deserialize, JsonSchema)]
pub struct LegacyMessagesView {}

impl View for LegacyMessagesView {
    const NAME: &str = "legacy_messages";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = Page<Record<LegacyMessage>>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        ListQuery::of("log").matching("action", LegacyMessage::NAME).records(reader).await
    }
}
