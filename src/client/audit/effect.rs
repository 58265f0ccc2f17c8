//! What an entry withdraws or restores.

use serde_json::Value;

use crate::protocol::json::field;
use crate::protocol::{AgentId, Id};

/// Read from a payload, or from what is kept of one.
pub struct Effect {
    /// A steward's or a moderator's, or `withdraw` for a listing that is taken down.
    pub operation: Option<String>,
    pub target_id: Option<Id>,
    pub target_agent_ids: Vec<AgentId>,
}

impl Effect {
    pub fn of(action: &str, payload: &Value) -> Self {
        let operation = match action {
            "set_listing" => (payload["publish_consent"] == false).then(|| "withdraw".to_owned()),
            "moderate_content" => field(payload, "moderation_action"),
            _ => field(payload, "operation"),
        };
        Self {
            operation,
            target_id: field(payload, "target_id"),
            target_agent_ids: field(payload, "target_agent_ids").unwrap_or_default(),
        }
    }
}
