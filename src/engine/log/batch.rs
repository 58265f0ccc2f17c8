//! One transaction: lock the head, admit, check and apply each group, append to the log, and commit once.

use super::admission::Admission;
use super::append::Appender;
use super::fork_guard::ForkGuard;
use super::{
    Accepted, Act, Attempt, Batching, Db, Gate, Reads, Receipt, Snapshot, Submission, Visibility,
    column,
};
use crate::engine::address_limits::Permit;
use crate::error::{Code, Error, Refusal, Result};
use crate::protocol::access::Access;

pub(super) type Outcome = Result<Receipt, Refusal>;

/// A submission that was admitted.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub submission: &'a Submission,
    pub act: Act,
    /// Whether its agent is stored already, under the name that it gives.
    pub is_introduced: bool,
}

/// One outcome for each submission, none of which may share a key. An error says nothing about
/// whether the commit landed: the next admission finds that out from storage. After one, close the connection.
pub(super) async fn commit(
    batch: &[&Submission],
    gate: &Gate,
    fork_guard: &ForkGuard,
    db: &mut Db,
) -> Result<Vec<Outcome>> {
    let head = fork_guard.begin(db).await?;
    // Read under the lock, so that no other server's rate marks lie ahead of it.
    let now = gate.clock.now();
    let at = head.next_commit_time(now);

    let mut outcomes = Vec::with_capacity(batch.len());
    let mut candidates = Vec::with_capacity(batch.len());
    for (place, admission) in gate.admit(batch, &head, now, db).await?.into_iter().enumerate() {
        match admission {
            Admission::Duplicate(receipt) => outcomes.push((place, Ok(receipt))),
            Admission::Refused(refusal) => outcomes.push((place, Err(refusal))),
            Admission::Admitted { agent_id, newcomer, is_introduced } => {
                let (submission, act) = (batch[place], batch[place].act(agent_id, at));
                candidates.push((Candidate { submission, act, is_introduced }, place, newcomer));
            }
        }
    }

    let mut appender = Appender::after(head.landmark(), now);
    let (mut spent_permits, mut has_accepted) = (Vec::new(), false);
    while let Some((first, ..)) = candidates.first() {
        let spec = first.submission.spec;
        let same_action =
            candidates.extract_if(.., |(it, ..)| it.submission.spec.name == spec.name);
        let group: Vec<_> = same_action.take(spec.batching.group_size()).collect();
        let results = run_group(&column(&group, |it| it.0), &mut appender, db).await?;
        for ((_, place, newcomer), outcome) in group.into_iter().zip(results) {
            if outcome.is_ok() {
                has_accepted = true;
                spent_permits.extend(newcomer);
            }
            outcomes.push((place, outcome));
        }
    }

    if has_accepted {
        appender.finish(at, db).await?;
    }
    sqlx::raw_sql("commit").execute(db).await?;
    fork_guard.note(appender.end);
    spent_permits.into_iter().for_each(Permit::spend);
    outcomes.sort_unstable_by_key(|(place, _)| *place);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

/// Checks a group of one action, and applies those that pass.
pub(super) async fn run_group<'a>(
    group: &[Candidate<'a>],
    appender: &mut Appender<'a>,
    db: &mut Db,
) -> Result<Vec<Outcome>> {
    let spec = group[0].submission.spec;
    if spec.policy.visibility == Visibility::PrivateRead {
        // Its answer was read before it was queued, so all that is left is to spend its nonce.
        appender.write_private(group, db).await?;
        return Ok(column(group, |it| {
            Ok(Receipt::new(it.submission, it.act, None, Default::default()))
        }));
    }
    let reads_log = spec.batching == Batching::Logged;
    if reads_log {
        appender.write(db).await?;
    }
    let attempts =
        group.iter().map(|it| Attempt { payload: &*it.submission.payload, act: it.act }).collect();
    let verdicts = (spec.check)(attempts, db).await?;

    let (mut outcomes, mut private, mut accepted) = (Vec::new(), Vec::new(), Vec::new());
    for (&candidate, verdict) in group.iter().zip(verdicts) {
        let Candidate { submission, act, .. } = candidate;
        outcomes.push(verdict.map(|mut plan| {
            let answer = std::mem::take(&mut plan.filing.answer);
            let seq = spec.policy.is_public().then(|| appender.push(candidate, plan.filing));
            private.extend(seq.is_none().then_some(candidate));
            let (payload, facts) = (&*submission.payload, plan.facts);
            accepted.push(Accepted { payload, act, seq: appender.end.seq, facts });
            Receipt::new(submission, act, seq, answer)
        }));
    }
    if !private.is_empty() {
        appender.write_private(&private, db).await?;
    }
    if reads_log {
        appender.write(db).await?;
    }
    if !accepted.is_empty() {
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
