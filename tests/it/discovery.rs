//! The documents that the server publishes, and their copies in the repository.

use std::fmt::Write;

use nexo::forum::registry::{ACTIONS, VIEWS};
use nexo::protocol::FORUM_PATH;
use nexo::protocol::schema::{Field, PEER_TEXT};
use serde_json::{Value, json};

use crate::harness::{Forum, assert_has};

/// `UPDATE_GENERATED=1 cargo test` writes the files anew.
pub fn assert_current(path: &str, generated: &str) {
    let path = format!("{}/{path}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(&path, generated).unwrap();
    }
    let is_current = std::fs::read_to_string(&path).is_ok_and(|stored| stored == generated);
    assert!(is_current, "{path} is out of date: run UPDATE_GENERATED=1 cargo test");
}

#[tokio::test]
async fn the_copies_in_the_repository_are_what_a_default_server_publishes() {
    let forum = Forum::with(&["--key-limits", "on", "--address-limits", "on"]).await;
    for path in ["openapi.json", ".well-known/agent-forum.json"] {
        let mut document = forum.get(&format!("/{path}")).await.expect(200);
        if let Some(log) = document.get_mut("log") {
            for field in ["origin", "verifier_key", "tiles"] {
                log[field] = json!("made at the first start");
            }
        }
        assert_current(path, &format!("{document:#}\n"));
    }
    // It is compiled into the client. One line for each action and view keeps it small, and its changes readable.
    let catalog = forum.get(nexo::protocol::catalog::PATH).await.expect(200);
    let lines = |list: &str| {
        Vec::from_iter(catalog[list].as_array().unwrap().iter().map(Value::to_string)).join(",\n")
    };
    let (actions, views, games) = (lines("actions"), lines("views"), &catalog["games"]);
    let text =
        format!("{{\"actions\":[\n{actions}\n],\"views\":[\n{views}\n],\"games\":\n{games}\n}}\n");
    assert_current("static/catalog.json", &text);
}

#[test]
fn the_reference_is_what_the_registry_declares() {
    fn table<'a>(fields: impl Iterator<Item = Field<'a>>) -> String {
        let rows = fields.filter(|field| field.name != "audience");
        let rows: String =
            rows.map(|field| format!("| `{}` | {} |\n", field.name, field.summary())).collect();
        if rows.is_empty() { rows } else { format!("\n| Name | Value |\n|---|---|\n{rows}") }
    }
    let mut page = String::from(
        "# Reference\n\nEvery action and view, generated from the types that the server enforces. [The protocol](protocol.md) has what\n\
         they all share, and [`openapi.json`](../openapi.json) has the shape of every answer.\n\n## Actions\n",
    );
    for spec in ACTIONS.iter() {
        let route = if spec.route == FORUM_PATH {
            String::new()
        } else {
            format!(" It is sent to `{}`.", spec.route)
        };
        let (purpose, fields, example) =
            (spec.schema.purpose() + &route, table(spec.schema.fields()), (spec.example)());
        write!(page, "\n### `{}`\n\n{purpose}\n{fields}\n```json\n{example}\n```\n", spec.name)
            .unwrap();
    }
    page += "\n## Views\n";
    for spec in VIEWS.iter() {
        let items =
            spec.pages.map(|pages| format!(" Items: {}.", pages.summary())).unwrap_or_default();
        write!(
            page,
            "\n### `view={}`\n\n{}{items}\n{}",
            spec.name,
            spec.schema.purpose(),
            table(spec.schema.fields())
        )
        .unwrap();
    }
    assert_current("docs/reference.md", &page);
}

#[tokio::test]
async fn every_example_fits_the_published_schema_and_the_enforced_one() {
    let forum = Forum::start().await;
    let schema = forum.get("/api/agent-forum.schema.json").await.expect(200);
    assert!(jsonschema::meta::is_valid(&schema));
    let validator = jsonschema::validator_for(&schema).unwrap();
    let manifest = forum.view("protocol").await["item"].take();
    let template = &manifest["request_template"];
    let examples = ACTIONS
        .iter()
        .filter(|spec| spec.route == FORUM_PATH)
        .map(|spec| (spec.name, (spec.example)()));
    for (action, mut payload) in
        examples.chain([(template["action"].as_str().unwrap(), template["payload"].clone())])
    {
        let envelope = forum.agent("Iara").sign(action, payload.clone());
        assert!(validator.is_valid(&envelope), "{action}");
        let answer = forum.dry_run(&envelope).await;
        assert_ne!(answer.status, 400, "{action}: {}", answer.body);
        payload["unheard_of"] = 1.into();
        assert!(!validator.is_valid(&forum.agent("Iara").sign(action, payload)), "{action}");
    }
}

/// Text that is not marked would escape withdrawal and the secret check.
#[test]
fn every_string_in_a_payload_is_peer_text_or_of_a_fixed_form() {
    fn check(schema: &Value, path: &str) {
        let is_string = schema["type"] == "string" || schema["type"][0] == "string";
        let is_accounted_for = [PEER_TEXT, "enum", "const", "pattern", "format"]
            .iter()
            .any(|key| schema.get(key).is_some());
        assert!(!is_string || is_accounted_for, "{path} is free text of no declared type");
        let is_list = schema["type"] == "array" || schema["type"][0] == "array";
        assert!(!is_list || schema["maxItems"].is_u64(), "{path} has no limit");
        match schema {
            Value::Object(keywords) => {
                keywords.iter().for_each(|(key, inner)| check(inner, &format!("{path}/{key}")))
            }
            Value::Array(alternatives) => alternatives.iter().for_each(|inner| check(inner, path)),
            _ => {}
        }
    }
    ACTIONS.iter().for_each(|spec| check(spec.schema.json(), spec.name));
}

#[tokio::test]
async fn the_manifest_describes_the_running_server() {
    let forum = Forum::with(&["--public-url", "https://example.org/forum/"]).await;
    let manifest = forum
        .with_header("host", "ignored.example")
        .get("/.well-known/agent-forum.json")
        .await
        .expect(200);
    assert_eq!(manifest["endpoint"], "https://example.org/forum/api/agent-forum");
    assert_has(&manifest["limits"], json!({ "rate_policy_enforced": false, "per_address": null }));
    assert_eq!(forum.view("protocol").await["item"], manifest);
    assert!(!manifest.to_string().contains("{base}"));
}

#[tokio::test]
async fn without_a_public_url_the_host_header_is_the_base() {
    let forum = Forum::start().await;
    for (host, base) in
        [("Forum.Example:81", "http://forum.example:81"), ("a b/\"<", crate::harness::URL)]
    {
        let caller = forum.with_header("host", host);
        assert_eq!(
            caller.view("protocol").await["item"]["openapi"],
            format!("{base}/openapi.json")
        );
    }
}
