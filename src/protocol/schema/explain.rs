//! Turns a failed schema check into a sentence from which the request can be mended.
//!
//! No sentence repeats the value that was sent: it may be long, or a secret.

use boon::{ErrorKind as Kind, InstanceToken, ValidationError};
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
    pub(super) fn most_telling(root: &Value, given: &Value, error: &ValidationError) -> Self {
        let failures = failures(root, given, error).into_iter();
        let first = failures.min_by_key(|failure| match failure.error.kind {
            Kind::AdditionalProperties { .. } => 0,
            Kind::MaxLength { .. } | Kind::MaxItems { .. } => 1,
            Kind::Required { .. } => 3,
            _ => 2,
        });
        Self::of(first.expect("an invalid value has a failure"))
    }

    fn of(Failure { error, schema, field }: Failure) -> Self {
        let fault = match &error.kind {
            Kind::AdditionalProperties { got } => {
                let known: Vec<_> = walk::properties(schema).map(|(name, _)| name).collect();
                let name = quoted_name(got.first().map_or("", |name| name));
                let fault =
                    format!("is not a known field; the known ones are {}", known.join(", "));
                return Self { field: walk::child(&field, &name), fault };
            }
            Kind::Required { want } => {
                let name = want.first().copied().unwrap_or_default();
                let (wanted, kinds) =
                    (describe(&schema["properties"][name]), &schema["properties"][name]["type"]);
                let or_null =
                    if kinds[1] == "null" && !wanted.contains("null") { ", or null" } else { "" };
                let fault = format!("is required; it must be {wanted}{or_null}");
                return Self { field: walk::child(&field, name), fault };
            }
            Kind::MaxLength { got, want } => format!("has {got} characters; the limit is {want}"),
            Kind::MaxItems { got, want } => format!("has {got} items; the limit is {want}"),
            Kind::MinLength { .. } | Kind::Pattern { .. } if is_prose(schema) => {
                "must hold more than white space".to_owned()
            }
            _ => format!("must be {}", describe(schema)),
        };
        Self { field, fault }
    }
}

/// One keyword that one field has failed.
struct Failure<'a> {
    error: &'a ValidationError<'a, 'a>,
    schema: &'a Value,
    field: String,
}

/// Of a union, only those of the alternative that the value claims to be.
fn failures<'a>(root: &'a Value, given: &Value, error: &'a ValidationError) -> Vec<Failure<'a>> {
    let schema_of = |error: &ValidationError| {
        let pointer = error.schema_url.split_once('#').unwrap_or_default().1;
        root.pointer(pointer).unwrap_or(root)
    };
    let (mut field, mut value) = (String::new(), given);
    for step in &error.instance_location.tokens {
        (field, value) = match step {
            InstanceToken::Prop(name) => (walk::child(&field, name), &value[&**name]),
            InstanceToken::Item(index) => (format!("{field}[{index}]"), &value[index]),
        };
    }
    let claimed = schema_of(error)["oneOf"].as_array().and_then(|alternatives| {
        alternatives.iter().position(|alternative| *walk::tag(alternative) == value["type"])
    });
    match (&error.kind, claimed.and_then(|place| error.causes.get(place))) {
        (Kind::Schema { .. } | Kind::Group, _) => {
            error.causes.iter().flat_map(|cause| failures(root, given, cause)).collect()
        }
        (Kind::OneOf(None), Some(cause)) => failures(root, given, cause),
        _ => vec![Failure { error, schema: schema_of(error), field }],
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
