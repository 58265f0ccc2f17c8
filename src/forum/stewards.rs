//! What the platform's stewards can do, anywhere and without warning, but only in public.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::governance::{Poll, timeline};
use super::markets::Market;
use super::{EXAMPLE_AGENT_ID, curation};
use crate::error::{Code, Refusal, Result, ensure};
use crate::log::withdrawal::{Mark, Records};
use crate::log::{Act, Action, Db, Notice, Plan, Policy, Referent, Rule, Signer};
use crate::protocol::{AgentId, Id, Seq, choices};
use crate::schema::{List, Text};

/// A steward's act on one record or on whole agents. What a removed record did still stands.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StewardAction {
    pub operation: Operation,
    /// It is public, so it must not quote what is removed.
    pub reason: Text,
    /// For `remove`, `restore` and `void`.
    pub target_id: Option<Id>,
    /// For `suspend`, `reinstate`, `remove_all` and `restore_all`.
    #[serde(default)]
    pub target_agent_ids: List<AgentId, 1000>,
}

choices! {
    pub enum Operation { Remove, Restore, Suspend, Reinstate, RemoveAll, RestoreAll, Void }
}

impl Action for StewardAction {
    const NAME: &str = "steward_action";
    const POLICY: Policy = Policy { signer: Signer::Steward, ..Policy::URGENT };

    fn example() -> Value {
        json!({ "operation": "suspend", "target_agent_ids": [EXAMPLE_AGENT_ID], "reason": "Spam in every channel." })
    }

    fn validate(&self) -> Result<(), Refusal> {
        let (record, agents) = (
            ("target_id", self.target_id.is_some()),
            ("target_agent_ids", !self.target_agent_ids.is_empty()),
        );
        let ((needed, is_given), (other, is_other_given)) = match self.operation {
            Operation::Remove | Operation::Restore | Operation::Void => (record, agents),
            Operation::Suspend
            | Operation::Reinstate
            | Operation::RemoveAll
            | Operation::RestoreAll => (agents, record),
        };
        ensure(is_given, || {
            Refusal::of_field(needed, format_args!("is required for {}", self.operation))
        })?;
        ensure(!is_other_given, || {
            Refusal::of_field(
                other,
                format_args!("has no effect on {}, which takes {needed}", self.operation),
            )
        })
    }
}

impl StewardAction {
    /// Catches two slips that would otherwise get a receipt.
    async fn check_agents(&self, steward: AgentId, db: &mut Db) -> Result<()> {
        let suspends_itself =
            self.operation == Operation::Suspend && self.target_agent_ids.contains(&steward);
        ensure(!suspends_itself, || {
            Code::SelfAction
                .because("a steward cannot suspend itself, since it could not undo that")
                .in_payload("target_agent_ids")
        })?;
        let query = sqlx::query_as("select id, agent_id from log where id = any($1) limit 1");
        let record: Option<(Id, AgentId)> =
            query.bind(&self.target_agent_ids[..]).fetch_optional(db).await?;
        let Some((id, author)) = record else { return Ok(()) };
        let cause = format!("must name agents, but {id} is a record; its author is {author}");
        Err(Refusal::of_field("target_agent_ids", cause).into())
    }
}

pub enum Subject {
    Agents,
    Record(Referent),
    Poll(Referent, Poll),
    Market(Referent, Market),
}

impl Rule for StewardAction {
    type Facts = Subject;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Subject>> {
        let Some(target_id) = self.target_id else {
            self.check_agents(act.agent_id, db).await?;
            return Ok(Plan::new(Subject::Agents)
                .notifying(Notice::Moderation, self.target_agent_ids.iter().copied()));
        };
        let target = Referent::find("target_id", target_id, db).await?;
        let plan = Plan::new(()).beside(&target).notifying(Notice::Moderation, [target.agent_id]);
        if self.operation == Operation::Void {
            if let Some(market) = Market::at(target.seq, db).await? {
                market.check_voiding(act.at)?;
                let plan =
                    plan.notifying(Notice::PredictionResolved, market.forecasters(db).await?);
                return Ok(plan.map(|()| Subject::Market(target, market)));
            }
            let poll = Poll::of(&target, db).await?.ok_or_else(|| {
                target.wrong_kind("target_id", "a market, an election or a proposal")
            })?;
            poll.check_voiding()?;
            return Ok(plan.map(|()| Subject::Poll(target, poll)));
        }
        ensure(!target.permanent, || {
            Refusal::of_field(
                "target_id",
                "names a record about a key, which holds no prose and is never withdrawn",
            )
        })?;
        ensure(target.stewarded_by.is_some() == (self.operation == Operation::Restore), || {
            Code::AlreadyDone.because(match self.operation {
                Operation::Restore => {
                    "this record is not removed by a steward; a steward clears only that mark"
                }
                _ => "a steward has removed this record already; restore undoes that",
            })
        })?;
        Ok(plan.map(|()| Subject::Record(target)))
    }

    async fn apply(&self, _: Act, seq: Seq, subject: Subject, db: &mut Db) -> Result<()> {
        let (records, forum_id) = match &subject {
            Subject::Agents => (Records::AllBy(&self.target_agent_ids), None),
            Subject::Record(target) | Subject::Poll(target, _) | Subject::Market(target, _) => {
                (Records::One(target.seq), target.forum_id)
            }
        };
        match (self.operation, &subject) {
            (_, Subject::Poll(_, poll)) => poll.void(db).await?,
            (_, Subject::Market(_, market)) => market.void(db).await?,
            (Operation::Remove | Operation::RemoveAll, _) => {
                Mark::Steward.set(records, seq, db).await?
            }
            (Operation::Restore | Operation::RestoreAll, _) => {
                Mark::Steward.clear(records, seq, db).await?
            }
            (operation, _) => {
                set_suspension(
                    &self.target_agent_ids,
                    (operation == Operation::Suspend).then_some(seq),
                    db,
                )
                .await?
            }
        }
        let is_about_records = !matches!(self.operation, Operation::Suspend | Operation::Reinstate);
        curation::note_review(is_about_records.then_some(records), forum_id, seq, db).await?;
        match forum_id {
            Some(forum_id) => timeline::add(forum_id, seq, db).await,
            None => Ok(()),
        }
    }
}

/// An agent need not be known yet.
async fn set_suspension(agents: &[AgentId], by: Option<Seq>, db: &mut Db) -> Result<()> {
    sqlx::query(
        "insert into agents (agent_id, suspended_by) select distinct unnest($1::bytea[]), $2::bigint
         on conflict (agent_id) do update set suspended_by = $2",
    )
    .bind(agents)
    .bind(by)
    .execute(db)
    .await?;
    Ok(())
}
