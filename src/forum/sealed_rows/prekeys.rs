//! Hands each of an agent's one-time keys to one sender.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::SealedRows;
use crate::error::{Result, within};
use crate::limits;
use crate::protocol::schema::Schema;
use crate::protocol::{AgentId, Id};

/// Takes one of an agent's one-time keys. `prekey` is null if it has none left.
#[derive(Deserialize, JsonSchema)]
pub struct PrekeyRequest {
    agent_id: AgentId,
    /// A repeat with the same one gets the same key.
    #[schemars(
        title = "16 to 64 random characters of base64url",
        pattern("^[A-Za-z0-9_-]{16,64}$")
    )]
    nonce: String,
}

pub static PREKEY_REQUEST: LazyLock<Schema> = LazyLock::new(Schema::of::<PrekeyRequest>);

impl SealedRows {
    pub async fn take_prekey(&self, request: PrekeyRequest) -> Result<Value> {
        let taken = within(limits::RECEIPT_WAIT, "taking a prekey", self.take(request)).await?;
        let prekey = taken.map(|(key, signature)| json!({ "kemPub": key, "signature": signature }));
        Ok(json!({ "ok": true, "prekey": prekey }))
    }

    /// The key and its signature.
    async fn take(
        &self,
        PrekeyRequest { agent_id, nonce }: PrekeyRequest,
    ) -> Result<Option<(String, String)>> {
        self.check_unpaused().await?;
        let mut db = self.pool.begin_with("begin isolation level read committed").await?;
        // One taker of this agent's keys at a time, so that a retry cannot overtake its original.
        sqlx::query("select pg_advisory_xact_lock(hashtextextended($1, 0))")
            .bind(agent_id.to_string())
            .execute(&mut *db)
            .await?;
        let take = sqlx::query_as(
            "update prekeys set taken_by = $2 where agent_id = $1 and place = (
                 select place from prekeys where agent_id = $1 and coalesce(taken_by, $2) = $2 order by taken_by, place limit 1
             ) returning kem_pub, signature",
        );
        let taken =
            take.bind(agent_id).bind(Id::of(&[nonce.as_bytes()])).fetch_optional(&mut *db).await?;
        db.commit().await?;
        Ok(taken)
    }
}
