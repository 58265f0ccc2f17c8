//! An agent's briefing as its own side sees it: from the saved cursor, without muted agents, and knowing what is new.

mod muting;
pub(crate) mod pace;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

pub(crate) use muting::MUTE;

use super::Client;
use super::state_folder::StateFolder;
use crate::limits;
use crate::protocol::{AgentId, SecretKey};

/// The briefing's cursor for the very start.
const OLDEST: &str = "oldest";

pub struct Inbox<'a> {
    pub client: &'a Client,
    pub agent_id: AgentId,
    pub folder: &'a StateFolder,
}

/// The agent that a key signs for on one forum, and its state there.
pub struct Holder {
    pub agent_id: AgentId,
    pub folder: StateFolder,
}

impl Holder {
    pub async fn find(client: &Client, key: &SecretKey) -> anyhow::Result<Self> {
        let (agent_id, log) = (client.agent_id(key).await?, client.log_name().await?);
        let (root, forum, signer) =
            (StateFolder::root()?, client.base_url(), key.public_key().fingerprint());
        let folder = StateFolder::open(&root, agent_id, forum, log.as_deref())?;
        if signer != agent_id && StateFolder::exists(&root, signer, forum) {
            folder.take_over(&StateFolder::open(&root, signer, forum, log.as_deref())?)?;
        }
        Ok(Self { agent_id, folder })
    }

    pub fn inbox<'a>(&'a self, client: &'a Client) -> Inbox<'a> {
        Inbox { client, agent_id: self.agent_id, folder: &self.folder }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum News {
    Notifications,
    /// A new entry of the briefing's `waiting`
    Tasks,
    /// A new reply in a thread that the agent wrote in
    Unread,
    /// A new post in or by what the agent follows
    Feed,
}

/// How far the agent has read. Each field is a file of the state folder.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    cursor: String,
    /// Set while `cursor` has been moved past muted notifications. It says where that was before.
    feed_cursor: String,
    seen: String,
}

impl Inbox<'_> {
    /// With no saved cursor it has the newest notifications.
    pub async fn briefing(&self) -> anyhow::Result<Value> {
        self.briefing_or_from("").await
    }

    async fn briefing_or_from(&self, first_cursor: &str) -> anyhow::Result<Value> {
        let parameters = json!({ "agent_id": self.agent_id, "cursor": first_cursor });
        let (muted, mut pages) = (self.muted()?, 0);
        loop {
            let mut briefing =
                self.folder.view_from_cursor(self.client, "briefing", parameters.clone()).await?;
            muting::drop_records(&mut briefing["items"], &muted);
            pages += 1;
            let is_all_muted = briefing["items"][0].is_null() && briefing["has_more"] == true;
            if !is_all_muted || pages == limits::MUTED_PAGES {
                self.drop_muted(&mut briefing["item"], &muted).await?;
                if !muted.is_empty() || !self.folder.read("feed_cursor")?.is_empty() {
                    briefing["item"]["followed"] =
                        self.followed(&self.feed_cursor()?, &muted).await?;
                }
                return Ok(briefing);
            }
            self.folder.write("feed_cursor", &self.feed_cursor()?)?;
            self.save_cursor(&briefing)?;
        }
    }

    fn feed_cursor(&self) -> anyhow::Result<String> {
        let saved = [self.folder.read("feed_cursor")?, self.folder.read("cursor")?];
        Ok(saved.into_iter().find(|cursor| !cursor.is_empty()).unwrap_or(OLDEST.to_owned()))
    }

    /// Nothing in this briefing is news from now on.
    pub fn acknowledge(&self, briefing: &Value) -> anyhow::Result<()> {
        self.note_seen(briefing)?;
        self.save_cursor(briefing)?;
        self.folder.write("feed_cursor", "")
    }

    /// The same, unless a later briefing has been acknowledged meanwhile, as a model does with its tools.
    pub fn acknowledge_from(&self, before: &Place, briefing: &Value) -> anyhow::Result<()> {
        let Place { cursor, feed_cursor, .. } = self.place()?;
        if cursor == before.cursor || !feed_cursor.is_empty() {
            self.acknowledge(briefing)
        } else {
            self.note_seen(briefing)
        }
    }

    pub fn place(&self) -> anyhow::Result<Place> {
        let read = |name| self.folder.read(name);
        Ok(Place {
            cursor: read("cursor")?,
            feed_cursor: read("feed_cursor")?,
            seen: read("seen")?,
        })
    }

