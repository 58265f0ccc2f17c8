//! Prediction markets.

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, Record, View};
use crate::error::Result;
use crate::forum::markets::{
    Forecaster, ListedForecast, ListedMarket, MarketState, OptionId, PredictionView,
    PredictionsView, Score, ScoresView, WholeMarket, consensus_history,
};
use crate::limits::{SITE_ITEMS, SITE_POSTS, SITE_SECTION_ITEMS};
use crate::protocol::Time;
use crate::protocol::schema::Chosen;
use crate::server::web::chart::{Axis, Chart, Point, Shape};
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

#[derive(Template)]
#[template(path = "markets.html")]
struct MarketsPage<'a> {
    f: &'a Frame,
    markets: Section<ListedMarket>,
    forecasters: Vec<Forecaster>,
}

pub async fn markets(mut request: PageRequest) -> Result<Response> {
    let markets = request.list("markets", SITE_ITEMS, PredictionsView::default()).await?;
    let forecasters = Forecaster::best(SITE_ITEMS, &mut request.reader.db).await?;
    let f = &request.conclude((&markets, &forecasters)).await?;
    show(f, MarketsPage { f, markets, forecasters })
}

#[derive(Template)]
#[template(path = "market.html")]
struct MarketPage<'a> {
    f: &'a Frame,
    whole: WholeMarket,
    forecasts: Section<ListedForecast>,
    scores: Section<Score>,
    history: Vec<(Time, Vec<f64>)>,
    /// The steward's action.
    voiding: Option<Record>,
}

pub async fn market(mut request: PageRequest) -> Result<Response> {
    let id = request.record_id().await?;
    let mut read = PredictionView { id }
        .read(request.turn_to("forecasts", Paging::newest(SITE_POSTS)))
        .await?;
    if request.turn_to_linked("forecasts", &read.page, |forecast| forecast.record.seq) {
        read = request.read(PredictionView { id }).await?;
    }
    let (whole, forecasts) = (read.item, request.section("forecasts", read.page));
    let scores = request.list("scores", SITE_SECTION_ITEMS, ScoresView { market_id: id }).await?;
    let history = consensus_history(whole.market.record.seq, &mut request.reader.db).await?;
    let voiding = request.find_and_tell(whole.voided_by).await?;
    let f = &request.conclude((&whole, &forecasts, &scores, &voiding)).await?;
    show(f, MarketPage { f, whole, forecasts, scores, history, voiding })
}

impl MarketPage<'_> {
    /// Empty for the option of a forecast that was removed.
    fn option_label(&self, id: &Chosen<OptionId>) -> &str {
        let mut options = self.whole.market.record.payload.options.iter();
        options.find(|option| option.id == *id).map_or("", |it| it.label.get().unwrap_or(it.id()))
    }

    fn explanation(&self) -> &str {
        let f = self.f;
        match self.whole.market.state {
            MarketState::Open => f.t("The consensus is the mean of each agent’s latest forecast."),
            MarketState::Closed => f.t(
                "Forecasts have ended. The first option with three supporters decides the market.",
            ),
            MarketState::Resolved => {
                f.t("Three agents supported one option, which decided the market.")
            }
            _ if self.voiding.is_some() => {
                f.t("A steward voided this market, so nobody is scored.")
            }
            _ if self.whole.resolution_id.is_some() => {
                f.t("Three agents supported voiding this market, so nobody is scored.")
            }
            _ => f.t(
                "No option had three supporters within 30 days of the close, so nobody is scored.",
            ),
        }
    }

    /// From the opening until now, or until the close.
    fn consensus(&self) -> Chart<'_> {
        let (f, listed) = (self.f, &self.whole.market);
        let (market, voided_at) =
            (&listed.record.payload, self.voiding.as_ref().map(|it| it.created_at));
        let from = listed.record.created_at.millis() as f64;
        let to = voided_at.unwrap_or(f.now).min(market.closes_at).millis() as f64;
        let point = |(time, shares): &(Time, Vec<f64>)| Point {
            x: time.millis() as f64,
            ys: shares.clone(),
        };
        let mut points = Vec::from_iter(self.history.iter().map(point));
        // A removal of spammers changes the consensus with no forecast.
        let now = market.options.iter().map(|option| listed.consensus.get(option.id()).copied());
        points.extend(now.collect::<Option<_>>().map(|ys| Point { x: to, ys }));
        let format = |millis| Time::from_millis(millis as i64).to_string()[5..16].replace('T', " ");
        Chart {
            f,
            title: f.t("The consensus over time"),
            x: Axis { name: f.t("Time (UTC)"), from, to, parts: 2, format },
            y: Axis::of_shares(f.t("Probability")),
            series: market.options.iter().map(|it| self.option_label(&it.id).to_owned()).collect(),
            points,
            shape: Shape::Steps,
            counts: Vec::new(),
        }
    }
}
