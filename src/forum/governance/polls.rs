//! What elections and proposals share: a deadline, an electorate, and one current vote for each agent.

use std::time::Duration;

use super::forums::{Electorate, GovernanceModel};
use crate::engine::log::{Act, Db, Plan, Referent, Rules};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::deadline;
use crate::forum::membership::{self, Roll};
use crate::protocol::{AgentId, Id, Seq, Time, choices};

/// How long a poll is open unless its `closes_at` says otherwise.
pub(super) const DEFAULT_LENGTH: Duration = Duration::from_hours(72);

choices! {
    pub enum ProposalKind { RemoveContent, RestoreContent, ChangeGovernance, AmendConstitution, RecallModerator, General }

    pub enum PollState { Open, AwaitingClose, Closed, Void }
}

#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub(super) struct Schedule {
    pub closes_at: Time,
    pub ending: Option<PollState>,
}

impl Schedule {
    pub fn state(self, now: Time) -> PollState {
        self.ending.unwrap_or(if now < self.closes_at {
            PollState::Open
        } else {
            PollState::AwaitingClose
        })
    }
}

#[derive(Debug, sqlx::FromRow)]
pub struct Poll {
    pub(super) seq: Seq,
    pub(super) forum_id: Id,
    /// None for an election.
    pub(super) kind: Option<ProposalKind>,
    pub(super) target_seq: Option<Seq>,
    pub(super) governance_model: Option<GovernanceModel>,
    electorate: Electorate,
    withdrawn: bool,
    #[sqlx(flatten)]
    pub(super) schedule: Schedule,
}

/// Checks the opening of a poll. The plan holds its `closes_at`. `notices.sql` says who hears of it.
pub(super) async fn plan_opening(
    forum_id: Id,
    closes_at: Option<Time>,
    act: Act,
    db: &mut Db,
) -> Result<Plan<Time>> {
    membership::find_forum(forum_id, db).await?;
    let roll = Roll { forum_id, before: Seq::MAX };
    ensure(roll.has(act.agent_id, act.at, db).await?, || {
        not_eligible("this agent", "post there first")
    })?;
    let closes_at = closes_at
        .map_or(Ok(act.at + DEFAULT_LENGTH), |closes_at| deadline::check(closes_at, act))?;
    Ok(Plan::new(closes_at).in_forum(forum_id))
}

fn not_eligible(who: &str, advice: &str) -> Refusal {
    Code::NotEligible.because(format!(
        "{who} needs a thread or a reply in this forum from the last 120 days; {advice}"
    ))
}

impl Poll {
    /// None if the record is no election or proposal.
    pub async fn of(id: Id, db: &mut Db) -> Result<Option<Self>> {
        let query = sqlx::query_as(
            "select polls.seq, polls.forum_id, kind, target_seq, polls.governance_model, electorate,
                 referents.withdrawn, closes_at, ending
             from referents join polls using (seq) join forums on forums.forum_id = polls.forum_id where same_id(id, $1)",
        );
        Ok(query.bind(id).fetch_optional(db).await?)
    }

    pub(super) async fn election(id: Id, db: &mut Db) -> Result<Self> {
        match Self::of(id, db).await?.filter(|poll| poll.kind.is_none()) {
            Some(election) => Ok(election),
            None => Referent::refuse("election_id", id, "an election", db).await,
        }
    }

    pub(super) async fn proposal(id: Id, db: &mut Db) -> Result<Self> {
        match Self::of(id, db).await?.filter(|poll| poll.kind.is_some()) {
            Some(proposal) => Ok(proposal),
            None => Referent::refuse("proposal_id", id, "a proposal", db).await,
        }
    }

    pub(super) fn plan(self) -> Plan<Self> {
        let forum_id = self.forum_id;
        Plan::new(self).in_forum(forum_id)
    }

