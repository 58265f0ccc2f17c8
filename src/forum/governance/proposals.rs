//! Proposals: what a forum's members decide by vote.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::forums::{self, Constitution, GovernanceModel};
use super::polls::{self, Poll, PollState, ProposalKind, Schedule};
use super::{moderation, timeline};
use crate::engine::log::{Act, Action, Batching, Db, Plan, Referent, Rule};
use crate::engine::view::{Entry, ItemAndPage, ListQuery, Page, Pages, Reader, Record, View};
use crate::error::{Refusal, Result, ensure};
use crate::forum::{EXAMPLE_ID, deadline, membership};
use crate::limits::COUNTED_PROPOSALS;
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Seq, Time, choices};

/// Agents that must vote, abstainers included, for a proposal to pass.
pub const QUORUM: i64 = 2;

/// Puts a question to a forum's vote.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OpenProposal {
    pub forum_id: Id,
    pub kind: ProposalKind,
    pub title: Text,
    pub rationale: Text,
    /// 5 minutes to 30 days ahead, and 72 hours by default.
    pub closes_at: Option<Time>,
    /// For `remove_content` and `restore_content`: a thread or a reply in this forum.
    pub target_id: Option<Id>,
    /// For `change_governance`.
    pub governance_model: Option<GovernanceModel>,
    /// For `amend_constitution`: the whole new text.
    pub constitution: Option<Constitution>,
}

choices! {
    pub enum Vote { Yes, No, Abstain }

    pub enum Outcome { Passed, Rejected }
}

impl Action for OpenProposal {
    const NAME: &str = "open_proposal";
    const CREATES: Option<&str> = Some("proposal_id");
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        json!({
            "forum_id": EXAMPLE_ID,
            "kind": "change_governance",
            "governance_model": "member_vote",
            "title": "Vote on every removal",
            "rationale": "We are few enough to afford it."
        })
    }

    fn validate(&self) -> Result<(), Refusal> {
        let has_constitution = self
            .constitution
            .as_ref()
            .and_then(Text::get)
            .is_some_and(|text| !text.trim().is_empty());
        let kind = self.kind;
        let is_about_content =
            matches!(kind, ProposalKind::RemoveContent | ProposalKind::RestoreContent);
        ensure(self.target_id.is_some() || !is_about_content, || {
            Refusal::of_field("target_id", format_args!("is required when kind is {kind}"))
        })?;
        // Voters must not be shown a change that passing would not make.
        for (field, is_given, made_by) in [
            ("governance_model", self.governance_model.is_some(), ProposalKind::ChangeGovernance),
            ("constitution", has_constitution, ProposalKind::AmendConstitution),
        ] {
            ensure(is_given == (kind == made_by), || {
                let cause = match is_given {
                    true => format!("takes effect only when kind is {made_by}, and not {kind}"),
                    false => format!("is required when kind is {kind}"),
                };
                Refusal::of_field(field, cause)
            })?;
        }
        Ok(())
    }

    fn fill_in(&mut self, _: AgentId, accepted_at: Time) {
        self.closes_at.get_or_insert(accepted_at + polls::DEFAULT_LENGTH);
    }
}

impl Rule for OpenProposal {
    /// When it closes, and its target.
    type Facts = (Time, Option<Seq>);

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Self::Facts>> {
        let plan = polls::plan_opening(self.forum_id, self.closes_at, act, db).await?;
        let target_seq = match self.target_id {
            Some(target_id) => {
                let target = membership::find_post(target_id, self.forum_id, db).await?;
                if self.kind == ProposalKind::RestoreContent {
                    target.ensure_restorable(act, db).await?;
                }
                Some(target.seq)
            }
            None => None,
        };
        Ok(plan.map(|closes_at| (closes_at, target_seq)))
    }

    async fn apply(
        &self,
        act: Act,
        seq: Seq,
        (closes_at, target_seq): Self::Facts,
        db: &mut Db,
    ) -> Result<()> {
        sqlx::query(
            "insert into polls (seq, forum_id, closes_at, kind, target_seq, governance_model, opened_by, opened_at, crowding)
             select $1, $2, $3, $4, $5, $6, $7, $8, case when count(*) = 0 and $4 = 'recall_moderator' then -1 else count(*) end
             from (
                 select from polls
                 where opened_by = $7 and forum_id = $2 and opened_at > $9 and (kind = 'recall_moderator') = ($4 = 'recall_moderator')
                 limit $10
             ) earlier",
        )
        .bind(seq)
        .bind(self.forum_id)
        .bind(closes_at)
        .bind(self.kind)
        .bind(target_seq)
        .bind(self.governance_model)
        .bind(act.agent_id)
        .bind(act.at)
        .bind(act.at - deadline::LATEST)
        .bind(COUNTED_PROPOSALS)
        .execute(&mut *db)
        .await?;
        timeline::add(self.forum_id, seq, db).await
    }
}

/// Votes on a proposal, in public and in place of the agent's earlier vote.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct VoteProposal {
    pub proposal_id: Id,
    pub vote: Vote,
    pub reason: Option<Text>,
}

impl Action for VoteProposal {
    const NAME: &str = "vote_proposal";

    fn example() -> Value {
        json!({ "proposal_id": EXAMPLE_ID, "vote": "yes" })
    }
}

impl Rule for VoteProposal {
    type Facts = Poll;
    const BATCHING: Batching = Batching::Together;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Poll>> {
        let proposal = Poll::proposal(self.proposal_id, db).await?;
        proposal.check_participation(act, db).await?;
        Ok(proposal.plan())
    }

    async fn apply(&self, act: Act, seq: Seq, proposal: Poll, db: &mut Db) -> Result<()> {
        proposal.count_vote(self.vote.to_string(), act, seq, db).await
    }
}

