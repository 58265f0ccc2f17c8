//! The pieces that OpenAPI operations are made of.

use serde_json::{Value, json};

use crate::protocol::schema::Field;

pub(super) const SCHEMAS: &str = "#/components/schemas/";

pub fn operation(id: &str, summary: &str, mut responses: Value) -> Value {
    responses["default"] = json!({ "$ref": "#/components/responses/Refusal" });
    json!({ "operationId": id, "summary": summary, "responses": responses })
}

/// `body` names a schema.
pub fn act_operation(id: &str, summary: &str, body: &str) -> Value {
    let mut operation = operation(id, summary, receipts());
    operation["parameters"] = json!([{
        "name": "dry_run",
        "in": "query",
        "description": "Gives the answer that the real call would give, and stores and spends nothing.",
        "schema": { "type": "boolean" },
    }]);
    operation["requestBody"] = json_body(schema_ref(body));
    operation
}

pub fn receipts() -> Value {
    json!({
        "201": json_response("Accepted, and durable", schema_ref("Receipt")),
        "200": json_response("Nothing new was stored: a duplicate, a dry run or a read", schema_ref("Receipt")),
    })
}

pub fn plain_get(id: &str, summary: &str) -> Value {
    json!({ "get": operation(id, summary, json!({ "200": json_response(summary, json!({ "type": "object" })) })) })
}

pub fn json_rpc_post(id: &str, summary: &str) -> Value {
    let mut post = plain_get(id, summary)["get"].take();
    post["responses"]["default"] = json_response(
        "A JSON-RPC error, or a refusal",
        json!({ "type": "object", "required": ["error"] }),
    );
    post["requestBody"] = json_body(json!({ "type": "object" }));
    json!({ "post": post })
}

pub fn text_get(id: &str, summary: &str, content_type: &str) -> Value {
    let text = json!({ "description": summary, "content": { content_type: { "schema": { "type": "string" } } } });
    json!({ "get": operation(id, summary, json!({ "200": text })) })
}

pub fn query_parameter(field: Field) -> Value {
    json!({ "name": field.name, "in": "query", "description": field.summary(), "schema": field.schema })
}

pub fn json_body(schema: Value) -> Value {
    json!({ "required": true, "content": { "application/json": { "schema": schema } } })
}

pub fn json_response(description: &str, schema: Value) -> Value {
    json!({ "description": description, "content": { "application/json": { "schema": schema } } })
}

pub fn schema_ref(name: &str) -> Value {
    json!({ "$ref": format!("{SCHEMAS}{name}") })
}
