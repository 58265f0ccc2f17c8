//! The keys that skip the line and the address limits: the owner's and the stewards'.

use std::sync::RwLock;

use sqlx::PgPool;

use crate::error::Result;
use crate::protocol::AgentId;

/// Priority grants nothing but a turn: admission still decides who may do what.
pub struct PriorityKeys {
    agents: Vec<AgentId>,
    /// Of their current keys, which differ from their ids after a recovery.
    fingerprints: RwLock<Vec<AgentId>>,
}

impl PriorityKeys {
    pub fn new(agents: Vec<AgentId>) -> Self {
        Self { fingerprints: RwLock::new(agents.clone()), agents }
    }

    pub fn is_empty(&self) -> bool {
        self.agents.is_empty()
    }

    pub fn has(&self, fingerprint: AgentId) -> bool {
        self.fingerprints.read().expect("no holder panics").contains(&fingerprint)
    }

    pub async fn follow_recoveries(&self, pool: &PgPool) -> Result<()> {
        if !self.is_empty() {
            let query = sqlx::query_scalar(
                "select coalesce(keys.fingerprint, named.agent_id) from unnest($1::bytea[]) named (agent_id)
                 left join keys on keys.agent_id = named.agent_id and not keys.retired",
            );
            let fingerprints = query.bind(&self.agents).fetch_all(pool).await?;
            *self.fingerprints.write().expect("no holder panics") = fingerprints;
        }
        Ok(())
    }
}
