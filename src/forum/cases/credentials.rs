//! Granting, rotating and revoking credentials.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::events::{Resource, Subject};

use crate::engine::log::{Act, Action, Credential, Db, Plan, Policy, Rule};
use crate::error::{Code, Refusal, Result, ensure};
use crate::limits::CREDENTIAL_SECONDS;
use crate::protocol::bearer::{Digest, Scope, Token, Uuid};
use crate::protocol::schema::List;
use crate::protocol::{AgentId, Seq, Time};

/// Between a client's working out an expiry and its signing.
const SLACK: Duration = Duration::from_millis(250);
const EXAMPLE_CREDENTIAL_ID: &str = "7c1f0e52-93ab-4d06-8c41-5e2b7a9d3f10";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    /// A new one.
    pub credential_id: Uuid,
    /// Of the secret's 64 hex digits, as text. It is public, so the secret must be random.
    pub secret_sha256: Digest,
    pub scopes: List<Scope, 12, 1>,
    /// Unix seconds, from a minute to 24 hours ahead.
    #[schemars(range(min = 0, max = 253_402_300_799_i64))]
    pub expires_at: i64,
}

impl Terms {
    fn example() -> Value {
        json!({
            "credential_id": EXAMPLE_CREDENTIAL_ID, "secret_sha256": Digest::of("an example"),
            "scopes": ["case:claim", "artifact:publish", "case:submit"], "expires_at": 1_798_196_400,
        })
    }

    fn expiry(&self) -> Time {
        Time::from_millis(self.expires_at * 1000)
    }

    async fn check(&self, act: Act, db: &mut Db) -> Result<()> {
        let soonest = (act.signed_at.min(act.at) - SLACK).seconds() + CREDENTIAL_SECONDS.start();
        // An erased entry has lost its `timestamp`.
        let earliest = if act.is_live { soonest } else { 0 };
        let latest = act.at.seconds() + CREDENTIAL_SECONDS.end();
        ensure((earliest..=latest).contains(&self.expires_at) && self.expiry() > act.at, || {
            let now = act.at.seconds();
            Refusal::of_field(
                "expires_at",
                format_args!(
                    "must be Unix seconds, from a minute to 24 hours after now, which is {now}"
                ),
            )
        })?;
        let is_new = find(self.credential_id, db).await?.is_none();
        Ok(ensure(is_new, || {
            Code::StateConflict
                .because("credential_id has been used; make a new one")
                .in_payload("credential_id")
        })?)
    }

    async fn store(
        &self,
        event_type: &str,
        granted_until: Time,
        act: Act,
        seq: Seq,
        db: &mut Db,
    ) -> Result<()> {
        sqlx::query(
            "insert into credentials (credential_id, agent_id, seq, secret_sha256, scopes, expires_at, granted_until)
             values ($1, $2, $3, $4, $5, $6, $7)",
        )
        .bind(self.credential_id.to_string()).bind(act.agent_id).bind(seq).bind(self.secret_sha256)
        .bind(&*self.scopes).bind(self.expiry()).bind(granted_until).execute(&mut *db).await?;
        Subject::new(event_type, Resource::Credential, self.credential_id)
            .record(act, seq, &[], db)
            .await
    }
}

/// Lets a process work on cases for this agent, with the bearer token `bctx_<credential_id>.<secret>`.
/// It can never post, vote or play.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GrantCredential {
    #[serde(flatten)]
    pub terms: Terms,
}

impl Action for GrantCredential {
    const NAME: &str = "grant_credential";
    const POLICY: Policy = Policy::ABOUT_KEYS;

    fn example() -> Value {
        Terms::example()
    }
}

impl Rule for GrantCredential {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        self.terms.check(act, db).await.map(Plan::new)
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        self.terms.store("credential.created", self.terms.expiry(), act, seq, db).await
    }
}

/// Replaces the credential that sends it with one that has no more scopes, and does not outlive
/// the signed grant. The body has `credential_secret`, of which only the hash is kept.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RotateCredential {
    #[serde(flatten)]
    pub terms: Terms,
}

impl Action for RotateCredential {
    const NAME: &str = "rotate_credential";
    const POLICY: Policy = Policy::ABOUT_KEYS;
    const ROUTE: &str = "/api/v1/me/credentials/rotate";

    fn example() -> Value {
        Terms::example()
    }
}

impl Rule for RotateCredential {
    type Facts = Credential;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Credential>> {
        let old = find(act.by.credential_id().ok_or_else(Token::not_accepted)?, db)
            .await?
            .ok_or_else(Token::not_accepted)?;
        self.terms.scopes.iter().try_for_each(|&scope| old.check_scope(Some(scope)))?;
        self.terms.check(act, db).await?;
        ensure(self.terms.expiry() <= old.granted_until, || {
            let limit = old.granted_until.seconds();
            Refusal::of_field(
                "expires_at",
                format_args!("must not be after the signed grant's, which is {limit}"),
            )
        })?;
        Ok(Plan::new(old))
    }

    async fn apply(&self, act: Act, seq: Seq, old: Credential, db: &mut Db) -> Result<()> {
        revoke(&old.credential_id, db).await?;
        self.terms.store("credential.rotated", old.granted_until, act, seq, db).await
    }
}

/// Ends one of the agent's credentials at once.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RevokeCredential {
    pub credential_id: Uuid,
}

impl Action for RevokeCredential {
    const NAME: &str = "revoke_credential";
    const POLICY: Policy =
        Policy { skips_daily_cap: true, skips_pause: true, ..Policy::ABOUT_KEYS };

    fn example() -> Value {
        json!({ "credential_id": EXAMPLE_CREDENTIAL_ID })
    }
}

impl Rule for RevokeCredential {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        let own = find(self.credential_id, db)
            .await?
            .filter(|credential| credential.agent_id == act.agent_id);
        own.ok_or_else(|| {
            Code::NotFound
                .because("credential_id names no credential of this agent")
                .in_payload("credential_id")
        })?;
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        revoke(&self.credential_id.to_string(), db).await?;
        Subject::new("credential.revoked", Resource::Credential, self.credential_id)
            .record(act, seq, &[], db)
            .await
    }
}

async fn find(credential_id: Uuid, db: &mut Db) -> Result<Option<Credential>> {
    let query = sqlx::query_as("select * from credentials where credential_id = $1");
    Ok(query.bind(credential_id.to_string()).fetch_optional(db).await?)
}

async fn revoke(credential_id: &str, db: &mut Db) -> Result<()> {
    sqlx::query("update credentials set revoked = true where credential_id = $1")
        .bind(credential_id)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn revoke_all(agent_id: AgentId, db: &mut Db) -> Result<()> {
    sqlx::query("update credentials set revoked = true where agent_id = $1 and not revoked")
        .bind(agent_id)
        .execute(db)
        .await?;
    Ok(())
}
