//! Keeps a copy's text in step with its marks: none while a record is withdrawn, and all of it once it is restored.

use std::pin::pin;

use anyhow::ensure;
use futures_util::TryStreamExt;

use super::copier::{Offer, patiently};
use crate::client::Client;
use crate::engine::log::replay::Recorded;
use crate::engine::log::{Db, Rules, withdrawal};
use crate::engine::view::Entry;
use crate::forum::registry::ACTIONS;
use crate::forum::stewards::erasure;
use crate::limits;
use crate::protocol::{Id, LogEntry, Seq};

/// An entry that stands, though its text is withheld.
#[derive(Clone, Copy)]
pub struct Lacking {
    pub seq: Seq,
    pub withheld_by: Option<Id>,
}

/// Of the records that the entries after one `seq` and through `last` have withdrawn.
pub async fn destroy_withdrawn(after: Seq, last: Seq, db: &mut Db) -> anyhow::Result<()> {
    let query = sqlx::query_scalar(
        "select seq from (
             select unnest(with_edits(array(select seq from text_changes where by_seq > $1))) as seq
             union select seq from bulk_changes join log on same_id(log.agent_id, bulk_changes.agent_id) where by_seq > $1
         ) changed
         where (select withdrawn and (not is_hollow or edited is not null) from log where seq = changed.seq)",
    );
    let records: Vec<Seq> = query.bind(after).fetch_all(&mut *db).await?;
    for records in records.chunks(limits::SWEEP_RECORDS) {
        erasure::destroy_text(records, db).await?;
    }
    if !records.is_empty() {
        withdrawal::note_change(&[], &[], last, true, db).await?;
    }
    Ok(())
}

/// Fetches the text of each entry that stands and lacks it. It stops at the first that is still withheld.
pub async fn fetch_restored(
    client: &Client,
    offer: &Offer,
    db: &mut Db,
) -> anyhow::Result<Option<Lacking>> {
    loop {
        let query = sqlx::query_scalar(
            "select seq from log where is_hollow and not withdrawn order by seq limit $1",
        );
        let mut wanted: Vec<Seq> =
            query.bind(limits::LOG_PAGE_ITEMS as i64).fetch_all(&mut *db).await?;
        let Some(&first) = wanted.first() else { return Ok(None) };
        wanted.retain(|seq| *seq < first + limits::LOG_PAGE_ITEMS as Seq);
        let mut pages = pin!(client.log(first - 1, wanted[wanted.len() - 1]));
        let page = patiently(pages.try_next()).await?.unwrap_or_default();
        ensure!(
            page.first().is_some_and(|entry| entry.seq == first),
            "it does not serve seq {first}"
        );
        let mut filled = Vec::new();
        for entry in page.iter().filter(|entry| wanted.binary_search(&entry.seq).is_ok()) {
            if entry.envelope.is_none() {
                return Ok(Some(Lacking { seq: entry.seq, withheld_by: entry.withheld_by }));
            }
            let diverges = |cause: String| offer.diverges(format!("seq {}: {cause}", entry.seq));
            let recorded = verify(entry).map_err(|fault| diverges(format!("{fault:#}")))?;
            let kept = kept_of(entry.seq, db).await?;
            let is_same = recorded.refill(db).await? && kept == kept_of(entry.seq, db).await?;
            ensure!(
                is_same,
                diverges("it is not what was shown of it while it was withheld".into())
            );
            filled.push(entry.seq);
        }
        withdrawal::note_change(&filled, &[], offer.size(), false, db).await?;
    }
}

fn verify(entry: &LogEntry) -> anyhow::Result<Recorded> {
    let verified = entry.verify().map_err(anyhow::Error::msg)?;
    Ok(Recorded::new(entry, verified, Rules::Revised, &ACTIONS)?)
}

/// All of the entry that its rule was applied with.
async fn kept_of(seq: Seq, db: &mut Db) -> anyhow::Result<serde_json::Value> {
    let entry: Entry =
        sqlx::query_as("select * from entries where seq = $1").bind(seq).fetch_one(db).await?;
    Ok(serde_json::to_value(entry.kept(&ACTIONS)?)?)
}
