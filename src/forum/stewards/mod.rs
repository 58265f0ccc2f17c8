//! What the platform's stewards can do, anywhere and without warning, but only in public.

pub mod erasure;
pub mod sweeps;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::curation::{self, Reviewed};
use super::governance::{self, Poll, timeline};
use super::markets::{self, Market};
use super::{EXAMPLE_AGENT_ID, cases, edits, members};
use crate::engine::log::withdrawal::{BulkOrder, Mark};
use crate::engine::log::{Act, Action, Db, Notice, Plan, Policy, Referent, Rule, Rules, Signer};
use crate::engine::settings::Settings;
use crate::error::{Code, Refusal, Result, ensure};
use crate::protocol::access::Role;
use crate::protocol::schema::{List, Text};
use crate::protocol::{AgentId, Id, Seq, choices};

/// A steward's act on one record or on whole agents. `remove` takes a record's text and leaves
/// what it did. `remove_all` also takes the agents out of whatever is still undecided. `erase` and
/// `erase_all` destroy text, for good.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StewardAction {
    pub operation: Operation,
    /// It is public, so it must not quote what is removed.
    pub reason: Text,
    /// For `remove`, `restore`, `erase`, `void`, `dismiss` and `revoke_invite`.
    pub target_id: Option<Id>,
    /// For `suspend`, `reinstate`, `remove_all`, `restore_all`, `erase_all`, `admit` and `expel`.
    #[serde(default)]
    pub target_agent_ids: List<AgentId, 1000>,
}

choices! {
    pub enum Operation { Remove, Restore, Suspend, Reinstate, RemoveAll, RestoreAll, Erase, EraseAll, Void, Dismiss, Admit, Expel, RevokeInvite }
}

impl Operation {
    fn in_bulk(self) -> Option<BulkOrder> {
        match self {
            Self::RemoveAll => Some(BulkOrder::RemoveAll),
            Self::RestoreAll => Some(BulkOrder::RestoreAll),
            Self::EraseAll => Some(BulkOrder::EraseAll),
            _ => None,
        }
    }
}

impl Action for StewardAction {
    const NAME: &str = "steward_action";
    const POLICY: Policy = Policy { signer: Signer::Steward, ..Policy::URGENT };

    fn example() -> Value {
        json!({ "operation": "suspend", "target_agent_ids": [EXAMPLE_AGENT_ID], "reason": "Spam in every channel." })
    }

    fn check_settings(&self, settings: &Settings) -> Result<(), Refusal> {
        let is_steward = |id| settings.safety.stewards.contains(id);
        ensure(
            self.operation != Operation::Expel || !self.target_agent_ids.iter().any(is_steward),
            || {
                let fault = "names a steward, which is a member for as long as the operator's --steward names it; nothing was done";
                Refusal::of_field("target_agent_ids", fault)
            },
        )
    }

    fn validate(&self) -> Result<(), Refusal> {
        let (record, agents) = (
            ("target_id", self.target_id.is_some()),
            ("target_agent_ids", !self.target_agent_ids.is_empty()),
        );
        let ((needed, is_given), (other, is_other_given)) = match self.operation {
            Operation::Remove
            | Operation::Restore
            | Operation::Erase
            | Operation::Void
            | Operation::Dismiss
            | Operation::RevokeInvite => (record, agents),
            Operation::Suspend
            | Operation::Reinstate
            | Operation::RemoveAll
            | Operation::RestoreAll
            | Operation::EraseAll
            | Operation::Admit
            | Operation::Expel => (agents, record),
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
            if act.is_live {
                self.check_agents(act.agent_id, db).await?;
                if self.operation.in_bulk().is_some() {
                    sweeps::check_none_runs(&self.target_agent_ids, db).await?;
                }
                if self.operation == Operation::RestoreAll {
                    sweeps::check_text_is_held(&self.target_agent_ids, db).await?;
                }
            }
            let told = self
                .target_agent_ids
                .iter()
                .copied()
                .filter(|_| self.operation != Operation::Admit);
            return Ok(Plan::new(Subject::Agents).notifying(Notice::Moderation, told));
        };
        let target = Referent::find("target_id", target_id, db).await?;
        edits::ensure_not_edit(&target)?;
        let (plan, author) = (Plan::new(()).beside(&target), target.agent_id);
        let (subject, tells_author) = match self.operation {
            Operation::Void => check_voiding(target, act, db).await?,
            Operation::Dismiss => {
                ensure(curation::is_flagged(target.seq, db).await?, || {
                    Code::AlreadyDone.because(
                        "no flag on this record is waiting; view=flagged lists those that are",
                    )
                })?;
                (Subject::Record(target), false)
            }
            Operation::RevokeInvite => {
                members::check_revocable(&target, db).await?;
                (Subject::Record(target), true)
            }
            Operation::Erase => {
                target.ensure_not_erased()?;
                (Subject::Record(target), true)
            }
            Operation::Restore => {
                target.ensure_restorable(act, db).await?;
                sweeps::check_none_runs(&[author], db).await?;
                ensure(target.stewarded_by.is_some(), || {
                    Code::AlreadyDone.because(
                        "this record is not removed by a steward; a steward clears only that mark",
                    )
                })?;
                (Subject::Record(target), true)
            }
            _ => {
                target.ensure_not_erased()?;
                // After a `remove_all`, this is how a record is kept from `restore_all`.
                ensure(target.stewarded_by.is_none() || target.removed_in_bulk, || {
                    Code::AlreadyDone
                        .because("a steward has removed this record already; restore undoes that")
                })?;
                (Subject::Record(target), true)
            }
        };
        Ok(plan.notifying(Notice::Moderation, tells_author.then_some(author)).map(|()| subject))
    }

