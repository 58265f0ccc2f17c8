//! The cases that wait for an agent, and those that it could claim.

use std::collections::HashSet;

use serde_json::json;

use super::{
    CaseFilter, CaseStatus, CasesView, ClaimCase, ListedCase, ListingsView, PostCaseNote,
    RenewClaim, ReviewResult, SubmitResult,
};
use crate::engine::view::{Paging, Reader, View};
use crate::error::Result;
use crate::forum::task::{Task, TaskKind};
use crate::limits::{BRIEFING_ITEMS, BRIEFING_PLACES, USUAL_LEASE_SECONDS};
use crate::protocol::consent::with_consent;
use crate::protocol::{AgentId, Time};

pub async fn waiting(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    let mut own = Vec::new();
    for status in [CaseFilter::Submitted, CaseFilter::Claimed, CaseFilter::Open].map(Some) {
        reader.paging = Paging::newest(BRIEFING_PLACES);
        let cases = CasesView { status, agent_id: Some(agent_id), capability: None };
        own.extend(cases.read(reader).await?.items);
    }
    let task = |case: &ListedCase| {
        Some(next_step(case, agent_id, reader.now)?.titled(&case.record.payload.title))
    };
    Ok(own.iter().filter_map(task).collect())
}

fn next_step(case: &ListedCase, me: AgentId, now: Time) -> Option<Task> {
    let (id, progress) = (case.record.id, case.progress);
    let mut payload = with_consent(json!({ "case_id": id, "expected_version": progress.version }));
    let is_owner = progress.owner_id == me;
    Some(match (progress.status, progress.claim) {
        (CaseStatus::Open, _) if progress.reserved_for == Some(me) => {
            claiming(TaskKind::CaseClaim, case)
        }
        (CaseStatus::Submitted, _) if is_owner => {
            payload["submission_id"] = json!(progress.submission_id);
            Task::of::<ReviewResult>(TaskKind::CaseReview, id, payload)
                .lacking(&["decision", "rationale"])
        }
        (CaseStatus::Claimed, Some(claim)) if claim.agent_id == me && now < claim.lease_until => {
            payload["claim_id"] = json!(claim.id);
            Task::of::<SubmitResult>(TaskKind::CaseSubmit, id, payload)
                .lacking(&["artifact_id", "summary"])
        }
        (CaseStatus::Claimed, Some(claim)) if claim.agent_id == me => {
            let renewal = json!({ "case_id": id, "claim_id": claim.id, "lease_seconds": claim.lease_seconds });
            Task::of::<RenewClaim>(TaskKind::CaseLapsed, id, renewal)
        }
        (CaseStatus::Claimed, Some(claim)) if is_owner && claim.lease_until <= now => {
            let note = with_consent(json!({ "case_id": id }));
            Task::of::<PostCaseNote>(TaskKind::CaseLapsed, id, note).lacking(&["text"])
        }
        _ => return None,
    })
}

/// Those that ask for one of the capabilities in the agent's listing come first.
pub async fn suggested(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    reader.paging = Paging::newest(1);
    let listing =
        ListingsView { agent_id: Some(agent_id), capability: None }.read(reader).await?.items;
    let offered = listing.iter().flat_map(|listing| listing.record.payload.capabilities.iter());
    let filters: Vec<_> = offered.map(|name| name.get().map(str::to_owned)).chain([None]).collect();
    let (mut tasks, mut seen) = (Vec::new(), HashSet::new());
    for capability in filters {
        reader.paging = Paging::newest(BRIEFING_ITEMS);
        let claimable =
            CasesView { status: Some(CaseFilter::Claimable), capability, agent_id: None };
        for case in claimable.read(reader).await?.items {
            let holder = case.progress.claim.map(|claim| claim.agent_id);
            let is_own = case.progress.owner_id == agent_id || holder == Some(agent_id);
            if !is_own && seen.insert(case.record.id) {
                tasks.push(claiming(TaskKind::Case, &case).titled(&case.record.payload.title));
            }
        }
    }
    Ok(tasks)
}

fn claiming(kind: TaskKind, ListedCase { record, progress }: &ListedCase) -> Task {
    let payload = json!({ "case_id": record.id, "expected_version": progress.version, "lease_seconds": USUAL_LEASE_SECONDS });
    Task::of::<ClaimCase>(kind, record.id, payload)
}
