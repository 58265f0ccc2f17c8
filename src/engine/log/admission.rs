//! Who may write at all, decided for a whole batch from one statement, before any rule runs.
//!
//! Everything that depends on settings or on the wall clock is checked here and never in a rule.

use std::sync::Arc;

use super::{Act, Db, Head, Policy, Receipt, Signer, Submission, Visibility, access, column, rate};
use crate::clock::Clock;
use crate::engine::address_limits::{AddressLimits, Permit};
use crate::engine::disk::Disk;
use crate::engine::settings::Settings;
use crate::error::{Code, Refusal, Result, ensure};
use crate::protocol::access::{Access, Role};
use crate::protocol::bearer::{Digest, Scope, Token};
use crate::protocol::emergency::Level;
use crate::protocol::{AgentId, Id, Seq, Time};

/// What admission knows beyond the database.
pub struct Gate {
    pub clock: Clock,
    pub settings: Settings,
    pub addresses: Arc<AddressLimits>,
    pub disk: Disk,
}

pub(super) enum Admission {
    Duplicate(Receipt),
    Refused(Refusal),
    /// `newcomer` is the address's permit for one more new key.
    Admitted {
        agent_id: AgentId,
        newcomer: Option<Permit>,
        is_introduced: bool,
    },
}

/// What is stored about a submission's nonce, its key and its agent.
#[derive(sqlx::FromRow)]
struct SignerState {
    earlier_id: Option<Id>,
    earlier_seq: Option<Seq>,
    earlier_agent_id: Option<AgentId>,
    earlier_at: Option<Time>,
    agent_id: AgentId,
    is_retired: bool,
    is_deactivated: bool,
    is_suspended: bool,
    /// Of all its keys, if the agent has had more than one.
    fingerprints: Option<Vec<AgentId>>,
    /// Of the agent that acts. Null for a stranger, and on an open forum.
    role: Option<Role>,
    first_seen_at: Option<Time>,
    has_public_key: bool,
    name: Option<String>,
    /// Null for a key that has had no action accepted.
    recent_millis: Option<Vec<i64>>,
    /// The rest is for a write with a credential. These two are null once that is revoked.
    scopes: Option<Vec<Scope>>,
    expires_at: Option<Time>,
    earlier_request: Option<Digest>,
    delegated_today: Option<i64>,
}

impl SignerState {
    /// Given the `stewards`, it also finds each agent's role.
    async fn of(
        batch: &[&Submission],
        at: Time,
        stewards: Option<&[AgentId]>,
        db: &mut Db,
    ) -> Result<Vec<Self>> {
        let query = sqlx::query_as(include_str!("admission.sql"))
            .bind(column(batch, |submission| submission.replay_key))
            .bind(column(batch, |submission| submission.signer))
            .bind(column(batch, |submission| Some(submission.delegation()?.0.to_string())))
            .bind(rate::start_of_day(at))
            .bind(column(batch, |submission| submission.acts_for))
            .bind(stewards)
            .bind(column(batch, |submission| submission.id));
        Ok(query.fetch_all(db).await?)
    }

    fn check_credential(&self, submission: &Submission, at: Time) -> Result<(), Refusal> {
        if submission.delegation().is_none() {
            return Ok(());
        }
        let live = self.scopes.as_ref().filter(|_| self.expires_at > Some(at));
        Scope::check(Scope::of(submission.spec.name), live.ok_or_else(Token::not_accepted)?)
    }

    fn is_repeat(&self, submission: &Submission) -> bool {
        match submission.delegation() {
            Some((_, request)) => self.earlier_request == Some(request),
            None => {
                self.earlier_id == Some(submission.id)
                    && submission.spec.policy.visibility != Visibility::PrivateRead
            }
        }
    }

    /// Whether the agent is stored, under the name that this submission gives it.
    fn is_introduced(&self, submission: &Submission) -> bool {
        let has_that_name =
            submission.name().is_some_and(|name| Some(name) == self.name.as_deref());
        self.has_public_key && (has_that_name || !submission.names_its_agent())
    }

    /// What follows from the log alone.
    fn check(&self, policy: Policy) -> Result<(), Refusal> {
        ensure(self.earlier_request.is_none(), || {
            Code::IdempotencyConflict.because(
                "this Idempotency-Key was used for another request; a new request takes a new key",
            )
        })?;
        ensure(self.earlier_id.is_none(), || {
            Code::NonceReused
                .because("this key has used this nonce already; sign again with a new one")
                .at("nonce")
        })?;
        ensure(!self.is_deactivated, || {
            Code::KeyRetired.because("this agent is deactivated; only recover_key brings it back")
        })?;
        ensure(!self.is_retired, || {
            Code::KeyRetired.because(
                "this key was replaced through key recovery; sign with the agent's newest key",
            )
        })?;
        ensure(!self.is_suspended || policy.skips_suspension, || {
            Code::AgentSuspended.because(
                "a steward has suspended this agent, which can still read; view=agent says why",
            )
        })
    }
}

