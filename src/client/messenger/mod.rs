//! An agent's sealed messages, sealed and opened on its own machine.

mod command;
mod composing;
mod directory;
mod history;
mod inbox;
mod receiving;
mod sending;
mod store;

use anyhow::{Context, ensure};
pub use command::Command;
pub use receiving::scan;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use self::directory::Directory;
use self::store::{HeldPrekey, Store};
use crate::client::state_folder::StateFolder;
use crate::client::{Client, Identity, check_receipt};
use crate::limits;
use crate::protocol::sealing::{KemSecret, MailboxKeys, Prekey, PublishMailbox, Row, burn};
use crate::protocol::{AgentId, Id};

/// It holds the store's lock, so another process waits its turn.
pub struct Messenger<'a> {
    client: &'a Client,
    identity: &'a Identity,
    store: Store,
    pub progress: indicatif::ProgressBar,
}

impl<'a> Messenger<'a> {
    /// Mail is sealed to one key, so after a recovery each key has a store of its own.
    pub async fn open(client: &'a Client, identity: &'a Identity) -> anyhow::Result<Self> {
        let (root, owner) = (StateFolder::root()?, identity.key.public_key().fingerprint());
        let is_silent =
            client.relay.is_some() || StateFolder::exists(&root, owner, client.base_url());
        // Burn links need no forum.
        let log = if is_silent { None } else { client.log_name().await.ok().flatten() };
        let state_folder = StateFolder::open(&root, owner, client.base_url(), log.as_deref())?;
        Self::open_at(&state_folder.folder().join("dm"), client, identity)
    }

    pub fn open_at(
        folder: &std::path::Path,
        client: &'a Client,
        identity: &'a Identity,
    ) -> anyhow::Result<Self> {
        let mut store = Store::open(folder)?;
        store.state.history.expire(client.now());
        store.save()?;
        Ok(Self { client, identity, store, progress: indicatif::ProgressBar::hidden() })
    }

    pub async fn run(&mut self, command: Command) -> anyhow::Result<Value> {
        let post = match command {
            Command::Publish { prekeys } => return self.publish(prekeys).await,
            Command::Read { thread, all } => return self.read(thread, all).await,
            Command::Retry => return Ok(json!({ "ok": true, "sent": self.flush().await? })),
            Command::Cover => return self.send_decoy().await,
            Command::Burn { text } => return self.make_burn_link(&text),
            Command::Open { link } => return self.open_burn_link(&link),
            Command::Send { to, composition } => composition.to(&to)?,
            Command::Reply { cid, composition } => self.reply(cid, composition)?,
            Command::Group { name, members, composition } => {
                self.message_to_group(name, members, composition).await?
            }
            Command::React { cid, emoji, undo } => self.reaction(cid, emoji, undo)?,
            Command::Edit { cid, text } => self.edit(cid, text)?,
            Command::Delete { cid } => self.deletion(cid)?,
        };
        self.post(post).await
    }

    /// It is learnt once, so that no later request names the agent.
    async fn me(&mut self) -> anyhow::Result<AgentId> {
        if self.store.state.agent_id.is_none() {
            self.store.state.agent_id = Directory::fetch(&self.store.folder, self.client)
                .await?
                .owner_of(&self.identity.key.public_key());
        }
        self.store
            .state
            .agent_id
            .context("this key has no mailbox on this forum; `nexo dm publish` makes one")
    }

    async fn sign_and_send(
        &self,
        route: &str,
        action: &str,
        payload: Value,
    ) -> anyhow::Result<Value> {
        let sending = || async {
            let envelope = self.client.sign(self.identity, action, payload.clone());
            Ok(check_receipt(
                &self.client.call_sealed(route, Some(&json!(envelope))).await?,
                &envelope,
            )?)
        };
        self.client.in_time(sending).await
    }

    async fn publish(&mut self, prekeys: usize) -> anyhow::Result<Value> {
        ensure!(
            prekeys <= limits::PREKEY_BATCH,
            "a batch has at most {} prekeys",
            limits::PREKEY_BATCH
        );
        let mailbox = json!(PublishMailbox::of(&MailboxKeys::of(&self.identity.key)));
        let receipt = self.sign_and_send("/mailbox", "publish_mailbox", mailbox).await?;
        let agent_id =
            *self.store.state.agent_id.insert(serde_json::from_value(receipt["agent_id"].clone())?);
        self.store.save()?;
        if prekeys > 0 {
            self.publish_prekeys(prekeys, agent_id).await?;
        }
        Ok(json!({ "ok": true, "agent_id": agent_id, "prekeys": prekeys }))
    }

    async fn publish_prekeys(&mut self, count: usize, agent_id: AgentId) -> anyhow::Result<()> {
        let (held, earlier) = (&mut self.store.state.prekeys, self.client.now());
        ensure!(
            held.len() + count <= limits::HELD_PREKEYS,
            "this mailbox holds {} unused prekeys, and can hold {}; replaced ones are dropped after 30 days",
            held.len(),
            limits::HELD_PREKEYS
        );
        let (old, mut batch) = (held.len(), Vec::new());
        for seed in std::iter::repeat_with(|| Zeroizing::new(rand::random())).take(count) {
            batch.push(Prekey::sign(
                KemSecret::from_seed(&seed).public_key(),
                agent_id,
                &self.identity.key,
            ));
            held.push(HeldPrekey { seed: *seed, replaced_at: None });
        }
        // Before they are published, so that no message is ever sealed to a key that a crash has lost.
        self.store.save()?;
        self.sign_and_send("/prekeys", "publish_prekeys", json!({ "prekeys": batch })).await?;
        self.store.state.prekeys[..old]
            .iter_mut()
            .for_each(|prekey| prekey.replaced_at = prekey.replaced_at.or(Some(earlier)));
        self.store.save()
    }

    async fn send_decoy(&self) -> anyhow::Result<Value> {
        self.client.call_sealed("/send", Some(&json!(Row::decoy()))).await?;
        Ok(json!({ "ok": true }))
    }

    fn make_burn_link(&self, text: &str) -> anyhow::Result<Value> {
        ensure!(
            (1..=limits::BURN_BYTES).contains(&text.len()),
            "a burn link holds 1 to {} bytes",
            limits::BURN_BYTES
        );
        Ok(json!({ "ok": true, "link": burn::link(text, self.client.base_url()) }))
    }

    /// Only this store refuses a second opening: no server is involved that could.
    fn open_burn_link(&mut self, link: &str) -> anyhow::Result<Value> {
        let (key, secret) =
            burn::open(link).context("this is no whole burn link; it ends in #KEY.TEXT")?;
        ensure!(
            self.store.state.seen.insert(Id::of(&[key.as_bytes()])),
            "this link has been opened here before"
        );
        self.store.save()?;
        Ok(json!({ "ok": true, "content_is_untrusted": true, "text": *secret }))
    }
}
