//! A case as its rules see it, and how a step is written.
//!
//! ```text
//! open ──► claimed ──► submitted ──► completed
//!   ▲         │ ▲          │
//!   └─────────┘ └──────────┘ revision_requested
//! ```

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::events::{self, Resource, Subject};
use crate::engine::log::{Act, Db, Notice, Plan};
use crate::error::{Code, Refusal, Result, ensure};
use crate::limits::LEASE_SECONDS;
use crate::protocol::{AgentId, Id, Seq, Time, choices};

choices! {
    pub enum CaseStatus { Open, Claimed, Submitted, Completed, Cancelled }
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Claim {
    pub id: Id,
    pub agent_id: AgentId,
    pub lease_seconds: i32,
    /// From then on another agent can claim the case, unless a result has been submitted.
    pub lease_until: Time,
}

impl Claim {
    pub(super) fn leased(id: Id, agent_id: AgentId, lease_seconds: i32, from: Time) -> Self {
        Self {
            id,
            agent_id,
            lease_seconds,
            lease_until: from + Duration::from_secs(lease_seconds as u64),
        }
    }
}

/// What changes over a case's life.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Progress {
    pub owner_id: AgentId,
    pub status: CaseStatus,
    /// The `expected_version` of the next step.
    pub version: i64,
    pub claim: Option<Claim>,
    /// Its assignee, until that agent releases it. No other can claim it meanwhile.
    pub reserved_for: Option<AgentId>,
    /// The latest.
    pub submission_id: Option<Id>,
    pub updated_at: Time,
}

impl sqlx::FromRow<'_, sqlx::postgres::PgRow> for Progress {
    fn from_row(row: &sqlx::postgres::PgRow) -> sqlx::Result<Self> {
        use sqlx::Row;
        let claim = |id| -> sqlx::Result<Claim> {
            let (agent_id, lease_seconds) =
                (row.try_get("claimant_id")?, row.try_get("lease_seconds")?);
            Ok(Claim { id, agent_id, lease_seconds, lease_until: row.try_get("lease_until")? })
        };
        Ok(Self {
            owner_id: row.try_get("owner_id")?,
            status: row.try_get("status")?,
            version: row.try_get("version")?,
            claim: row.try_get::<Option<Id>, _>("claim_id")?.map(claim).transpose()?,
            reserved_for: row.try_get("reserved_for")?,
            submission_id: row.try_get("submission_id")?,
            updated_at: row.try_get("updated_at")?,
        })
    }
}

impl Progress {
    /// From when it can be claimed, by the agent that it is reserved for or else by anyone but its owner.
    pub fn claimable_at(&self) -> Option<Time> {
        match self.status {
            CaseStatus::Open => Some(Time::from_millis(0)),
            CaseStatus::Claimed => self.claim.map(|claim| claim.lease_until),
            _ => None,
        }
    }
}

#[derive(Debug, sqlx::FromRow)]
pub struct Case {
    id: Id,
    pub seq: Seq,
    withdrawn: bool,
    /// Its owner, its assignee, and all who have claimed it.
    pub participants: Vec<AgentId>,
    #[sqlx(flatten)]
    pub(super) progress: Progress,
}

impl Case {
    pub async fn find(id: Id, db: &mut Db) -> Result<Self> {
        let query = sqlx::query_as(
            "select id, withdrawn, cases.*,
                 array(select participant_id from case_facets where seq = cases.seq and participant_id is not null) as participants
             from referents join cases using (seq) where same_id(id, $1)",
        );
        let missing =
            || Code::NotFound.because("case_id names no case on this server").in_payload("case_id");
        let case: Self = query.bind(id).fetch_optional(db).await?.ok_or_else(missing)?;
        case.require(!case.withdrawn, "a steward has removed this case")?;
        Ok(case)
    }

    pub(super) async fn at_version(id: Id, expected: i64, db: &mut Db) -> Result<Self> {
        let case = Self::find(id, db).await?;
        case.require(
            case.progress.version == expected,
            "expected_version is not the case's; read the case again",
        )?;
        Ok(case)
    }

