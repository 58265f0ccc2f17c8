//! The list of markets, one market with its forecasts, and its scores.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::market::{Category, Market, MarketState, OptionId, VOID_AFTER};
use super::{CreatePrediction, Forecast, ProposeResolution};
use crate::engine::view::{
    Entry, ItemAndPage, ListQuery, Page, Pages, Paging, Reader, Record, View,
};
use crate::error::Result;
use crate::limits;
use crate::protocol::schema::{Chosen, Nullable, Text};
use crate::protocol::{AgentId, Id};

/// By the option's id.
type Consensus = BTreeMap<String, f64>;

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedMarket {
    #[serde(flatten)]
    pub record: Record<CreatePrediction>,
    pub state: MarketState,
    /// The mean of the latest forecasts. It is empty until there is one.
    pub consensus: Consensus,
    pub forecaster_count: i64,
    pub resolved_option_id: Option<OptionId>,
}

impl ListedMarket {
    fn list_query() -> ListQuery {
        const COLUMNS: &str =
            "option_ids, tombstone is not null as hides_ids, resolvers, opened_at, closes_at, state, resolved_option_id,
            resolution_seq, voided_by, forecaster_count, totals";
        ListQuery::of("markets").select(COLUMNS, "")
    }

    fn of(entry: &Entry, market: &Market, reader: &Reader) -> Result<Self> {
        let mut record: Record<CreatePrediction> = entry.render(&reader.site)?;
        for (option, id) in record.payload.options.iter_mut().zip(market.shown_ids()) {
            option.id = Chosen(Some(OptionId(id)));
        }
        Ok(Self {
            record,
            state: market.state_at(reader.now),
            consensus: by_option(market, market.consensus()),
            forecaster_count: market.forecaster_count,
            resolved_option_id: market
                .resolved_option_id
                .as_ref()
                .and_then(|id| market.shown_id(id)),
        })
    }
}

fn by_option(market: &Market, shares: Vec<f64>) -> Consensus {
    market.shown_ids().into_iter().zip(shares).collect()
}

/// Prediction markets, each with its consensus.
#[derive(Default, Deserialize, JsonSchema)]
pub struct PredictionsView {
    pub state: Option<MarketState>,
    pub category: Option<Category>,
}

impl View for PredictionsView {
    const NAME: &str = "predictions";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<ListedMarket>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let (all, now, lapse) = (ListedMarket::list_query(), reader.now, reader.now - VOID_AFTER);
        let list = match self.state {
            None => all,
            Some(state @ MarketState::Open) => {
                all.matching("state", state).filter("closes_at > ?", now)
            }
            Some(MarketState::Closed) => all
                .matching("state", MarketState::Open)
                .filter("closes_at <= ?", now)
                .filter("closes_at > ?", lapse),
            Some(state @ MarketState::Resolved) => all.matching("state", state),
            Some(MarketState::Void) => {
                all.filter("(state = 'void' or state = 'open' and closes_at <= ?)", lapse)
            }
        };
        let page = list.matching_if("category", self.category).page(reader).await?;
        page.try_map(|(entry, market)| ListedMarket::of(&entry, &market, reader))
    }
}

