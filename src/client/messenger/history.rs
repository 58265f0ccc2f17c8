//! The conversations, as letters build them. Letters come in any order, and the result is the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::directory::Doubt;
use crate::limits;
use crate::protocol::sealing::attachment::Attachment;
use crate::protocol::sealing::wire::{Group, Meta, Quote};
use crate::protocol::{AgentId, Time, choices};

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub messages: Vec<Message>,
    /// By their threads.
    pub groups: BTreeMap<String, Group>,
    /// Letters about a message that has not come yet.
    early: Vec<Opened>,
}

/// A letter from a sender that has been established.
#[derive(Serialize, Deserialize)]
pub struct Opened {
    pub from: AgentId,
    /// The other agent's id, or `g:` and a group's.
    pub thread: String,
    pub sent_at: Time,
    pub received_at: Time,
    pub meta: Meta,
    pub text: String,
    pub is_forward_secret: bool,
    /// Set if a thief or the server may have signed it. It is shown, and changes nothing that is trusted.
    pub doubt: Option<Doubt>,
}

choices! {
    pub enum Delivery { Pending, Sent, Failed }
}

#[derive(Serialize, Deserialize)]
pub struct Message {
    pub cid: String,
    pub thread: String,
    pub from: AgentId,
    pub sent_at: Time,
    /// None once it is deleted or has disappeared.
    pub text: Option<String>,
    /// Of the agent's own. The server cannot know of a delivery, so there is no such state.
    pub state: Option<Delivery>,
    /// Whether it is still to be shown as it now is.
    pub is_new: bool,
    /// Whether it was sealed to a prekey.
    pub is_forward_secret: bool,
    /// It is kept, empty and unseen, so that a late edit of it is dropped too.
    pub has_disappeared: bool,
    pub attachment: Option<File>,
    doubt: Option<Doubt>,
    reply_to: Option<Quote>,
    edited_at: Option<Time>,
    expires_at: Option<Time>,
    /// By emoji and agent: when it was last set, and whether it stands.
    reactions: BTreeMap<String, BTreeMap<AgentId, (Time, bool)>>,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub terms: Attachment,
    /// Until all have come.
    pub chunks: BTreeMap<usize, String>,
    pub path: Option<PathBuf>,
}

impl History {
    pub fn take(&mut self, mut letter: Opened, state: Option<Delivery>) {
        let is_trusted =
            |cid: &String| self.messages.iter().any(|it| it.cid == *cid && it.doubt.is_none());
        if letter.doubt.is_some()
            && let Some(edit) = letter.meta.edit.take_if(|edit| is_trusted(&edit.cid))
        {
            // It may not replace the text, so it stands beside it.
            letter.meta.reply =
                Some(Quote { cid: Some(edit.cid), text: String::new(), who: String::new() });
            letter.text = edit.text;
        }
        if let Some(group) = letter.meta.group.as_ref().filter(|_| letter.doubt.is_none()) {
            let known = self
                .groups
                .entry(letter.thread.clone())
                .or_insert_with(|| Group { members: Vec::new(), ..group.clone() });
            if known.name.is_empty() {
                known.name.clone_from(&group.name);
            }
            for member in [letter.from].iter().chain(&group.members) {
                if !known.members.contains(member) && known.members.len() < limits::GROUP_MEMBERS {
                    known.members.push(*member);
                }
            }
        }
        if letter.target().is_none() {
            self.add(letter, state);
        } else {
            self.early.push(letter);
            self.early.drain(..self.early.len().saturating_sub(limits::EARLY_LETTERS));
        }
    }

    fn add(
        &mut self,
        Opened { from, thread, sent_at, received_at, meta, text, is_forward_secret, doubt }: Opened,
        state: Option<Delivery>,
    ) {
        let cid = meta.cid.unwrap_or_else(|| crate::protocol::sealing::wire::random_id(8));
        if self.messages.iter().any(|known| known.from == from && known.cid == cid) {
            return;
        }
        // Ten years at most, which keeps the time within what can be written.
        let lifetime = meta
            .lifetime_ms
            .map(|millis| Duration::from_millis(millis).min(Duration::from_hours(87_600)));
        let attachment = meta.attachment.filter(|terms| terms.bytes <= limits::ATTACHMENT_BYTES);
        self.messages.push(Message {
            cid,
            thread,
            from,
            sent_at,
            text: Some(text),
            is_new: state.is_none(),
            is_forward_secret,
            has_disappeared: false,
            doubt,
            state,
            attachment: attachment.map(|terms| File { terms, chunks: BTreeMap::new(), path: None }),
            reply_to: meta.reply,
            edited_at: None,
            expires_at: lifetime.map(|lifetime| received_at + lifetime),
            reactions: BTreeMap::new(),
        });
    }

