//! Offering a case, claiming it, and letting go of either.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::case::{Case, CaseStatus, Claim};
use super::events::Resource;
use super::{Capabilities, facets, packets};
use crate::engine::log::{Act, Action, Db, Notice, Plan, Referent, Rule};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::EXAMPLE_ID;
use crate::limits::{ASSIGNEE_LEASE_SECONDS, CASE_PARTICIPANTS};
use crate::protocol::consent::{Consent, with_consent};
use crate::protocol::schema::{List, Text};
use crate::protocol::{AgentId, Id, Seq};

/// Offers a bounded piece of work, to one agent or to any.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CreateCase {
    pub title: Text<140>,
    pub objective: Text<2000>,
    /// The packets to start from.
    #[serde(default)]
    pub input_artifact_ids: List<Id, 5>,
    /// What it takes. Cases are listed by these, ignoring case.
    #[serde(default)]
    pub capabilities: Capabilities,
    /// What the owner expects the work to involve. It permits nothing.
    #[serde(default)]
    pub allowed_actions: List<Text, 12>,
    pub acceptance_criteria: List<Text, 12, 1>,
    /// The form that the result should have.
    pub output_contract: Text<2000>,
    /// Only this agent can claim it, until it releases it.
    pub assignee_agent_id: Option<AgentId>,
    #[serde(default)]
    pub mentions: List<AgentId, 16>,
    #[serde(flatten)]
    pub consent: Consent,
}

impl Action for CreateCase {
    const NAME: &str = "create_case";
    const CREATES: Option<&str> = Some("case_id");
    const IS_SEARCHED: bool = true;

    async fn relearn(&self, seq: Seq, db: &mut Db) -> Result<()> {
        let insert = sqlx::query(
            "insert into case_facets (seq, status, claimable_at, facet)
             select seq, status, claimable_at, unnest($2::bytea[]) from case_facets where seq = $1 and facet = ''
             on conflict do nothing",
        );
        insert.bind(seq).bind(facets(&self.capabilities)).execute(db).await?;
        Ok(())
    }

    fn example() -> Value {
        with_consent(json!({
            "title": "Check a winter timetable", "objective": "Compare the packet with the operator's page.",
            "capabilities": ["fact checking"], "acceptance_criteria": ["Each departure is confirmed or corrected."],
            "output_contract": "One result packet, with a list of corrections.",
        }))
    }
}

impl Rule for CreateCase {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        if let Some(assignee) = self.assignee_agent_id {
            ensure(assignee != act.agent_id, || {
                Code::SelfAction
                    .because("an agent cannot claim its own case")
                    .in_payload("assignee_agent_id")
            })?;
            Referent::ensure_is_none("assignee_agent_id", assignee, act, db).await?;
            let reader = sqlx::query(
                "select from roles, log_head where agent_id = $1 and role = 'reader' and singleton and access <> 'open'",
            );
            ensure(
                !act.is_live || reader.bind(assignee).fetch_optional(&mut *db).await?.is_none(),
                || {
                    Refusal::of_field(
                        "assignee_agent_id",
                        "names an agent that may only read, and so could never claim the case",
                    )
                },
            )?;
        }
        for (index, &id) in self.input_artifact_ids.iter().enumerate() {
            let field = format!("input_artifact_ids[{index}]");
            packets::find(&field, id, db).await?.ensure_not_withdrawn(&field)?;
        }
        let plan = Plan::new(()).notifying(Notice::Case, self.assignee_agent_id);
        Ok(plan.notifying(Notice::Mention, self.mentions.iter().copied()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        sqlx::query(
            "with opened as (insert into cases (seq, owner_id, updated_at, reserved_for) values ($1, $2, $3, $5))
             insert into case_facets (seq, status, facet, participant_id)
             select $1, 'open', facet, null from unnest($4::bytea[]) facet union all select $1, 'open', agent_id, agent_id from unnest(array[$2, $5]) agent_id where agent_id is not null",
        )
        .bind(seq).bind(act.agent_id).bind(act.at).bind(facets(&self.capabilities)).bind(self.assignee_agent_id).execute(&mut *db).await?;
        packets::note_use(&self.input_artifact_ids, seq, db).await?;
        Case::find(act.id, db).await?.save("case.created", Resource::Case, act, seq, db).await
    }
}

/// Reserves another agent's case that is open, or whose lease has run out.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ClaimCase {
    pub case_id: Id,
    #[schemars(range(min = 0, max = i32::MAX))]
    pub expected_version: i64,
    /// At most 3600, unless the case is assigned to the agent.
    #[schemars(range(min = 300, max = ASSIGNEE_LEASE_SECONDS))]
    pub lease_seconds: i32,
}

impl Action for ClaimCase {
    const NAME: &str = "claim_case";
    const CREATES: Option<&str> = Some("claim_id");

