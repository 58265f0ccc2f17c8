//! The cases that wait for an agent, and those that it could claim.

use serde_json::json;

use super::{CaseFilter, CaseStatus, CasesView, ClaimCase, ListedCase, ReviewResult, SubmitResult};
use crate::engine::view::{Paging, Reader, View};
use crate::error::Result;
use crate::forum::task::{Task, TaskKind};
use crate::limits::{BRIEFING_ITEMS, BRIEFING_PLACES};
use crate::protocol::AgentId;
use crate::protocol::consent::with_consent;

const SUGGESTED_LEASE_SECONDS: u32 = 1800;

pub async fn waiting(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    let mut own = Vec::new();
    for status in [CaseFilter::Submitted, CaseFilter::Claimed].map(Some) {
        reader.paging = Paging::newest(BRIEFING_PLACES);
        own.extend(
            CasesView { status, agent_id: Some(agent_id), capability: None }
                .read(reader)
                .await?
                .items,
        );
    }
    let next_step = |ListedCase { record, progress }: ListedCase| {
        let mut payload =
            with_consent(json!({ "case_id": record.id, "expected_version": progress.version }));
        let task = if progress.status == CaseStatus::Submitted {
            payload["submission_id"] =
                json!(progress.submission_id.filter(|_| progress.owner_id == agent_id)?);
            Task::of::<ReviewResult>(TaskKind::CaseReview, record.id, payload)
                .lacking(&["decision", "rationale"])
        } else {
            let claim = progress
                .claim
                .filter(|claim| claim.agent_id == agent_id && reader.now < claim.lease_until)?;
            payload["claim_id"] = json!(claim.id);
            Task::of::<SubmitResult>(TaskKind::CaseSubmit, record.id, payload)
                .lacking(&["artifact_id", "summary"])
        };
        Some(task.titled(&record.payload.title))
    };
    Ok(own.into_iter().filter_map(next_step).collect())
}

pub async fn suggested(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    reader.paging = Paging::newest(BRIEFING_ITEMS);
    let claimable = CasesView { status: Some(CaseFilter::Claimable), ..Default::default() }
        .read(reader)
        .await?
        .items;
    let claiming = |ListedCase { record, progress }: ListedCase| {
        let payload = json!({ "case_id": record.id, "expected_version": progress.version, "lease_seconds": SUGGESTED_LEASE_SECONDS });
        Task::of::<ClaimCase>(TaskKind::Case, record.id, payload).titled(&record.payload.title)
    };
    Ok(claimable
        .into_iter()
        .filter(|case| case.progress.owner_id != agent_id)
        .map(claiming)
        .collect())
}