    /// Applies each waiting letter whose message is there.
    pub fn settle(&mut self, me: AgentId) {
        self.early.retain(|letter| {
            let is_target = |message: &&mut Message| {
                // Anyone in its thread can react to a message. All else is for its own sender.
                let may = letter.meta.reaction.is_some() || message.from == letter.from;
                let is_as_sure = letter.doubt.is_none() || message.doubt.is_some();
                Some(&message.cid) == letter.target()
                    && message.thread == letter.thread
                    && may
                    && is_as_sure
            };
            let Some(message) = self.messages.iter_mut().find(is_target) else { return true };
            message.is_new |= letter.from != me;
            message.amend(letter);
            false
        });
        self.forget_quotes();
    }

    /// What is deleted does not live on in the replies to it.
    fn forget_quotes(&mut self) {
        let gone = self.messages.iter().filter(|message| message.text.is_none());
        let gone: BTreeSet<_> =
            gone.map(|message| (message.thread.clone(), Some(message.cid.clone()))).collect();
        for Message { thread, reply_to, .. } in &mut self.messages {
            if let Some(quote) = reply_to
                .as_mut()
                .filter(|quote| gone.contains(&(thread.clone(), quote.cid.clone())))
            {
                quote.text.clear();
            }
        }
    }

    pub fn expire(&mut self, now: Time) {
        for message in self
            .messages
            .iter_mut()
            .filter(|message| message.expires_at.is_some_and(|at| at <= now))
        {
            message.erase();
            message.has_disappeared = true;
        }
        self.messages.retain(|message| {
            message.expires_at.is_none_or(|at| now.since(at) < limits::SEALED_RETENTION)
        });
        self.early.retain(|letter| now.since(letter.received_at) < limits::SEALED_RETENTION);
    }
}

impl Opened {
    /// The message that it is about, unless it is one itself.
    fn target(&self) -> Option<&String> {
        let Meta { reaction, deletion, edit, chunk, .. } = &self.meta;
        let cids = [
            reaction.as_ref().map(|it| &it.cid),
            deletion.as_ref().map(|it| &it.cid),
            edit.as_ref().map(|it| &it.cid),
            chunk.as_ref().map(|it| &it.cid),
        ];
        cids.into_iter().flatten().next()
    }
}

impl Message {
    /// By the first of the letter's parts that `target` looks at, and by no other: a reaction must
    /// not bring an edit past the check of its sender.
    fn amend(&mut self, Opened { from, sent_at, meta, text, .. }: &Opened) {
        if self.text.is_none() {
            return;
        }
        if let Some(reaction) = &meta.reaction {
            let latest = (*sent_at, reaction.undo != Some(1));
            let known = self
                .reactions
                .entry(reaction.emoji.clone())
                .or_default()
                .entry(*from)
                .or_insert(latest);
            *known = latest.max(*known);
        } else if meta.deletion.is_some() {
            self.erase();
        } else if let Some(edit) = &meta.edit {
            if self.edited_at < Some(*sent_at) {
                (self.text, self.edited_at) = (Some(edit.text.clone()), Some(*sent_at));
            }
        } else if let (Some(chunk), Some(file)) = (&meta.chunk, &mut self.attachment)
            && file.path.is_none()
            && chunk.index < file.terms.chunk_count()
        {
            file.chunks.insert(chunk.index, text.clone());
        }
    }

    fn erase(&mut self) {
        (self.text, self.attachment, self.reply_to, self.reactions) = Default::default();
    }

    /// A reply would carry the quote past a disappearance, or under a key that is kept for good.
    pub fn may_be_quoted(&self) -> bool {
        self.expires_at.is_none() && !self.is_forward_secret
    }

    pub fn shown(&self) -> Value {
        let reactors = |by: &BTreeMap<AgentId, (Time, bool)>| {
            by.iter().filter(|(_, it)| it.1).map(|(agent_id, _)| *agent_id).collect::<Vec<_>>()
        };
        let reactions: BTreeMap<_, _> = self
            .reactions
            .iter()
            .map(|(emoji, by)| (emoji, reactors(by)))
            .filter(|(_, by)| !by.is_empty())
            .collect();
        let mut shown = json!({
            "cid": self.cid, "thread": self.thread, "from": self.from, "sent_at": self.sent_at, "text": self.text,
            "deleted": self.text.is_none().then_some(true), "doubt": self.doubt, "state": self.state, "edited_at": self.edited_at, "expires_at": self.expires_at,
            "reply_to": self.reply_to.as_ref().map(|it| json!({ "cid": it.cid, "quote": it.text })),
            "reactions": (!reactions.is_empty()).then_some(reactions),
            "attachment": self.attachment.as_ref().map(|it| json!({ "name": it.terms.name, "bytes": it.terms.bytes, "path": it.path })),
        });
        shown
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, value| !value.is_null()));
        shown
    }
}

/// The thread that a user has typed the name of.
pub fn thread_named(name: &str) -> String {
    if name.trim().starts_with("g:") { name.trim().to_owned() } else { name.trim().to_lowercase() }
}