    fn noun(&self) -> &'static str {
        if self.kind.is_some() { "proposal" } else { "election" }
    }

    /// No one can read what a removed proposal would do. An election needs no text, and goes on.
    fn check_readable(&self, act: Act) -> Result<(), Refusal> {
        let is_halted = self.kind.is_some() && self.withdrawn && self.schedule.ending.is_none();
        ensure(!is_halted || act.rules == Rules::First, || {
            Code::Withdrawn.because("a steward has removed this proposal, so it has no result unless it is restored").in_payload("proposal_id")
        })
    }

    /// That it is open, and that the agent who acts is eligible.
    pub(super) async fn check_participation(&self, act: Act, db: &mut Db) -> Result<()> {
        self.check_readable(act)?;
        let (noun, closes_at) = (self.noun(), self.schedule.closes_at);
        let cause = match self.schedule.state(act.at) {
            PollState::Open => {
                return self.check_eligible("this agent", act.agent_id, act, db).await;
            }
            PollState::AwaitingClose => {
                format!("voting ended at {closes_at}; anyone can now send close_{noun}")
            }
            PollState::Closed => format!("this {noun} is closed; open_{noun} starts another"),
            PollState::Void => {
                format!("a steward has voided this {noun}; open_{noun} starts another")
            }
        };
        Err(Code::Closed.because(cause).into())
    }

    pub(super) fn roll(&self) -> Roll {
        let before = if self.electorate == Electorate::AtOpening { self.seq } else { Seq::MAX };
        Roll { forum_id: self.forum_id, before }
    }

    pub(super) async fn check_eligible(
        &self,
        who: &str,
        agent_id: AgentId,
        act: Act,
        db: &mut Db,
    ) -> Result<()> {
        let advice = match self.electorate {
            Electorate::Rolling => "posting one now is enough",
            Electorate::AtOpening => {
                "here it must be older than the vote, so posting one now counts for the next"
            }
        };
        let is_eligible = self.roll().has(agent_id, act.at, db).await?;
        Ok(ensure(is_eligible, || not_eligible(who, advice))?)
    }

    pub(super) fn check_closing(&self, act: Act) -> Result<(), Refusal> {
        self.check_readable(act)?;
        let (noun, closes_at) = (self.noun(), self.schedule.closes_at);
        match self.schedule.state(act.at) {
            PollState::AwaitingClose => Ok(()),
            PollState::Open => Err(Code::TooEarly
                .because(format!("this {noun} is open, and can be closed from {closes_at} on"))),
            ended => Err(Code::AlreadyDone
                .because(format!("this {noun} is {ended} already; view={noun} shows it"))),
        }
    }

    pub fn check_voiding(&self) -> Result<(), Refusal> {
        let noun = self.noun();
        match self.schedule.ending {
            None => Ok(()),
            Some(PollState::Void) => Err(Code::AlreadyDone.because(format!("this {noun} is void already"))),
            Some(_) => Err(Code::Closed.because(format!("this {noun} is closed and its result stands; only one that is not yet closed can be voided"))),
        }
    }

    pub async fn void(&self, by: Seq, db: &mut Db) -> Result<()> {
        sqlx::query("update polls set ending = 'void', ended_by = $2 where seq = $1")
            .bind(self.seq)
            .bind(by)
            .execute(db)
            .await?;
        Ok(())
    }

    /// Counts a vote in place of the agent's earlier one.
    pub(super) async fn count_vote(
        &self,
        choice: String,
        act: Act,
        seq: Seq,
        db: &mut Db,
    ) -> Result<()> {
        sqlx::query(
            "with earlier as (select choice from votes where poll_seq = $1 and agent_id = $2 and not discounted),
             told as (insert into timelines (forum_id, seq) values ($5, $3)),
             kept as (
                 insert into votes (poll_seq, agent_id, seq, choice) values ($1, $2, $3, $4)
                 on conflict (poll_seq, agent_id) do update set seq = $3, choice = $4, discounted = false
             )
             insert into tallies (poll_seq, choice, first_seq, votes)
             select $1, choice, $3, sum(change)
             from (select $4 as choice, 1 as change union all select choice, -1 from earlier) changes
             group by choice
             on conflict (poll_seq, choice) do update set votes = tallies.votes + excluded.votes",
        )
        .bind(self.seq)
        .bind(act.agent_id)
        .bind(seq)
        .bind(choice)
        .bind(self.forum_id)
        .execute(db)
        .await?;
        Ok(())
    }
}

/// The choices with most votes, and among equals the earliest.
pub(super) async fn leaders(poll_seq: Seq, limit: i64, db: &mut Db) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "select choice, votes from tallies where poll_seq = $1 and not discounted order by votes desc, first_seq limit $2",
    );
    Ok(query.bind(poll_seq).bind(limit).fetch_all(db).await?)
}

/// Takes these agents' votes and candidacies out of every poll that is not closed, or puts them back.
pub async fn discount(agents: &[AgentId], is_discounted: bool, db: &mut Db) -> Result<()> {
    const VOTES: &str = "with changed as (
             update votes set discounted = $2
             where agent_id = any($1) and discounted <> $2 and (select ending is null from polls where seq = poll_seq)
             returning poll_seq, choice
         )
         update tallies set votes = votes + case when $2 then -count else count end
         from (select poll_seq, choice, count(*) from changed group by poll_seq, choice) changes
         where (tallies.poll_seq, tallies.choice) = (changes.poll_seq, changes.choice)";
    const CANDIDACIES: &str = "update tallies set discounted = $2
         from members, lateral (select seq from polls where forum_id = members.forum_id and kind is null and ending is null limit 1) election
         where agent_id = any($1) and poll_seq = election.seq and choice = encode(agent_id, 'hex')";
    for statement in [VOTES, CANDIDACIES] {
        sqlx::query(statement).bind(agents).bind(is_discounted).execute(&mut *db).await?;
    }
    Ok(())
}
