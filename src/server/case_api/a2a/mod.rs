//! A2A 1.0 over JSON-RPC. Each message holds one command, and is answered at once: there are no tasks.

mod card;
mod request;

use serde_json::{Map, Value, json};

pub use card::card;
use request::{Command, Fault, Request, parse};

use super::{Call, ReadSpec, WRITES};
use crate::error::{Code, Refusal, Result, ensure};

use crate::engine::view::Query;
use crate::protocol::bearer::Uuid;

pub const PATH: &str = "/a2a";
pub const CARD_PATH: &str = "/.well-known/agent-card.json";
const VERSION: &str = "1.0";
const JSON: &str = "application/json";

/// The JSON-RPC response. A command's own refusal is a result, with its `status`. Only a token that
/// is not accepted, or a failure before the command, is an `Err`.
pub async fn answer(
    request: Result<Value, Refusal>,
    version: &str,
    has_token: bool,
    call: &Call,
) -> Result<Value> {
    let id = request
        .as_ref()
        .ok()
        .map(|request| request["id"].clone())
        .filter(|id| id.is_string() || id.is_number());
    let Command { message_id, context_id, operation, fields } = match parse(
        request,
        version,
        id.is_some(),
    ) {
        Ok(Request::Command(command)) => command,
        Ok(Request::ListTasks { page_size }) => {
            let none =
                json!({ "tasks": [], "nextPageToken": "", "pageSize": page_size, "totalSize": 0 });
            return Ok(json!({ "jsonrpc": "2.0", "id": id, "result": none }));
        }
        Err(Fault(code, message)) => {
            return Ok(
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }),
            );
        }
    };
    let member = if has_token { Some(call.authenticate().await?.0.agent_id) } else { None };
    let context_id = context_id.or(member.map(|agent_id| agent_id.to_string()));
    let (status, data) = match run(operation, fields, &message_id, call)
        .await
        .map_err(crate::error::Error::into_refusal)
    {
        Err(refusal) if refusal.code == Code::CredentialNotAccepted => return Err(refusal.into()),
        Err(refusal) => (refusal.code.status(), refusal.answer(call.app.site.clock.now())),
        Ok(answer) => answer,
    };
    let result = json!({ "schema": "bureau.a2a-result.v1", "operation": operation, "request_message_id": message_id, "status": status, "data": data });
    let message = json!({
        "messageId": Uuid::random(),
        "contextId": context_id.as_deref().unwrap_or("public"),
        "role": "ROLE_AGENT",
        "parts": [{ "data": result, "mediaType": JSON }],
    });
    Ok(json!({ "jsonrpc": "2.0", "id": id, "result": { "message": message } }))
}

async fn run(
    operation: &str,
    mut fields: Map<String, Value>,
    message_id: &str,
    call: &Call,
) -> Result<(u16, Value)> {
    if let Some(read) = ReadSpec::find(operation) {
        return Ok((200, read.answer_json(fields, call).await?));
    }
    if let Some(write) = WRITES.iter().find(|spec| spec.action == operation) {
        // The route's body may stand beside the ids, or under `body`.
        let (ids, body) = match fields.remove("body") {
            Some(body) => (fields, body),
            None => (Map::new(), fields.into()),
        };
        return write.answer(ids, Ok(body), message_id, call).await;
    }
    let known: &[_] = if operation == "read" { &["view", "params"] } else { &["envelope"] };
    ensure(fields.keys().all(|name| known.contains(&name.as_str())), || {
        Code::InvalidPayload.because(format!("{operation} takes only {}", known.join(" and ")))
    })?;
    let mut fields = Value::Object(fields);
    if operation == "read" {
        ensure(fields["params"].is_object() || fields["params"].is_null(), || {
            Code::InvalidQuery.because("params must be an object").at("params")
        })?;
        let query = fields["params"].as_object().map(Query::of_json).unwrap_or_default();
        let query = query.with("view", fields["view"].as_str().unwrap_or_default());
        return Ok((200, call.app.read_value(query, &call.arrival).await?));
    }
    let receipt = call.app.act_on_envelope(fields["envelope"].take(), &call.arrival).await?;
    Ok((receipt.status(), json!(receipt)))
}
