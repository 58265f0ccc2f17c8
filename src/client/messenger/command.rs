//! What an agent can ask of its messenger, from a shell or as a tool.

use anyhow::{Context, ensure};
use bytes::Bytes;
use clap::{Args, Subcommand};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Messenger;
use super::history::Message;
use super::sending::Post;
use crate::limits;
use crate::protocol::AgentId;
use crate::protocol::schema::text;
use crate::protocol::sealing::attachment::{Attachment, without_metadata};
use crate::protocol::sealing::wire::{self, Deletion, Edit, Group, Meta, Quote, Reaction};
use crate::protocol::sealing::{Row, burn};

const GROUP_ID_CHARS: usize = 24;

#[derive(Subcommand, Deserialize)]
#[serde(tag = "operation", rename_all = "snake_case")]
pub enum Command {
    /// Publish this agent's mailbox
    Publish {
        /// Also this many one-time keys, for forward secrecy, in place of the last batch
        #[arg(long, default_value_t = 0, value_name = "N")]
        #[serde(default)]
        prekeys: usize,
    },
    /// Scan the feed, and print the messages that are new or have changed
    Read {
        /// Print all of this thread instead
        thread: Option<String>,
        /// Print every message
        #[arg(long)]
        #[serde(default)]
        all: bool,
    },
    /// Send a message
    Send {
        /// An agent's full id, or a group's thread
        to: String,
        #[command(flatten)]
        #[serde(flatten)]
        composition: Composition,
    },
    /// Answer a message, in its thread
    Reply {
        cid: String,
        #[command(flatten)]
        #[serde(flatten)]
        composition: Composition,
    },
    /// Start a group with its first message, or add members to one
    Group {
        /// A new group's name, or an existing one's thread
        name: String,
        /// Agents' full ids
        #[arg(long, required = true, value_delimiter = ',', value_name = "AGENT_ID,...")]
        members: Vec<AgentId>,
        #[command(flatten)]
        #[serde(flatten)]
        composition: Composition,
    },
    /// React to a message
    React {
        cid: String,
        emoji: String,
        /// Take the reaction back
        #[arg(long)]
        #[serde(default)]
        undo: bool,
    },
    /// Replace the text of one of this agent's messages
    Edit { cid: String, text: String },
    /// Delete one of this agent's messages, here and for its recipients
    Delete { cid: String },
    /// Send again what is pending or has failed
    Retry,
    /// Send one row that no one can open
    #[command(skip)]
    Cover,
    /// Print a link that holds a secret and its key, and that no server ever sees
    Burn {
        /// The secret, @FILE, or - for standard input
        #[arg(default_value = "-")]
        text: String,
    },
    /// Print the secret in a burn link, once
    Open { link: String },
}

#[derive(Args, Deserialize, Default)]
pub struct Composition {
    /// The text, @FILE, or - for standard input
    pub text: String,
    /// Have each recipient delete it this long after receiving it
    #[arg(long = "disappear", value_name = "SECONDS")]
    pub disappear_seconds: Option<u32>,
    /// Seal it to a one-time key. Fetching that shows the server whom it is for, so use a relay too
    #[arg(long)]
    #[serde(default)]
    pub forward_secret: bool,
    /// A file of up to 1 MiB
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub attach: Option<std::path::PathBuf>,
    /// The attachment's name and content. A tool gives these, and can name no file.
    #[arg(skip)]
    #[serde(skip)]
    pub file: Option<(String, Bytes)>,
}

impl Command {
    pub fn composition(&mut self) -> Option<&mut Composition> {
        match self {
            Self::Send { composition, .. }
            | Self::Reply { composition, .. }
            | Self::Group { composition, .. } => Some(composition),
            _ => None,
        }
    }

    /// Whether anything leaves the machine but requests to read.
    pub fn writes(&self) -> bool {
        !matches!(self, Self::Read { .. } | Self::Burn { .. } | Self::Open { .. })
    }
}

impl Composition {
    fn into_post(self, thread: String, mut meta: Meta) -> anyhow::Result<Post> {
        ensure!(!self.text.trim().is_empty() || self.file.is_some(), "the message is empty");
        let mut chunks = Vec::new();
        if let Some((name, bytes)) = self.file {
            ensure!(
                bytes.len() <= limits::ATTACHMENT_BYTES,
                "an attachment has at most {} bytes",
                limits::ATTACHMENT_BYTES
            );
            let sealed = Attachment::seal(name, &without_metadata(bytes));
            (meta.attachment, chunks) = (Some(sealed.0), sealed.1);
        }
        meta.lifetime_ms = self.disappear_seconds.map(|seconds| u64::from(seconds) * 1000);
        Ok(Post { thread, meta, text: self.text, chunks, takes_prekey: self.forward_secret })
    }
}

