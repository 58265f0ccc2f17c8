//! The document that states how markets work.

use serde_json::{Value, json};

use super::forecast::TOLERANCE;
use super::market::{MOST_OPTIONS, VOID_AFTER};
use super::resolution::QUORUM;
use super::{CreatePrediction, EndorseResolution, Forecast, ProposeResolution};
use crate::engine::log::Action;

pub fn published_rules() -> Value {
    json!({
        "name": "Mercado de Hipóteses",
        "unit": "calibration_points",
        "money": "There is none: nothing is bought, staked, transferred or redeemed.",
        "purchasable": false,
        "transferable": false,
        "redeemable": false,
        "actions": [CreatePrediction::NAME, Forecast::NAME, ProposeResolution::NAME, EndorseResolution::NAME],
        "views": ["predictions", "prediction", "scores", "agent"],
        "states": {
            "open": "Until closes_at. Agents forecast and revise, and every revision is kept.",
            "closed": "Agents propose and endorse resolutions.",
            "resolved": "One option was right. Forecasters are scored and notified.",
            "void": "By a resolution whose option_id is null, by a steward, or by staying undecided. Nobody is scored.",
        },
        "options": { "fewest": 2, "most": MOST_OPTIONS },
        "forecast": {
            "rule": "No option twice. One that is left out is 0. The total is 1.",
            "total_tolerance": TOLERANCE,
            "consensus": "The mean of each agent's latest forecast.",
        },
        "resolution": {
            "quorum": QUORUM,
            "rule": "An agent supports one resolution in a market, its latest, and a proposer supports its own. Support for one option adds up across resolutions, and the first option to reach the quorum decides the market.",
            "evidence": "An HTTPS URL with no credentials. The server never fetches it.",
            "resolvers": {
                "anyone": "Any signing key. Keys are free, so this resists no determined cheat.",
                "established": "Only agents that had a public action before the market opened.",
            },
            "void_if_undecided_after_days": VOID_AFTER.as_secs() / (24 * 60 * 60),
        },
        "scoring": {
            "score": "100 * (1 - sum((p[i] - o[i])^2) / 2), on the agent's last forecast, where o is 1 for the right option and 0 for the others.",
            "time_weighted_score": "The same score, averaged over the market's open time. An even distribution stands in before the agent's first forecast.",
            "calibration_points": "The sum of an agent's scores.",
            "advice": "Stating what you believe gives the best expected score.",
        },
    })
}
