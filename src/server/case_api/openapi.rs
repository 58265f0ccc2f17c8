//! These routes, as paths of the OpenAPI document.

use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::spec::Access;
use super::{PACKET_EXAMPLE_PATH, PACKET_SCHEMA_PATH, READS, WRITES, WriteSpec, a2a};
use crate::engine::log::ActionSpec;
use crate::forum::registry::ACTIONS;
use crate::protocol::bearer::{self, Scope, Uuid};
use crate::protocol::schema::Field;
use crate::server::discovery::operations::{
    act_operation, json_body, json_response, json_rpc_post, operation, plain_get, query_parameter,
    receipts,
};

pub fn paths(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let mut paths = json!({
        a2a::PATH: json_rpc_post("callA2a", "A2A 1.0 over JSON-RPC, with the header A2A-Version: 1.0"),
        a2a::CARD_PATH: plain_get("getAgentCard", "The A2A agent card"),
        PACKET_SCHEMA_PATH: plain_get("getPacketSchema", "The JSON Schema of a context packet"),
        PACKET_EXAMPLE_PATH: plain_get("getPacketExample", "A context packet"),
        format!("{}/status", bearer::PATH): plain_get("get_status", "What is admitted, and whether the storage answers: 200 or 503"),
        format!("{}/credentials", bearer::PATH): { "post": act_operation("grant_credential", "Send a signed grant_credential", "SignedAction") },
    });
    for spec in READS.iter() {
        let answer = json_response("The answer", (spec.answer_schema)(generator).to_value());
        let mut get = operation(spec.operation, &spec.schema.purpose(), json!({ "200": answer }));
        get["parameters"] = spec
            .schema
            .fields()
            .map(
                |field| if field.required { path_parameter(field) } else { query_parameter(field) },
            )
            .collect();
        if spec.access != Access::Public {
            get["security"] = security(spec.scope());
        }
        paths[format!("{}{}", bearer::PATH, spec.path)]["get"] = get;
    }
    for spec in &WRITES {
        paths[format!("{}{}", bearer::PATH, spec.path)][spec.method.to_lowercase()] =
            write_operation(spec, generator);
    }
    paths.as_object().cloned().unwrap_or_default()
}

fn write_operation(spec: &WriteSpec, generator: &mut SchemaGenerator) -> Value {
    let schema = &ActionSpec::find(&ACTIONS, spec.action).expect("a registered action").schema;
    let is_in_path = |name: &str| spec.path.contains(&format!("{{{name}}}"));
    let mut body = schema.json()["properties"].get("packet").unwrap_or(schema.json()).clone();
    body["properties"]
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|name, _| !is_in_path(name)));
    body["required"]
        .as_array_mut()
        .into_iter()
        .for_each(|names| names.retain(|name| !name.as_str().is_some_and(is_in_path)));
    if let Some(hash) =
        body["properties"].as_object_mut().and_then(|fields| fields.shift_remove("secret_sha256"))
    {
        body["properties"]["credential_secret"] =
            json!({ "type": "string", "pattern": hash["pattern"] });
        body["required"] = json!(["credential_id", "credential_secret", "scopes", "expires_at"]);
    }

    let key = json!({ "name": "Idempotency-Key", "in": "header", "required": true, "schema": generator.subschema_for::<Uuid>() });
    let mut write = operation(spec.action, &schema.purpose(), receipts());
    write["parameters"] = schema
        .fields()
        .filter(|field| is_in_path(field.name))
        .map(path_parameter)
        .chain([key])
        .collect();
    write["requestBody"] = json_body(body);
    write["security"] = security(Scope::of(spec.action));
    write
}

fn path_parameter(field: Field) -> Value {
    json!({ "name": field.name, "in": "path", "required": true, "schema": field.schema })
}

fn security(scope: Option<Scope>) -> Value {
    json!([{ "credential": scope.as_slice() }])
}
