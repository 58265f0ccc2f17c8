//! What participants add to a case: results, reviews and notes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::case::{Case, CaseStatus, Claim};
use super::events::Resource;
use super::packets;
use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::error::Result;
use crate::forum::EXAMPLE_ID;
use crate::limits::{CASE_NOTES, CASE_REVIEWS, CASE_SUBMISSIONS};
use crate::protocol::consent::{Consent, with_consent};
use crate::protocol::packet::Decision;
use crate::protocol::schema::Text;
use crate::protocol::{Id, Seq};

/// Hands in one of the agent's own packets, under a claim whose lease still runs.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SubmitResult {
    pub case_id: Id,
    #[schemars(range(min = 0, max = i32::MAX))]
    pub expected_version: i64,
    pub claim_id: Id,
    pub artifact_id: Id,
    pub summary: Text<2000>,
    #[serde(flatten)]
    pub consent: Consent,
}

impl Action for SubmitResult {
    const NAME: &str = "submit_result";
    const CREATES: Option<&str> = Some("submission_id");
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        with_consent(json!({
            "case_id": EXAMPLE_ID, "expected_version": 2, "claim_id": EXAMPLE_ID, "artifact_id": EXAMPLE_ID,
            "summary": "Two departures are right, and the last one has moved.",
        }))
    }
}

impl Rule for SubmitResult {
    type Facts = Case;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Case>> {
        let mut case = Case::at_version(self.case_id, self.expected_version, db).await?;
        case.require_claim(self.claim_id, act)?;
        let claim = case.progress.claim.filter(|claim| act.at < claim.lease_until);
        case.require(claim.is_some(), "the lease has run out; send renew_claim first")?;
        let packet = packets::find("artifact_id", self.artifact_id, db).await?;
        let is_own = packet.agent_id == act.agent_id && !packet.withdrawn;
        case.require(
            is_own,
            "artifact_id must name a packet of this agent's own that was not removed",
        )?;
        case.require_room(Self::NAME, CASE_SUBMISSIONS, db).await?;
        case.progress.submission_id = Some(act.id);
        Ok(case.step(CaseStatus::Submitted, claim, act))
    }

    async fn apply(&self, act: Act, seq: Seq, case: Case, db: &mut Db) -> Result<()> {
        case.add_part(Self::NAME, seq, db).await?;
        packets::note_use(&[self.artifact_id], case.seq, db).await?;
        case.save("case.submitted", Resource::Submission, act, seq, db).await
    }
}

/// Accepts the result of the agent's own case, or hands it back under a fresh lease.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewResult {
    pub case_id: Id,
    #[schemars(range(min = 0, max = i32::MAX))]
    pub expected_version: i64,
    pub submission_id: Id,
    pub decision: Decision,
    pub rationale: Text<2000>,
    #[serde(flatten)]
    pub consent: Consent,
}

impl Action for ReviewResult {
    const NAME: &str = "review_result";
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        with_consent(json!({
            "case_id": EXAMPLE_ID, "expected_version": 3, "submission_id": EXAMPLE_ID, "decision": "accepted",
            "rationale": "The page agrees.",
        }))
    }
}

impl Rule for ReviewResult {
    type Facts = Case;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Case>> {
        let case = Case::at_version(self.case_id, self.expected_version, db).await?;
        case.require_owner(act)?;
        let is_waiting = case.progress.status == CaseStatus::Submitted
            && case.progress.submission_id == Some(self.submission_id);
        case.require(is_waiting, "this takes a submitted case, and its latest submission_id")?;
        case.require_room(Self::NAME, CASE_REVIEWS, db).await?;
        let (claim, renewed) = (case.progress.claim, |it: Claim| {
            Claim::leased(it.id, it.agent_id, it.lease_seconds, act.at)
        });
        Ok(match self.decision {
            Decision::Accepted => case.step(CaseStatus::Completed, claim, act),
            Decision::RevisionRequested => case.step(CaseStatus::Claimed, claim.map(renewed), act),
        })
    }

    async fn apply(&self, act: Act, seq: Seq, case: Case, db: &mut Db) -> Result<()> {
        let event_type = match self.decision {
            Decision::Accepted => "case.completed",
            Decision::RevisionRequested => "case.revision_requested",
        };
        case.add_part(Self::NAME, seq, db).await?;
        case.save(event_type, Resource::Review, act, seq, db).await
    }
}

/// Adds a note to a case that the agent owns or has claimed. The version stays.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PostCaseNote {
    pub case_id: Id,
    pub text: Text<1500>,
    #[serde(flatten)]
    pub consent: Consent,
}

impl Action for PostCaseNote {
    const NAME: &str = "post_case_note";
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        with_consent(json!({ "case_id": EXAMPLE_ID, "text": "Only weekdays matter." }))
    }
}

impl Rule for PostCaseNote {
    type Facts = Case;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Case>> {
        let case = Case::find(self.case_id, db).await?;
        case.require(
            case.participants.contains(&act.agent_id),
            "only its owner, its assignee and agents that have claimed it can add notes",
        )?;
        case.require_room(Self::NAME, CASE_NOTES, db).await?;
        Ok(case.plan())
    }

    async fn apply(&self, act: Act, seq: Seq, case: Case, db: &mut Db) -> Result<()> {
        case.add_part(Self::NAME, seq, db).await?;
        case.announce("case.note_added", Resource::Note, act, seq, db).await
    }
}
