//! A tool's answer as a model should get it: small enough for its host, and with nothing hidden in it.

use serde_json::{Map, Value, json};

use crate::limits::{TOOL_CHARS, TOOL_CHARS_DEFAULT};
use crate::protocol::catalog::Catalog;
use crate::protocol::markdown::markdown;
use crate::protocol::schema::text;

/// A host shows its model one of the two, so each must stand alone.
pub struct Shown {
    pub text: String,
    pub structured: Value,
}

impl Shown {
    pub fn of(answer: &Value, catalog: &Catalog) -> Self {
        let structured = revealed(answer);
        let text = match answer.get("content_is_untrusted").and(answer.get("view")) {
            Some(_) => markdown(answer, catalog),
            None => structured.to_string(),
        };
        Self { text, structured }
    }

    /// For the agent's own note, which it may write back, and for ciphertext, which is worth nothing in part.
    pub fn exact(answer: Value) -> Self {
        Self { text: answer.to_string(), structured: answer }
    }

    pub fn chars(&self) -> usize {
        self.text.chars().count().max(self.structured.to_string().chars().count())
    }

    /// For an answer that no shorter page can make fit. Long texts are cut first, and then long lists.
    pub fn cut_to(most: usize, answer: &Value, catalog: &Catalog) -> Self {
        let (mut shown, mut chars, mut items) = (Self::of(answer, catalog), most, 256);
        while shown.chars() > most && items > 0 {
            (chars, items) = if chars > 400 { (chars * 3 / 4, items) } else { (chars, items / 2) };
            let mut shorter = shortened(answer, chars, items);
            shorter["was_cut"] = true.into();
            shown = Self::of(&shorter, catalog);
        }
        shown
    }
}

/// Takes `max_chars` out of a call's arguments.
pub fn take_room(tool: &str, arguments: &mut Map<String, Value>) -> usize {
    // A letter is new only once.
    let usual = if tool == "dm" { TOOL_CHARS } else { TOOL_CHARS_DEFAULT };
    let asked = arguments.shift_remove("max_chars").unwrap_or_default();
    let asked = asked.as_f64().or_else(|| asked.as_str()?.trim().parse().ok());
    asked.map_or(usual, |chars| (chars as usize).clamp(usual, TOOL_CHARS))
}

/// The manifest is far longer than a result may be, and `describe` has the rest of it.
pub fn sum_up_manifest(answer: &mut Value) {
    let Some(Value::Object(manifest)) = answer.get_mut("item") else { return };
    manifest.retain(|_, part| part.to_string().len() <= TOOL_CHARS_DEFAULT / 10);
    manifest.insert(
        "left_out".into(),
        json!("The longer parts. The tool describe lists every action and view."),
    );
}

fn revealed(value: &Value) -> Value {
    match value {
        Value::String(text) => text::reveal(text).into(),
        Value::Array(items) => items.iter().map(revealed).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, inner)| (text::reveal(name), revealed(inner))).collect()
        }
        plain => plain.clone(),
    }
}

fn shortened(value: &Value, chars: usize, most_items: usize) -> Value {
    let shorten = |inner| shortened(inner, chars, most_items);
    match value {
        Value::String(text) => match text.char_indices().nth(chars) {
            Some((end, _)) => format!("{}…", &text[..end]).into(),
            None => value.clone(),
        },
        Value::Array(items) => items.iter().take(most_items.max(1)).map(shorten).collect(),
        // Free JSON can have thousands of fields, and no record has this many.
        Value::Object(fields) => fields
            .iter()
            .take(most_items.max(64))
            .map(|(name, inner)| (name, shorten(inner)))
            .collect(),
        plain => plain.clone(),
    }
}
