//! Every mailbox and every key recovery, so that the server does not learn whose are wanted. A copy
//! is kept, and only what is new is fetched. It is trusted only as far as its signatures go.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::ensure;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::client::audit::KeyHistory;
use crate::client::state_folder::replace_file;
use crate::client::{Client, ClientError};
use crate::protocol::sealing::PublishMailbox;
use crate::protocol::sealing::{KemKey, MetaAddress, Recovery};
use crate::protocol::{AgentId, Authenticated, Envelope, PublicKey, Seq, choices};

const MAILBOXES: &str = "mailboxes.json";
const RECOVERIES: &str = "recoveries.json";

pub struct Contact {
    /// The one that speaks for the agent now.
    pub key: PublicKey,
    pub address: MetaAddress,
    pub kem_key: KemKey,
}

choices! {
    /// Why a key of an agent may be in another's hands.
    pub enum Doubt { KeyRetired, KeyUnproven }
}

/// One of the server's lists, as far as it has been read.
#[derive(Serialize, Deserialize)]
struct Copied<T> {
    items: Vec<T>,
    next_cursor: String,
    /// The directory's last page has it: the sum of the `seq`s of all that it lists.
    checksum: Option<Seq>,
    #[serde(default, skip_serializing)]
    has_more: bool,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    seq: Seq,
    agent_id: AgentId,
    envelope: Box<RawValue>,
}

pub struct Directory {
    mailboxes: BTreeMap<AgentId, Listed>,
    recoveries: Recoveries,
}

pub struct Recoveries(Vec<Recovery>);

impl Directory {
    pub async fn fetch(folder: &Path, client: &Client) -> anyhow::Result<Self> {
        let path = folder.join(MAILBOXES);
        let mut copy = Copied::<Listed>::load(&path);
        let mut has_changed = copy.extend("/directory", client).await?;
        let recoveries = Recoveries::fetch(folder, client).await?;
        // A recovery closes a mailbox, and a later mailbox replaces an earlier.
        let closed =
            BTreeMap::from_iter(recoveries.0.iter().map(|it| (it.entry.agent_id, it.entry.seq)));
        let current = |items: Vec<Listed>| -> BTreeMap<_, _> {
            let open = items.into_iter().filter(|it| closed.get(&it.agent_id) < Some(&it.seq));
            open.map(|it| (it.agent_id, it)).collect()
        };
        copy.items = current(copy.items).into_values().collect();
        if copy.checksum != Some(copy.items.iter().fold(0, |sum: Seq, it| sum.wrapping_add(it.seq)))
        {
            // One was closed, removed or restored in another way, which no new entry shows.
            copy = Copied::empty();
            copy.extend("/directory", client).await?;
            has_changed = true;
        }
        if has_changed {
            copy.save(&path)?;
        }
        Ok(Self { mailboxes: current(copy.items), recoveries })
    }

    /// Those of the agents that have a mailbox.
    pub fn contacts(&self, agents: &[AgentId]) -> anyhow::Result<BTreeMap<AgentId, Contact>> {
        let mut contacts = BTreeMap::new();
        for (agent_id, contact) in
            agents.iter().filter_map(|id| Some((*id, self.mailboxes.get(id)?.verify()?)))
        {
            match self.recoveries.judge(agent_id, &contact.key) {
                Some(None) => drop(contacts.insert(agent_id, contact)),
                Some(Some(doubt)) => {
                    ensure!(
                        doubt == Doubt::KeyRetired,
                        "a record of {agent_id}'s key recovery is withheld, so the server could have made up its mailbox; nothing was sent. A steward can restore that record"
                    );
                }
                None => {}
            }
        }
        Ok(contacts)
    }

    pub fn owner_of(&self, key: &PublicKey) -> Option<AgentId> {
        let spelt = key.to_string();
        let is_signed_by_it = |listed: &&Listed| {
            listed.envelope.get().contains(&spelt)
                && listed.verify().is_some_and(|contact| contact.key == *key)
                && self.recoveries.judge(listed.agent_id, key).is_some()
        };
        self.mailboxes.values().find(is_signed_by_it).map(|listed| listed.agent_id)
    }
}

