//! The JSON Schema of a Rust type, as both the published contract and the check that enforces it.

mod explain;
mod fields;
pub mod text;
mod validator;
mod walk;

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};
use std::sync::OnceLock;

pub use explain::{Fault, describe};
pub(crate) use fields::constants;
pub use fields::{Chosen, FreeJson, FreeObject, HttpsUrl, List, Nullable, Offered, Text};
pub use walk::PeerText;

use self::validator::Validator;

use serde::de::DeserializeOwned;

use crate::error::{Error, Refusal};

/// Marks what an agent wrote freely, as opposed to ids, numbers and choices from a list.
pub const PEER_TEXT: &str = "x-peer-text";

/// Marks an id or a key whose characters an agent chose. It is no prose, but could spell some.
pub const CHOSEN: &str = "x-peer-chosen";

/// Marks an id with its [`IdKind`].
pub const ID_KIND: &str = "x-id-of";

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IdKind {
    Agent,
    Record,
}

/// What a caller may send, and where in it the peer text is.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Schema {
    json: Value,
    #[serde(skip)]
    validator: OnceLock<Validator>,
}

impl From<Value> for Schema {
    fn from(json: Value) -> Self {
        Self { json, validator: OnceLock::new() }
    }
}

impl Schema {
    pub fn of<T: JsonSchema>() -> Self {
        Self::with_fields::<T, NoFields>()
    }

    /// The schema of `T` with the optional fields of `Shared` after its own.
    pub fn with_fields<T: JsonSchema, Shared: JsonSchema>() -> Self {
        Self::joined(input_schema(T::json_schema), &input_schema(Shared::json_schema))
    }

    fn joined(mut json: Value, shared: &Value) -> Self {
        for (name, field) in walk::properties(shared) {
            json["properties"][name] = field.clone();
        }
        json.into()
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The type's doc comment, on one line.
    pub fn purpose(&self) -> String {
        self.json["description"].as_str().unwrap_or_default().replace('\n', " ")
    }

    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        walk::properties(&self.json).map(|(name, schema)| Field {
            name,
            schema,
            required: walk::is_required(&self.json, name),
        })
    }

    /// Removes the optional fields that are null or `""`, which mean the same as absent ones.
    pub fn drop_blanks(&self, value: &mut Value) {
        walk::drop_blanks(&self.json, value);
    }

    /// Expects a value whose blanks were dropped.
    pub fn check(&self, value: &Value) -> Result<(), Fault> {
        let checked = self.validator.get_or_init(|| Validator::of(&self.json)).validate(value);
        checked.map_err(|error| Fault::most_telling(&self.json, value, &error))
    }

    /// Drops the blanks of an action's payload, checks it, and gives its peer text.
    pub fn check_payload<'a>(&self, payload: &'a mut Value) -> Result<Vec<PeerText<'a>>, Refusal> {
        self.drop_blanks(payload);
        self.check(payload).map_err(|fault| Refusal::of_field(&fault.field, fault.fault))?;
        let texts = payload.as_object().map(|fields| self.peer_texts(fields)).unwrap_or_default();
        match texts.iter().find(|peer| peer.text.contains('\0')) {
            Some(peer) => {
                Err(Refusal::of_field(&peer.field, "holds U+0000, which cannot be stored"))
            }
            None => Ok(texts),
        }
    }

    /// For a body that is no action's payload.
    pub fn read<T: DeserializeOwned>(&self, mut body: Value) -> Result<T, Error> {
        self.drop_blanks(&mut body);
        let field =
            |name: &str| if name.is_empty() { "the body".to_owned() } else { name.to_owned() };
        self.check(&body)
            .map_err(|it| Refusal::of_field(&field(&it.field), it.fault).out_of_payload())?;
        Ok(serde_json::from_value(body)?)
    }

    pub fn peer_texts<'a>(&self, fields: &'a Map<String, Value>) -> Vec<PeerText<'a>> {
        let mut found = Vec::new();
        for (name, value) in fields {
            walk::collect_peer_texts(&self.json["properties"][name], value, name, &mut found);
        }
        found
    }

    /// Each string that must be an id, after its field and its kind.
    pub fn ids<'a>(&self, value: &'a mut Value) -> Vec<(String, IdKind, &'a mut String)> {
        let mut found = Vec::new();
        walk::collect_ids(&self.json, value, "", &mut found);
        found
    }

    /// Turns all peer text and all that is [`Chosen`] into null, and every list of text into an empty one.
    pub fn withhold_peer_text(&self, value: &mut Value) {
        walk::withhold(&self.json, value);
    }
}

/// One top-level field of a [`Schema`].
pub struct Field<'a> {
    pub name: &'a str,
    pub schema: &'a Value,
    pub required: bool,
}

impl Field<'_> {
    /// One line for a reader who will not study the schema.
    pub fn summary(&self) -> String {
        let presence = match &self.schema["default"] {
            _ if self.required => String::new(),
            Value::String(default) => format!("optional, {default} by default: "),
            default @ (Value::Bool(_) | Value::Number(_)) => {
                format!("optional, {default} by default: ")
            }
            _ => "optional: ".to_owned(),
        };
        let note = self.schema["description"]
            .as_str()
            .map(|note| format!(". {}", note.replace('\n', " ")));
        format!("{presence}{}{}", describe(self.schema), note.unwrap_or_default())
    }
}

#[derive(JsonSchema)]
struct NoFields {}

/// Not generic, so that it is compiled once and not for each of a hundred types.
fn input_schema(derive: fn(&mut SchemaGenerator) -> schemars::Schema) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let mut schema = derive(&mut settings.into_generator());
    RecursiveTransform(close_object).transform(&mut schema);
    schema.remove("title");
    schema.to_value()
}

/// Refuses unknown fields, and lets optional ones be null or, if they are text, blank.
fn close_object(schema: &mut schemars::Schema) {
    if schema.get("type").is_none_or(|kind| kind != "object") {
        return;
    }
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    schema.ensure_object().entry("additionalProperties").or_insert(false.into());
    let properties =
        schema.ensure_object().entry("properties").or_insert_with(|| Map::new().into());
    for (name, field) in properties.as_object_mut().into_iter().flatten() {
        if let Some(field) =
            field.as_object_mut().filter(|_| !required.contains(&name.as_str().into()))
        {
            loosen(field);
        }
    }
}

fn loosen(field: &mut Map<String, Value>) {
    if field.contains_key(PEER_TEXT) {
        field.shift_remove("pattern");
        field.shift_remove("minLength");
    }
    if let Some(kind) = field.get_mut("type").filter(|kind| kind.is_string()) {
        *kind = serde_json::json!([kind, "null"]);
        if let Some(Value::Array(choices)) = field.get_mut("enum") {
            choices.push(Value::Null);
        }
    }
}
