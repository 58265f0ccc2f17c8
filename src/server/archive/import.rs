//! Rebuilds a forum by applying every entry of an export again.
//!
//! One transaction for all of it would keep every version of each counter alive. So pages are
//! committed as they come, under a flag that keeps servers away until the last line has held.

use std::io::Read;

use anyhow::{bail, ensure};
use sqlx::{AssertSqlSafe, Connection};
use tokio::sync::mpsc;

use super::{Lines, Trailer};
use crate::engine::database::{Database, own_tables};
use crate::engine::log::replay::{first_lacking_text, replay};
use crate::engine::log::{Db, access, tree};
use crate::forum::markets;
use crate::limits::VERIFYING_PAGES;
use crate::protocol::access::Access;

/// The advisory lock that lets one import run at a time.
const LOCK: i64 = i64::from_be_bytes(*b"nexo:imp");

pub async fn import(
    source: impl Read + Send + 'static,
    database: &Database,
) -> anyhow::Result<Trailer> {
    let mut db = database.writes.acquire().await?.detach();
    begin(&mut db).await?;
    let rebuilt = rebuild(Lines::new(source), &mut db).await;
    // The last commit is durable, and so makes all before it so.
    sqlx::raw_sql("set synchronous_commit = on").execute(&mut db).await?;
    if rebuilt.is_err() {
        empty(&mut db).await?;
    }
    sqlx::raw_sql("update log_head set is_importing = false where singleton")
        .execute(&mut db)
        .await?;
    db.close().await?;
    tree::catch_up(&database.background).await?;
    markets::settle(&database.background).await?;
    rebuilt
}

async fn begin(db: &mut Db) -> anyhow::Result<()> {
    let is_alone: bool = sqlx::query_scalar("select pg_try_advisory_lock($1)")
        .bind(LOCK)
        .fetch_one(&mut *db)
        .await?;
    ensure!(is_alone, "another import is running on this database");
    let claim = sqlx::query(
        "update log_head set is_importing = true
         where singleton and (is_importing or committed_at = 'epoch')",
    );
    let is_claimed = claim.execute(&mut *db).await?.rows_affected() == 1;
    ensure!(
        is_claimed,
        "this forum has records already; import into a new database, or a new --data-dir"
    );
    empty(db).await?;
    sqlx::raw_sql("set synchronous_commit = off; set idle_in_transaction_session_timeout = 0")
        .execute(db)
        .await?;
    Ok(())
}

async fn rebuild(
    mut lines: Lines<impl Read + Send + 'static>,
    db: &mut Db,
) -> anyhow::Result<Trailer> {
    let (sender, mut pages) = mpsc::channel(VERIFYING_PAGES);
    let reading = tokio::task::spawn_blocking(move || {
        loop {
            let page = lines.next_page()?;
            if page.0.is_empty() || sender.blocking_send(page).is_err() {
                return lines.finish();
            }
        }
    });
    while let Some((numbers, entries)) = pages.recv().await {
        let mut transaction = db.begin().await?;
        if let Some((seq, refusal)) = replay(&entries, &mut transaction).await? {
            let number = numbers[(seq - entries[0].leaf().seq) as usize];
            bail!("line {number}: the forum's rules refuse it: {refusal}");
        }

        transaction.commit().await?;
    }
    let (trailer, revised_rules_from) = reading.await??;
    if let Some(seq) = first_lacking_text(&mut *db).await? {
        bail!(
            "seq {seq}: its envelope is withheld, though no action in the file leaves it withdrawn; if it was restored during the export, export again"
        );
    }
    let noting = sqlx::query("update log_head set revised_rules_from = $1 where singleton");
    noting.bind(revised_rules_from).execute(&mut *db).await?;
    access::close_as_far_as(trailer.access, db).await?;
    Ok(trailer)
}

/// Takes out all that an import has written, and leaves its flag set and the mode of access as it was.
async fn empty(db: &mut Db) -> anyhow::Result<()> {
    let tables: Vec<_> = own_tables()
        .into_iter()
        .filter(|table| table != "log_key" && !table.starts_with("sealed_"))
        .collect();
    let kept = sqlx::query_as("select access, access_version from log_head where singleton");
    let (access, version): (Access, i64) = kept.fetch_one(&mut *db).await?;
    let statements = format!(
    "truncate {};
         insert into log_head (is_importing, access, access_version) values (true, '{access}', {version});
         insert into tree_head default values",
    tables.join(", ")
);
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(db).await?;
    Ok(())
}
