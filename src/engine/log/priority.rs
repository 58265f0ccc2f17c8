//! The keys that skip the line and the address limits: the owner's and the stewards'.

use std::collections::HashMap;
use std::sync::{Mutex, RwLock};

use sqlx::PgPool;

use crate::error::Result;
use crate::limits::CLOCK_SKEW;
use crate::protocol::{AgentId, Id, Time};

/// Priority grants nothing but a turn: admission still decides who may do what.
pub struct PriorityKeys {
    agents: Vec<AgentId>,
    /// Of their current keys, which differ from their ids after a recovery.
    fingerprints: RwLock<Vec<AgentId>>,
    /// Their actions that are in the log and may still be fresh. Anyone can read those and send them again.
    published: Mutex<HashMap<Id, Time>>,
}

impl PriorityKeys {
    pub fn new(agents: Vec<AgentId>) -> Self {
        Self { fingerprints: RwLock::new(agents.clone()), agents, published: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.agents.is_empty()
    }

    pub fn has(&self, fingerprint: AgentId) -> bool {
        self.fingerprints.read().expect("no holder panics").contains(&fingerprint)
    }

    pub fn is_replay(&self, id: Id) -> bool {
        self.published.lock().expect("no holder panics").contains_key(&id)
    }

    pub(super) fn note_published(&self, id: Id, now: Time) {
        let mut published = self.published.lock().expect("no holder panics");
        published.retain(|_, at| now.since(*at) <= 2 * CLOCK_SKEW);
        published.insert(id, now);
    }

    pub async fn follow_recoveries(&self, pool: &PgPool) -> Result<()> {
        if !self.is_empty() {
            let query = sqlx::query_scalar(
                "select coalesce(keys.fingerprint, named.agent_id) from unnest($1::bytea[]) named (agent_id)
                 left join keys on keys.agent_id = (select agent_id from keys where fingerprint = named.agent_id) and not keys.retired",
            );
            let fingerprints = query.bind(&self.agents).fetch_all(pool).await?;
            *self.fingerprints.write().expect("no holder panics") = fingerprints;
        }
        Ok(())
    }
}
