//! Shows the messages that are new, or one thread's, and marks them as read.

use serde_json::{Value, json};

use super::Messenger;
use super::history::{Message, thread_named};

impl Messenger<'_> {
    pub(super) async fn read(
        &mut self,
        thread: Option<String>,
        all: bool,
    ) -> anyhow::Result<Value> {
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
