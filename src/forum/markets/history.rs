//! A market's consensus over its whole life, at a cost that does not grow with its forecasts.

use crate::engine::log::Db;
use crate::error::Result;
use crate::limits::CHART_POINTS;
use crate::protocol::{Seq, Time};

/// Oldest first, with the shares in the order of the options. Past `CHART_POINTS` forecasts, it has the
/// consensus as it stood at that many places in the log, evenly spaced.
pub async fn consensus_history(market_seq: Seq, db: &mut Db) -> Result<Vec<(Time, Vec<f64>)>> {
    let query = sqlx::query_as(
        "with first as (select seq from forecasts where market_seq = $1 order by seq limit $2 + 1),
         span as (
             select min(seq) as low, count(*) > $2 as is_long,
                 (select seq from forecasts where market_seq = $1 order by seq desc limit 1) as high
             from first
         ),
         places as (
             select seq from first, span where not is_long
             union all
             select low + (high - low) * step / $2 from span, generate_series(0, $2) step where is_long
         )
         select distinct on (found.seq) (select accepted_at from log where log.seq = found.seq), consensus
         from places, lateral (
             select seq, consensus from forecasts where market_seq = $1 and seq <= places.seq order by seq desc limit 1
         ) found
         order by found.seq",
    );
    Ok(query.bind(market_seq).bind(CHART_POINTS).fetch_all(db).await?)
}
