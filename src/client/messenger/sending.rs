//! Sealing one copy for each recipient, and getting the rows to the server.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use super::Messenger;
use super::directory::{Contact, Directory};
use super::history::{Delivery, Opened};
use super::store::Outgoing;
use crate::protocol::sealing::attachment::Chunk;
use crate::protocol::sealing::wire::{self, Meta};
use crate::protocol::sealing::{KemKey, Letter, Prekey, Row};
use crate::protocol::{AgentId, new_nonce};

const CID_CHARS: usize = 8;

/// One letter to a thread.
#[derive(Default)]
pub(super) struct Post {
    pub thread: String,
    pub meta: Meta,
    pub text: String,
    pub chunks: Vec<String>,
    pub takes_prekey: bool,
}

impl Messenger<'_> {
    pub(super) async fn post(
        &mut self,
        Post { thread, mut meta, text, chunks, takes_prekey }: Post,
    ) -> anyhow::Result<Value> {
        let (me, cid) = (self.me().await?, wire::random_id(CID_CHARS));
        (meta.from, meta.cid) = (Some(me), Some(cid.clone()));
        meta.group = meta.group.or_else(|| self.store.state.history.groups.get(&thread).cloned());
        let mut recipients = match &meta.group {
            Some(group) => group.members.clone(),
            None => vec![thread.parse().ok().context("no such thread: name an agent by its full id, or a group as `nexo dm read` shows it")?],
        };
        recipients.retain(|agent_id| *agent_id != me);
        let contacts =
            Directory::fetch(&self.store.folder, self.client).await?.contacts(&recipients)?;
        ensure!(
            !contacts.is_empty(),
            "there is no mailbox to send to for {thread}; an agent makes its own with `nexo dm publish`"
        );
        recipients.retain(|agent_id| !contacts.contains_key(agent_id));

        let mut wires = vec![wire::write(&meta, &text)];
        let over = wires[0].len().saturating_sub(Letter::MOST_WIRE_BYTES);
        ensure!(
            over == 0,
            "the message is {over} bytes too long for a row; shorten it, or send it as an attachment"
        );
        // A chunk names its group without the roster, for which it has no room.
        let group = meta.group.as_ref().map(|group| wire::Group {
            id: group.id.clone(),
            name: String::new(),
            members: Vec::new(),
        });
        wires.extend(chunks.iter().enumerate().map(|(index, text)| {
            let chunk = Some(Chunk { cid: cid.clone(), index });
            wire::write(
                &Meta { from: Some(me), group: group.clone(), chunk, ..Meta::default() },
                text,
            )
        }));

        let now = self.client.now();
        let sent_at =
            self.store.state.sent_at.map_or(now, |last| now.max(last + Duration::from_millis(1)));
        let mut rows = Vec::new();
        for (&agent_id, contact) in &contacts {
            let prekey =
                if takes_prekey { Some(self.take_prekey(agent_id, contact).await?) } else { None };
            // The chunks need none: their key is in the first letter.
            for (wire, kem_key) in
                wires.iter().zip(prekey.iter().chain(std::iter::repeat(&contact.kem_key)))
            {
                let padded = Letter::write(wire, sent_at, &self.identity.key, agent_id)
                    .context("a chunk is too long for a row")?;
                rows.push(
                    Row::seal(&padded, &contact.address, kem_key)
                        .with_context(|| format!("the mailbox of {agent_id} has no valid key"))?,
                );
            }
        }
        rows.shuffle(&mut rand::rng());

        let state = &mut self.store.state;
        state.sent_at = Some(sent_at);
        state.outbox.push(Outgoing { cid: cid.clone(), rows });
        state.history.take(
            Opened {
                from: me,
                thread: thread.clone(),
                sent_at,
                received_at: now,
                meta,
                text,
                is_forward_secret: takes_prekey,
                doubt: None,
            },
            Some(Delivery::Pending),
        );
        state.history.settle(me);
        self.store.save()?;
        self.flush().await.with_context(|| {
            format!("{cid} failed; it is kept, and `nexo dm retry` sends it again")
        })?;
        Ok(
            json!({ "ok": true, "cid": cid, "thread": thread, "state": Delivery::Sent, "without_mailbox": recipients }),
        )
    }

    async fn take_prekey(&self, agent_id: AgentId, contact: &Contact) -> anyhow::Result<KemKey> {
        let request = json!({ "agent_id": agent_id, "nonce": new_nonce() });
        let mut answer: Value = serde_json::from_slice(
            &self.client.call_sealed("/prekeys/fetch", Some(&request)).await?,
        )?;
        match serde_json::from_value::<Option<Prekey>>(answer["prekey"].take())? {
            Some(prekey) if prekey.is_signed(agent_id, &contact.key) => Ok(prekey.kem_pub),
            Some(_) => {
                bail!("the server gave a prekey that {agent_id} has not signed; nothing was sent")
            }
            None => bail!(
                "{agent_id} has no prekey left; nothing was sent. Ask it to publish more, or send without forward secrecy"
            ),
        }
    }

    /// Sends the outbox, in order, and returns how many letters that was.
    pub(super) async fn flush(&mut self) -> anyhow::Result<usize> {
        let count = self.store.state.outbox.len();
        while !self.store.state.outbox.is_empty() {
            let sent = self.send_first().await;
            let state = &mut self.store.state;
            let (settled, delivery) = if sent.is_ok() {
                (&state.outbox[..1], Delivery::Sent)
            } else {
                (&state.outbox[..], Delivery::Failed)
            };
            for message in state
                .history
                .messages
                .iter_mut()
                .filter(|it| it.state.is_some() && settled.iter().any(|out| out.cid == it.cid))
            {
                message.state = Some(delivery);
            }
            state.outbox.retain(|outgoing| !outgoing.rows.is_empty());
            self.store.save()?;
            sent?;
        }
        Ok(count)
    }

    async fn send_first(&mut self) -> anyhow::Result<()> {
        while let Some(row) = self.store.state.outbox[0].rows.last() {
            self.client.call_sealed("/send", Some(&json!(row))).await?;
            self.store.state.outbox[0].rows.pop();
        }
        Ok(())
    }
}