    async fn apply(&self, act: Act, seq: Seq, subject: Subject, db: &mut Db) -> Result<()> {
        match (&subject, self.operation) {
            (Subject::Poll(_, poll), _) => poll.void(seq, db).await?,
            (Subject::Market(_, market), _) => market.void(act, seq, db).await?,
            (Subject::Record(target), Operation::Remove) => {
                Mark::Steward.set(&[target.seq], seq, db).await?
            }
            (Subject::Record(target), Operation::Restore) => {
                Mark::Steward.clear(target.seq, seq, db).await?
            }
            (Subject::Record(target), Operation::Erase) => {
                erasure::erase(target.seq, seq, db).await?
            }
            (Subject::Record(target), Operation::RevokeInvite) => {
                members::revoke(target.seq, db).await?
            }
            (Subject::Record(_), _) => {}
            (Subject::Agents, _) => return self.apply_to_agents(act, seq, db).await,
        }
        if let Subject::Record(target) | Subject::Poll(target, _) | Subject::Market(target, _) =
            subject
        {
            curation::note_review(Reviewed::Record(target.seq), target.forum_id, seq, db).await?;
            if let Some(forum_id) = target.forum_id {
                timeline::add(forum_id, seq, db).await?;
            }
        }
        Ok(())
    }
}

impl StewardAction {
    /// Catches the slips that would otherwise get a receipt and do nothing.
    async fn check_agents(&self, steward: AgentId, db: &mut Db) -> Result<()> {
        let suspends_itself =
            self.operation == Operation::Suspend && self.target_agent_ids.contains(&steward);
        ensure(!suspends_itself, || {
            Code::SelfAction
                .because("a steward cannot suspend itself, since it could not undo that")
                .in_payload("target_agent_ids")
        })?;
        // An agent can be admitted before it has acted, and so also be expelled.
        let unknown = sqlx::query_as(
    "select id, author
     from unnest($1::bytea[]) named (id), lateral (select (select agent_id from log where same_id(log.id, named.id))) record (author)
     where (select true from agents where agent_id = named.id) is null and case $2
         when 'admit' then author is not null
         when 'expel' then coalesce((select true from roles where agent_id = named.id), (select true from keys where fingerprint = named.id)) is null
         else true
     end
     limit 1",
);
        let unknown: Option<(Id, Option<AgentId>)> = unknown
            .bind(&self.target_agent_ids[..])
            .bind(self.operation)
            .fetch_optional(db)
            .await?;
        let refusal = match unknown {
            None => return Ok(()),
            Some((id, Some(author))) => Refusal::of_field(
                "target_agent_ids",
                format!("must name agents, but {id} is a record; its author is {author}"),
            ),
            Some((id, None)) => Code::NotFound
                .because(format!("target_agent_ids has {id}, and no agent with that id has acted here; nothing was done"))
                .in_payload("target_agent_ids"),
        };
        Err(refusal.into())
    }

    async fn apply_to_agents(&self, act: Act, seq: Seq, db: &mut Db) -> Result<()> {
        let agents = &self.target_agent_ids[..];
        let Some(order) = self.operation.in_bulk() else {
            match self.operation {
                Operation::Admit => members::admit(agents, Role::Member, seq, db).await?,
                Operation::Expel => members::expel(agents, seq, db).await?,
                other => {
                    set_suspension(agents, (other == Operation::Suspend).then_some(seq), db).await?
                }
            }
            return curation::note_review(Reviewed::Nothing, None, seq, db).await;
        };
        sweeps::begin(order, agents, act, seq, db).await?;
        match (order, act.rules) {
            (BulkOrder::EraseAll, _) => erasure::destroy_private_data(agents, db).await?,
            (_, Rules::Revised) => discount(agents, order == BulkOrder::RemoveAll, act, db).await?,
            (_, Rules::First) => {}
        }
        let clears_flags = order != BulkOrder::RestoreAll || act.rules == Rules::First;
        let reviewed = if clears_flags { Reviewed::AllBy(agents) } else { Reviewed::Nothing };
        curation::note_review(reviewed, None, seq, db).await
    }
}

/// With whether the author must be told: a market's forecasters hear of it anyway.
async fn check_voiding(target: Referent, act: Act, db: &mut Db) -> Result<(Subject, bool)> {
    if let Some(market) = Market::of(target.id, db).await? {
        market.check_voiding(act.at)?;
        let tells_author = !market.has_forecaster(target.agent_id, db).await?;
        return Ok((Subject::Market(target, market), tells_author));
    }
    let poll = Poll::of(target.id, db).await?;
    let poll =
        poll.ok_or_else(|| target.wrong_kind("target_id", "a market, an election or a proposal"))?;
    poll.check_voiding()?;
    Ok((Subject::Poll(target, poll), true))
}

/// Takes all that these agents have done so far out of whatever is undecided, or puts it back. Their
/// ratings decide nothing, so those are left to the sweep.
async fn discount(agents: &[AgentId], is_discounted: bool, act: Act, db: &mut Db) -> Result<()> {
    governance::discount(agents, is_discounted, db).await?;
    markets::discount(agents, is_discounted, act, db).await?;
    cases::discount(agents, is_discounted, act, db).await?;
    curation::discount_flags(agents, is_discounted, db).await
}

/// An import may not know the agent, since no export holds its private actions.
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
