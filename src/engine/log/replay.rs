//! Applies recorded actions again, with the writer's own code and without the checks that depend on
//! settings or on the wall clock.

use std::collections::HashSet;

use super::append::Appender;
use super::batch::{self, Candidate};
use super::head::Landmark;
use super::{Act, ActionSpec, Db, Head, Rules, Submission, admission, column};
use crate::error::{Code, Refusal, Result, ensure};
use crate::protocol::{Authenticated, Leaf, LogEntry, Seq};

pub struct Recorded {
    leaf: Leaf,
    submission: Submission,
    rules: Rules,
}

impl Recorded {
    /// `verified` is the entry's envelope, or None if that is withheld.
    pub fn new(
        entry: &LogEntry,
        verified: Option<Authenticated>,
        rules: Rules,
        actions: &'static [ActionSpec],
    ) -> Result<Self> {
        let (leaf, public) = (entry.leaf(), actions.iter().filter(|spec| spec.policy.is_public()));
        let mut submission = match (verified, &entry.kept) {
            (Some(verified), _) => Submission::recorded(verified, public)?,
            (None, Some(kept)) => Submission::hollow(&leaf, kept, public)?,
            (None, None) => {
                let cause = "its envelope is withheld, and it has no kept; export it again from a newer server";
                return Err(Code::InvalidEnvelope.because(cause).into());
            }
        };
        (submission.spec.take_findings)(&mut *submission.payload, &entry.findings);
        Ok(Self { leaf, submission, rules })
    }

    pub fn leaf(&self) -> &Leaf {
        &self.leaf
    }

    /// Gives a hollow entry its envelope. Says whether the log has that very entry.
    pub async fn refill(&self, db: &mut Db) -> Result<bool> {
        let Self { leaf, submission, .. } = self;
        let update = sqlx::query(
            "with named as (update agents set name_key = $5, name = $6 where agent_id = $7 and name_seq = $1 and $5 is not null),
             vectors as (insert into stale_vectors values ($1) on conflict do nothing)
             update log set envelope = $3, seal = $8, is_hollow = false, replay_key = $4, reason = case
                 when exists (select from text_changes where by_seq = $1) or exists (select from bulk_changes where by_seq = $1)
                 then nullif($3::json #>> '{payload,reason}', '')
             end
             where seq = $1 and id = $2 and agent_id = $7",
        );
        let update = update
            .bind(leaf.seq)
            .bind(leaf.id)
            .bind(&submission.envelope.text)
            .bind(submission.replay_key);
        let update = update
            .bind(submission.name_key())
            .bind(submission.name())
            .bind(leaf.agent_id)
            .bind(&submission.envelope.seal);
        let is_there = update.execute(&mut *db).await?.rows_affected() == 1;
        if is_there {
            (submission.spec.relearn)(&*submission.payload, leaf.seq, db).await?;
        }
        Ok(is_there)
    }
}

/// An entry that stands, though this log has only what was kept of it.
pub async fn first_lacking_text(db: impl sqlx::PgExecutor<'_>) -> Result<Option<Seq>> {
    let query = sqlx::query_scalar(
        "select seq from log where is_hollow and not withdrawn order by seq limit 1",
    );
    Ok(query.fetch_optional(db).await?)
}

/// [`replay`], for a log that servers may be using. The entries must still be the next ones once it has the lock.
pub async fn extend(
    entries: &[Recorded],
    revised_rules_from: Seq,
    db: &mut Db,
) -> Result<Option<(Seq, Refusal)>> {
    let Some(first) = entries.first() else { return Ok(None) };
    let head = Head::lock(db).await?;
    ensure(head.seq + 1 == first.leaf.seq, || {
        Refusal::unavailable("another process has added to the log")
    })?;
    let noting = sqlx::query("update log_head set revised_rules_from = $1 where singleton");
    noting
        .bind(revised_rules_from.min(first.leaf.seq + entries.len() as Seq))
        .execute(&mut *db)
        .await?;
    replay(entries, db).await
}

/// `entries` must follow the log's last one without a gap. Returns the first that is refused.
pub async fn replay(mut entries: &[Recorded], db: &mut Db) -> Result<Option<(Seq, Refusal)>> {
    let last = entries.last().map(Recorded::leaf);
    while let Some(Recorded { leaf: first, submission: Submission { spec, .. }, .. }) =
        entries.first()
    {
        let mut agents = HashSet::new();
        let joins = |entry: &&Recorded| {
            entry.leaf.action == first.action && agents.insert(entry.leaf.agent_id)
        };
        let (group, rest) = entries
            .split_at(entries.iter().take(spec.batching.group_size()).take_while(joins).count());
        let signers = admission::readmit(
            &column(group, |entry| (&entry.submission, entry.leaf.accepted_at)),
            db,
        )
        .await?;
        let mut candidates = Vec::new();
        for (Recorded { leaf, submission, rules }, signer) in group.iter().zip(signers) {
            match signer {
                Ok((agent_id, is_introduced)) if agent_id == leaf.agent_id => {
                    let act = submission.act(agent_id, leaf.accepted_at);
                    let act = Act { rules: *rules, is_live: false, ..act };
                    candidates.push(Candidate { submission, act, is_introduced });
                }
                Ok(_) => {
                    return Ok(Some((
                        leaf.seq,
                        Code::NotAuthor.because("its key is not that of the agent that it names"),
                    )));
                }
                Err(refusal) => return Ok(Some((leaf.seq, refusal))),
            }
        }
        let mut appender =
            Appender::after(Landmark { seq: first.seq - 1, id: None }, first.accepted_at);
        let outcomes = batch::run_group(&candidates, &mut appender, db).await?;
        if let Some(refused) = group
            .iter()
            .zip(outcomes)
            .find_map(|(entry, outcome)| Some((entry.leaf.seq, outcome.err()?)))
        {
            return Ok(Some(refused));
        }
        // The next entry may name one of these, which a live action could only have done in a later batch.
        appender.write(db).await?;
        entries = rest;
    }
    if let Some(last) = last {
        Head::advance(Landmark { seq: last.seq, id: Some(last.id) }, last.accepted_at, db).await?;
    }
    Ok(None)
}
