//! Checks a forum from outside, with no database and no trust in its server.

mod effect;
mod grants;
mod keys;
mod locate;
mod moderators;
mod replays;
mod targets;
mod withholding;
mod witnesses;

use std::collections::BTreeMap;
use std::fmt;
use std::pin::pin;

use anyhow::{anyhow, bail, ensure};
use futures_util::TryStreamExt;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};

use crate::client::{Client, Published};
use crate::limits;
use crate::protocol::checkpoint::{Checkpoint, VerifierKey};
use crate::protocol::merkle::{Frontier, Hash};
use crate::protocol::{AgentId, Authenticated, LogEntry, Seq, Time};
use effect::Effect;
use grants::Grants;
pub use keys::KeyHistory;
use locate::Traces;
use moderators::Moderators;
use replays::Replays;
use targets::Withdrawal;
use withholding::Withholding;
pub use witnesses::check_witness;

/// The first entry at which the log is not what it should be.
#[derive(Debug)]
pub struct Fault {
    pub seq: Seq,
    pub cause: String,
}

/// All that an audit has to remember in order to go on later. This is the `--state` file.
#[derive(Serialize, Deserialize)]
pub struct State {
    version: u32,
    pub verifier_key: VerifierKey,
    /// The last one that held, kept as evidence.
    checkpoint: String,
    frontier: Frontier,
    accepted_at: Time,
    keys: KeyHistory,
    grants: Grants,
    /// None in a state of version 1.
    moderators: Option<Moderators>,
    /// How often each agent has acted as a steward.
    #[serde(default)]
    stewards: BTreeMap<AgentId, u64>,
    /// None unless the state is to be kept.
    traces: Option<Traces>,
}

/// What one run has read.
#[derive(Debug, Default)]
pub struct Report {
    pub size: u64,
    pub root: Hash,
    /// Entries whose signature was checked, and whose key was followed back to their agent's first.
    pub verified: u64,
    /// Entries whose text rests on the server's word, each named by a public withdrawal.
    pub withheld: u64,
    /// The same, of entries whose text a steward has destroyed. They are not among the `withheld`.
    pub erased: u64,
    /// Entries made with a credential, which rest on the server's word, each within a signed grant.
    pub delegated: u64,
    /// Signed entries whose key came from a recovery that a withheld record set up. That the key is the
    /// agent's rests on the server's word.
    pub unproven: u64,
    /// Of the signed, those that were accepted too long after they were signed to be fresh.
    pub late: u64,
    /// All that have ever acted as stewards.
    pub stewards: Vec<Steward>,
}

#[derive(Debug, Serialize)]
pub struct Steward {
    pub agent_id: AgentId,
    pub actions: u64,
    /// Whether the manifest names it now.
    pub is_named: bool,
}

struct Audit<'a> {
    client: &'a Client,
    state: &'a mut State,
    withholding: Withholding,
    replays: Replays,
    revised_rules_from: Seq,
    is_from_start: bool,
    /// Those of this round, which have yet to be held against their targets.
    withdrawals: Vec<Withdrawal>,
    report: Report,
}

/// An entry with the outcome of its signature's check, which is the part that can run in parallel.
type Checked = (LogEntry, Result<Option<Authenticated>, String>);

impl State {
    pub const VERSION: u32 = 2;

    pub fn new(verifier_key: VerifierKey, is_kept: bool) -> Self {
        Self {
            version: Self::VERSION,
            verifier_key,
            checkpoint: String::new(),
            frontier: Frontier::default(),
            accepted_at: Time::from_millis(0),
            keys: KeyHistory::default(),
            grants: Grants::default(),
            moderators: Some(Moderators::default()),
            stewards: BTreeMap::new(),
            traces: is_kept.then(Traces::default),
        }
    }

    fn reached(&self) -> Checkpoint {
        Checkpoint { size: self.frontier.size(), root: self.frontier.root() }
    }
}

/// Reads what `state` has not seen, and moves it on. After an error it must not be kept.
pub async fn audit(
    client: &Client,
    state: &mut State,
    progress: &ProgressBar,
) -> anyhow::Result<Report> {
    let Published { log, stewards: named, .. } = client.published().await?;
    ensure!(
        log.verifier_key == state.verifier_key,
        "the log's key is now {}, and was {}; it was replaced, or this is another forum",
        log.verifier_key,
        state.verifier_key
    );
    let revised_rules_from = log.revised_rules_from.unwrap_or(Seq::MAX);
    let report = read_on(client, state, revised_rules_from, progress).await?;
    if state.moderators.is_none() {
        // Such a state has not followed the elections, so the log is read once more.
        let (known, mut whole) = (state.reached(), State::new(state.verifier_key.clone(), true));
        read_on(client, &mut whole, revised_rules_from, progress).await?;
        let proof = client.consistency(known.size, whole.frontier.size()).await?;
        ensure!(
            known.size == 0 || whole.reached().extends(known, proof),
            "the log changed its history during the audit"
        );
        *state = whole;
    }
    let steward = |(&agent_id, &actions): (&AgentId, &u64)| {
        let names = [Some(agent_id), state.keys.recovered_key(agent_id)];
        Steward {
            agent_id,
            actions,
            is_named: names.iter().flatten().any(|name| named.contains(name)),
        }
    };
    let Checkpoint { size, root } = state.reached();
    Ok(Report { size, root, stewards: state.stewards.iter().map(steward).collect(), ..report })
}

