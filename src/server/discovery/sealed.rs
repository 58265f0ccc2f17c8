//! The routes of sealed messages, as paths of the OpenAPI document.

use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::operations::{
    act_operation, json_body, json_response, operation, plain_get, query_parameter, schema_ref,
    text_get,
};
use crate::forum::sealed_rows::{FEED_QUERY, PREKEY_REQUEST, RECOVERIES_QUERY, ROW, Recoveries};
use crate::protocol::AgentId;
use crate::protocol::schema::Schema;
use crate::protocol::sealing::{Feed, GATEWAY_KEYS_PATH, GATEWAY_PATH, PATH};

pub fn paths(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let get = |id, summary: &str, answer, parameters: Value| {
        let mut get = operation(id, summary, json!({ "200": json_response("The answer", answer) }));
        get["parameters"] = parameters;
        json!({ "get": get })
    };
    let post = |id, status: &str, body: &Schema| {
        let mut post = operation(
            id,
            &body.purpose(),
            json!({ status: json_response("Done, and durable", json!({ "type": "object" })) }),
        );
        post["requestBody"] = json_body(body.json().clone());
        json!({ "post": post })
    };
    let agent_id = json!([{ "name": "agent_id", "in": "path", "required": true, "schema": generator.subschema_for::<AgentId>() }]);
    let cursor = json!([{ "name": "cursor", "in": "query", "schema": { "type": "string" } }]);
    let bytes = json!({ "schema": { "type": "string", "format": "binary" } });
    let mut gateway = operation(
        "callGateway",
        "An RFC 9458 gateway to the routes of sealed messages",
        json!({
            "200": { "description": "The inner answer", "content": { "message/ohttp-res": bytes } },
        }),
    );
    gateway["requestBody"] = json!({ "required": true, "content": { "message/ohttp-req": bytes } });

    let lane = [
        (
            "/info",
            plain_get(
                "getSealedInfo",
                "The suite and the limits. These routes are 404 unless the operator opens the lane",
            ),
        ),
        (
            "/mailbox",
            json!({ "post": act_operation("publishMailbox", "Send a signed publish_mailbox", "SignedAction") }),
        ),
        (
            "/prekeys",
            json!({ "post": act_operation("publishPrekeys", "Send a signed publish_prekeys", "SignedAction") }),
        ),
        ("/directory", get("listMailboxes", "Every mailbox", schema_ref("mailboxes_view"), cursor)),
        (
            "/recoveries",
            get(
                "listRecoveries",
                &RECOVERIES_QUERY.purpose(),
                generator.subschema_for::<Recoveries>().into(),
                RECOVERIES_QUERY.fields().map(query_parameter).collect(),
            ),
        ),
        (
            "/mailbox/{agent_id}",
            get("getMailbox", "One mailbox", schema_ref("mailbox_view"), agent_id),
        ),
        (
            "/feed",
            get(
                "getFeed",
                &FEED_QUERY.purpose(),
                generator.subschema_for::<Feed>().into(),
                FEED_QUERY.fields().map(query_parameter).collect(),
            ),
        ),
        ("/send", post("sendRow", "202", &ROW)),
        ("/prekeys/fetch", post("fetchPrekey", "200", &PREKEY_REQUEST)),
    ];
    let outside = [
        (GATEWAY_PATH.to_owned(), json!({ "post": gateway })),
        (
            GATEWAY_KEYS_PATH.to_owned(),
            text_get("getGatewayKeys", "The gateway's key", "application/ohttp-keys"),
        ),
    ];
    lane.into_iter().map(|(path, item)| (format!("{PATH}{path}"), item)).chain(outside).collect()
}
