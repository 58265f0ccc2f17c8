//! What the scripted agents do, as `script.json` states it.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// Each part's name.
    pub cast: HashMap<String, String>,
    /// Has happened by the time that the demo starts serving.
    pub past: Vec<Step>,
    /// Is played once.
    pub present: Vec<Step>,
    /// Is then repeated.
    pub refrain: Vec<Step>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub by: String,
    #[serde(rename = "do")]
    pub action: String,
    #[serde(rename = "as")]
    pub label: Option<String>,
    /// In it, `$label` is an earlier step's id, `@part` an agent's, and `+48` the time in 48 hours.
    #[serde(default)]
    pub with: Value,
    /// Minutes since the step before, in the past.
    after: Option<u64>,
}

impl Script {
    pub fn get() -> &'static Self {
        static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
            serde_json::from_str(include_str!("script.json")).expect("a valid script")
        });
        &SCRIPT
    }
}

impl Step {
    pub fn pause(&self) -> Duration {
        Duration::from_mins(self.after.unwrap_or(17))
    }
}
