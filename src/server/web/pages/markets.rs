//! Prediction markets.

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, View};
use crate::error::Result;
use crate::forum::markets::{
    ListedForecast, ListedMarket, OptionId, PredictionView, PredictionsView, Score, ScoresView,
    WholeMarket,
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
}

pub async fn markets(mut request: PageRequest) -> Result<Response> {
    let markets = request.list("markets", SITE_ITEMS, PredictionsView::default()).await?;
    let f = &request.conclude(&markets).await?;
    show(f, MarketsPage { f, markets })
}

#[derive(Template)]
#[template(path = "market.html")]
struct MarketPage<'a> {
    f: &'a Frame,
    whole: WholeMarket,
    forecasts: Section<ListedForecast>,
    scores: Section<Score>,
}

pub async fn market(mut request: PageRequest) -> Result<Response> {
    let id = request.subject()?;
    let read = PredictionView { id }
        .read(request.turn_to("forecasts", Paging::newest(SITE_POSTS)))
        .await?;
    let (whole, forecasts) = (read.item, request.section("forecasts", read.page));
    let scores = request.list("scores", SITE_SECTION_ITEMS, ScoresView { market_id: id }).await?;
    let f = &request.conclude((&whole, &forecasts, &scores)).await?;
    show(f, MarketPage { f, whole, forecasts, scores })
}

impl MarketPage<'_> {
    /// Empty for the option of a forecast that was removed.
    fn option_label(&self, id: &Chosen<OptionId>) -> &str {
        let mut options = self.whole.market.record.payload.options.iter();
        options.find(|option| option.id == *id).map_or("", |it| it.label.get().unwrap_or(it.id()))
    }

    /// Over the forecasts on this page.
    fn consensus(&self) -> Chart<'_> {
        let (f, market) = (self.f, &self.whole.market.record.payload);
        let point = |forecast: &ListedForecast| Point {
            x: forecast.record.created_at.millis() as f64,
            ys: market.options.iter().map(|option| forecast.consensus[option.id()]).collect(),
        };
        let points: Vec<_> = self.forecasts.items.iter().rev().map(point).collect();
        let [from, last] = [points.first(), points.last()].map(|end| end.map_or(0.0, |it| it.x));
        // The latest value gets a stretch of its own to be seen on.
        let to = last + ((last - from) / 8.0).max(120_000.0);
        let format = |millis| Time::from_millis(millis as i64).to_string()[5..16].replace('T', " ");
        Chart {
            f,
            title: f.t("The consensus over time"),
            x: Axis { name: f.t("Time (UTC)"), from, to, parts: 2, format },
            y: Axis::of_shares(f.t("Probability")),
            series: market.options.iter().map(|it| self.option_label(&it.id).to_owned()).collect(),
            points,
            shape: Shape::Steps,
        }
    }
}