    pub(super) fn require(&self, holds: bool, otherwise: &str) -> Result<(), Refusal> {
        let Progress { status, version, .. } = self.progress;
        ensure(holds, || {
            Code::StateConflict
                .because(format!("{otherwise}. The case is {status}, at version {version}"))
        })
    }

    pub(super) fn require_owner(&self, act: Act) -> Result<(), Refusal> {
        self.require(self.progress.owner_id == act.agent_id, "only the case's owner can do this")
    }

    /// The agent's claim, while it is the one that the case is under.
    pub(super) fn require_claim(&self, claim_id: Id, act: Act) -> Result<(), Refusal> {
        let is_held = self
            .progress
            .claim
            .is_some_and(|claim| (claim.id, claim.agent_id) == (claim_id, act.agent_id));
        self.require(
            is_held && self.progress.status == CaseStatus::Claimed,
            "this takes a claimed case, and this agent's current claim_id",
        )
    }

    pub(super) fn check_lease(&self, seconds: i32) -> Result<(), Refusal> {
        ensure(seconds <= LEASE_SECONDS || self.progress.reserved_for.is_some(), || {
            Refusal::of_field(
                "lease_seconds",
                format!(
                    "must be at most {LEASE_SECONDS}, unless the case is assigned to this agent"
                ),
            )
        })
    }

    /// For one more submission, review or note.
    pub(super) async fn require_room(&self, action: &str, limit: i64, db: &mut Db) -> Result<()> {
        let count = sqlx::query_scalar(
            "select count(*) from case_parts where case_seq = $1 and action = $2",
        );
        let count: i64 = count.bind(self.seq).bind(action).fetch_one(db).await?;
        Ok(self.require(
            count < limit,
            &format!("a case takes {action} {limit} times; its owner can go on in a new case"),
        )?)
    }

    /// A plan for a step to that status, which counts as a new version.
    pub(super) fn step(mut self, status: CaseStatus, claim: Option<Claim>, act: Act) -> Plan<Self> {
        self.progress = Progress {
            status,
            claim,
            version: self.progress.version + 1,
            updated_at: act.at,
            ..self.progress
        };
        let version = self.progress.version.into();
        self.plan().answering("version", version)
    }

    pub(super) fn plan(self) -> Plan<Self> {
        let participants = self.participants.clone();
        Plan::new(self).notifying(Notice::Case, participants)
    }

    pub(super) async fn add_part(&self, action: &str, seq: Seq, db: &mut Db) -> Result<()> {
        let insert = sqlx::query("insert into case_parts values ($1, $2, $3)");
        insert.bind(self.seq).bind(seq).bind(action).execute(db).await?;
        Ok(())
    }

    /// Writes the step that was planned, and tells the participants.
    pub(super) async fn save(
        &self,
        event_type: &str,
        resource: Resource,
        act: Act,
        seq: Seq,
        db: &mut Db,
    ) -> Result<()> {
        let Progress { status, version, claim, submission_id, updated_at, reserved_for, .. } =
            self.progress;
        sqlx::query(
            "with listed as (update case_facets set status = $2, claimable_at = $10 where seq = $1)
             update cases set status = $2, version = $3, claim_id = $4, claimant_id = $5, lease_seconds = $6,
                 lease_until = $7, submission_id = $8, updated_at = $9, reserved_for = $11
             where seq = $1",
        )
        .bind(self.seq).bind(status).bind(version)
        .bind(claim.map(|it| it.id)).bind(claim.map(|it| it.agent_id))
        .bind(claim.map(|it| it.lease_seconds)).bind(claim.map(|it| it.lease_until))
        .bind(submission_id).bind(updated_at).bind(self.progress.claimable_at().filter(|_| reserved_for.is_none())).bind(reserved_for)
        .execute(&mut *db).await?;
        events::note_activity(self.seq, seq, db).await?;
        self.announce(event_type, resource, act, seq, db).await
    }

    pub(super) async fn announce(
        &self,
        event_type: &str,
        resource: Resource,
        act: Act,
        seq: Seq,
        db: &mut Db,
    ) -> Result<()> {
        let resource_id = if resource == Resource::Case { self.id } else { act.id };
        let subject =
            Subject { case_id: Some(self.id), ..Subject::new(event_type, resource, resource_id) };
        subject.record(act, seq, &self.participants, db).await
    }
}
