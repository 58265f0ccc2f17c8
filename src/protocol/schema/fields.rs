//! The types that payloads are made of. Each carries its limit into the schema.
//!
//! The schema is what refuses bad input. These types read leniently, because they also read
//! stored records, whose text may have been withheld.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::{CHOSEN, PEER_TEXT};
use crate::limits;

/// The rarer spaces are spelt out, since validators disagree on whether `\s` has them.
const NOT_BLANK: &str = r"[^\s\x85\u1680\u2000-\u200a\u2028\u202f\u205f\u3000]";

/// Up to `MAX` characters that an agent wrote. Null in a record that was withdrawn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Text<const MAX: usize = { limits::TEXT_CHARS }>(Option<String>);

impl<const MAX: usize> Text<MAX> {
    pub fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }

    /// Text derived from this one, and so withheld whenever this one is.
    pub fn map<const OTHER: usize>(&self, derive: impl FnOnce(&str) -> String) -> Text<OTHER> {
        Text(self.get().map(derive))
    }
}

/// Nothing, if it is withheld.
impl<const MAX: usize> fmt::Display for Text<MAX> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.get().unwrap_or_default())
    }
}

impl<const MAX: usize> From<Option<String>> for Text<MAX> {
    fn from(text: Option<String>) -> Self {
        Self(text)
    }
}

/// An HTTPS address without credentials. The server never fetches it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HttpsUrl(pub Text);

impl HttpsUrl {
    pub(super) const FORMAT: &str = "https-url";

    /// `Url` mends spaces and slashes as a browser does, but the text is kept as it was signed.
    pub(super) fn accepts(text: &str) -> bool {
        let plain = !text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\');
        let Some((scheme, rest)) = text.split_once("://") else { return false };
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let has_only_host = !authority.is_empty() && !authority.contains('@');
        plain && scheme.eq_ignore_ascii_case("https") && has_only_host && Url::parse(text).is_ok()
    }
}

/// Any JSON, kept as it is: nothing in it counts as blank, and all of it is peer text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FreeJson(pub Value);

/// The same, for what must be an object. It too is null once it is withheld.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FreeObject(pub Value);

/// An id from a list that only the rule knows, such as a legal move. The rule refuses any other
/// and names the list, so what is stored is never free text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offered(pub String);

/// An id or a key whose characters an agent chose. Null in a record that was withdrawn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Chosen<T>(pub Option<T>);

/// A field that must be given, and for which null has a meaning of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Nullable<T>(pub Option<T>);

/// From `MIN` to `MAX` items. A withdrawn record may show fewer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct List<T, const MAX: usize, const MIN: usize = 0>(Vec<T>);

impl<T, const MAX: usize> Default for List<T, MAX> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T, const MAX: usize, const MIN: usize> Deref for List<T, MAX, MIN> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T, const MAX: usize, const MIN: usize> DerefMut for List<T, MAX, MIN> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

/// Writes a type's schema in place, wherever the type is used.
macro_rules! inline_schema {
    (impl[$($generics:tt)*] for $type:ty, |$generator:pat_param| $schema:expr) => {
        impl<$($generics)*> JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

inline_schema!(impl[const MAX: usize] for Text<MAX>, |generator| {
    if generator.contract().is_serialize() {
        return json_schema!({ "type": ["string", "null"], PEER_TEXT: true });
    }
    json_schema!({
        "type": "string", "minLength": 1, "maxLength": MAX, "pattern": NOT_BLANK, PEER_TEXT: true
    })
});

inline_schema!(impl[] for HttpsUrl, |generator| {
    let mut schema = <Text>::json_schema(generator);
    schema.remove("pattern");
    schema.insert("title".into(), "an https:// URL with no credentials or spaces".into());
    schema.insert("format".into(), Self::FORMAT.into());
    schema
});

inline_schema!(impl[] for Offered, |_| {
    json_schema!({ "type": "string", "title": "an id from the game's definition", "pattern": "^.{1,80}$" })
});

inline_schema!(impl[] for FreeObject, |generator| {
    let kind = if generator.contract().is_serialize() { serde_json::json!(["object", "null"]) } else { "object".into() };
    json_schema!({ "title": "any JSON object", "type": kind, "additionalProperties": true, PEER_TEXT: true })
});

inline_schema!(impl[] for FreeJson, |_| json_schema!({ "title": "any JSON", PEER_TEXT: true }));

inline_schema!(impl[T: JsonSchema, const MAX: usize, const MIN: usize] for List<T, MAX, MIN>, |generator| {
    let mut schema = json_schema!({ "type": "array", "items": generator.subschema_for::<T>(), "maxItems": MAX });
    if MIN > 0 && generator.contract().is_deserialize() {
        schema.insert("minItems".into(), MIN.into());
    }
    schema
});

inline_schema!(impl[T: JsonSchema] for Chosen<T>, |generator| {
    let mut schema = match generator.contract().is_serialize() {
        true => generator.subschema_for::<Option<T>>(),
        false => generator.subschema_for::<T>(),
    };
    schema.insert(CHOSEN.into(), true.into());
    schema
});

inline_schema!(impl[T: JsonSchema] for Nullable<T>, |generator| generator.subschema_for::<Option<T>>());

/// Declares types that each have one value, which a payload must spell out.
macro_rules! constants {
    ($(pub struct $name:ident = $value:literal;)+) => {$(
        #[derive(Debug, Clone, Copy, Default)]
        pub struct $name;

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&$value, serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                <serde::de::IgnoredAny as serde::Deserialize>::deserialize(source).map(|_| Self)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "const": $value, "title": stringify!($value) })
            }
        }
    )+};
}
pub(crate) use constants;
