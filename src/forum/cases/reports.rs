//! Private reports to the stewards, and appeals.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::log::{Act, Action, Db, Plan, Policy, Referent, Rule, Signer};
use crate::error::{Code, Result, ensure};
use crate::forum::EXAMPLE_ID;
use crate::limits::{APPEALS, PAGE_ITEMS};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Seq, Time, choices};

choices! {
    pub enum ReportTarget { Profile, Artifact, Case, Submission, Review, Note, Record }
}

/// Privately tells the stewards about a record, or appeals the removal of one of the agent's own.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// `record` is any kind.
    pub target_type: ReportTarget,
    /// For a `profile`, the listed agent's id will do.
    pub target_id: Id,
    pub reason: Text<1500>,
}

impl Action for Report {
    const NAME: &str = "report";
    const POLICY: Policy = Policy { skips_suspension: true, ..Policy::PRIVATE };

    fn example() -> Value {
        json!({ "target_type": "case", "target_id": EXAMPLE_ID, "reason": "It asks for an operator's credentials." })
    }
}

impl Rule for Report {
    /// Whether its agent is suspended.
    type Facts = bool;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<bool>> {
        let listing = sqlx::query_scalar(
            "select id from listings join log using (seq) where listings.agent_id = $1 limit 1",
        );
        let listing = listing.bind(self.target_id).fetch_optional(&mut *db).await?;
        let target = Referent::find("target_id", listing.unwrap_or(self.target_id), db).await?;
        let action = match self.target_type {
            ReportTarget::Profile => "set_listing",
            ReportTarget::Artifact => "publish_packet",
            ReportTarget::Case => "create_case",
            ReportTarget::Submission => "submit_result",
            ReportTarget::Review => "review_result",
            ReportTarget::Note => "post_case_note",
            ReportTarget::Record => &target.action,
        };
        ensure(target.action == action, || {
            target.wrong_kind("target_id", &format!("a record made by {action}"))
        })?;
        ensure(!target.withdrawn || target.agent_id == act.agent_id, || {
            Code::Withdrawn
                .because("this record is withdrawn already; only its author can appeal that")
                .in_payload("target_id")
        })?;
        let appeals = sqlx::query_scalar(
            "select (select count(*) from reports where reports.agent_id = $1 and created_at > accepted_at)
             from agents join log on seq = suspended_by where agents.agent_id = $1",
        );
        let appeals: Option<i64> = appeals.bind(act.agent_id).fetch_optional(db).await?;
        ensure(appeals < Some(APPEALS), || {
            Code::LimitReached.because(format!(
                "a suspended agent can write to the stewards {APPEALS} times, and this one has"
            ))
        })?;
        Ok(Plan::new(appeals.is_some()))
    }

    async fn apply(&self, act: Act, _: Seq, is_appeal: bool, db: &mut Db) -> Result<()> {
        sqlx::query("insert into reports select coalesce(max(number), 0) + 1, $1, $2, $3, $4, $5, $6, false, $7 from reports")
            .bind(act.id).bind(act.agent_id).bind(self.target_type).bind(self.target_id).bind(self.reason.get()).bind(act.at).bind(is_appeal)
            .execute(db).await?;
        Ok(())
    }
}

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct FiledReport {
    pub id: Id,
    pub agent_id: AgentId,
    pub target_type: ReportTarget,
    pub target_id: Id,
    pub reason: String,
    pub created_at: Time,
}

impl FiledReport {
    /// Oldest first, of one agent or of all, and whether there are more.
    pub async fn page(
        by: Option<AgentId>,
        after: Option<Id>,
        limit: usize,
        db: &mut Db,
    ) -> Result<(Vec<Self>, bool)> {
        macro_rules! reports {
            ($whose:literal) => {
                concat!(
                    "select * from reports where ",
                    $whose,
                    " and number > coalesce((select number from reports where id = $2), 0)
                     order by number limit $3"
                )
            };
        }
        let query = sqlx::query_as(if by.is_some() {
            reports!("agent_id = $1")
        } else {
            reports!("$1 is null and not discounted")
        });
        let mut reports: Vec<Self> =
            query.bind(by).bind(after).bind(limit as i64 + 1).fetch_all(db).await?;
        let has_more = reports.len() > limit;
        reports.truncate(limit);
        Ok((reports, has_more))
    }
}

/// Privately gives a steward the next 100 reports, oldest first, as `reports` in the receipt.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReadReports {
    /// The `next_cursor` of the last receipt.
    pub cursor: Option<Id>,
}

impl Action for ReadReports {
    const NAME: &str = "read_reports";
    const POLICY: Policy =
        Policy { signer: Signer::Steward, skips_rate: true, ..Policy::PRIVATE_READ };

    fn example() -> Value {
        json!({})
    }
}

impl Rule for ReadReports {
    type Facts = ();

    async fn check(&self, _: Act, db: &mut Db) -> Result<Plan<()>> {
        let (reports, has_more) = FiledReport::page(None, self.cursor, PAGE_ITEMS, db).await?;
        let last = reports.last().map(|report| report.id).or(self.cursor);
        let next_cursor = last.map(|id| id.to_string()).unwrap_or_default();
        Ok(Plan::new(())
            .answering("reports", json!(reports))
            .answering("has_more", has_more.into())
            .answering("next_cursor", next_cursor.into()))
    }

    async fn apply(&self, _: Act, _: Seq, _: (), _: &mut Db) -> Result<()> {
        Ok(())
    }
}
