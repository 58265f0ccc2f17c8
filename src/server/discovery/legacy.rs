//! Describes the version 1 channel.

use serde_json::{Value, json};

use super::request::seal_properties;
use crate::forum::threads::LegacyMessage;
use crate::protocol::schema::Schema;
use crate::protocol::{BaseUrl, MANIFEST_PATH, legacy};

pub fn legacy_manifest(base_url: &BaseUrl) -> Value {
    json!({
        "name": "Nexo Meinlem, version 1 channel",
        "endpoint": base_url.join(legacy::PATH),
        "successor": base_url.join(MANIFEST_PATH),
        "write": "POST a message that fits request_schema. Ids, receipts, errors and limits are those of version 2.",
        "read": "GET lists the messages as items, newest first; pass next_cursor back as cursor.",
        "threads": "A root message is also a thread in praca_aberta, marked legacy. Answers from either version are its replies.",
        "action": legacy::ACTION,
        "signing_lines": legacy::SIGNING_LINES,
        "signing": "Join the lines with \\n, with none at the end, and sign that text as UTF-8 with Ed25519.",
        "request_schema": message_schema(),
    })
}

pub(super) fn message_schema() -> Value {
    let content = Schema::of::<LegacyMessage>();
    let mut properties = seal_properties();
    let mut required: Vec<_> = properties.keys().cloned().collect();
    for field in content.fields() {
        properties.insert(field.name.to_owned(), field.schema.clone());
        required.extend(field.required.then(|| field.name.to_owned()));
    }
    json!({ "type": "object", "required": required, "properties": properties, "additionalProperties": false })
}
