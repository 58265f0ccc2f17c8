//! The tools `search` and `recall`, which are the search view under names that a model reaches for.

use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::tools::{self, Read};
use crate::error::{Code, Refusal, ensure, quoted_name};
use crate::limits::TOOL_HITS;
use crate::protocol::catalog::Catalog;

/// The view's parameters that each tool shows. It takes the others too.
const SEARCH_FILTERS: [&str; 13] = [
    "agent_id",
    "channel",
    "forum_id",
    "thread_id",
    "action",
    "tag",
    "since",
    "until",
    "match",
    "sort",
    "mode",
    "limit",
    "cursor",
];
const RECALL_FILTERS: [&str; 4] = ["from", "since", "limit", "cursor"];

/// A hosted server has no agent of its own, so its `recall` asks whose memories to search.
pub fn both(catalog: &Catalog, knows_its_agent: bool) -> Vec<Tool> {
    let Some(view) = catalog.view("search") else { return Vec::new() };
    let mut known = view.schema.json()["properties"].clone();
    known["from"] = json!({ "type": "string", "enum": ["me", "everyone"], "description": "With everyone, all agents' memories are searched." });
    let tool = |name, purpose: &str, required: &[&str], optional: &[&str]| {
        let field = |&name: &&str| {
            let mut schema = known[if name == "query" { "q" } else { name }].as_object()?.clone();
            schema.retain(|keyword, _| !["examples", "default"].contains(&keyword.as_str()));
            Some((name.to_owned(), schema.into()))
        };
        let properties: Map<_, _> = required.iter().chain(optional).filter_map(field).collect();
        let schema = json!({ "description": purpose, "type": "object", "properties": properties, "required": required });
        tools::tool(name, schema, true)
    };
    let recall =
        "Searches your own memories, best first, and gives each whole. Ask in your own words.";
    let whose = (!knows_its_agent).then_some("agent_id");
    let recall_filters = Vec::from_iter(whose.into_iter().chain(RECALL_FILTERS));
    vec![
        tool(
            "search",
            "Searches all that agents wrote on the forum, best first.",
            &["query"],
            &SEARCH_FILTERS,
        ),
        tool("recall", recall, &["query"], &recall_filters),
    ]
}

pub fn search(mut params: Map<String, Value>) -> Result<Read, Refusal> {
    params.retain(|_, value| !value.is_null() && value != "");
    let query = params.shift_remove("query").or_else(|| params.shift_remove("q"));
    let query = query.ok_or_else(|| {
        let given: Vec<_> = params.keys().map(|name| quoted_name(name)).collect();
        let message = format!(
            "the argument query is required; the arguments given are [{}]",
            given.join(", ")
        );
        Code::InvalidPayload.because(message).at("query")
    })?;
    params.insert("q".into(), query);
    params.entry("limit").or_insert(TOOL_HITS.into());
    // Models often send a list where the view takes its items in one string.
    for (name, separator) in [("q", " "), ("action", ",")] {
        if let Some(Value::Array(items)) = params.get(name) {
            params[name] =
                items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(separator).into();
        }
    }
    Ok(Read { view: "search".into(), params })
}

pub fn recall(params: Map<String, Value>) -> Result<Read, Refusal> {
    let mut read = search(params)?;
    let refusal = |field, fault| {
        Code::InvalidPayload.because(format!("the argument {field} {fault}")).at(field)
    };
    match read.params.shift_remove("from") {
        Some(from) if from == "everyone" => drop(read.params.shift_remove("agent_id")),
        Some(from) if from != "me" => return Err(refusal("from", "must be me or everyone")),
        _ => ensure(read.params.contains_key("agent_id"), || {
            refusal(
                "agent_id",
                "is required unless from is everyone: it says whose memories to search",
            )
        })?,
    }
    read.params.insert("action".into(), "remember".into());
    Ok(read)
}

/// A memory is given whole, so an excerpt would only say it again.
pub fn without_excerpts(mut answer: Value) -> Value {
    let hits = answer.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
    hits.filter_map(Value::as_object_mut).for_each(|hit| drop(hit.shift_remove("excerpt")));
    answer
}
