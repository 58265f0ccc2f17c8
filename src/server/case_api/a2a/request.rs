//! From a JSON-RPC request to the one command in it.

use a2a::{PartContent, Role, SendMessageRequest, error_code};
use serde_json::{Map, Value};

use super::card::OPERATIONS;
use super::{JSON, VERSION};
use crate::error::Refusal;

pub enum Request {
    Command(Command),
    ListTasks { page_size: u64 },
}

pub struct Command {
    pub message_id: String,
    /// The client's own, which an answer must keep.
    pub context_id: Option<String>,
    pub operation: &'static str,
    pub fields: Map<String, Value>,
}

pub fn parse(
    request: Result<Value, Refusal>,
    version: &str,
    has_id: bool,
) -> Result<Request, Fault> {
    use error_code::*;
    let mut request = request.map_err(|refusal| Fault(PARSE_ERROR, refusal.message))?;
    Fault::unless(
        request["jsonrpc"] == "2.0" && has_id,
        INVALID_REQUEST,
        "send one JSON-RPC 2.0 request, with an id",
    )?;
    // A patch number does not count.
    Fault::unless(
        version.trim().split('.').take(2).eq(VERSION.split('.')),
        VERSION_NOT_SUPPORTED,
        "send the header A2A-Version: 1.0",
    )?;
    let method = request["method"].as_str().unwrap_or_default();
    let code = match method {
        "ListTasks" => {
            // A2A's default.
            return Ok(Request::ListTasks {
                page_size: request["params"]["pageSize"].as_u64().unwrap_or(50),
            });
        }
        "GetTask" | "CancelTask" => TASK_NOT_FOUND,
        "SendStreamingMessage" | "SubscribeToTask" | "GetExtendedAgentCard" => {
            UNSUPPORTED_OPERATION
        }
        _ if method.contains("PushNotificationConfig") => PUSH_NOTIFICATION_NOT_SUPPORTED,
        _ => METHOD_NOT_FOUND,
    };
    Fault::unless(
        method == "SendMessage",
        code,
        "SendMessage is the one method here: there are no tasks, streams or pushes",
    )?;

    let shape = "params must hold a message with a messageId, the role ROLE_USER and one part whose data has an operation";
    let invalid = || Fault(INVALID_PARAMS, shape.to_owned());
    let SendMessageRequest { mut message, configuration, .. } =
        serde_json::from_value(request["params"].take()).map_err(|_| invalid())?;
    if let Some(wishes) = configuration {
        Fault::unless(
            wishes.task_push_notification_config.is_none(),
            PUSH_NOTIFICATION_NOT_SUPPORTED,
            "there are no pushes",
        )?;
        let modes = wishes.accepted_output_modes.unwrap_or_default();
        Fault::unless(
            modes.is_empty() || modes.iter().any(|mode| mode == JSON),
            CONTENT_TYPE_NOT_SUPPORTED,
            "answers are application/json",
        )?;
    }
    Fault::unless(
        message.task_id.as_ref().is_none_or(String::is_empty),
        TASK_NOT_FOUND,
        "there are no tasks; leave out taskId",
    )?;
    Fault::unless(message.role == Role::User && message.parts.len() == 1, INVALID_PARAMS, shape)?;
    let PartContent::Data(Value::Object(mut fields)) = message.parts.swap_remove(0).content else {
        return Err(Fault(CONTENT_TYPE_NOT_SUPPORTED, shape.to_owned()));
    };
    let given = fields.remove("operation").unwrap_or_default();
    let names = OPERATIONS.map(|(name, _)| name);
    let operation = names.into_iter().find(|name| given == *name);
    let operation = operation.ok_or_else(|| {
        Fault(INVALID_PARAMS, format!("operation must be one of {}", names.join(", ")))
    })?;
    let context_id = message.context_id.filter(|id| !id.is_empty());
    Ok(Request::Command(Command { message_id: message.message_id, context_id, operation, fields }))
}

/// A JSON-RPC error: its code and its message.
pub struct Fault(pub i32, pub String);

impl Fault {
    fn unless(holds: bool, code: i32, message: &str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self(code, message.to_owned())) }
    }
}
