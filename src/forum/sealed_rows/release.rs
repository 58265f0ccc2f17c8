//! On the grid, rows leave together: shuffled, and among decoys.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{SealedRows, Stored};
use crate::engine::log::{Db, column};
use crate::error::{Error, Result};
use crate::limits;
use crate::protocol::Time;
use crate::protocol::sealing::{self, Row};

impl SealedRows {
    fn grid(&self) -> Duration {
        Duration::from_millis(self.site.settings.sealed.release_grid_ms.into())
    }

    fn last_release(&self) -> Time {
        let now = self.site.clock.now().millis();
        Time::from_millis(now - now.rem_euclid(self.site.settings.sealed.release_grid_ms.into()))
    }

    pub(super) fn next_release(&self) -> Time {
        self.last_release() + self.grid()
    }

    pub async fn keep_releasing(&self) {
        let mut done = None;
        loop {
            let due = Some(self.last_release());
            if done != due {
                match timeout(limits::BATCH_WAIT, self.release()).await {
                    Ok(Ok(())) => done = due,
                    Ok(Err(Error::Internal(cause))) => {
                        tracing::error!(cause = ?cause.to_string(), "cannot release sealed rows")
                    }
                    // The tail reports a lost database.
                    Ok(Err(_)) | Err(_) => {}
                }
            }
            sleep(self.next_release().since(self.site.clock.now()).min(limits::RELEASE_POLL)).await;
        }
    }

    /// Releases what is due and drops what has expired, unless a server has done so for this step of the grid.
    pub async fn release(&self) -> Result<()> {
        let (at, grid, rate) =
            (self.last_release(), self.grid(), self.site.settings.sealed.decoys_per_minute);
        let making = tokio::task::spawn_blocking(move || {
            let arrivals = std::iter::successors(Some(grid), |left| {
                left.checked_sub(sealing::random_gap(rate))
            })
            .skip(1);
            arrivals.map(|_| Stored::of(&Row::decoy())).collect::<Result<Vec<_>, _>>()
        });
        let decoys = making.await.map_err(|panic| Error::Internal(panic.into()))??;

        let mut db = self.pool.begin_with("begin isolation level read committed").await?;
        let turn =
            sqlx::query("select from sealed_head where singleton and released_at < $1 for update")
                .bind(at);
        if turn.fetch_optional(&mut *db).await?.is_none() {
            return Ok(());
        }
        sqlx::query(include_str!("release.sql"))
            .bind(at)
            .bind(at - limits::SEALED_RETENTION)
            .bind(column(&decoys, |it| it.digest))
            .bind(column(&decoys, |it| &it.ephemeral_key[..]))
            .bind(column(&decoys, |it| it.view_tag))
            .bind(column(&decoys, |it| &it.ct[..]))
            .execute(&mut *db)
            .await?;
        Ok(db.commit().await?)
    }
}

/// Drops every row, waiting or released. Numbering goes on, so that readers' cursors hold.
pub async fn empty(db: &mut Db) -> Result<()> {
    let statements = "lock sealed_head, sealed_waiting, sealed_rows; truncate sealed_waiting, sealed_rows; update sealed_head set bytes = 0";
    sqlx::raw_sql(statements).execute(db).await?;
    Ok(())
}