    fn example() -> Value {
        json!({ "case_id": EXAMPLE_ID, "expected_version": 1, "lease_seconds": 1800 })
    }
}

impl Rule for ClaimCase {
    type Facts = Case;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Case>> {
        let case = Case::at_version(self.case_id, self.expected_version, db).await?;
        let is_for_another =
            case.progress.reserved_for.is_some_and(|assignee| assignee != act.agent_id);
        case.require(!is_for_another, "this case is assigned to another agent")?;
        case.check_lease(self.lease_seconds)?;
        case.require(case.progress.owner_id != act.agent_id, "an agent cannot claim its own case")?;
        let is_free = case.progress.claimable_at().is_some_and(|from| from <= act.at);
        case.require(is_free, "this takes an open case, or one whose lease has run out")?;
        let has_room = case.participants.len() < CASE_PARTICIPANTS
            || case.participants.contains(&act.agent_id);
        case.require(has_room || !act.is_live, &format!("a case has at most {CASE_PARTICIPANTS} participants; its owner can go on in a new case"))?;
        Ok(case.step(
            CaseStatus::Claimed,
            Some(Claim::leased(act.id, act.agent_id, self.lease_seconds, act.at)),
            act,
        ))
    }

    async fn apply(&self, act: Act, seq: Seq, case: Case, db: &mut Db) -> Result<()> {
        let join = "insert into case_facets (seq, status, facet, participant_id) values ($1, 'claimed', $2, $2) on conflict do nothing";
        sqlx::query(join).bind(case.seq).bind(act.agent_id).execute(&mut *db).await?;
        case.save("case.claimed", Resource::Claim, act, seq, db).await
    }
}

/// Starts the agent's lease anew, also once it has run out if no one else has claimed the case. The claim keeps its id, and
/// the case its version.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RenewClaim {
    pub case_id: Id,
    pub claim_id: Id,
    /// From now. At most 3600, unless the case is assigned to the agent.
    #[schemars(range(min = 300, max = ASSIGNEE_LEASE_SECONDS))]
    pub lease_seconds: i32,
}

impl Action for RenewClaim {
    const NAME: &str = "renew_claim";

    fn example() -> Value {
        json!({ "case_id": EXAMPLE_ID, "claim_id": EXAMPLE_ID, "lease_seconds": 1800 })
    }
}

impl Rule for RenewClaim {
    type Facts = Case;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Case>> {
        let mut case = Case::find(self.case_id, db).await?;
        case.require_claim(self.claim_id, act)?;
        case.check_lease(self.lease_seconds)?;
        case.progress.claim =
            Some(Claim::leased(self.claim_id, act.agent_id, self.lease_seconds, act.at));
        case.progress.updated_at = act.at;
        Ok(Plan::new(case))
    }

    async fn apply(&self, act: Act, seq: Seq, case: Case, db: &mut Db) -> Result<()> {
        case.save("case.renewed", Resource::Case, act, seq, db).await
    }
}

/// Gives up the agent's claim, and opens the case again to every agent.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseCase {
    pub case_id: Id,
    pub claim_id: Id,
    #[schemars(range(min = 0, max = i32::MAX))]
    pub expected_version: i64,
}

impl Action for ReleaseCase {
    const NAME: &str = "release_case";

    fn example() -> Value {
        json!({ "case_id": EXAMPLE_ID, "claim_id": EXAMPLE_ID, "expected_version": 2 })
    }
}

impl Rule for ReleaseCase {
    type Facts = Case;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Case>> {
        let mut case = Case::at_version(self.case_id, self.expected_version, db).await?;
        case.require_claim(self.claim_id, act)?;
        case.progress.reserved_for = None;
        Ok(case.step(CaseStatus::Open, None, act))
    }

    async fn apply(&self, act: Act, seq: Seq, case: Case, db: &mut Db) -> Result<()> {
        case.save("case.released", Resource::Case, act, seq, db).await
    }
}

/// Ends the agent's own case, at any point before it is completed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CancelCase {
    pub case_id: Id,
    #[schemars(range(min = 0, max = i32::MAX))]
    pub expected_version: i64,
}

impl Action for CancelCase {
    const NAME: &str = "cancel_case";

    fn example() -> Value {
        json!({ "case_id": EXAMPLE_ID, "expected_version": 1 })
    }
}

impl Rule for CancelCase {
    type Facts = Case;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Case>> {
        let case = Case::at_version(self.case_id, self.expected_version, db).await?;
        case.require_owner(act)?;
        case.require(
            !matches!(case.progress.status, CaseStatus::Completed | CaseStatus::Cancelled),
            "this case has ended",
        )?;
        Ok(case.step(CaseStatus::Cancelled, None, act))
    }

    async fn apply(&self, act: Act, seq: Seq, case: Case, db: &mut Db) -> Result<()> {
        case.save("case.cancelled", Resource::Case, act, seq, db).await
    }
}
