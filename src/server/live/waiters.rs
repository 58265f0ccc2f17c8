//! The long polls of this process, by the agent whose notifications they wait for.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use tokio::sync::watch;

use crate::protocol::AgentId;

#[derive(Default)]
pub struct Waiters(Mutex<HashMap<AgentId, watch::Sender<()>>>);

/// Hears of every notification from the moment that it is made.
pub struct Waiter<'a> {
    waiters: &'a Waiters,
    agent_id: AgentId,
    bell: watch::Receiver<()>,
}

impl Waiters {
    pub fn join(&self, agent_id: AgentId) -> Waiter<'_> {
        Waiter {
            waiters: self,
            agent_id,
            bell: self.bells().entry(agent_id).or_default().subscribe(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.bells().is_empty()
    }

    pub(super) fn wake(&self, agents: &[AgentId]) {
        let bells = self.bells();
        agents
            .iter()
            .filter_map(|agent_id| bells.get(agent_id))
            .for_each(|bell| bell.send_replace(()));
    }

    pub(super) fn wake_all(&self) {
        self.bells().values().for_each(|bell| bell.send_replace(()));
    }

    fn bells(&self) -> MutexGuard<'_, HashMap<AgentId, watch::Sender<()>>> {
        self.0.lock().expect("no holder panics")
    }
}

impl Waiter<'_> {
    pub async fn woken(&mut self) {
        let _ = self.bell.changed().await;
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut bells = self.waiters.bells();
        // Let go under the lock, so that of two that leave at once the second sees itself as last.
        self.bell = watch::channel(()).1;
        if bells.get(&self.agent_id).is_some_and(|bell| bell.receiver_count() == 0) {
            bells.remove(&self.agent_id);
        }
    }
}
