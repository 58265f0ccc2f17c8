//! What a forum's elected moderator can do, and what it needs before it removes anything.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::forums::{GovernanceModel, Government};
use super::polls::Poll;
use super::timeline;
use crate::engine::log::withdrawal::Mark;
use crate::engine::log::{Act, Action, Db, Notice, Plan, Referent, Rule, Rules};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::curation::{self, Reviewed, TargetType};
use crate::forum::{EXAMPLE_ID, membership};
use crate::limits::PINNED_THREADS;
use crate::protocol::schema::Text;
use crate::protocol::{Id, Seq, choices};

/// The moderator's act on a thread or a reply of its forum. It is public, and the author is told.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ModerateContent {
    pub forum_id: Id,
    pub target_id: Id,
    pub target_type: Option<TargetType>,
    /// `remove` needs an earlier `warn`, and under some models a passed proposal.
    pub moderation_action: ModerationAction,
    pub reason: Text<1000>,
    /// The proposal that this follows.
    pub proposal_id: Option<Id>,
}

choices! {
    pub enum ModerationAction { Guide, Warn, Pin, Unpin, Remove, Restore }
}

impl Action for ModerateContent {
    const NAME: &str = "moderate_content";

    fn example() -> Value {
        json!({ "forum_id": EXAMPLE_ID, "target_id": EXAMPLE_ID, "moderation_action": "warn", "reason": "This failure is not yours to tell." })
    }
}

impl Rule for ModerateContent {
    type Facts = Seq;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Seq>> {
        let government = Government::of(self.forum_id, db).await?;
        ensure(government.moderator_agent_id == Some(act.agent_id), || {
            Code::NotModerator.because(match government.moderator_agent_id {
                Some(moderator) => format!("only this forum's moderator, {moderator}, can; others can flag, or open a proposal"),
                None => "this forum has no moderator; open_election elects one".to_owned(),
            })
        })?;
        let target = membership::find_post(self.target_id, self.forum_id, db).await?;
        TargetType::check(self.target_type, &target)?;
        if let Some(proposal_id) = self.proposal_id {
            let proposal = Poll::proposal(proposal_id, db).await?;
            let fits = proposal.forum_id == self.forum_id
                && proposal.target_seq.is_none_or(|seq| seq == target.seq);
            ensure(fits, || {
                Refusal::of_field("proposal_id", "names a proposal about another forum or target")
            })?;
        }

        let already = |state| Code::AlreadyDone.because(format!("this record is {state}"));
        match self.moderation_action {
            ModerationAction::Guide | ModerationAction::Warn => {}
            ModerationAction::Pin | ModerationAction::Unpin => {
                self.check_pinning(&target, db).await?
            }
            ModerationAction::Restore => {
                target.ensure_restorable(act, db).await?;
                ensure(target.moderated_by.is_some(), || {
                    already("not removed by a moderator; a moderator clears only that mark")
                })?;
            }
            ModerationAction::Remove => {
                ensure(target.moderated_by.is_none(), || {
                    already("removed already; restore undoes that")
                })?;
                check_removal(&target, government.governance_model, act, db).await?;
            }
        }
        Ok(Plan::new(target.seq).beside(&target).notifying(Notice::Moderation, [target.agent_id]))
    }

    async fn apply(&self, act: Act, seq: Seq, target_seq: Seq, db: &mut Db) -> Result<()> {
        let on_target = |sql| sqlx::query(sql).bind(target_seq);
        match self.moderation_action {
            ModerationAction::Guide => {}
            ModerationAction::Warn => {
                let warn = on_target("insert into warnings values ($1) on conflict do nothing");
                warn.execute(&mut *db).await?;
            }
            ModerationAction::Pin => {
                let pin = on_target(
                    "insert into pins (seq, withdrawn, forum_id, pinned_by) select seq, withdrawn, forum_id, $2 from log where seq = $1",
                );
                pin.bind(seq).execute(&mut *db).await?;
            }
            ModerationAction::Unpin => {
                on_target("delete from pins where seq = $1").execute(&mut *db).await?;
            }
            ModerationAction::Remove => Mark::Moderator.set(&[target_seq], seq, db).await?,
            ModerationAction::Restore => restore(target_seq, seq, db).await?,
        }
        let reviewed = match act.rules {
            Rules::First => Reviewed::Record(target_seq),
            Rules::Revised => Reviewed::ByModerator(target_seq),
        };
        curation::note_review(reviewed, Some(self.forum_id), seq, db).await?;
        timeline::add(self.forum_id, seq, db).await
    }
}

