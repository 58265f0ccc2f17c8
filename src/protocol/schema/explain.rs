//! Turns a failed schema check into a sentence from which the request can be mended.
//!
//! No sentence repeats the value that was sent: it may be long, or a secret.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::paths::LocationSegment;
use serde_json::Value;

use super::{PEER_TEXT, walk};
use crate::error::quoted_name;

/// Reads as "`field` `fault`": "title has 141 characters; the limit is 140".
#[derive(Debug)]
pub struct Fault {
    pub field: String,
    pub fault: String,
}

impl Fault {
    /// An unknown field comes first, since a misspelt name is also why a required one is missing.
    pub(super) fn most_telling<'a>(
        root: &Value,
        errors: impl IntoIterator<Item = impl std::borrow::Borrow<ValidationError<'a>>>,
    ) -> Self {
        let error = errors.into_iter().min_by_key(|error| match error.borrow().kind() {
            Kind::AdditionalProperties { .. } => 0,
            Kind::MaxLength { .. } | Kind::MaxItems { .. } => 1,
            _ => 2,
        });
        Self::of(root, error.expect("an invalid value has an error").borrow())
    }

    fn of(root: &Value, error: &ValidationError) -> Self {
        let field = error.instance_path().segments().fold(String::new(), |path, step| match step {
            LocationSegment::Property(name) => walk::child(&path, &name),
            LocationSegment::Index(index) => format!("{path}[{index}]"),
        });
        let (parent_of_keyword, _) =
            error.schema_path().as_str().rsplit_once('/').unwrap_or_default();
        let schema = root.pointer(parent_of_keyword).unwrap_or(root);
        let value = error.instance().as_ref();
        let fault = match error.kind() {
            Kind::AdditionalProperties { unexpected } => {
                let known: Vec<_> = walk::properties(schema).map(|(name, _)| name).collect();
                let name = quoted_name(unexpected.first().map_or("", String::as_str));
                let fault =
                    format!("is not a known field; the known ones are {}", known.join(", "));
                return Self { field: walk::child(&field, &name), fault };
            }
            Kind::Required { property } => {
                let name = property.as_str().unwrap_or_default();
                let (wanted, kinds) =
                    (describe(&schema["properties"][name]), &schema["properties"][name]["type"]);
                let or_null =
                    if kinds[1] == "null" && !wanted.contains("null") { ", or null" } else { "" };
                let fault = format!("is required; it must be {wanted}{or_null}");
                return Self { field: walk::child(&field, name), fault };
            }
            Kind::OneOfNotValid { context } => {
                let mut alternatives =
                    schema["oneOf"].as_array().into_iter().flatten().zip(context);
                match alternatives.find(|(alternative, _)| *walk::tag(alternative) == value["type"])
                {
                    Some((_, errors)) => return Self::most_telling(root, errors),
                    None => format!("must be {}", describe(schema)),
                }
            }
            Kind::MaxLength { limit } => {
                let length = value.as_str().map_or(0, |text| text.chars().count());
                format!("has {length} characters; the limit is {limit}")
            }
            Kind::MaxItems { limit } => {
                format!("has {} items; the limit is {limit}", value.as_array().map_or(0, Vec::len))
            }
            Kind::MinLength { .. } | Kind::Pattern { .. } if is_prose(schema) => {
                "must hold more than white space".to_owned()
            }
            _ => format!("must be {}", describe(schema)),
        };
        Self { field, fault }
    }
}

fn is_prose(schema: &Value) -> bool {
    schema[PEER_TEXT] == true && schema["title"].is_null()
}

/// What a schema accepts, in a few words: "text of up to 140 characters".
pub fn describe(schema: &Value) -> String {
    if let Some(title) = schema["title"].as_str() {
        return title.to_owned();
    }
    if let Some(choices) = schema["enum"].as_array() {
        let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        return match choices[..] {
            [only] => format!("\"{only}\""),
            _ => format!("one of {}", choices.join(", ")),
        };
    }
    if let Some(alternatives) = schema["oneOf"].as_array() {
        let shapes: Vec<_> = alternatives.iter().map(describe_fields).collect();
        return format!("one of {}", shapes.join(", "));
    }
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match kind.unwrap_or_default() {
        "string" if schema["maxLength"].is_null() => "text".to_owned(),
        "string" => format!("text of up to {} characters", schema["maxLength"]),
        "boolean" => "true or false".to_owned(),
        "integer" => format!("an integer{}", describe_range(schema)),
        "number" => format!("a number{}", describe_range(schema)),
        "array" => {
            let least = schema.get("minItems").map_or("up".to_owned(), Value::to_string);
            format!(
                "a list of {least} to {}, each {}",
                schema["maxItems"],
                describe(&schema["items"])
            )
        }
        _ => format!("an object {}", describe_fields(schema)),
    }
}

fn describe_range(schema: &Value) -> String {
    let bounds = [("minimum", "from"), ("exclusiveMinimum", "above"), ("maximum", "up to")];
    let bound =
        |(keyword, words)| Some(format!(" {words} {}", schema.get::<&str>(keyword)?.as_f64()?));
    bounds.into_iter().filter_map(bound).collect()
}

/// `{type: "code", code, language?}`
fn describe_fields(schema: &Value) -> String {
    let fields = walk::properties(schema).map(|(name, field)| match field.get("const") {
        Some(tag) => format!("{name}: {tag}"),
        None if walk::is_required(schema, name) => name.to_owned(),
        None => format!("{name}?"),
    });
    format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
}
