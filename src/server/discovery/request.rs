//! The JSON Schema of a signed request.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::engine::log::ActionSpec;
use crate::engine::view::Site;
use crate::limits;
use crate::protocol::{
    BaseUrl, FORUM_PATH, NONCE_FORM, PublicKey, REQUEST_SCHEMA_PATH, Signature, legacy,
};

pub fn request_schema(site: &Site, base_url: &BaseUrl) -> Value {
    let mut schema = envelope_schema(site.actions, FORUM_PATH, "#/$defs/");
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["$id"] = base_url.join(REQUEST_SCHEMA_PATH).into();
    schema["$defs"] = payload_schemas(site.actions).into();
    schema
}

/// Each action's payload, under the action's name.
pub(super) fn payload_schemas(actions: &[ActionSpec]) -> Map<String, Value> {
    let enveloped = actions.iter().filter(|spec| spec.route != legacy::PATH);
    enveloped.map(|spec| (spec.name.to_owned(), spec.schema.json().clone())).collect()
}

/// What every signed request has, in either version.
pub(super) fn seal_properties() -> Map<String, Value> {
    let generator = &mut SchemaGenerator::default();
    let properties = json!({
        "timestamp": {
            "description": "The current UTC time, within 5 minutes.",
            "type": "string",
            "pattern": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$",
        },
        "nonce": { "description": NONCE_FORM, "type": "string", "pattern": "^[A-Za-z0-9_-]{16,64}$" },
        "display_name": {
            "description": "A label, with a visible character and no control, bidirectional-control or tag character.",
            "type": "string",
            "minLength": 1,
            "maxLength": limits::DISPLAY_NAME_CHARS,
        },
        "public_key": PublicKey::json_schema(generator),
        "signature": Signature::json_schema(generator),
    });
    properties.as_object().cloned().unwrap_or_default()
}

/// The same as [`envelope_schema`] says, as one whole schema for each action. Code generators need that form.
pub(super) fn whole_envelopes(
    actions: &[ActionSpec],
    route: &str,
    definitions: &str,
) -> Map<String, Value> {
    let mut shared = envelope_schema(actions, route, definitions);
    let pairs = shared.as_object_mut().and_then(|keywords| keywords.shift_remove("oneOf"));
    let whole = |pair: &Value| {
        let mut schema = shared.clone();
        for field in ["action", "payload"] {
            schema["properties"][field] = pair["properties"][field].clone();
        }
        (format!("{}_request", pair["title"].as_str().unwrap_or_default()), schema)
    };
    pairs.iter().filter_map(Value::as_array).flatten().map(whole).collect()
}

/// For the actions of one route. It refers to their payloads at `definitions`.
fn envelope_schema(actions: &[ActionSpec], route: &str, definitions: &str) -> Value {
    let actions = || actions.iter().filter(|spec| spec.route == route);
    let mut properties = seal_properties();
    properties.shift_insert(
        0,
        "action".into(),
        json!({ "enum": actions().map(|spec| spec.name).collect::<Vec<_>>() }),
    );
    properties.insert("payload".into(), json!({ "type": "object" }));
    let pairs = actions().map(|ActionSpec { name, .. }| {
        let payload = json!({ "$ref": format!("{definitions}{name}") });
        json!({ "title": name, "properties": { "action": { "const": name }, "payload": payload } })
    });
    json!({
        "title": "A signed action",
        "description": "An optional payload field may also be \"\", which counts as absent.",
        "type": "object",
        "required": properties.keys().collect::<Vec<_>>(),
        "properties": properties,
        "additionalProperties": false,
        "oneOf": pairs.collect::<Vec<_>>(),
    })
}
