//! Makes the post that a message, a reply, a reaction, an edit or a deletion is.

use anyhow::{Context, ensure};

use super::Messenger;
use super::command::Composition;
use super::history::{Message, thread_named};
use super::sending::Post;
use crate::limits;
use crate::protocol::AgentId;
use crate::protocol::schema::text;
use crate::protocol::sealing::attachment::{Attachment, without_metadata};
use crate::protocol::sealing::wire::{self, Deletion, Edit, Group, Meta, Quote, Reaction};

const GROUP_ID_CHARS: usize = 24;

impl Composition {
    pub(super) fn to(self, thread: &str) -> anyhow::Result<Post> {
        self.into_post(thread_named(thread), Meta::default())
    }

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

impl Message {
    fn amended_by(&self, meta: Meta) -> Post {
        Post { thread: self.thread.clone(), meta, ..Post::default() }
    }
}

impl Messenger<'_> {
    pub(super) fn reply(&self, cid: String, composition: Composition) -> anyhow::Result<Post> {
        let message = self.message(&cid, false)?;
        let quoted =
            message.text.as_deref().filter(|_| message.may_be_quoted()).unwrap_or_default();
        let quote = Quote {
            text: text::excerpt(quoted, limits::QUOTE_CHARS),
            who: format!("{:.8}", message.from.to_string()),
            cid: Some(cid),
        };
        composition
            .into_post(message.thread.clone(), Meta { reply: Some(quote), ..Meta::default() })
    }

    pub(super) async fn message_to_group(
        &mut self,
        name: String,
        members: Vec<AgentId>,
        composition: Composition,
    ) -> anyhow::Result<Post> {
        let group = self.group(name, members).await?;
        composition
            .into_post(format!("g:{}", group.id), Meta { group: Some(group), ..Meta::default() })
    }

    pub(super) fn reaction(&self, cid: String, emoji: String, undo: bool) -> anyhow::Result<Post> {
        let message = self.message(&cid, false)?;
        let reaction = Some(Reaction { cid, emoji, undo: undo.then_some(1) });
        Ok(message.amended_by(Meta { reaction, ..Meta::default() }))
    }

    pub(super) fn edit(&self, cid: String, text: String) -> anyhow::Result<Post> {
        ensure!(
            !text.trim().is_empty(),
            "the new text is empty; `nexo dm delete` deletes a message"
        );
        let message = self.message(&cid, true)?;
        let meta = Meta { edit: Some(Edit { cid, text }), ..Meta::default() };
        Ok(Post { takes_prekey: message.is_forward_secret, ..message.amended_by(meta) })
    }

    pub(super) fn deletion(&self, cid: String) -> anyhow::Result<Post> {
        let message = self.message(&cid, true)?;
        Ok(message.amended_by(Meta { deletion: Some(Deletion { cid }), ..Meta::default() }))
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
}
