//! Writes the OpenAPI document's schemas in the forms that code generators read rightly. What each accepts stays the same.

use serde_json::{Value, json};

/// `part` is the paths, or anything in them.
pub(super) fn simplify_within(part: &mut Value) {
    match part {
        Value::Array(items) => items.iter_mut().for_each(simplify_within),
        Value::Object(fields) => {
            for (name, inner) in fields {
                if name == "schema" { simplify(inner) } else { simplify_within(inner) }
            }
        }
        _ => {}
    }
}

pub(super) fn simplify(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        if *schema == true {
            *schema = json!({});
        }
        return;
    };
    // A generator names a class after a title, and takes a field with a default to be always there.
    let title = keywords
        .shift_remove("title")
        .and_then(|title| Some(format!("It is {}.", title.as_str()?)));
    let default = keywords
        .shift_remove("default")
        .filter(|it| !it.is_null())
        .map(|it| format!("The default is {it}."));
    let description = keywords.get("description").and_then(Value::as_str).map(str::to_owned);
    let sentences = Vec::from_iter(description.or(title).into_iter().chain(default));
    if !sentences.is_empty() {
        keywords.insert("description".into(), sentences.join(" ").into());
    }
    if let Some(Value::Array(choices)) = keywords
        .get("enum")
        .filter(|it| it.as_array().is_some_and(|all| all.iter().any(Value::is_array)))
    {
        let alternatives: Value = choices.iter().map(only).collect();
        keywords.shift_remove("enum");
        keywords.insert("anyOf".into(), alternatives);
    }
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(simplify),
            ("oneOf" | "anyOf" | "allOf" | "prefixItems", Value::Array(all)) => {
                all.iter_mut().for_each(simplify)
            }
            ("items", inner) | ("additionalProperties", inner @ Value::Object(_)) => {
                simplify(inner)
            }
            _ => {}
        }
    }
}

/// The schema of that one value. A list must have one item.
fn only(value: &Value) -> Value {
    match value {
        Value::Null => json!({ "type": "null" }),
        Value::Array(_) => {
            json!({ "type": "array", "items": only(&value[0]), "minItems": 1, "maxItems": 1 })
        }
        _ => json!({ "const": value }),
    }
}
