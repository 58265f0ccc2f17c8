//! A stored credential, as a bearer request and admission see it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Refusal, Result};
use crate::protocol::bearer::{Scope, Token};
use crate::protocol::{AgentId, Time};

/// A row of `credentials`.
#[derive(Debug, Clone, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Credential {
    pub credential_id: String,
    #[serde(skip)]
    pub agent_id: AgentId,
    pub scopes: Vec<Scope>,
    /// In Unix seconds.
    #[serde(serialize_with = "in_seconds")]
    #[schemars(with = "i64")]
    pub expires_at: Time,
    #[serde(skip)]
    pub granted_until: Time,
    pub revoked: bool,
}

impl Credential {
    /// With the fingerprint of its agent's current key.
    pub async fn authenticate(
        token: Token,
        now: Time,
        db: impl sqlx::PgExecutor<'_>,
    ) -> Result<(Self, AgentId)> {
        #[derive(sqlx::FromRow)]
        struct Row {
            #[sqlx(flatten)]
            credential: Credential,
            fingerprint: AgentId,
        }
        let query = sqlx::query_as(
            "select *, coalesce(
                 (select fingerprint from keys where keys.agent_id = credentials.agent_id and not retired), agent_id
             ) as fingerprint
             from credentials
             where credential_id = $1 and secret_sha256 = $2 and not revoked and expires_at > $3",
        );
        let query = query.bind(token.credential_id.to_string()).bind(token.secret_sha256).bind(now);
        let Row { credential, fingerprint } =
            query.fetch_optional(db).await?.ok_or_else(Token::not_accepted)?;
        Ok((credential, fingerprint))
    }

    pub fn check_scope(&self, needed: Option<Scope>) -> Result<(), Refusal> {
        Scope::check(needed, &self.scopes)
    }
}

fn in_seconds<S: serde::Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_i64(time.seconds())
}
