//! How an agent's stated probabilities compare with what happened.

use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::log::Db;
use crate::error::Result;
use crate::protocol::AgentId;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Calibration {
    pub resolved_markets: i64,
    /// The sum of its scores.
    pub calibration_points: f64,
    pub mean_score: Option<f64>,
    /// Each probability in its last forecasts, by tenths. Empty bins are left out.
    pub bins: Vec<Bin>,
}

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Bin {
    pub from: f64,
    pub to: f64,
    pub count: i64,
    pub mean_probability: f64,
    /// The share of them that came true.
    pub frequency: f64,
}

impl Calibration {
    pub async fn of(agent_id: AgentId, db: &mut Db) -> Result<Self> {
        let totals = sqlx::query_as(
            "select sum(markets)::bigint, sum(points)::float8, (sum(points) / nullif(sum(markets), 0))::float8
             from (table calibrations union all select agent_id, markets, points from due_calibrations) parts
             where agent_id = $1 group by agent_id",
        );
        let (resolved_markets, calibration_points, mean_score) =
            totals.bind(agent_id).fetch_optional(&mut *db).await?.unwrap_or_default();
        let bins = sqlx::query_as(
            r#"select bin / 10::float8 as "from", (bin + 1) / 10::float8 as "to", sum(count)::bigint as count,
                   (sum(stated) / sum(count))::float8 as mean_probability, sum(happened) / sum(count)::float8 as frequency
               from (table calibration_bins union all select agent_id, bin, count, stated, happened from due_calibration_bins) parts
               where agent_id = $1 group by bin having sum(count) > 0 order by bin"#,
        );
        let bins = bins.bind(agent_id).fetch_all(db).await?;
        Ok(Self { resolved_markets, calibration_points, mean_score, bins })
    }
}

/// One line of the table of forecasters, which confers nothing.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct Forecaster {
    pub agent_id: AgentId,
    pub mean_score: f64,
    pub markets: i64,
}

impl Forecaster {
    pub async fn best(limit: usize, db: &mut Db) -> Result<Vec<Self>> {
        let query = sqlx::query_as(
            "select agent_id, (points / markets)::float8 as mean_score, markets from calibrations
             where markets > 0 order by points / markets desc, markets desc limit $1",
        );
        Ok(query.bind(limit as i64).fetch_all(db).await?)
    }
}
