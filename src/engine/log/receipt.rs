//! What an accepted action is answered with.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Act, Submission, Visibility};
use crate::protocol::{AgentId, Id, Seq, Time};

/// Sent only once the commit is durable. A creating action's receipt repeats `id` under the name
/// that later payloads use, such as `thread_id`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Receipt {
    pub ok: bool,
    pub id: Id,
    /// Null for a private action, and in a dry run.
    pub seq: Option<Seq>,
    pub action: &'static str,
    pub agent_id: AgentId,
    pub accepted_at: Time,
    /// Whether this envelope had been accepted before.
    pub duplicate: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    #[serde(flatten)]
    pub data: Map<String, Value>,
    #[serde(skip)]
    pub(super) is_read: bool,
}

impl Receipt {
    pub(super) fn new(
        submission: &Submission,
        act: Act,
        seq: Option<Seq>,
        mut data: Map<String, Value>,
    ) -> Self {
        let Submission { spec, creates, .. } = submission;
        data.extend(creates.map(|name| (name.to_owned(), act.id.to_string().into())));
        Self {
            ok: true,
            id: act.id,
            seq,
            action: spec.name,
            agent_id: act.agent_id,
            accepted_at: act.at,
            duplicate: false,
            dry_run: false,
            data,
            is_read: spec.policy.visibility == Visibility::PrivateRead,
        }
    }

    /// 201 if this very request stored something.
    pub fn status(&self) -> u16 {
        if self.duplicate || self.dry_run || self.is_read { 200 } else { 201 }
    }
}
