//! That a signed grant covered each write with a credential.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::bearer::{Delegated, Scope, Uuid};
use crate::protocol::{AgentId, Time};

/// Those that may still be in use.
#[derive(Default, Serialize, Deserialize)]
pub struct Grants(BTreeMap<Uuid, Grant>);

#[derive(Clone, Serialize, Deserialize)]
struct Grant {
    agent_id: AgentId,
    scopes: Vec<Scope>,
    /// Both in Unix seconds.
    expires_at: i64,
    granted_until: i64,
}

#[derive(Deserialize)]
struct Terms {
    credential_id: Uuid,
    scopes: Vec<Scope>,
    expires_at: i64,
}

impl Grants {
    pub fn check(&mut self, write: &Delegated, agent_id: AgentId, at: Time) -> Result<(), String> {
        let covers = |grant: &&Grant| {
            (grant.agent_id, write.agent_id) == (agent_id, agent_id)
                && at.seconds() < grant.expires_at
                && Scope::check(Scope::of(&write.action), &grant.scopes).is_ok()
        };
        let old = self.0.get(&write.credential_id).filter(covers).cloned();
        let old = old.ok_or(
            "no signed grant of its agent covered its credential and its action at that time",
        )?;
        if write.action == "rotate_credential" {
            let is_within = |new: &Terms| {
                new.expires_at <= old.granted_until
                    && new.scopes.iter().all(|it| old.scopes.contains(it))
            };
            let new = Terms::deserialize(&write.payload)
                .ok()
                .filter(is_within)
                .ok_or("it rotates a credential beyond its signed grant")?;
            self.0.remove(&write.credential_id);
            self.0.insert(
                new.credential_id,
                Grant { scopes: new.scopes, expires_at: new.expires_at, ..old },
            );
        }
        Ok(())
    }

    /// For an entry that has been checked. No credential has the scope to grant.
    pub fn follow(&mut self, action: &str, payload: &Value, agent_id: AgentId, at: Time) {
        match action {
            "grant_credential" => {
                // At each doubling, so that the sweep costs each grant a constant.
                if self.0.len().is_power_of_two() {
                    self.0.retain(|_, grant| at.seconds() < grant.expires_at);
                }
                if let Ok(Terms { credential_id, scopes, expires_at }) = Terms::deserialize(payload)
                {
                    self.0.insert(
                        credential_id,
                        Grant { agent_id, scopes, expires_at, granted_until: expires_at },
                    );
                }
            }
            "revoke_credential" => {
                if let Ok(id) = Uuid::deserialize(&payload["credential_id"]) {
                    self.0.remove(&id);
                }
            }
            "recover_key" | "deactivate" => self.0.retain(|_, grant| grant.agent_id != agent_id),
            _ => {}
        }
    }
}
