//! JSON with one meaning: a strict parser, and the canonical form of RFC 8785.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::error::{Code, Refusal, ensure, quoted_name};
use crate::limits;

/// `serde_json` would take an object with this key for a piece of JSON to parse again.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// Up to here a double holds every integer, so JavaScript and Rust agree on its value.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// Reads UTF-8, or whatever a byte-order mark announces.
pub fn decode_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    (!damaged).then_some(text)
}

/// Refuses what two parsers could read differently: duplicate keys, lone surrogates, numbers that
/// overflow, deep nesting. Every number gets the value that JavaScript gives it, so `5.0` is `5`.
pub fn parse(bytes: &[u8]) -> Result<Value, Refusal> {
    let invalid =
        |cause: &dyn fmt::Display| Code::InvalidJson.because(format!("not valid JSON: {cause}"));
    let text = decode_text(bytes).ok_or_else(|| {
        let (line, column) = first_bad_byte(bytes);
        invalid(&format_args!("the text is not UTF-8 at line {line} column {column}"))
    })?;
    ensure(!text.trim().is_empty(), || invalid(&"there is no text at line 1 column 1"))?;
    let mut source = serde_json::Deserializer::from_str(&text);
    let value = Strict { depth: 0 }.deserialize(&mut source);
    value.and_then(|value| source.end().map(|()| value)).map_err(|error| {
        // This is how `serde_json` reports the commonest lone surrogate, an emoji cut in two.
        let half = "a \\u escape is half of a surrogate pair";
        invalid(&error.to_string().replace("unexpected end of hex escape", half))
    })
}

pub fn canonical(value: &impl serde::Serialize) -> String {
    serde_json_canonicalizer::to_string(value)
        .expect("JSON has only string keys and finite numbers")
}

fn first_bad_byte(bytes: &[u8]) -> (usize, usize) {
    let good = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let last_line = good.rsplit('\n').next().unwrap_or_default();
    (good.matches('\n').count() + 1, last_line.len() + 1)
}

#[derive(Clone, Copy)]
struct Strict {
    depth: usize,
}

impl Strict {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == limits::JSON_DEPTH {
            return Err(E::custom(format!("nested more than {} deep", limits::JSON_DEPTH)));
        }
        Ok(Self { depth: self.depth + 1 })
    }
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        let is_integer = value.fract() == 0.0 && value.abs() <= EXACT_INTEGERS;
        Ok(if is_integer { (value as i64).into() } else { value.into() })
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut object = Map::new();
        while let Some(key) = source.next_key::<String>()? {
            if key == RESERVED_KEY {
                return Err(de::Error::custom(format!("the key \"{RESERVED_KEY}\" is reserved")));
            }
            if object.contains_key(&key) {
                return Err(de::Error::custom(format!("duplicate key \"{}\"", quoted_name(&key))));
            }
            object.insert(key, source.next_value_seed(inner)?);
        }
        Ok(object.into())
    }
}

/// One line of JSON Lines.
pub fn write_line(
    value: &impl serde::Serialize,
    out: &mut impl std::io::Write,
) -> std::io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// One field of an object, if it is there and of this type.
pub fn field<T: serde::de::DeserializeOwned>(object: &Value, name: &str) -> Option<T> {
    T::deserialize(&object[name]).ok()
}
