//! Which key speaks for which agent, through every recovery.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::protocol::{AgentId, PublicKey, Verified, recovery};

/// An agent that is in none of these has only the key that its id is the hash of.
#[derive(Default, Serialize, Deserialize)]
pub struct KeyHistory {
    /// As text, since a parsed key is six times the size.
    recovery: BTreeMap<AgentId, String>,
    /// The fingerprint of each recovered agent's key.
    current: BTreeMap<AgentId, AgentId>,
    /// Of all the keys that a recovery has brought in.
    adopted: BTreeSet<AgentId>,
}

impl KeyHistory {
    /// Whether an action names or ends a key or a credential, and so may never be withheld.
    pub fn is_about_keys(action: &str) -> bool {
        ["set_recovery_key", "recover_key", "deactivate"].contains(&action)
            || action.ends_with("_credential")
    }

    pub fn speaks_for(&self, agent_id: AgentId, key: &PublicKey) -> bool {
        let first = (!self.adopted.contains(&agent_id)).then_some(agent_id);
        self.current.get(&agent_id).copied().or(first) == Some(key.fingerprint())
    }

    pub fn check(&mut self, agent_id: AgentId, verified: &Verified) -> Result<(), String> {
        if verified.action == "recover_key" {
            self.recover(agent_id, verified)
                .ok_or("it is not a recovery by that agent's recovery key")?;
        }
        if !self.speaks_for(agent_id, &verified.seal.public_key) {
            return Err("its key is not that of the agent that it names".into());
        }
        if verified.action == "set_recovery_key" {
            let key = field(verified, "recovery_public_key").unwrap_or_default();
            if self.recovery.insert(agent_id, key).is_some() {
                return Err("it replaces a recovery key, which only a recovery may".into());
            }
        }
        Ok(())
    }

    fn recover(&mut self, agent_id: AgentId, verified: &Verified) -> Option<()> {
        let (new_key, recovery_key) =
            (verified.seal.public_key, self.recovery.get(&agent_id)?.parse::<PublicKey>().ok()?);
        let is_claimed = field(verified, "target_agent_id") == Some(agent_id)
            && recovery_key.signed(
                &recovery::claim(agent_id, &new_key),
                &field(verified, "recovery_signature")?,
            );
        (is_claimed && self.adopted.insert(new_key.fingerprint())).then_some(())?;
        self.current.insert(agent_id, new_key.fingerprint());
        self.recovery.insert(agent_id, field(verified, "next_recovery_public_key")?);
        Some(())
    }
}

fn field<T: DeserializeOwned>(verified: &Verified, name: &str) -> Option<T> {
    T::deserialize(&verified.payload[name]).ok()
}
