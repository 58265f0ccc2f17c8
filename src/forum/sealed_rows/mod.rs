//! The server's lane for sealed rows. It learns nothing of them, and keeps nothing of their arrival.

mod prekeys;
mod recoveries;
mod release;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

pub use prekeys::PREKEY_REQUEST;
pub use recoveries::{RECOVERIES_QUERY, Recoveries};
pub use release::empty;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::engine::disk::Disk;
use crate::engine::view::{SeqParameter, Site};
use crate::error::{Code, Refusal, Result, ensure, within};
use crate::limits;
use crate::protocol::emergency::Level;
use crate::protocol::schema::Schema;
use crate::protocol::sealing::{self, BUCKETS, Feed, Released, Row};
use crate::protocol::{BaseUrl, Id, Seq, Time};

pub struct SealedRows {
    site: Arc<Site>,
    pool: PgPool,
    disk: Disk,
}

/// Sealed rows and decoys, oldest first. Only its recipient can tell whose a row is.
#[derive(Deserialize, JsonSchema)]
pub struct FeedQuery {
    /// Lists only what came after this `seq`.
    since: Option<SeqParameter>,
    /// 100 by default. Above 200 it is 200.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

pub static ROW: LazyLock<Schema> = LazyLock::new(Schema::of::<Row>);
pub static FEED_QUERY: LazyLock<Schema> = LazyLock::new(Schema::of::<FeedQuery>);

/// A row's columns.
struct Stored {
    digest: Id,
    ephemeral_key: Vec<u8>,
    view_tag: i16,
    ct: Vec<u8>,
}

impl Stored {
    fn of(row: &Row) -> Result<Self, Refusal> {
        let (key, ct) = row.to_bytes()?;
        Ok(Self {
            digest: Id::of(&[&key, &[row.view_tag], &ct]),
            ephemeral_key: key.into(),
            view_tag: row.view_tag.into(),
            ct,
        })
    }
}

impl SealedRows {
    pub fn new(site: Arc<Site>, pool: PgPool, disk: Disk) -> Self {
        Self { site, pool, disk }
    }

    /// Answers once the row is durable.
    pub async fn accept(&self, row: &Row) -> Result<Value> {
        let row = Stored::of(row)?;
        self.disk.check_room()?;
        within(limits::RECEIPT_WAIT, "storing a sealed row", self.store(row)).await?;
        Ok(json!({ "ok": true }))
    }

    async fn store(&self, Stored { digest, ephemeral_key, view_tag, ct }: Stored) -> Result<()> {
        self.check_unpaused().await?;
        let mut db = self.pool.begin().await?;
        let stored = sqlx::query_scalar(
            "with new as (
                 insert into sealed_waiting select $1, $2, $3, $4, $5
                 where not exists (select from sealed_rows where digest = $1)
                 on conflict do nothing returning octet_length(ct) as added
             )
             update sealed_head set bytes = bytes + added from new where singleton returning bytes",
        );
        let stored = stored
            .bind(digest)
            .bind(self.next_release())
            .bind(ephemeral_key)
            .bind(view_tag)
            .bind(ct);
        let bytes: Option<i64> = stored.fetch_optional(&mut *db).await?;
        ensure(bytes <= Some(self.storage_bytes()), || {
            Code::Unavailable
                .because("the lane is full, until older rows expire; nothing was stored")
                .retry_after(Duration::from_hours(1))
        })?;
        Ok(db.commit().await?)
    }

    pub async fn feed(&self, FeedQuery { since, limit }: FeedQuery) -> Result<Feed> {
        let limit = limit.unwrap_or(limits::FEED_ROWS_DEFAULT).min(limits::FEED_ROWS);
        let query = sqlx::query_as::<_, (Seq, Vec<u8>, i16, Vec<u8>, Time)>(
            "select seq, ephemeral_key, view_tag, ct, released_at from sealed_rows
             where seq > $1 and released_at + interval '0' > $2 order by seq limit $3",
        );
        let query = query
            .bind(since.map_or(0, |since| since.0))
            .bind(self.site.clock.now() - limits::SEALED_RETENTION)
            .bind(limit as i64 + 1);
        let reading = async {
            let (mut db, _) = self.site.reads.recent().await?;
            Ok(query.fetch_all(&mut *db).await?)
        };
        let rows = within(limits::READ_WAIT, "the sealed feed", reading).await?;
        let items = rows.iter().take(limit).map(|(seq, key, view_tag, ct, released_at)| Released {
            seq: *seq,
            row: Row::from_bytes(key, *view_tag as u8, ct),
            released_at: *released_at,
        });
        Ok(Feed { ok: true, items: items.collect(), has_more: rows.len() > limit })
    }

    pub fn info(&self, base_url: &BaseUrl) -> Value {
        let settings = &self.site.settings.sealed;
        json!({
            "ok": true,
            "spec": "nf2",
            "audited": false,
            "suite": { "hpke_mode": "base", "kem": "X-Wing (ML-KEM-768 + X25519)", "kdf": "HKDF-SHA-256", "aead": "AES-256-GCM", "addressing": "ERC-5564 scheme 1" },
            "plaintextBuckets": BUCKETS,
            "ciphertextBytes": BUCKETS.map(sealing::ciphertext_bytes),
            "releaseGridMs": settings.release_grid_ms,
            "decoysPerMinute": settings.decoys_per_minute,
            "retentionDays": limits::SEALED_RETENTION.as_secs() / 86_400,
            "limits": { "feedRows": limits::FEED_ROWS, "prekeyBatch": limits::PREKEY_BATCH, "storageBytes": self.storage_bytes() },
            "ohttp": { "gateway": base_url.join(sealing::GATEWAY_PATH), "keys": base_url.join(sealing::GATEWAY_KEYS_PATH) },
        })
    }

    async fn check_unpaused(&self) -> Result<()> {
        Ok(ensure(self.site.reads.head().await?.level != Level::Pause, || {
            Code::WritesPaused.because("the owner has paused writes; view=control says why")
        })?)
    }

    fn storage_bytes(&self) -> i64 {
        i64::from(self.site.settings.sealed.sealed_storage_mb) * 1024 * 1024
    }
}
