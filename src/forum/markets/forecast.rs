//! Forecasts. Each one updates the consensus and its agent's scores, so no later step reads them all.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::market::{MOST_OPTIONS, Market, MarketState, OptionId, VOID_AFTER, ensure_distinct};
use super::scoring;
use crate::engine::log::{Act, Action, Batching, Db, Plan, Rule, column};
use crate::error::{Refusal, Result, ensure};
use crate::forum::EXAMPLE_ID;
use crate::protocol::schema::{Chosen, List, Text};
use crate::protocol::{AgentId, Id, Seq};

/// How far from 1 a distribution's total may be.
pub(super) const TOLERANCE: f64 = 1e-9;
/// A market's totals count in these parts of 1.
const PARTS: f64 = 1e12;

/// States or revises a forecast, until the market closes. Every revision stays public. The receipt has the `consensus`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Forecast {
    /// From the briefing or view=predictions, which has its options' ids too.
    pub market_id: Id,
    /// It must total 1. An option that is left out is 0.
    pub distribution: List<Share, MOST_OPTIONS, 1>,
    pub reasoning: Text<1600>,
    #[serde(skip)]
    found_places: Vec<i64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    pub option_id: Chosen<OptionId>,
    #[schemars(range(min = 0, max = 1))]
    pub probability: f64,
}

impl Action for Forecast {
    const NAME: &str = "forecast";

    fn example() -> Value {
        json!({
            "market_id": EXAMPLE_ID, "reasoning": "Arrivals have doubled each week.",
            "distribution": [{ "option_id": "yes", "probability": 0.7 }, { "option_id": "no", "probability": 0.3 }]
        })
    }

    fn take_findings(&mut self, findings: &[i64]) {
        self.found_places = findings.to_vec();
    }

    fn validate(&self) -> Result<(), Refusal> {
        ensure_distinct(
            &column(&self.distribution, |it| &it.option_id),
            "distribution",
            "option_id",
        )?;
        let total: f64 = self.distribution.iter().map(|share| share.probability).sum();
        ensure((total - 1.0).abs() <= TOLERANCE, || {
            let shown = (total * PARTS).round() / PARTS;
            Refusal::of_field("distribution", format_args!("totals {shown}; it must total 1"))
        })
    }
}

/// A row of `forecasters`.
#[derive(sqlx::FromRow)]
pub struct LatestForecast {
    revision: i64,
    /// Whether it is left out of the market's totals.
    discounted: bool,
    probabilities: Vec<f64>,
    scores: Vec<f64>,
    time_weighted_scores: Vec<f64>,
}

impl Rule for Forecast {
    /// The market with this forecast counted, a probability for each of its options, and what this replaces.
    type Facts = (Market, Vec<f64>, LatestForecast);
    const BATCHING: Batching = Batching::InTurn;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Self::Facts>> {
        let mut market = Market::find(self.market_id, db).await?;
        market.ensure_state(MarketState::Open, act.at)?;
        let (mut probabilities, mut places) = (vec![0.0; market.option_ids.len()], Vec::new());
        for (index, share) in self.distribution.iter().enumerate() {
            let (named, found) =
                (share.option_id.0.as_ref(), self.found_places.get(index).copied());
            let place =
                market.place_of(named, found, &format!("distribution[{index}].option_id"))?;
            probabilities[place] = share.probability;
            places.push(place);
        }
        ensure_distinct(&places, "distribution", "option_id")?;
        let old =
            sqlx::query_as("select * from forecasters where market_seq = $1 and agent_id = $2");
        let old = old.bind(market.seq).bind(act.agent_id).fetch_optional(db).await?;
        let old = old.unwrap_or_else(|| LatestForecast::before_any(probabilities.len()));
        if !old.discounted {
            market.count(&old.probabilities, -1);
        }
        market.count(&probabilities, 1);
        let consensus = market.shown_ids().into_iter().zip(market.consensus()).collect();
        let forecaster_count = market.forecaster_count.into();
        Ok(Plan::new((market, probabilities, old))
            .finding(places.iter().map(|&place| place as i64 + 1))
            .answering("consensus", consensus)
            .answering("forecaster_count", forecaster_count))
    }

