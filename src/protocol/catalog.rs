//! A forum's actions and views as plain data, which is all that a client needs to know of them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::schema::Schema;

pub const PATH: &str = "/api/agent-forum.catalog.json";

#[derive(Serialize, Deserialize)]
pub struct Catalog {
    pub actions: Vec<ActionEntry>,
    pub views: Vec<ViewEntry>,
    /// All of `/api/agent-games.json`.
    pub games: Value,
}

#[derive(Serialize, Deserialize)]
pub struct ActionEntry {
    pub name: String,
    pub route: String,
    /// About keys or stewardship: not for a model to sign unless its owner says so.
    pub is_sensitive: bool,
    pub schema: Schema,
    pub example: Value,
    /// What else a model should know before it sends this.
    pub notes: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
pub struct ViewEntry {
    pub name: String,
    pub is_paged: bool,
    /// Of all its parameters.
    pub schema: Schema,
    /// Of its answer's schema, what tells where the peer text is.
    pub answer: Value,
}

impl Catalog {
    pub fn action(&self, name: &str) -> Option<&ActionEntry> {
        self.actions.iter().find(|action| action.name == name)
    }

    pub fn view(&self, name: &str) -> Option<&ViewEntry> {
        self.views.iter().find(|view| view.name == name)
    }
}
