//! Query parameters, checked against a schema as payloads are.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::{Refusal, Result, quoted_name};
use crate::protocol::Seq;
use crate::protocol::schema::Schema;

/// The parameters that no one has taken yet. An empty one counts as absent.
#[derive(Debug, Default)]
pub struct Query(BTreeMap<String, Vec<String>>);

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[schemars(title = "a seq: an integer from 0")]
pub struct SeqParameter(#[schemars(range(min = 0))] pub Seq);

impl Query {
    pub fn parse(encoded: &str) -> Self {
        let mut query = Self::default();
        for (name, value) in url::form_urlencoded::parse(encoded.as_bytes()) {
            if !value.is_empty() {
                query.0.entry(name.into_owned()).or_default().push(value.into_owned());
            }
        }
        query
    }

    /// A null counts as absent.
    pub fn of_json(parameters: &Map<String, Value>) -> Self {
        parameters.iter().fold(Self::default(), |query, (name, value)| match value {
            Value::Null => query,
            Value::String(text) => query.with(name, text),
            other => query.with(name, &other.to_string()),
        })
    }

    /// Sets a parameter, in place of what the caller gave for it.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.0
            .insert(name.to_owned(), Vec::from_iter((!value.is_empty()).then(|| value.to_owned())));
        self
    }

    pub fn take_text(&mut self, name: &str) -> Result<Option<String>, Refusal> {
        let mut values = self.0.remove(name).unwrap_or_default();
        values.dedup();
        if values.len() > 1 {
            return Err(Refusal::of_parameter(
                name,
                "is given twice with different values; give it once",
            ));
        }
        Ok(values.pop())
    }

    pub fn take_flag(&mut self, name: &str) -> Result<bool, Refusal> {
        let flag = self.take_text(name)?.map_or(Some(false), |text| parse_flag(&text));
        flag.ok_or_else(|| Refusal::of_parameter(name, "must be 1 or 0"))
    }

    /// Takes the parameters that `schema`, which is `T`'s, names.
    pub fn take<T: DeserializeOwned>(&mut self, schema: &Schema) -> Result<T> {
        let mut fields = Map::new();
        for field in schema.fields() {
            if let Some(text) = self.take_text(field.name)? {
                fields.insert(field.name.to_owned(), typed(text, field.schema));
            }
        }
        let fields = Value::Object(fields);
        schema.check(&fields).map_err(|fault| Refusal::of_parameter(&fault.field, fault.fault))?;
        Ok(serde_json::from_value(fields)?)
    }

    pub fn leftover_names(&self) -> Vec<String> {
        self.0.keys().map(|name| quoted_name(name)).collect()
    }
}

/// Text that does not spell the field's type stays text, for the schema to refuse.
fn typed(mut text: String, field: &Value) -> Value {
    let kind = field["type"].as_str().or(field["type"][0].as_str());
    match kind {
        Some("boolean") => parse_flag(&text).map_or(text.into(), Value::Bool),
        Some("integer") if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            text.parse().unwrap_or(i64::MAX).into()
        }
        _ if field["format"] == "date-time" => {
            // An offset's `+` arrives as a space unless the caller escaped it.
            if let Some(sign) = text.rfind(' ').filter(|sign| sign + " 00:00".len() == text.len()) {
                text.replace_range(sign..=sign, "+");
            }
            text.into()
        }
        _ => text.into(),
    }
}

fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" => Some(true),
        "0" | "false" => Some(false),
        _ => None,
    }
}
