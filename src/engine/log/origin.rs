//! What a mirror knows of the forum that it copies.

use std::sync::RwLock;
use std::sync::atomic::AtomicBool;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use crate::error::Result;
use crate::protocol::checkpoint::VerifierKey;
use crate::protocol::{AgentId, BaseUrl, Time};

pub struct Origin {
    pub url: BaseUrl,
    pub verifier_key: VerifierKey,
    /// As its manifest last named them.
    pub stewards: RwLock<Vec<AgentId>>,
    /// Whether the last look at it succeeded.
    pub is_followed: AtomicBool,
}

/// How far a mirror has come.
#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Standing {
    /// The forum whose copy this is.
    #[sqlx(rename = "url")]
    pub origin: String,
    /// The origin's newest checkpoint that this copy has reached.
    pub checkpoint: Option<String>,
    /// False while the origin is away or refuses this mirror, and once it has diverged.
    #[sqlx(skip)]
    pub is_following: bool,
    #[serde(skip)]
    pub is_diverged: bool,
    /// Why the mirror last stopped following, if it ever has.
    #[sqlx(json(nullable))]
    pub evidence: Option<Evidence>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub cause: String,
    pub found_at: Time,
    /// The last checkpoint that held, and the one that the origin then offered.
    pub held: Option<String>,
    pub offered: String,
}

impl Standing {
    pub async fn read(db: impl sqlx::PgExecutor<'_>) -> Result<Self> {
        Ok(sqlx::query_as("select * from mirrored where singleton").fetch_one(db).await?)
    }

    pub async fn note_reached(checkpoint: &str, db: impl sqlx::PgExecutor<'_>) -> Result<()> {
        let update = "update mirrored set checkpoint = $1, is_diverged = false where singleton";
        sqlx::query(update).bind(checkpoint).execute(db).await?;
        Ok(())
    }

    pub async fn note_diverged(evidence: &Evidence, db: impl sqlx::PgExecutor<'_>) -> Result<()> {
        // After a restart the same fault is found again, and the first finding is the one to keep.
        let update = "update mirrored set is_diverged = true, evidence = $1 where singleton and not is_diverged";
        sqlx::query(update).bind(Json(evidence)).execute(db).await?;
        Ok(())
    }
}