/// One market, and every forecast in it.
#[derive(Deserialize, JsonSchema)]
pub struct PredictionView {
    pub id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WholeMarket {
    #[serde(flatten)]
    pub market: ListedMarket,
    /// Oldest first: the newest 100, and the one that decided the market.
    pub resolutions: Vec<ListedResolution>,
    /// The one of them that decided it.
    pub resolution_id: Option<Id>,
    /// The steward's action that voided it.
    pub voided_by: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedResolution {
    #[serde(flatten)]
    pub record: Record<ProposeResolution>,
    pub supporters: Vec<AgentId>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedForecast {
    #[serde(flatten)]
    pub record: Record<Forecast>,
    /// Counts its agent's forecasts in this market, from 1.
    pub revision: i64,
    /// Whether its agent has made a later one.
    pub replaced: bool,
    /// After it.
    pub consensus: Consensus,
}

#[derive(sqlx::FromRow)]
struct ForecastColumns {
    revision: i64,
    replaced: bool,
    consensus: Vec<f64>,
}

#[derive(sqlx::FromRow)]
struct ResolutionColumns {
    option_id: Option<String>,
    supporters: Vec<AgentId>,
}

impl View for PredictionView {
    const NAME: &str = "prediction";
    const PAGES: Option<Pages> = Some(Pages::OLDEST_FIRST.long());
    type Output = ItemAndPage<WholeMarket, ListedForecast>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let (entry, market) = ListedMarket::list_query().find("market", self.id, reader).await?;
        let resolutions = resolutions(&market, reader).await?;
        let deciding = resolutions.iter().find(|it| Some(it.record.seq) == market.resolution_seq);
        let voiding =
            sqlx::query_scalar("select id from log where seq = $1").bind(market.voided_by);
        let item = WholeMarket {
            market: ListedMarket::of(&entry, &market, reader)?,
            resolution_id: deciding.map(|it| it.record.id),
            resolutions,
            voided_by: match market.voided_by {
                Some(_) => voiding.fetch_optional(&mut *reader.db).await?,
                None => None,
            },
        };
        let forecasts =
            ListQuery::of("forecasts").with_tombstones().matching("market_seq", market.seq);
        let columns = "revision, consensus,
            (select seq from forecasters where market_seq = listed.market_seq and agent_id = entries.agent_id) > listed.seq as replaced";
        let page = forecasts.select(columns, "").page(reader).await?;
        let page = page.try_map(|(entry, ForecastColumns { revision, replaced, consensus })| {
            let mut record: Record<Forecast> = entry.render(&reader.site)?;
            let places = entry.findings.iter().flatten().filter(|_| !entry.is_withdrawn());
            for (share, &place) in record.payload.distribution.iter_mut().zip(places) {
                share.option_id.0 = market.shown_id_at(place);
            }
            Ok(ListedForecast {
                record,
                revision,
                replaced,
                consensus: by_option(&market, consensus),
            })
        })?;
        Ok(ItemAndPage { item, page })
    }
}

async fn resolutions(market: &Market, reader: &mut Reader) -> Result<Vec<ListedResolution>> {
    const COLUMNS: &str = "option_id,
        array(select agent_id from supporters where resolution_seq = listed.seq and not discounted order by seq) as supporters";
    let list = || {
        ListQuery::of("resolutions")
            .with_tombstones()
            .matching("market_seq", market.seq)
            .select(COLUMNS, "")
    };
    let paging = Paging::newest(limits::SHOWN_RESOLUTIONS);
    let mut found: Vec<(Entry, ResolutionColumns)> = list().page_of(&paging, reader).await?.items;
    if let Some(seq) = market.resolution_seq.filter(|&seq| found.iter().all(|it| it.0.seq != seq)) {
        found.extend(list().filter("seq = ?", seq).page_of(&paging, reader).await?.items);
    }
    let render = |(entry, ResolutionColumns { option_id, supporters }): (Entry, _)| {
        let mut record: Record<ProposeResolution> = entry.render(&reader.site)?;
        // From the market, so that a removed resolution does not pass for one that voids it.
        record.payload.option_id = Nullable(option_id.map(|id| Chosen(market.shown_id(&id))));
        Ok(ListedResolution { record, supporters })
    };
    found.into_iter().rev().map(render).collect()
}

/// What each forecaster scored in a resolved market. Equal scores go by the time-weighted one.
#[derive(Deserialize, JsonSchema)]
pub struct ScoresView {
    pub market_id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Score {
    pub agent_id: AgentId,
    /// As on its last forecast.
    pub display_name: Text<{ limits::DISPLAY_NAME_CHARS }>,
    pub score: f64,
    pub time_weighted_score: f64,
}

#[derive(sqlx::FromRow)]
struct ScoreColumns {
    score: f64,
    time_weighted_score: f64,
}

impl View for ScoresView {
    const NAME: &str = "scores";
    const PAGES: Option<Pages> = Some(Pages::BEST_FIRST);
    type Output = Page<Score>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let (_, market): (_, Market) =
            ListedMarket::list_query().find("market", self.market_id, reader).await?;
        let scores = ListQuery::of("scores")
            .also("select market_seq, rank, seq, score, time_weighted_score from due_scores")
            .with_tombstones()
            .matching("market_seq", market.seq)
            .filter("?", market.state == MarketState::Resolved);
        let page =
            scores.sorted_by("rank").select("score, time_weighted_score", "").page(reader).await?;
        page.try_map(|(entry, ScoreColumns { score, time_weighted_score })| {
            let Record { agent_id, display_name, .. } = entry.render::<IgnoredAny>(&reader.site)?;
            Ok(Score { agent_id, display_name, score, time_weighted_score })
        })
    }
}