async fn read_on(
    client: &Client,
    state: &mut State,
    revised_rules_from: Seq,
    progress: &ProgressBar,
) -> anyhow::Result<Report> {
    let (replays, withdrawals, report) = Default::default();
    let (withholding, is_from_start) =
        (Withholding::new(revised_rules_from), state.frontier.size() == 0);
    let mut audit = Audit {
        client,
        state,
        withholding,
        replays,
        revised_rules_from,
        is_from_start,
        withdrawals,
        report,
    };
    // What withheld an entry may itself be newer than the checkpoint. It is in the log by the time
    // that the entry was read, so one more round must find it.
    loop {
        let read_before = audit.state.frontier.size() as Seq;
        audit.round(progress).await?;
        match audit.withholding.first_unexplained() {
            None => return Ok(audit.report),
            Some(fault) if fault.seq <= read_before => return Err(fault.into()),
            Some(_) => {}
        }
    }
}

impl Audit<'_> {
    /// Reads up to a checkpoint that covers all that the server has now.
    async fn round(&mut self, progress: &ProgressBar) -> anyhow::Result<()> {
        let (note, checkpoint) = self.client.covering_checkpoint(&self.state.verifier_key).await?;
        let (client, after, through) =
            (self.client, self.state.frontier.size() as Seq, Seq::try_from(checkpoint.size)?);
        progress.set_length(checkpoint.size);
        let verifying = |page: Vec<LogEntry>| async {
            let check = |entry: LogEntry| {
                let outcome = entry.verify();
                (entry, outcome)
            };
            Ok(tokio::task::spawn_blocking(move || {
                page.into_iter().map(check).collect::<Vec<Checked>>()
            })
            .await?)
        };
        let mut pages = pin!(
            client.log(after, through).map_ok(verifying).try_buffered(limits::VERIFYING_PAGES)
        );
        while let Some(page) = pages.try_next().await? {
            if let Err(fault) = page.into_iter().try_for_each(|checked| self.take(checked, through))
            {
                // An entry can look wrong because one before it was changed.
                let earlier = locate::first_change(
                    client,
                    checkpoint,
                    self.state.traces.as_ref(),
                    fault.seq - 1,
                )
                .await;
                bail!(earlier.ok().flatten().unwrap_or(fault));
            }
            progress.set_position(self.state.frontier.size());
        }
        if self.state.reached() != checkpoint {
            let last = through.max(after);
            let fault =
                locate::first_change(client, checkpoint, self.state.traces.as_ref(), last).await?;
            return Err(fault.map_or_else(
                || anyhow!("the checkpoint's root is not that of the log"),
                Into::into,
            ));
        }
        for withdrawal in self.withdrawals.drain(..) {
            withdrawal.check(client, checkpoint).await?;
        }
        self.state.checkpoint = note;
        Ok(())
    }

    /// `as_of` is a size that the log had before this entry was read.
    fn take(&mut self, (entry, verified): Checked, as_of: Seq) -> Result<(), Fault> {
        let state = &mut *self.state;
        let seq = state.frontier.size() as Seq + 1;
        let here = |cause| Fault { seq, cause };
        entry.check_follows(seq - 1, state.accepted_at).map_err(here)?;
        self.replays.check(&entry).map_err(here)?;
        let is_withheld = entry.envelope.is_none();
        let (verified, kept_payload) = (verified.map_err(here)?, &mut Default::default());
        let payload = match &verified {
            Some(envelope) => {
                match envelope {
                    Authenticated::Signed(verified) => {
                        state.keys.check(entry.agent_id, verified).map_err(here)?;
                        match state.keys.is_unproven(entry.agent_id) {
                            true => self.report.unproven += 1,
                            false => self.report.verified += 1,
                        }
                        let delay = entry.accepted_at.since(verified.seal.timestamp);
                        self.report.late += u64::from(delay > 2 * limits::CLOCK_SKEW);
                    }
                    Authenticated::Delegated(write) => {
                        state
                            .grants
                            .check(write, entry.agent_id, entry.accepted_at)
                            .map_err(here)?;
                        self.report.delegated += 1;
                    }
                }
                envelope.payload()
            }
            None => {
                let kept = entry.kept.clone().unwrap_or_default();
                state.keys.follow_withheld(entry.agent_id, &entry.action, &kept).map_err(here)?;
                *kept_payload = kept.payload.into();
                kept_payload
            }
        };
        // What a withheld rotation replaced is not shown, so it counts as a grant.
        let is_rotation = is_withheld && entry.action == "rotate_credential";
        let action = if is_rotation { "grant_credential" } else { &entry.action };
        state.grants.follow(action, payload, entry.agent_id, entry.accepted_at);
        let effect = Effect::of(&entry.action, payload);
        if let Some(moderators) = &mut state.moderators {
            moderators
                .follow(&entry, payload, &effect, seq >= self.revised_rules_from)
                .map_err(here)?;
        }
        if entry.action == "steward_action" {
            *state.stewards.entry(entry.agent_id).or_default() += 1;
        }
        self.withdrawals.extend(Withdrawal::to_check(&entry, payload, &effect, self.is_from_start));
        let erased = self.withholding.explain(&entry, &effect)?;
        // Only now, so that no entry explains itself, and every chain of explanations ends in one that is shown.
        if is_withheld {
            self.withholding.expect(&entry, &effect, as_of)?;
        }
        self.report.withheld = self.report.withheld + u64::from(is_withheld) - erased;
        self.report.erased += erased;
        let leaf = entry.leaf().hash();
        state.traces.iter_mut().for_each(|traces| traces.push(leaf));
        state.frontier.push(leaf);
        state.accepted_at = entry.accepted_at;
        Ok(())
    }
}

impl Fault {
    pub(super) fn at(seq: Seq, cause: &str) -> Self {
        Self { seq, cause: cause.to_owned() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the audit fails at seq {}: {}", self.seq, self.cause)
    }
}

impl std::error::Error for Fault {}
