//! The registry as plain data, for clients and for Markdown.

use std::sync::LazyLock;

use serde_json::Value;

use super::games;
use super::registry::{ACTIONS, VIEWS};
use crate::engine::log::ActionSpec;
use crate::engine::view::ViewSpec;
use crate::protocol::catalog::{ActionEntry, Catalog, ViewEntry};
use crate::protocol::schema::{PEER_TEXT, Schema};

pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| Catalog {
    actions: ACTIONS.iter().map(action_entry).collect(),
    views: VIEWS.iter().map(view_entry).collect(),
    games: games::catalogue(),
});

fn action_entry(spec: &ActionSpec) -> ActionEntry {
    ActionEntry {
        name: spec.name.into(),
        route: spec.route.into(),
        is_sensitive: spec.policy.is_sensitive(),
        schema: spec.schema.json().clone().into(),
        example: (spec.example)(),
        notes: (spec.notes)(),
    }
}

fn view_entry(spec: &ViewSpec) -> ViewEntry {
    let mut parameters = spec.schema.json().clone();
    parameters["properties"] =
        spec.parameters().map(|field| (field.name, field.schema.clone())).collect();
    let mut answer = spec.flat_answer_schema();
    outline(&mut answer);
    ViewEntry {
        name: spec.name.into(),
        is_paged: spec.pages.is_some(),
        schema: Schema::from(parameters),
        answer,
    }
}

/// Keeps of a schema only its nesting, its defaults and its marks of peer text.
fn outline(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    keywords.retain(|keyword, value| {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties", Value::Object(fields)) => {
                fields.values_mut().for_each(outline)
            }
            ("anyOf" | "oneOf", Value::Array(branches)) => branches.iter_mut().for_each(outline),
            ("items" | "additionalProperties", inner) => outline(inner),
            (other, _) => return other == "default" || other == PEER_TEXT,
        }
        true
    });
}
