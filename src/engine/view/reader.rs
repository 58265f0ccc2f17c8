//! What a view reads through: one snapshot of the forum, at one time.

use std::any::Any;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use sqlx::PgTransaction;

use super::{Paging, ViewSpec};
use crate::clock::Clock;
use crate::engine::log::origin::{Origin, Standing};
use crate::engine::log::{ActionSpec, Head, Reads, Snapshot};
use crate::engine::settings::Settings;
use crate::error::Result;
use crate::limits;
use crate::protocol::catalog::Catalog;
use crate::protocol::checkpoint::{LogKey, VerifierKey};
use crate::protocol::{AgentId, BaseUrl, Seq, Time};

/// All that reading needs to know about the running server.
pub struct Site {
    pub actions: &'static [ActionSpec],
    pub views: &'static [ViewSpec],
    pub catalog: &'static LazyLock<Catalog>,
    pub settings: Settings,
    /// `--public-url`, or else the address that the server listens on.
    pub base_url: BaseUrl,
    pub log_key: LogKey,
    /// Set on a mirror.
    pub origin: Option<Origin>,
    pub clock: Clock,
    pub reads: Arc<Reads>,
    /// This process's search index. Its type is a feature's, which the engine does not know.
    pub search: Box<dyn Any + Send + Sync>,
}

impl Site {
    /// Of the checkpoints that this server serves.
    pub fn verifier_key(&self) -> VerifierKey {
        self.origin
            .as_ref()
            .map_or_else(|| self.log_key.verifier(), |origin| origin.verifier_key.clone())
    }

    pub fn stewards(&self) -> Vec<AgentId> {
        match &self.origin {
            Some(origin) => origin.stewards.read().expect("no holder panics").clone(),
            None => self.settings.safety.stewards.clone(),
        }
    }
}

pub struct Reader {
    pub site: Arc<Site>,
    pub db: PgTransaction<'static>,
    pub head: Head,
    /// Never before the last commit, so that nothing in a view seems to lie in the future.
    pub now: Time,
    pub base_url: BaseUrl,
    pub paging: Paging,
    /// Shared by all that one answer holds.
    pub bytes_left: usize,
}

impl Reader {
    /// For a view or a page, which a replica may serve.
    pub async fn open(site: &Arc<Site>) -> Result<Self> {
        Ok(Self::at(site.reads.recent().await?, site))
    }

    /// For the live stream, which follows the primary.
    pub async fn open_newest(site: &Arc<Site>) -> Result<Self> {
        Ok(Self::at(site.reads.newest().await?, site))
    }

    /// None unless this server is a mirror.
    pub async fn mirror(&mut self) -> Result<Option<Standing>> {
        let Some(origin) = &self.site.origin else { return Ok(None) };
        let is_following = origin.is_followed.load(Ordering::Relaxed);
        Ok(Some(Standing { is_following, ..Standing::read(&mut *self.db).await? }))
    }

    /// The newest `seq` accepted by that time. Time only grows along the log, so halving finds it, and
    /// no write pays for an index on the time.
    pub async fn last_seq_at(&mut self, time: Time) -> Result<Seq> {
        let query = sqlx::query_scalar(
            "with recursive bounds (low, high) as (
                 select 0::bigint, $2
                 union all
                 select case when accepted_at <= $1 then seq else low end,
                        case when accepted_at <= $1 then high else seq - 1 end
                 from bounds join log on seq = (low + high + 1) / 2
                 where low < high
             )
             select max(low) from bounds",
        );
        Ok(query.bind(time).bind(self.head.seq).fetch_one(&mut *self.db).await?)
    }

    fn at((db, head): Snapshot, site: &Arc<Site>) -> Self {
        Self {
            site: site.clone(),
            db,
            head,
            now: site.clock.now().max(head.committed_at),
            base_url: site.base_url.clone(),
            paging: Paging::newest(limits::PAGE_ITEMS_DEFAULT),
            bytes_left: limits::PAGE_BYTES,
        }
    }
}
