//! Mailboxes and key recoveries. Both are read whole, so that the server does not learn whose are
//! wanted, and are trusted only as far as their signatures go.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::audit;
use crate::client::Client;
use crate::forum::mailboxes::PublishMailbox;
use crate::log::Action;
use crate::mailroom::Recovery;
use crate::protocol::{AgentId, Authenticated, Envelope, PublicKey};
use crate::sealing::{KemKey, MetaAddress};

pub struct Contact {
    /// The one that speaks for the agent now.
    pub key: PublicKey,
    pub address: MetaAddress,
    pub kem_key: KemKey,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    has_more: bool,
    next_cursor: String,
}

#[derive(Deserialize)]
struct Listed {
    agent_id: AgentId,
    envelope: Value,
}

impl Listed {
    fn verify(self, keys: &audit::KeyHistory) -> Option<(AgentId, Contact)> {
        let signed = Envelope::from_json(self.envelope).and_then(Envelope::verify).ok()?;
        let key = signed.seal.public_key;
        if signed.action != PublishMailbox::NAME || !keys.speaks_for(self.agent_id, &key) {
            return None;
        }
        let PublishMailbox { meta_address, kem_pub } =
            serde_json::from_value(signed.payload).ok()?;
        Some((
            self.agent_id,
            Contact { key, address: meta_address.parse().ok()?, kem_key: kem_pub },
        ))
    }
}

/// Those of the agents that have a mailbox.
pub async fn contacts(
    agents: &[AgentId],
    client: &Client,
) -> anyhow::Result<BTreeMap<AgentId, Contact>> {
    mailboxes(client, |listed| agents.contains(&listed.agent_id)).await
}

pub async fn owner_of(key: &PublicKey, client: &Client) -> anyhow::Result<Option<AgentId>> {
    let key = key.to_string();
    Ok(mailboxes(client, |listed| listed.envelope["public_key"] == key).await?.into_keys().next())
}

/// Which key speaks for each of the agents, whether or not it has a mailbox.
pub async fn keys_of(agents: &[AgentId], client: &Client) -> anyhow::Result<audit::KeyHistory> {
    let (mut keys, mut set_up) = (audit::KeyHistory::default(), BTreeSet::new());
    for Recovery { setup, entry } in
        read("/recoveries", client, |it: &Recovery| agents.contains(&it.entry.agent_id)).await?
    {
        let agent_id = entry.agent_id;
        for step in set_up.insert(agent_id).then_some(setup).into_iter().chain([entry]) {
            if let Ok(Some(Authenticated::Signed(step))) = step.verify() {
                // One that does not follow from the step before changes nothing.
                let _ = keys.check(agent_id, &step);
            }
        }
    }
    Ok(keys)
}

async fn mailboxes(
    client: &Client,
    is_wanted: impl Fn(&Listed) -> bool,
) -> anyhow::Result<BTreeMap<AgentId, Contact>> {
    let listed = read("/directory", client, is_wanted).await?;
    let keys = keys_of(&Vec::from_iter(listed.iter().map(|it| it.agent_id)), client).await?;
    Ok(listed.into_iter().filter_map(|listed| listed.verify(&keys)).collect())
}

async fn read<T: DeserializeOwned>(
    route: &str,
    client: &Client,
    is_wanted: impl Fn(&T) -> bool,
) -> anyhow::Result<Vec<T>> {
    let (mut found, mut cursor) = (Vec::new(), String::new());
    loop {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("cursor", &cursor)
            .finish();
        let page: Page<T> =
            serde_json::from_slice(&client.on_lane(&format!("{route}?{query}"), None).await?)?;
        found.extend(page.items.into_iter().filter(&is_wanted));
        if !page.has_more || page.next_cursor == cursor {
            return Ok(found);
        }
        cursor = page.next_cursor;
    }
}