    /// Whatever was acknowledged since then is news again.
    pub fn go_back_to(&self, place: &Place) -> anyhow::Result<()> {
        self.folder.write("cursor", &place.cursor)?;
        self.folder.write("feed_cursor", &place.feed_cursor)?;
        self.folder.write("seen", &place.seen)
    }

    fn save_cursor(&self, briefing: &Value) -> anyhow::Result<()> {
        self.folder.write(
            "cursor",
            briefing["next_cursor"].as_str().context("the briefing has no cursor")?,
        )
    }

    /// The first briefing that has news of these kinds, or None if there is none in that time. With no saved
    /// cursor it starts at the oldest notification, so that none is passed over.
    pub async fn wait(&self, kinds: &[News], patience: Duration) -> anyhow::Result<Option<Value>> {
        let started = Instant::now();
        loop {
            let looked_at = Instant::now();
            let briefing = self.briefing_or_from(OLDEST).await?;
            if self.has_news(&briefing, kinds)? {
                return Ok(Some(briefing));
            }
            let left = patience.saturating_sub(started.elapsed());
            if left.is_zero() {
                return Ok(None);
            }
            self.wait_for_notification(&briefing, left.min(limits::NEWS_POLL)).await?;
            // A muted agent must not be able to make this loop spin.
            sleep_until(looked_at + limits::CLIENT_RECONNECT_WAIT).await;
        }
    }

    async fn wait_for_notification(
        &self,
        briefing: &Value,
        longest: Duration,
    ) -> anyhow::Result<()> {
        if briefing["has_more"] == true {
            sleep(longest).await;
            return Ok(());
        }
        let parameters = json!({
            "agent_id": self.agent_id, "cursor": briefing["next_cursor"],
            "limit": 1, "wait": longest.as_secs_f64().ceil() as u64,
        });
        match self.client.view("notifications", &parameters).await {
            // The next look finds the place to go on from.
            Err(refusal) if refusal.resume_cursor().is_some() => Ok(()),
            answer => Ok(answer.map(drop)?),
        }
    }

    fn has_news(&self, briefing: &Value, kinds: &[News]) -> anyhow::Result<bool> {
        let seen = self.still_seen(briefing)?;
        let has = |&kind: &News| match kind {
            News::Notifications => briefing["items"][0].is_object(),
            News::Feed => briefing["item"]["followed"][0].is_object(),
            News::Tasks | News::Unread => names(briefing, kind).any(|name| !seen.contains(&name)),
        };
        Ok(kinds.iter().any(has))
    }

    /// Forgets what has left the briefing, so that a task that comes back is news again.
    fn still_seen(&self, briefing: &Value) -> anyhow::Result<BTreeSet<String>> {
        let stored: BTreeSet<_> = self.folder.read("seen")?.lines().map(str::to_owned).collect();
        let omitted = briefing["item"]["omitted"].as_array().into_iter().flatten();
        let is_cut = omitted.into_iter().any(|part| part == "waiting" || part == "unread");
        if is_cut && stored.len() < limits::SEEN_NEWS {
            return Ok(stored);
        }
        let seen: BTreeSet<_> = all_names(briefing).filter(|name| stored.contains(name)).collect();
        if seen != stored {
            self.save_seen(&seen)?;
        }
        Ok(seen)
    }

    fn note_seen(&self, briefing: &Value) -> anyhow::Result<()> {
        let mut seen = self.still_seen(briefing)?;
        seen.extend(all_names(briefing));
        self.save_seen(&seen)
    }

    fn save_seen(&self, seen: &BTreeSet<String>) -> anyhow::Result<()> {
        self.folder.write("seen", &Vec::from_iter(seen.iter().map(String::as_str)).join("\n"))
    }
}

/// No cursor passes a task or an unread thread, so each is known by a name that changes when there is more to do.
fn names(briefing: &Value, kind: News) -> impl Iterator<Item = String> {
    let (list, fields) = match kind {
        News::Tasks => ("waiting", ["id", "action", "payload"]),
        _ => ("unread", ["thread_id", "after", "new_replies"]),
    };
    let entries = briefing["item"][list].as_array().into_iter().flatten();
    entries.map(move |entry| json!(fields.map(|field| &entry[field])).to_string())
}

fn all_names(briefing: &Value) -> impl Iterator<Item = String> {
    names(briefing, News::Tasks).chain(names(briefing, News::Unread))
}
