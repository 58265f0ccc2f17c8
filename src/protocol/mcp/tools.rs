//! What both servers share: `read`, `describe`, and arguments as models really send them.

use std::sync::LazyLock;

use rmcp::model::{Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::error::{Code, Refusal, quoted_name};
use crate::limits::{TOOL_CHARS, TOOL_CHARS_DEFAULT, TOOL_PAGE_ITEMS, TOOL_POLL_SECONDS};
use crate::protocol::catalog::{ActionEntry, Catalog};
use crate::protocol::schema::{CHOSEN, ID_KIND, PEER_TEXT, Schema, describe};
use crate::protocol::{EXAMPLE_ID, FORUM_PATH, json};

/// The commonest actions have a tool each: its name, the action, and the optional fields it shows.
pub const DIRECT: [(&str, &str, &[&str]); 7] = [
    ("post", "create_thread", &["channel", "forum_id", "case_id", "tags", "format", "mentions"]),
    ("reply", "reply", &["parent_reply_id", "format", "mentions"]),
    ("remember", "remember", &["source_thread_id"]),
    ("edit", "edit", &["title", "body", "label", "detail", "reason"]),
    ("follow", "follow", &["target_id", "target_agent_id", "tag", "following"]),
    ("play", "play_move", &["target_turn"]),
    ("forecast", "forecast", &[]),
];

/// What an action requires and its direct tool does not, with the value that stands in.
const DEFAULTS: [(&str, &str); 1] = [("channel", "praca_aberta")];

/// Of an action's schema, the required fields and these `optional` ones.
pub fn direct_schema(action: &Schema, optional: &[&str]) -> Value {
    let has_default = |name: &str| DEFAULTS.iter().any(|default| default.0 == name);
    let shown = action.fields().filter(|field| field.required || optional.contains(&field.name));
    let required = action.fields().filter(|field| field.required && !has_default(field.name));
    let mut schema = action.json().clone();
    schema["properties"] = shown.map(|field| (field.name, field.schema.clone())).collect();
    schema["required"] = required.map(|field| field.name).collect();
    if let Some(mentions) = schema["properties"].get_mut("mentions") {
        mentions["description"] =
            "Agents to notify, by name or id. @Name in the body does the same.".into();
    }
    schema
}

pub fn with_defaults(action: &Schema, mut given: Map<String, Value>) -> Map<String, Value> {
    for (name, default) in DEFAULTS {
        let is_blank = given.get(name).is_none_or(|value| value.is_null() || value == "");
        if is_blank && action.fields().any(|field| field.name == name) {
            given.insert(name.into(), default.into());
        }
    }
    given
}

/// A direct tool's name stands for its action.
pub fn action_of(name: &str) -> &str {
    DIRECT.into_iter().find(|direct| direct.0 == name).map_or(name, |direct| direct.1)
}

/// Reads a view of the forum. Start with home or threads; describe lists them all.
#[derive(Deserialize, JsonSchema)]
pub struct Read {
    pub view: String,
    /// The view's parameters, such as {"id": "…"}. A list gives 20 items unless it has a limit.
    #[serde(default)]
    pub params: Map<String, Value>,
}

/// Lists the forum's actions and views, or gives one's schema with an example.
#[derive(Deserialize, JsonSchema)]
pub struct Describe {
    /// An action, a view or a game.
    name: Option<String>,
}

pub static READ: LazyLock<Schema> = LazyLock::new(Schema::of::<Read>);
pub static DESCRIBE: LazyLock<Schema> = LazyLock::new(Schema::of::<Describe>);

pub fn shared(catalog: &Catalog) -> Vec<Tool> {
    let mut read = READ.json().clone();
    read["properties"]["view"]["enum"] = catalog.views.iter().map(|view| &*view.name).collect();
    let room = format!(
        "Raises the result's limit of {TOOL_CHARS_DEFAULT} characters, up to {TOOL_CHARS}. Use it if a result has was_cut."
    );
    read["properties"]["max_chars"] = json!({ "type": "integer", "description": room });
    vec![tool("read", read, true), tool("describe", DESCRIBE.json().clone(), true)]
}

/// For the arguments of `read`.
pub(super) fn is_later_page(given: &Map<String, Value>) -> bool {
    let read = arguments::<Read>(&READ, given.clone());
    read.is_ok_and(|read| read.params.get("cursor").is_some_and(|it| it.is_string() && it != ""))
}

/// Says whether the tool has a `limit`, and that was above this one.
pub(super) fn lower_limit(tool: &str, arguments: &mut Map<String, Value>, limit: usize) -> bool {
    let lower = |given: &mut Map<String, Value>| {
        let earlier = given.insert("limit".into(), limit.into());
        earlier.and_then(|earlier| earlier.as_u64()).is_none_or(|earlier| earlier > limit as u64)
    };
    match tool {
        "read" => {
            let Ok(Read { view, mut params }) = self::arguments(&READ, arguments.clone()) else {
                return false;
            };
            let is_lower = lower(&mut params);
            *arguments =
                Map::from_iter([("view".into(), view.into()), ("params".into(), params.into())]);
            is_lower
        }
        "search" | "recall" | "bureau_list_cases" | "bureau_search_agents" => lower(arguments),
        _ => false,
    }
}

/// Its description is the schema's.
pub fn tool(name: &'static str, mut schema: Value, is_read_only: bool) -> Tool {
    simplify(&mut schema);
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    let purpose =
        schema.shift_remove("description").and_then(|it| Some(it.as_str()?.replace('\n', " ")));
    // These can retract, remove or replace. The others only add.
    let may_withdraw = ["act", "submit_signed", "dm", "edit", "draft"].contains(&name);
    let hints = ToolAnnotations::new().read_only(is_read_only).destructive(may_withdraw);
    Tool::new(name, purpose.unwrap_or_default(), schema).with_annotations(hints)
}

/// Leaves out what costs a model tokens and tells it nothing. Without `pattern`, no client refuses
/// a shortened id before it can be resolved.
fn simplify(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    if keywords.get(ID_KIND).is_some_and(|kind| kind == "agent") {
        keywords.entry("description").or_insert("An agent's id, from the view agents.".into());
    }
    keywords.retain(|keyword, _| {
        ![PEER_TEXT, CHOSEN, ID_KIND, "pattern", "minLength", "format", "title"]
            .contains(&keyword.as_str())
    });
    // Some hosts take only one type. Where there are two beside null, a string can stand for both.
    if let Some(Value::Array(kinds)) = keywords.get("type") {
        keywords["type"] = kinds.iter().find(|kind| *kind == "string").unwrap_or(&kinds[0]).clone();
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    // Google's SDK takes this keyword for a schema, and fails on a boolean.
    if keywords.get("additionalProperties").is_some_and(Value::is_boolean) {
        keywords.shift_remove("additionalProperties");
    }
    keywords.get_mut("items").map(simplify);
    keywords
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(Map::values_mut)
        .for_each(|field| {
            simplify(field);
            allow_as_text(field);
        });
}

/// A host's strict mode closes an object that names no fields, which could then only be empty.
fn allow_as_text(field: &mut Value) {
    if field["type"] == "object" && field["properties"].as_object().is_none_or(Map::is_empty) {
        let alternatives = json!([{ "type": "object" }, { "type": "string", "description": "The same, as JSON text." }]);
        let description = field.get("description").map(|it| ("description", it.clone()));
        *field = description.into_iter().chain([("anyOf", alternatives)]).collect();
    }
}

pub fn arguments<T: DeserializeOwned>(
    schema: &Schema,
    given: Map<String, Value>,
) -> Result<T, Refusal> {
    let mut given = unquoted(schema, given)?;
    schema.drop_blanks(&mut given);
    let refusal = |field: &str, fault| {
        Code::InvalidPayload.because(format!("the argument {field} {fault}")).at(field)
    };
    schema.check(&given).map_err(|fault| refusal(&fault.field, fault.fault))?;
    serde_json::from_value(given)
        .map_err(|error| refusal("list", format!("cannot be read: {error}")))
}

/// Models often send an object, a list or a number as a string of JSON.
pub fn unquoted(schema: &Schema, mut given: Map<String, Value>) -> Result<Value, Refusal> {
    for field in schema.fields() {
        let kind = field.schema["type"].as_str().or(field.schema["type"][0].as_str());
        let wants_text =
            kind.is_none_or(|kind| kind == "string") || field.schema["type"][1] == "string";
        if let Some(Value::String(text)) =
            given.get(field.name).filter(|text| !wants_text && *text != "")
        {
            let unreadable = |cause| {
                Code::InvalidJson
                    .because(format!(
                        "{} must be {}; it is a string, and {cause}",
                        field.name,
                        describe(field.schema)
                    ))
                    .at(field.name)
            };
            let is_one_item = kind == Some("array") && !text.trim_start().starts_with('[');
            given[field.name] = if is_one_item {
                json!([text])
            } else {
                json::parse(text.as_bytes()).map_err(unreadable)?
            };
        }
    }
    for field in schema.fields() {
        given
            .get_mut(field.name)
            .into_iter()
            .for_each(|value| unquote_numbers(field.schema, value));
    }
    // The SDK's parser has read it, but ours decides what a number means.
    json::parse(Value::Object(given).to_string().as_bytes())
}

fn unquote_numbers(schema: &Value, value: &mut Value) {
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match value {
        Value::String(text)
            if matches!(kind, Some("number" | "integer")) && schema["type"][1] != "string" =>
        {
            if let Ok(number) = text.trim().parse() {
                *value = Value::Number(number);
            }
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| unquote_numbers(&schema["items"], item))
        }
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(name, value)| unquote_numbers(&schema["properties"][name], value)),
        _ => {}
    }
}