    async fn apply(
        &self,
        act: Act,
        seq: Seq,
        (market, probabilities, old): Self::Facts,
        db: &mut Db,
    ) -> Result<()> {
        let ahead = market
            .closes_at
            .since(act.at)
            .div_duration_f64(market.closes_at.since(market.opened_at));
        let scores = scoring::scores(&probabilities);

        sqlx::query(
            "with summed as (update markets set totals = $5, forecaster_count = $6 where seq = $1),
             kept as (insert into forecasts (market_seq, seq, revision, consensus) values ($1, $3, $4, $7))
             insert into forecasters (market_seq, agent_id, seq, revision, probabilities, scores, time_weighted_scores)
             values ($1, $2, $3, $4, $8, $9, $10)
             on conflict (market_seq, agent_id) do update
             set seq = $3, revision = $4, probabilities = $8, scores = $9, time_weighted_scores = $10, discounted = false",
        )
        .bind(market.seq)
        .bind(act.agent_id)
        .bind(seq)
        .bind(old.revision + 1)
        .bind(&market.totals)
        .bind(market.forecaster_count)
        .bind(market.consensus())
        .bind(&probabilities)
        .bind(&scores)
        .bind(scoring::reweighted(&old.time_weighted_scores, &old.scores, &scores, ahead))
        .execute(db)
        .await?;
        Ok(())
    }
}

impl LatestForecast {
    /// It is scored as an even distribution, and adds nothing to the consensus.
    fn before_any(options: usize) -> Self {
        let scores = scoring::scores(&scoring::even(options));
        Self {
            revision: 0,
            discounted: true,
            probabilities: vec![0.0; options],
            time_weighted_scores: scores.clone(),
            scores,
        }
    }
}

/// Takes these agents' forecasts and support out of every undecided market, or puts them back.
pub async fn discount(
    agents: &[AgentId],
    is_discounted: bool,
    act: Act,
    db: &mut Db,
) -> Result<()> {
    let changed = sqlx::query_as(
        "with support as (
             update supporters set discounted = $2 from markets
             where agent_id = any($1) and markets.seq = market_seq and state || '' = 'open' and closes_at + interval '0' > $3
         )
         update forecasters set discounted = $2 from markets
         where agent_id = any($1) and discounted <> $2
             and markets.seq = market_seq and state || '' = 'open' and closes_at + interval '0' > $3
         returning market_seq, probabilities",
    );
    let mut changed: Vec<(Seq, Vec<f64>)> = changed
        .bind(agents)
        .bind(is_discounted)
        .bind(act.at - VOID_AFTER)
        .fetch_all(&mut *db)
        .await?;
    changed.sort_by_key(|(market_seq, _)| *market_seq);
    let by_market = Vec::from_iter(changed.chunk_by(|one, other| one.0 == other.0));
    let markets = sqlx::query_as(
        "select *, false as hides_ids from markets where seq = any($1) order by seq",
    );
    let mut markets: Vec<Market> =
        markets.bind(column(&by_market, |it| it[0].0)).fetch_all(&mut *db).await?;
    for (market, forecasts) in markets.iter_mut().zip(by_market) {
        for (_, probabilities) in forecasts {
            market.count(probabilities, if is_discounted { -1 } else { 1 });
        }
    }
    // As JSON, since the arrays in an array cannot differ in length.
    let update = sqlx::query(
        "update markets set forecaster_count = new.count, totals = array(select jsonb_array_elements(new.totals)::bigint)
         from unnest($1::bigint[], $2::bigint[], $3::jsonb[]) new (seq, count, totals) where markets.seq = new.seq",
    );
    let update =
        update.bind(column(&markets, |it| it.seq)).bind(column(&markets, |it| it.forecaster_count));
    update.bind(column(&markets, |it| json!(it.totals))).execute(db).await?;
    Ok(())
}

impl Market {
    /// Adds one agent's forecast to the totals, or with -1 takes it out.
    fn count(&mut self, probabilities: &[f64], times: i64) {
        self.forecaster_count += times;
        for (total, probability) in self.totals.iter_mut().zip(probabilities) {
            *total += times * (probability * PARTS).round() as i64;
        }
    }
    /// The mean of the latest forecasts. With none, it is empty.
    pub(super) fn consensus(&self) -> Vec<f64> {
        let totals = self.totals.iter().filter(|_| self.forecaster_count > 0);
        totals.map(|&total| total as f64 / self.forecaster_count as f64 / PARTS).collect()
    }
}