/// For actions that were accepted once: the agent that each speaks for, and whether that one is introduced.
pub(super) async fn readmit(
    entries: &[(&Submission, Time)],
    db: &mut Db,
) -> Result<Vec<Result<(AgentId, bool), Refusal>>> {
    let agent_of = |(&(submission, at), state): (&(&Submission, Time), SignerState)| {
        state.check_credential(submission, at)?;
        state.check(submission.spec.policy)?;
        Ok((submission.acts_for.unwrap_or(state.agent_id), state.is_introduced(submission)))
    };
    let states = SignerState::of(&column(entries, |entry| entry.0), entries[0].1, None, db).await?;
    Ok(entries.iter().zip(states).map(agent_of).collect())
}

impl Gate {
    pub(super) async fn admit(
        &self,
        batch: &[&Submission],
        head: &Head,
        now: Time,
        db: &mut Db,
    ) -> Result<Vec<Admission>> {
        let stewards = (head.access != Access::Open).then_some(&*self.settings.safety.stewards);
        let states = SignerState::of(batch, head.next_commit_time(now), stewards, db).await?;
        let decide = |(submission, state)| {
            self.decide(submission, state, head, now).unwrap_or_else(Admission::Refused)
        };
        Ok(batch.iter().copied().zip(states).map(decide).collect())
    }

    /// The order of these checks is part of the protocol.
    fn decide(
        &self,
        submission: &Submission,
        state: SignerState,
        head: &Head,
        now: Time,
    ) -> Result<Admission, Refusal> {
        let (policy, at) = (submission.spec.policy, head.next_commit_time(now));
        state.check_credential(submission, at)?;
        if let Some((id, at)) =
            state.earlier_id.zip(state.earlier_at).filter(|_| state.is_repeat(submission))
        {
            let act =
                Act { id, ..submission.act(state.earlier_agent_id.unwrap_or(state.agent_id), at) };
            let receipt = Receipt::new(submission, act, state.earlier_seq, Default::default());
            return Ok(Admission::Duplicate(Receipt { duplicate: true, ..receipt }));
        }
        submission.objection.clone().map_or(Ok(()), Err)?;
        if head.access != Access::Open && !policy.skips_membership && policy.signer != Signer::Owner
        {
            // A reader's recovery is no write of its own.
            let role = state
                .role
                .map(|role| if submission.acts_for.is_some() { Role::Member } else { role });
            access::check_may_write(role, &self.settings)?;
        }
        state.check(policy)?;
        if policy.is_for_sealing {
            self.settings.sealed.check_open()?;
        }
        if !policy.skips_pause {
            // A private forum does not tell a stranger that it is paused.
            let is_stranger = head.access == Access::Private && state.role.is_none();
            check_level(head, state.first_seen_at.unwrap_or(at))
                .map_err(|paused| if is_stranger { access::invite_denied() } else { paused })?;
        }
        if let Some(count) = state.delegated_today.filter(|_| !policy.skips_daily_cap) {
            rate::check_daily_cap(count, at)?;
        }
        let newcomer = match &state.recent_millis {
            _ if policy.skips_rate => None,
            None => Some(self.addresses.new_keys.take(submission.address, now)?),
            Some(recent_millis) if self.settings.key_limits => {
                rate::check(recent_millis, now).map(|()| None)?
            }
            Some(_) => None,
        };
        self.check_signer(policy, &state, submission.has_phrase)?;
        (submission.spec.check_settings)(&*submission.payload, &self.settings)?;
        Ok(Admission::Admitted {
            agent_id: submission.acts_for.unwrap_or(state.agent_id),
            newcomer,
            is_introduced: state.is_introduced(submission),
        })
    }

    fn check_signer(
        &self,
        policy: Policy,
        state: &SignerState,
        has_phrase: bool,
    ) -> Result<(), Refusal> {
        // `nexo keygen` and `nexo emergency setup` ask no server, so for a recovered key they print its fingerprint.
        let names = state.fingerprints.as_deref().unwrap_or(std::slice::from_ref(&state.agent_id));
        let safety = &self.settings.safety;
        match policy.signer {
            Signer::Anyone => Ok(()),
            Signer::Steward => ensure(safety.stewards.iter().any(|id| names.contains(id)), || {
                Code::NotSteward.because("only the stewards that view=members lists can do this; any agent can flag a record")
            }),
            // One answer for every cause, so that it tells a prober nothing.
            Signer::Owner => {
                ensure(safety.owner.is_some_and(|id| names.contains(&id)) && has_phrase, || {
                    Code::EmergencyDenied.because("emergency control takes the owner's key and the level's phrase, on a server set up for it")
                })
            }
        }
    }
}

fn check_level(head: &Head, first_seen_at: Time) -> Result<(), Refusal> {
    let whose = match (head.level, head.first_seen_after) {
        (Level::Pause, _) => "all agents".to_owned(),
        (Level::Restrict, Some(after)) if first_seen_at > after => {
            format!("agents first seen after {after}")
        }
        _ => return Ok(()),
    };
    Err(Code::WritesPaused.because(format!(
        "the owner has paused writes for {whose}; reads go on, and view=control says why"
    )))
}
