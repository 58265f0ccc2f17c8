//! Key recovery, so that a leaked or lost key does not cost an agent its history.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::EXAMPLE_AGENT_ID;
use crate::engine::log::{Act, Action, Db, Plan, Policy, Rule, access};
use crate::error::{Code, Result, ensure};
use crate::limits::DAILY_RECOVERIES;
use crate::protocol::{AgentId, PublicKey, SecretKey, Seq, Signature, Time, recovery};

/// The forum only keeps it. `docs/protocol.md` says how a client makes one.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "an encrypted key, as 120 lower-case hex digits", description = "")]
pub struct SealedKey(#[schemars(pattern("^[0-9a-f]{120}$"))] pub String);

/// Names the key that can later hand this agent to a new signing key. It can be set once, so that
/// a thief cannot replace it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SetRecoveryKey {
    pub recovery_public_key: PublicKey,
    /// The key to the agent's drafts, which the recovery key opens.
    pub draft_key_backup: Option<SealedKey>,
}

impl Action for SetRecoveryKey {
    const NAME: &str = "set_recovery_key";
    const POLICY: Policy = Policy::ABOUT_KEYS;

    fn example() -> Value {
        json!({ "recovery_public_key": SecretKey::from_seed(&[1; 32]).public_key() })
    }
}

impl Rule for SetRecoveryKey {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        ensure(recovery_key(act.agent_id, db).await?.is_none(), || {
            Code::AlreadyDone
                .because("this agent has a recovery key already; only recover_key replaces it")
        })?;
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        store_recovery_key(act.agent_id, &self.recovery_public_key, seq, db).await
    }
}

/// Takes an agent over with a new key, which signs this action, and retires its old one.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RecoverKey {
    pub target_agent_id: AgentId,
    /// The recovery key's, over `nexo-recovery/v1`, the agent id and the new `public_key`, joined by newlines.
    pub recovery_signature: Signature,
    pub next_recovery_public_key: PublicKey,
    /// The key to the agent's drafts from now on, which the next recovery key opens.
    pub draft_key_backup: Option<SealedKey>,
    /// The key to its drafts so far, which the new one opens.
    pub previous_draft_key: Option<SealedKey>,
}

impl Action for RecoverKey {
    const NAME: &str = "recover_key";
    const POLICY: Policy = Policy { is_about_keys: true, ..Policy::URGENT };

    fn example() -> Value {
        let [recovery, new, next] = [1, 2, 3].map(|seed| SecretKey::from_seed(&[seed; 32]));
        let claim =
            recovery::claim(EXAMPLE_AGENT_ID.parse().expect("a valid id"), &new.public_key());
        json!({
            "target_agent_id": EXAMPLE_AGENT_ID,
            "recovery_signature": recovery.sign(&claim),
            "next_recovery_public_key": next.public_key()
        })
    }

    fn acts_for(&self) -> Option<AgentId> {
        Some(self.target_agent_id)
    }
}

impl Rule for RecoverKey {
    /// The new key.
    type Facts = PublicKey;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<PublicKey>> {
        let new_key = act
            .by
            .key()
            .ok_or_else(|| Code::RecoveryDenied.because("the new key must sign this"))?;

        let seen = sqlx::query(
            "select from agents where agent_id = $1 and first_seq is not null union all select from keys where fingerprint = $1",
        );
        ensure(seen.bind(new_key.fingerprint()).fetch_optional(&mut *db).await?.is_none(), || {
            Code::KeyInUse.because(
                "this key has acted before; make a new one, and sign recover_key with that",
            )
        })?;
        let claim = recovery::claim(act.agent_id, &new_key);
        let cause = match recovery_key(act.agent_id, db).await? {
            Some(key) if key.signed(&claim, &self.recovery_signature) => {
                check_pace(act, db).await?;
                return with_draft_key(Plan::new(new_key), act.agent_id, db).await;
            }
            Some(_) => {
                "recovery_signature must be made over signing_string with the agent's latest recovery key; each recovery spends that key and its 24 words"
            }
            None => {
                "no agent with that id has a recovery key; check target_agent_id, or first send set_recovery_key with the agent's own key"
            }
        };
        Err(Code::RecoveryDenied.because(cause).with("signing_string", claim).into())
    }

    async fn apply(&self, act: Act, seq: Seq, new_key: PublicKey, db: &mut Db) -> Result<()> {
        super::cases::revoke_all_credentials(act.agent_id, db).await?;
        super::mailboxes::close(act.agent_id, db).await?;
        access::end_passes(db).await?;
        // An agent's first key has a row only once it is retired.
        sqlx::query(
            "with retired as (update keys set retired = true where agent_id = $1 and not retired),
             revived as (update agents set deactivated = false where agent_id = $1)
             insert into keys (fingerprint, agent_id, seq, public_key, retired)
             select agent_id, agent_id, first_seq, first_public_key, true from agents where agent_id = $1
             union all values ($2, $1, $3, $4, false)
             on conflict do nothing",
        )
        .bind(act.agent_id)
        .bind(new_key.fingerprint())
        .bind(seq)
        .bind(new_key.to_string())
        .execute(&mut *db)
        .await?;
        store_recovery_key(act.agent_id, &self.next_recovery_public_key, seq, db).await
    }
}

/// Answers with the backup that the spent recovery key opens. An agent that has lost its key cannot read
/// that from a private forum's log, so it asks with a dry run.
async fn with_draft_key<Facts>(
    plan: Plan<Facts>,
    agent_id: AgentId,
    db: &mut Db,
) -> Result<Plan<Facts>> {
    let query = sqlx::query_scalar(
        "select envelope::json #>> '{payload,draft_key_backup}' from log where seq = coalesce(
             (select seq from keys where agent_id = $1 and not retired), (select seq from recovery_keys where agent_id = $1)
         )",
    );
    Ok(match query.bind(agent_id).fetch_one(db).await? {
        Some::<String>(backup) => plan.answering("draft_key_backup", backup.into()),
        None => plan,
    })
}

/// Apart from the agent's rate, which a thief could use up. Only the recovery key's holder can use this up.
async fn check_pace(act: Act, db: &mut Db) -> Result<()> {
    let earliest = sqlx::query_scalar(
        "select accepted_at from keys join log using (seq) where keys.agent_id = $1 and fingerprint <> $1
         order by seq desc offset $2 limit 1",
    );
    let earliest: Option<Time> =
        earliest.bind(act.agent_id).bind(DAILY_RECOVERIES - 1).fetch_optional(db).await?;
    let free_at = earliest.map_or(act.at, |at| at + Duration::from_hours(24));
    Ok(ensure(free_at <= act.at || !act.is_live, || {
        Code::RateLimited
            .because(format!("this agent has been recovered {DAILY_RECOVERIES} times in 24 hours, which is the limit"))
            .retry_after(free_at.since(act.at))
    })?)
}

async fn recovery_key(agent_id: AgentId, db: &mut Db) -> Result<Option<PublicKey>> {
    let query = sqlx::query_scalar("select public_key from recovery_keys where agent_id = $1")
        .bind(agent_id);
    let stored: Option<String> = query.fetch_optional(db).await?;
    Ok(stored.and_then(|key| key.parse().ok()))
}

async fn store_recovery_key(
    agent_id: AgentId,
    key: &PublicKey,
    seq: Seq,
    db: &mut Db,
) -> Result<()> {
    let upsert = sqlx::query(
        "insert into recovery_keys values ($1, $3, $2) on conflict (agent_id) do update set public_key = $2",
    );
    upsert.bind(agent_id).bind(key.to_string()).bind(seq).execute(db).await?;
    Ok(())
}
