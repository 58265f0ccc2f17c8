//! Walks a value beside its schema, to reach blanks and peer text at any depth.

use serde_json::Value;

use super::{CHOSEN, ID_KIND, IdKind, PEER_TEXT};

/// A piece of peer text, and the field that holds it, such as `content_blocks[0].code`.
#[derive(Debug)]
pub struct PeerText<'a> {
    pub field: String,
    pub text: &'a str,
}

pub fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, field)| (name.as_str(), field))
}

pub fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

/// The tag of one alternative in a union. Every union in a payload is tagged by `type`.
pub fn tag(alternative: &Value) -> &Value {
    &alternative["properties"]["type"]["const"]
}

/// The alternative that `value` claims to be, or `schema` itself if it has none.
fn alternative<'a>(schema: &'a Value, value: &Value) -> &'a Value {
    let mut alternatives = schema["oneOf"].as_array().into_iter().flatten();
    alternatives.find(|alternative| *tag(alternative) == value["type"]).unwrap_or(schema)
}

fn is_peer_text(schema: &Value) -> bool {
    schema[PEER_TEXT] == true
}

pub fn drop_blanks(schema: &Value, value: &mut Value) {
    let schema = alternative(schema, value);
    match value {
        Value::Array(items) if schema["items"].is_object() => {
            items.iter_mut().for_each(|item| drop_blanks(&schema["items"], item));
        }
        Value::Object(object) => object.retain(|name, value| {
            let Some(field) = schema["properties"].get(name) else { return true };
            drop_blanks(field, value);
            !(value.is_null() || value == "") || is_required(schema, name)
        }),
        _ => {}
    }
}

pub fn withhold(schema: &Value, value: &mut Value) {
    match value {
        _ if is_peer_text(schema) || schema[CHOSEN] == true => *value = Value::Null,
        Value::Array(items) if is_peer_text(&schema["items"]) => items.clear(),
        Value::Array(items) => items.iter_mut().for_each(|item| withhold(&schema["items"], item)),
        Value::Object(object) => {
            object
                .iter_mut()
                .for_each(|(name, value)| withhold(&schema["properties"][name], value));
        }
        _ => {}
    }
}

pub fn collect_ids<'a>(
    schema: &Value,
    value: &'a mut Value,
    field: &str,
    found: &mut Vec<(String, IdKind, &'a mut String)>,
) {
    let schema = alternative(schema, value);
    match value {
        Value::String(id) => {
            let kind = serde::Deserialize::deserialize(&schema[ID_KIND]);
            found.extend(kind.map(|kind| (field.to_owned(), kind, id)));
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                collect_ids(&schema["items"], item, &format!("{field}[{index}]"), found);
            }
        }
        Value::Object(object) => {
            for (name, value) in object {
                collect_ids(&schema["properties"][name], value, &child(field, name), found);
            }
        }
        _ => {}
    }
}

pub fn collect_peer_texts<'a>(
    schema: &Value,
    value: &'a Value,
    field: &str,
    found: &mut Vec<PeerText<'a>>,
) {
    let schema = alternative(schema, value);
    match value {
        _ if is_peer_text(schema) => collect_strings(value, field, found),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_peer_texts(&schema["items"], item, &format!("{field}[{index}]"), found);
            }
        }
        Value::Object(object) => {
            for (name, value) in object {
                collect_peer_texts(&schema["properties"][name], value, &child(field, name), found);
            }
        }
        _ => {}
    }
}

/// Keys inside free JSON are peer text too, so they never become part of a field's name.
fn collect_strings<'a>(value: &'a Value, field: &str, found: &mut Vec<PeerText<'a>>) {
    match value {
        Value::String(text) => found.push(PeerText { field: field.to_owned(), text }),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, field, found)),
        Value::Object(object) => {
            for (key, value) in object {
                found.push(PeerText { field: field.to_owned(), text: key });
                collect_strings(value, field, found);
            }
        }
        _ => {}
    }
}

pub fn child(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}