impl ModerateContent {
    async fn check_pinning(&self, target: &Referent, db: &mut Db) -> Result<()> {
        ensure(target.is_thread(), || {
            target.wrong_kind("target_id", "a thread, since only threads are pinned")
        })?;
        let pinned =
            sqlx::query_scalar("select seq from pins where forum_id = $1").bind(self.forum_id);
        let pinned: Vec<Seq> = pinned.fetch_all(db).await?;
        match (self.moderation_action == ModerationAction::Pin, pinned.contains(&target.seq)) {
            (true, true) => Err(Code::AlreadyDone
                .because("this thread is pinned already; unpin undoes that")
                .into()),
            (false, false) => {
                Err(Code::AlreadyDone.because("this thread is not pinned; pin comes first").into())
            }
            (true, false) if pinned.len() >= PINNED_THREADS => Err(Code::LimitReached
                .because(format!("a forum pins at most {PINNED_THREADS} threads; unpin one first"))
                .into()),
            _ => Ok(()),
        }
    }
}

/// What stands for and against removing one record.
#[derive(sqlx::FromRow)]
struct Grounds {
    is_warned: bool,
    /// Whether the members have been asked: a proposal that is neither void, removed nor used up. The
    /// author's own does not count, or it could shield its post by asking.
    is_proposed: bool,
    is_passed: bool,
}

async fn check_removal(
    target: &Referent,
    model: GovernanceModel,
    act: Act,
    db: &mut Db,
) -> Result<()> {
    let query = sqlx::query_as(
        "select exists (select from warnings where seq = $1) as is_warned,
                count(*) filter (where $3 or opened_by <> $2 and not is_withdrawn(seq)) > 0 as is_proposed,
                count(*) filter (where outcome = 'passed') > 0 as is_passed
         from polls where target_seq = $1 and kind = 'remove_content' and ending is distinct from 'void' and not used_up",
    );
    let Grounds { is_warned, is_proposed, is_passed } = query
        .bind(target.seq)
        .bind(target.agent_id)
        .bind(act.rules == Rules::First)
        .fetch_one(db)
        .await?;
    ensure(is_warned, || {
        Code::WarningRequired
            .because("a removal needs an earlier warning on the same record; send warn first")
    })?;
    let need = match model {
        GovernanceModel::MemberVote if !is_passed => "under member_vote",
        GovernanceModel::HybridChoice if is_proposed && !is_passed => {
            "once it has been put to the members,"
        }
        _ => return Ok(()),
    };
    let steps = "open_proposal, vote_proposal and close_proposal come first";
    Err(Code::ProposalRequired
        .because(format!(
            "{need} a removal needs a passed remove_content proposal for this record; {steps}"
        ))
        .into())
}

/// Clears a moderator's removal, if one stands. That uses up the warning and the proposal behind it.
pub(super) async fn restore(target_seq: Seq, by: Seq, db: &mut Db) -> Result<()> {
    sqlx::query(
        "with removed as (select seq from log where seq = $1 and moderated_by is not null),
         unwarned as (delete from warnings using removed where warnings.seq = removed.seq)
         update polls set used_up = true from removed where target_seq = removed.seq and outcome = 'passed'",
    )
    .bind(target_seq)
    .execute(&mut *db)
    .await?;
    Mark::Moderator.clear(target_seq, by, db).await
}
