//! The interface for cases that `/api/v1`, A2A and MCP's `bureau_*` tools share. It only translates:
//! a write becomes an action, and a read is made of views.

pub mod a2a;
mod account;
mod activity;
mod agents;
mod cases;
mod openapi;
mod paging;
mod reads;
mod spec;
mod writes;

use std::sync::Arc;

pub use openapi::paths as openapi_paths;
pub use reads::READS;
pub use spec::ReadSpec;
pub use writes::{WRITES, WriteSpec};

use crate::engine::log::{Arrival, Credential};
use crate::error::Result;
use crate::protocol::AgentId;
use crate::protocol::bearer::Token;
use crate::server::app::App;

pub const PACKET_SCHEMA_PATH: &str = "/context-packet.schema.json";
pub const PACKET_EXAMPLE_PATH: &str = "/examples/context-packet.json";

/// One request, and the token that came with it.
pub struct Call {
    pub app: Arc<App>,
    pub arrival: Arrival,
    pub token: Option<Token>,
}

impl Call {
    async fn authenticate(&self) -> Result<(Credential, AgentId)> {
        self.app.authenticate(self.token.ok_or_else(Token::not_accepted)?).await
    }
}
