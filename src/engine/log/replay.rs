//! Applies recorded actions again, with the writer's own code and without the checks that depend on
//! settings or on the wall clock.

use std::collections::HashSet;

use super::batch::{self, Candidate};
use super::{Act, ActionSpec, Db, Head, Rules, Submission, admission, column};
use crate::error::{Code, Refusal, Result};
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
        let (group, rest) =
            entries.split_at(entries.iter().take(spec.group_size).take_while(joins).count());
        let signers = admission::readmit(
            &column(group, |entry| (&entry.submission, entry.leaf.accepted_at)),
            db,
        )
        .await?;
        let mut candidates = Vec::new();
        for (place, (Recorded { leaf, submission, rules }, signer)) in
            group.iter().zip(signers).enumerate()
        {
            match signer {
                Ok(agent_id) if agent_id == leaf.agent_id => {
                    candidates.push(Candidate {
                        place,
                        submission,
                        act: Act {
                            rules: *rules,
                            is_live: false,
                            ..submission.act(agent_id, leaf.accepted_at)
                        },
                        newcomer: None,
                    });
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
        let outcomes =
            batch::run_group(spec, &candidates, &mut (first.seq - 1), first.accepted_at, db)
                .await?;
        if let Some(refused) = group
            .iter()
            .zip(outcomes)
            .find_map(|(entry, outcome)| Some((entry.leaf.seq, outcome.err()?)))
        {
            return Ok(Some(refused));
        }
        entries = rest;
    }
    if let Some(last) = last {
        Head::advance(db, last.seq, last.accepted_at).await?;
    }
    Ok(None)
}