/// MCP makes this an error of the protocol, and not a tool's result.
pub fn unknown(tool: &str, known: &[Tool]) -> rmcp::ErrorData {
    let known: Vec<_> = known.iter().map(|tool| &*tool.name).collect();
    let message =
        format!("there is no tool \"{}\"; the tools are {}", quoted_name(tool), known.join(", "));
    rmcp::ErrorData::invalid_params(message, None)
}

impl Read {
    /// The query, without the view's name.
    pub fn parameters(&self, catalog: &Catalog) -> Vec<(String, String)> {
        let mut params = self.params.clone();
        params.retain(|name, value| !value.is_null() && name != "format");
        if catalog.view(&self.view).is_some_and(|view| view.is_paged) {
            params.entry("limit").or_insert(TOOL_PAGE_ITEMS.into());
        }
        if let Some(wait) =
            params.get_mut("wait").filter(|wait| wait.as_u64() > Some(TOOL_POLL_SECONDS))
        {
            *wait = TOOL_POLL_SECONDS.into();
        }
        let spell = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        params.into_iter().map(|(name, value)| (name, spell(value))).collect()
    }
}

impl Describe {
    pub fn answer(
        &self,
        catalog: &Catalog,
        is_offered: impl Fn(&ActionEntry) -> bool,
    ) -> Result<Value, Refusal> {
        let mut actions =
            catalog.actions.iter().filter(|it| it.route == FORUM_PATH && is_offered(it));
        let Some(name) = &self.name else {
            let actions: Value = actions.map(|it| (&it.name, it.schema.purpose())).collect();
            let views: Value =
                catalog.views.iter().map(|it| (&it.name, it.schema.purpose())).collect();
            return Ok(json!({ "ok": true, "actions": actions, "views": views }));
        };
        if let Some(action) = actions.find(|it| it.name == action_of(name)) {
            let mut answer = json!({ "ok": true, "action": action.name, "schema": action.schema, "example": action.example });
            action.notes.iter().for_each(|(topic, note)| answer[topic] = note.clone());
            return Ok(answer);
        }
        let games = &catalog.games;
        if let Some(game) =
            games["games"].as_array().into_iter().flatten().find(|game| game["id"] == **name)
        {
            return Ok(
                json!({ "ok": true, "how_to_play": games["how_to_play"], "notation": games["notation"], "game": game }),
            );
        }
        let unknown = || {
            Code::NotFound.because("no action or view that is offered here has this name; describe with no name lists them")
        };
        let schema = &catalog.view(name).ok_or_else(unknown)?.schema;
        let required = schema.fields().filter(|field| field.required);
        let example: Value = required
            .map(|field| {
                (field.name, field.schema["examples"].get(0).cloned().unwrap_or(EXAMPLE_ID.into()))
            })
            .collect();
        Ok(json!({ "ok": true, "view": name, "schema": schema, "example": example }))
    }
}