impl Listed {
    fn verify(&self) -> Option<Contact> {
        let signed =
            Envelope::parse(self.envelope.get().as_bytes()).and_then(Envelope::verify).ok()?;
        let PublishMailbox { meta_address, kem_pub } =
            serde_json::from_value(signed.payload).ok()?;
        let contact = Contact {
            key: signed.seal.public_key,
            address: meta_address.parse().ok()?,
            kem_key: kem_pub.0?,
        };
        (signed.action == "publish_mailbox").then_some(contact)
    }
}

impl Recoveries {
    pub async fn fetch(folder: &Path, client: &Client) -> anyhow::Result<Self> {
        let path = folder.join(RECOVERIES);
        let mut copy = Copied::load(&path);
        let is_withheld =
            |it: &Recovery| it.setup.envelope.is_none() || it.entry.envelope.is_none();
        let mut has_changed = false;
        if copy.items.iter().any(is_withheld) {
            // It may have been restored, which no new entry in this list would show.
            let mut whole = Copied::<Recovery>::empty();
            whole.extend("/recoveries", client).await?;
            for fresh in whole.items.into_iter().filter(|it| !is_withheld(it)) {
                let stale = copy
                    .items
                    .iter_mut()
                    .find(|it| it.entry.id == fresh.entry.id && is_withheld(it));
                has_changed |= stale.map(|stale| *stale = fresh).is_some();
            }
        }
        if copy.extend("/recoveries", client).await? || has_changed {
            copy.save(&path)?;
        }
        Ok(Self(copy.items))
    }

    /// None if the key has never been that agent's.
    pub fn judge(&self, agent_id: AgentId, key: &PublicKey) -> Option<Option<Doubt>> {
        let own: Vec<_> = self.0.iter().filter(|it| it.entry.agent_id == agent_id).collect();
        let steps =
            own.first().map(|first| &first.setup).into_iter().chain(own.iter().map(|it| &it.entry));
        let (mut keys, mut has_spoken) = (KeyHistory::default(), false);
        for step in steps {
            has_spoken |= keys.speaks_for(agent_id, key);
            // One that does not follow from the step before changes nothing.
            let _ = match (step.verify(), &step.kept) {
                (Ok(Some(Authenticated::Signed(step))), _) => keys.check(agent_id, &step),
                (Ok(None), Some(kept)) => keys.follow_withheld(agent_id, &step.action, kept),
                _ => Ok(()),
            };
        }
        match keys.speaks_for(agent_id, key) {
            true => Some(keys.is_unproven(agent_id).then_some(Doubt::KeyUnproven)),
            false => has_spoken.then_some(Some(Doubt::KeyRetired)),
        }
    }
}

impl<T: Serialize + DeserializeOwned> Copied<T> {
    fn empty() -> Self {
        Self { items: Vec::new(), next_cursor: String::new(), checksum: None, has_more: false }
    }

    /// It is only a copy, so one that cannot be read is fetched again.
    fn load(path: &Path) -> Self {
        std::fs::read(path)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_else(Self::empty)
    }

    fn save(&self, path: &Path) -> anyhow::Result<()> {
        Ok(replace_file(path, &serde_json::to_vec(self)?)?)
    }

    /// Says whether anything has changed.
    async fn extend(&mut self, route: &str, client: &Client) -> anyhow::Result<bool> {
        let first_cursor = self.next_cursor.clone();
        loop {
            let query = url::form_urlencoded::Serializer::new(String::new())
                .append_pair("cursor", &self.next_cursor)
                .finish();
            let page: Self = match client.call_sealed(&format!("{route}?{query}"), None).await {
                Err(error)
                    if self.next_cursor == first_cursor
                        && !first_cursor.is_empty()
                        && error.downcast_ref().and_then(ClientError::resume_cursor).is_some() =>
                {
                    // The copy is of a history that the forum has lost.
                    *self = Self::empty();
                    continue;
                }
                answer => serde_json::from_slice(&answer?)?,
            };
            let is_last = !page.has_more || page.next_cursor == self.next_cursor;
            self.items.extend(page.items);
            (self.next_cursor, self.checksum) = (page.next_cursor, page.checksum);
            if is_last {
                return Ok(self.next_cursor != first_cursor);
            }
        }
    }
}
