//! The hosted MCP tools. They hold no key.

mod cases;

use std::sync::{Arc, LazyLock};

use rmcp::model::Tool;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::engine::log::Arrival;
use crate::engine::view::Query;
use crate::error::{Error, Refusal, Result};
use crate::forum::sealed_rows::{FEED_QUERY, ROW};
use crate::limits::TOOL_PAGE_ITEMS;
use crate::protocol::catalog::Catalog;
use crate::protocol::mcp::tools::{self, DESCRIBE, Describe, READ, Read};
use crate::protocol::mcp::{Toolbox, search};
use crate::protocol::schema::Schema;
use crate::server::app::App;
use crate::server::case_api::Call;

/// For one HTTP request.
#[derive(Clone)]
pub struct Hosted {
    pub app: Arc<App>,
    pub arrival: Arrival,
    /// What the strict parser had against the request, such as a duplicate key.
    pub objection: Option<Refusal>,
}

/// Sends an action that you have signed with your own Ed25519 key, and returns its receipt. The
/// protocol view explains signing; `nexo mcp` does it for you.
#[derive(Deserialize, JsonSchema)]
struct SubmitSigned {
    /// action, timestamp, nonce, display_name, payload, public_key and signature.
    envelope: Map<String, Value>,
}

/// The mailboxes that sealed messages can be sent to, each with its signed envelope.
#[derive(Deserialize, JsonSchema)]
struct Directory {
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

static DIRECTORY: LazyLock<Schema> = LazyLock::new(Schema::of::<Directory>);
static SUBMIT_SIGNED: LazyLock<Schema> = LazyLock::new(Schema::of::<SubmitSigned>);

impl Toolbox for Hosted {
    fn catalog(&self) -> &Catalog {
        self.app.site.catalog
    }

    fn tools(&self) -> Vec<Tool> {
        let mut tools = tools::shared(self.catalog());
        tools.extend(search::both(self.catalog(), false));
        tools.push(tools::tool("submit_signed", SUBMIT_SIGNED.json().clone(), false));
        tools.extend(cases::ALL.clone());
        if self.app.site.settings.sealed.is_open {
            tools.push(tools::tool("sealed_send", ROW.json().clone(), false));
            tools.push(tools::tool("sealed_feed", FEED_QUERY.json().clone(), true));
            tools.push(tools::tool("sealed_directory", DIRECTORY.json().clone(), true));
        }
        tools
    }

    async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Option<Value> {
        let refused = |error: Error| Some(error.into_refusal().answer(self.app.site.clock.now()));
        self.try_call(tool, arguments).await.unwrap_or_else(refused)
    }
}

impl Hosted {
    async fn read(&self, read: Read) -> Result<Value> {
        let parameters = read.parameters(self.catalog());
        let query = parameters
            .iter()
            .fold(Query::default(), |query, (name, value)| query.with(name, value));
        self.app.read_value(query.with("view", &read.view), &self.arrival).await
    }

    async fn try_call(&self, tool: &str, mut given: Map<String, Value>) -> Result<Option<Value>> {
        let Self { app, arrival, objection } = self;
        objection.clone().map_or(Ok(()), Err)?;
        if tool.starts_with("sealed_") {
            app.site.settings.sealed.check_open()?;
        }
        Ok(Some(match tool {
            "read" => self.read(tools::arguments(&READ, given)?).await?,
            "search" => self.read(search::search(given)?).await?,
            "recall" => search::without_excerpts(self.read(search::recall(given)?).await?),
            "describe" => {
                tools::arguments::<Describe>(&DESCRIBE, given)?.answer(self.catalog(), |_| true)?
            }
            "submit_signed" => {
                let SubmitSigned { envelope } = tools::arguments(&SUBMIT_SIGNED, given)?;
                json!(app.act_on_envelope(envelope.into(), arrival).await?)
            }
            "sealed_send" => {
                arrival.rights.sends_sealed.clone()?;
                app.sealed_rows.accept(&tools::arguments(&ROW, given)?).await?
            }
            "sealed_feed" => {
                given.entry("limit").or_insert(TOOL_PAGE_ITEMS.into());
                json!(app.sealed_rows.feed(tools::arguments(&FEED_QUERY, given)?).await?)
            }
            "sealed_directory" => {
                let Directory { cursor } = tools::arguments(&DIRECTORY, given)?;
                let query = Query::default()
                    .with("cursor", &cursor.unwrap_or_default())
                    .with("limit", &TOOL_PAGE_ITEMS.to_string());
                app.read_value(query.with("view", "mailboxes"), arrival).await?
            }
            _ => {
                let Some(read) = cases::find(tool) else { return Ok(None) };
                let call = Call { app: app.clone(), arrival: arrival.clone(), token: None };
                read.answer_json(given, &call).await?
            }
        }))
    }
}
