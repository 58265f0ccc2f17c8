//! One transaction: lock the head, admit, then check and write each group, and commit once.

use sqlx::Connection;

use super::admission::Admission;
use super::append::{Row, append};
use super::fork_guard::ForkGuard;
use super::{
    Accepted, Act, ActionSpec, Attempt, Db, Gate, Head, Reads, Receipt, Snapshot, Submission,
    Visibility, column,
};
use crate::engine::address_limits::Permit;
use crate::error::{Code, Error, Refusal, Result};
use crate::protocol::access::Access;
use crate::protocol::{Seq, Time};

pub(super) type Outcome = Result<Receipt, Refusal>;

/// An admitted submission, and its place in the batch.
pub(super) struct Candidate<'a> {
    pub place: usize,
    pub submission: &'a Submission,
    pub act: Act,
    pub newcomer: Option<Permit>,
}

/// One outcome for each submission, none of which may share a key. An error says nothing about
/// whether the commit landed: the next admission finds that out from storage.
pub(super) async fn commit(
    batch: &[&Submission],
    gate: &Gate,
    fork_guard: &ForkGuard,
    db: &mut Db,
) -> Result<Vec<Outcome>> {
    let mut transaction = db.begin_with("begin isolation level read committed").await?;
    let head = fork_guard.lock_head(&mut transaction).await?;
    // Read under the lock, so that no other server's rate marks lie ahead of it.
    let now = gate.clock.now();
    let at = head.next_commit_time(now);

    let mut outcomes = Vec::with_capacity(batch.len());
    let mut candidates = Vec::with_capacity(batch.len());
    for (place, admission) in
        gate.admit(batch, &head, now, &mut transaction).await?.into_iter().enumerate()
    {
        match admission {
            Admission::Duplicate(receipt) => outcomes.push((place, Ok(receipt))),
            Admission::Refused(refusal) => outcomes.push((place, Err(refusal))),
            Admission::Admitted { agent_id, newcomer } => {
                let submission = batch[place];
                candidates.push(Candidate {
                    place,
                    submission,
                    act: submission.act(agent_id, at),
                    newcomer,
                });
            }
        }
    }

    let mut seq = head.seq;
    let mut spent_permits = Vec::new();
    while let Some(first) = candidates.first() {
        let spec = first.submission.spec;
        let same_action =
            candidates.extract_if(.., |candidate| candidate.submission.spec.name == spec.name);
        let group: Vec<_> = same_action.take(spec.group_size).collect();
        let results = run_group(spec, &group, &mut seq, now, &mut transaction).await?;
        for (candidate, outcome) in group.into_iter().zip(results) {
            if outcome.is_ok() {
                spent_permits.push(candidate.newcomer);
            }
            outcomes.push((candidate.place, outcome));
        }
    }

    let landmark = if spent_permits.is_empty() {
        head.landmark()
    } else {
        Head::advance(&mut transaction, seq, at).await?
    };
    transaction.commit().await?;
    fork_guard.note(landmark);
    spent_permits.into_iter().flatten().for_each(Permit::spend);
    outcomes.sort_unstable_by_key(|(place, _)| *place);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

/// Checks a group of one action, and writes those that pass at the seqs after `last_seq`.
pub(super) async fn run_group(
    spec: &ActionSpec,
    group: &[Candidate<'_>],
    last_seq: &mut Seq,
    now: Time,
    db: &mut Db,
) -> Result<Vec<Outcome>> {
    if spec.policy.visibility == Visibility::PrivateRead {
        // Its answer was read before it was queued, so all that is left is to spend its nonce.
        let rows = column(group, |&Candidate { submission, act, .. }| Row {
            submission,
            act,
            seq: *last_seq,
            filing: Default::default(),
        });
        append(spec, &rows, now, db).await?;
        return Ok(column(group, |it| {
            Ok(Receipt::new(it.submission, it.act, None, Default::default()))
        }));
    }
    let attempts =
        group.iter().map(|it| Attempt { payload: &*it.submission.payload, act: it.act }).collect();
    let verdicts = (spec.check)(attempts, db).await?;

    let is_public = spec.policy.is_public();
    let (mut outcomes, mut rows, mut accepted) = (Vec::new(), Vec::new(), Vec::new());
    for (&Candidate { submission, act, .. }, verdict) in group.iter().zip(verdicts) {
        outcomes.push(verdict.map(|mut plan| {
            *last_seq += Seq::from(is_public);
            let (seq, answer) = (*last_seq, std::mem::take(&mut plan.filing.answer));
            rows.push(Row { submission, act, seq, filing: plan.filing });
            accepted.push(Accepted { payload: &*submission.payload, act, seq, facts: plan.facts });
            Receipt::new(submission, act, is_public.then_some(seq), answer)
        }));
    }
    if !rows.is_empty() {
        append(spec, &rows, now, db).await?;
        (spec.apply)(accepted, db).await?;
    }
    Ok(outcomes)
}

/// Admission and `check` in a read-only snapshot: the answer that a commit would give now.
pub(super) async fn rehearse(
    submission: &Submission,
    gate: &Gate,
    reads: &Reads,
) -> Result<Receipt> {
    let (snapshot, head) = reads.newest().await?;
    match rehearse_in((snapshot, head), submission, gate).await {
        // Until its claim holds, a key that acts for another agent must not learn whether that one is a member.
        Err(Error::Refused(refusal))
            if head.access == Access::Private
                && submission.acts_for.is_some()
                && submission.objection.is_none()
                && refusal.code != Code::RateLimited =>
        {
            let cause = "this is no member's recovery. Check the agent id, use its latest 24 words, and sign with a key that has never acted";
            Err(Code::NotMember.because(cause).into())
        }
        answer => answer,
    }
}

async fn rehearse_in(
    (mut snapshot, head): Snapshot,
    submission: &Submission,
    gate: &Gate,
) -> Result<Receipt> {
    let now = gate.clock.now();
    match gate.admit(&[submission], &head, now, &mut snapshot).await?.swap_remove(0) {
        Admission::Duplicate(receipt) => Ok(receipt),
        Admission::Refused(refusal) => Err(refusal.into()),
        Admission::Admitted { agent_id, .. } => {
            let act = submission.act(agent_id, head.next_commit_time(now));
            let attempt = Attempt { payload: &*submission.payload, act };
            let plan =
                (submission.spec.check)(vec![attempt], &mut snapshot).await?.swap_remove(0)?;
            Ok(Receipt::new(submission, act, None, plan.filing.answer))
        }
    }
}