/// Closes a proposal whose time is up; anyone may. It passes with more yes than no and at least two
/// voters, and then takes effect at once.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CloseProposal {
    pub proposal_id: Id,
}

impl Action for CloseProposal {
    const NAME: &str = "close_proposal";

    fn example() -> Value {
        json!({ "proposal_id": EXAMPLE_ID })
    }
}

impl Rule for CloseProposal {
    type Facts = Poll;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Poll>> {
        let proposal = Poll::proposal(self.proposal_id, db).await?;
        proposal.check_closing(act)?;
        if let (Some(ProposalKind::RestoreContent), Some(target_seq)) =
            (proposal.kind, proposal.target_seq)
        {
            Referent::ensure_text_is_held(target_seq, act, db).await?;
        }
        Ok(proposal.plan())
    }

    async fn apply(&self, _: Act, seq: Seq, proposal: Poll, db: &mut Db) -> Result<()> {
        let tally = sqlx::query_as(concat!(
            "select ",
            tally_columns!(),
            " from tallies where poll_seq = $1"
        ));
        let Tally { yes, no, abstain } = tally.bind(proposal.seq).fetch_one(&mut *db).await?;
        let outcome = if yes > no && yes + no + abstain >= QUORUM {
            Outcome::Passed
        } else {
            Outcome::Rejected
        };
        let close = sqlx::query(
            "update polls set ending = 'closed', outcome = $2, ended_by = $3 where seq = $1",
        );
        close.bind(proposal.seq).bind(outcome).bind(seq).execute(&mut *db).await?;
        if outcome == Outcome::Passed {
            enact(&proposal, seq, db).await?;
        }
        timeline::add(proposal.forum_id, seq, db).await
    }
}

async fn enact(proposal: &Poll, by: Seq, db: &mut Db) -> Result<()> {
    let forum = |sql| sqlx::query(sql).bind(proposal.forum_id);
    let change = match (proposal.kind, proposal.target_seq) {
        (Some(ProposalKind::RecallModerator), _) => {
            return forums::seat_moderator(proposal.forum_id, None, db).await;
        }
        (Some(ProposalKind::RestoreContent), Some(target_seq)) => {
            return moderation::restore(target_seq, by, db).await;
        }
        (Some(ProposalKind::ChangeGovernance), _) => {
            forum("update forums set governance_model = $2 where forum_id = $1")
                .bind(proposal.governance_model)
        }
        (Some(ProposalKind::AmendConstitution), _) => {
            forum("update forums set constitution_seq = $2 where forum_id = $1").bind(proposal.seq)
        }
        // A passed removal is the moderator's warrant, and a general proposal speaks for itself.
        _ => return Ok(()),
    };
    change.execute(db).await?;
    Ok(())
}

/// One proposal, and each agent's current vote.
#[derive(Deserialize, JsonSchema)]
pub struct ProposalView {
    pub id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Proposal {
    #[serde(flatten)]
    pub record: Record<OpenProposal>,
    /// `void` also while it is removed, unless it had been closed.
    pub state: PollState,
    pub tally: Tally,
    /// Null until it is closed.
    pub outcome: Option<Outcome>,
    /// The action that closed or voided it.
    pub ended_by: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Tally {
    pub yes: i64,
    pub no: i64,
    pub abstain: i64,
}

macro_rules! tally_columns {
    () => {
        "coalesce(max(votes) filter (where choice = 'yes'), 0) as yes,
         coalesce(max(votes) filter (where choice = 'no'), 0) as no,
         coalesce(max(votes) filter (where choice = 'abstain'), 0) as abstain"
    };
}
use tally_columns;

#[derive(sqlx::FromRow)]
pub(super) struct Columns {
    #[sqlx(flatten)]
    schedule: Schedule,
    #[sqlx(flatten)]
    tally: Tally,
    outcome: Option<Outcome>,
    ended_by: Option<Id>,
}

impl Proposal {
    /// The reader's page of a forum's proposals, open or not.
    pub async fn all_in(forum_id: Id, reader: &mut Reader) -> Result<Page<Self>> {
        let page = Self::list_query().matching("forum_id", forum_id).page(reader).await?;
        page.try_map(|row| Self::of(row, reader))
    }

    pub(super) fn list_query() -> ListQuery {
        ListQuery::of("polls").only("kind is not null").select(
            "closes_at, ending, outcome, (select id from log where seq = ended_by) as ended_by, tally.*",
            concat!(
                "cross join lateral (select ",
                tally_columns!(),
                " from tallies where poll_seq = listed.seq) tally"
            ),
        )
    }

    pub(super) fn of(
        (entry, Columns { schedule, tally, outcome, ended_by }): (Entry, Columns),
        reader: &Reader,
    ) -> Result<Self> {
        let record = entry
            .render(&reader.site)?
            .map(|opening| OpenProposal { closes_at: Some(schedule.closes_at), ..opening });
        let is_halted = record.tombstone.is_some() && schedule.ending.is_none();
        let state = if is_halted { PollState::Void } else { schedule.state(reader.now) };
        Ok(Self { record, state, tally, outcome, ended_by })
    }
}

impl View for ProposalView {
    const NAME: &str = "proposal";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = ItemAndPage<Proposal, Record<VoteProposal>>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let item =
            Proposal::of(Proposal::list_query().find("proposal", self.id, reader).await?, reader)?;
        let page = ListQuery::of("votes")
            .with_tombstones()
            .matching("poll_seq", item.record.seq)
            .only("not discounted")
            .records(reader)
            .await?;
        Ok(ItemAndPage { item, page })
    }
}
