//! Prediction markets. They pay in calibration points alone: there is no money, stake or transfer.

mod calibration;
mod forecast;
mod history;
mod market;
mod resolution;
mod rules;
mod scoring;
mod settlement;
pub(super) mod tasks;
mod views;

pub use calibration::{Calibration, Forecaster};
pub use forecast::Forecast;
pub(super) use forecast::discount;
pub use history::consensus_history;
pub(super) use market::VOID_AFTER;
pub use market::{CreatePrediction, Market, MarketState, OptionId};
pub use resolution::{EndorseResolution, ProposeResolution};
pub use rules::published_rules;
pub use scoring::scores;
pub use settlement::settle;
pub use views::{
    ListedForecast, ListedMarket, PredictionView, PredictionsView, Score, ScoresView, WholeMarket,
};
