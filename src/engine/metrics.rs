//! What an operator's Prometheus reads. No label holds anything that a caller wrote.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::error::Code;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const COUNT: usize> = [(&'static str, String); COUNT];

pub struct Metrics {
    requests: Family<Labels<3>, Counter>,
    refusals: Family<Labels<1>, Counter>,
    batch_actions: Histogram,
    commit_seconds: Histogram,
}

/// A name, its help, and its value now.
pub type Gauge = (&'static str, &'static str, i64);

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            refusals: Family::default(),
            batch_actions: Histogram::new(exponential_buckets(1.0, 2.0, 9)),
            commit_seconds: Histogram::new(exponential_buckets(0.0005, 2.0, 16)),
        }
    }
}

impl Metrics {
    /// `route` is the pattern, and not the path.
    pub fn count_request(&self, method: &str, route: &str, status: u16, refusal: Option<Code>) {
        let labels =
            [("method", method.into()), ("route", route.into()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
        if let Some(code) = refusal {
            self.refusals.get_or_create(&[("code", code.to_string())]).inc();
        }
    }

    pub fn count_batch(&self, actions: usize, took: Duration) {
        self.batch_actions.observe(actions as f64);
        self.commit_seconds.observe(took.as_secs_f64());
    }

    pub fn encode(&self, gauges: impl IntoIterator<Item = Gauge>) -> String {
        let mut registry = Registry::with_prefix("nexo");
        registry.register("requests", "Requests answered", self.requests.clone());
        registry.register("refusals", "Refusals, by their code", self.refusals.clone());
        registry.register("batch_actions", "Actions in one batch", self.batch_actions.clone());
        registry.register(
            "commit_seconds",
            "From taking a batch to its commit",
            self.commit_seconds.clone(),
        );
        for (name, help, value) in gauges {
            registry.register(name, help, ConstGauge::new(value));
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .expect("a string takes any text");
        text
    }
}
