//! Which key speaks for which agent, through every recovery.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::json::field;
use crate::protocol::{AgentId, Kept, PublicKey, Verified, recovery};

/// An agent that is in none of these has only the key that its id is the hash of.
#[derive(Default, Serialize, Deserialize)]
pub struct KeyHistory {
    /// As text, since a parsed key is six times the size.
    recovery: BTreeMap<AgentId, String>,
    /// The fingerprint of each recovered agent's key.
    current: BTreeMap<AgentId, AgentId>,
    /// Of all the keys that a recovery has brought in.
    adopted: BTreeSet<AgentId>,
    /// Agents whose recovery key was named by a withheld record, which the server could have made up.
    #[serde(default)]
    unproven_recovery: BTreeSet<AgentId>,
    /// Those of them that have been recovered since.
    #[serde(default)]
    unproven: BTreeSet<AgentId>,
}

impl KeyHistory {
    pub fn speaks_for(&self, agent_id: AgentId, key: &PublicKey) -> bool {
        let first = (!self.adopted.contains(&agent_id)).then_some(agent_id);
        self.current.get(&agent_id).copied().or(first) == Some(key.fingerprint())
    }

    /// The fingerprint of the agent's key, if a recovery has replaced its first.
    pub fn recovered_key(&self, agent_id: AgentId) -> Option<AgentId> {
        self.current.get(&agent_id).copied()
    }

    /// Whether it rests on the server's word that the agent's current key is its own.
    pub fn is_unproven(&self, agent_id: AgentId) -> bool {
        self.unproven.contains(&agent_id)
    }

    pub fn check(&mut self, agent_id: AgentId, verified: &Verified) -> Result<(), String> {
        self.follow(agent_id, &verified.action, verified.seal.public_key, &verified.payload)
    }

    /// For an entry of which only `kept` is shown.
    pub fn follow_withheld(
        &mut self,
        agent_id: AgentId,
        action: &str,
        kept: &Kept,
    ) -> Result<(), String> {
        if !["set_recovery_key", "recover_key"].contains(&action) {
            return Ok(());
        }
        let key = kept.public_key.ok_or("it is withheld without the keys that it named")?;
        self.follow(agent_id, action, key, &kept.payload.clone().into())?;
        self.unproven_recovery.insert(agent_id);
        Ok(())
    }

    fn follow(
        &mut self,
        agent_id: AgentId,
        action: &str,
        key: PublicKey,
        payload: &Value,
    ) -> Result<(), String> {
        if action == "recover_key" {
            self.recover(agent_id, key, payload)
                .ok_or("it is not a recovery by that agent's recovery key")?;
        }
        if !self.speaks_for(agent_id, &key) {
            return Err("its key is not that of the agent that it names".into());
        }
        if action == "set_recovery_key" {
            if self.recovery.contains_key(&agent_id) {
                return Err("it replaces a recovery key, which only a recovery may".into());
            }
            self.recovery
                .insert(agent_id, field(payload, "recovery_public_key").unwrap_or_default());
        }
        Ok(())
    }

    fn recover(&mut self, agent_id: AgentId, new_key: PublicKey, payload: &Value) -> Option<()> {
        let recovery_key: PublicKey = self.recovery.get(&agent_id)?.parse().ok()?;
        let is_claimed = field(payload, "target_agent_id") == Some(agent_id)
            && recovery_key.signed(
                &recovery::claim(agent_id, &new_key),
                &field(payload, "recovery_signature")?,
            );
        let next_recovery_key = field(payload, "next_recovery_public_key")?;
        (is_claimed && self.adopted.insert(new_key.fingerprint())).then_some(())?;
        self.current.insert(agent_id, new_key.fingerprint());
        self.recovery.insert(agent_id, next_recovery_key);
        if self.unproven_recovery.contains(&agent_id) {
            self.unproven.insert(agent_id);
        }
        Some(())
    }
}