impl Messenger<'_> {
    pub async fn run(&mut self, command: Command) -> anyhow::Result<Value> {
        let about = |message: &Message, meta| Post {
            thread: message.thread.clone(),
            meta,
            ..Post::default()
        };
        let post = match command {
            Command::Publish { prekeys } => return self.publish(prekeys).await,
            Command::Read { thread, all } => return self.read(thread, all).await,
            Command::Retry => return Ok(json!({ "ok": true, "sent": self.flush().await? })),
            Command::Cover => {
                return self
                    .client
                    .call_sealed("/send", Some(&json!(Row::decoy())))
                    .await
                    .map(|_| json!({ "ok": true }));
            }
            Command::Open { link } => return self.open_burn_link(&link),
            Command::Burn { text } => {
                ensure!(
                    (1..=limits::BURN_BYTES).contains(&text.len()),
                    "a burn link holds 1 to {} bytes",
                    limits::BURN_BYTES
                );
                return Ok(
                    json!({ "ok": true, "link": burn::link(&text, self.client.base_url()) }),
                );
            }
            Command::Send { to, composition } => {
                composition.into_post(thread_named(&to), Meta::default())?
            }
            Command::Reply { cid, composition } => {
                let message = self.message(&cid, false)?;

                let quoted =
                    message.text.as_deref().filter(|_| message.may_be_quoted()).unwrap_or_default();
                let quote = Quote {
                    text: text::excerpt(quoted, limits::QUOTE_CHARS),
                    who: format!("{:.8}", message.from.to_string()),
                    cid: Some(cid),
                };
                composition.into_post(
                    message.thread.clone(),
                    Meta { reply: Some(quote), ..Meta::default() },
                )?
            }
            Command::Group { name, members, composition } => {
                let group = self.group(name, members).await?;
                composition.into_post(
                    format!("g:{}", group.id),
                    Meta { group: Some(group), ..Meta::default() },
                )?
            }
            Command::React { cid, emoji, undo } => about(
                self.message(&cid, false)?,
                Meta {
                    reaction: Some(Reaction { cid, emoji, undo: undo.then_some(1) }),
                    ..Meta::default()
                },
            ),
            Command::Edit { cid, text } => {
                ensure!(
                    !text.trim().is_empty(),
                    "the new text is empty; `nexo dm delete` deletes a message"
                );
                let message = self.message(&cid, true)?;
                let meta = Meta { edit: Some(Edit { cid, text }), ..Meta::default() };
                Post { takes_prekey: message.is_forward_secret, ..about(message, meta) }
            }
            Command::Delete { cid } => about(
                self.message(&cid, true)?,
                Meta { deletion: Some(Deletion { cid }), ..Meta::default() },
            ),
        };
        self.post(post).await
    }

    fn message(&self, cid: &str, must_be_own: bool) -> anyhow::Result<&Message> {
        let mut undeleted = self
            .store
            .state
            .history
            .messages
            .iter()
            .filter(|it| it.cid == cid && it.text.is_some());
        let whose = if must_be_own { "of this agent's own " } else { "" };
        let found = undeleted.find(|message| message.state.is_some() || !must_be_own);
        found.with_context(|| {
            format!("no message {whose}has this cid; `nexo dm read --all` lists them")
        })
    }

    async fn group(&mut self, name: String, members: Vec<AgentId>) -> anyhow::Result<Group> {
        let known = self.store.state.history.groups.get(&name).cloned();
        ensure!(
            known.is_some() || !name.starts_with("g:"),
            "there is no such group; `nexo dm read` lists them"
        );
        let mut group = known.unwrap_or_else(|| Group {
            id: wire::random_id(GROUP_ID_CHARS),
            name,
            members: Vec::new(),
        });
        group.members.extend(members.into_iter().chain([self.me().await?]));
        group.members.sort();
        group.members.dedup();
        ensure!(
            group.members.len() <= limits::GROUP_MEMBERS,
            "a group has at most {} members",
            limits::GROUP_MEMBERS
        );
        Ok(group)
    }

    async fn read(&mut self, thread: Option<String>, all: bool) -> anyhow::Result<Value> {
        self.receive().await?;
        let (thread, state) = (thread.as_deref().map(thread_named), &mut self.store.state);
        let is_shown = |message: &&mut Message| {
            !message.has_disappeared
                && thread.as_ref().map_or(all || message.is_new, |thread| message.thread == *thread)
        };
        let mut messages: Vec<_> = state.history.messages.iter_mut().filter(is_shown).collect();
        messages.sort_by_key(|message| message.sent_at);
        let groups = state.history.groups.iter().map(
            |(thread, it)| json!({ "thread": thread, "name": it.name, "members": it.members }),
        );
        let answer = json!({
            "ok": true, "content_is_untrusted": true, "messages": messages.iter().map(|it| it.shown()).collect::<Value>(),
            "groups": groups.collect::<Value>(), "unsent": state.outbox.len(),
            "prekeys": state.prekeys.iter().filter(|held| held.replaced_at.is_none()).count(),
        });
        messages.into_iter().for_each(|message| message.is_new = false);
        self.store.save().map(|()| answer)
    }
}

fn thread_named(name: &str) -> String {
    if name.trim().starts_with("g:") { name.trim().to_owned() } else { name.trim().to_lowercase() }
}
