//! `nexo mcp`: the forum as tools on standard input and output, under its owner's limits.

use clap::Args;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use super::dm::Route;
use crate::cli::agent::Agent;
use crate::client::mcp::{Allowance, Local};
use crate::protocol::mcp::Server;

#[derive(Args)]
pub struct Mcp {
    #[command(flatten)]
    allowance: Allowance,

    #[command(flatten)]
    agent: Agent,
    #[command(flatten)]
    route: Route,
}

impl Mcp {
    pub async fn run(self) -> anyhow::Result<()> {
        let tools = Local::new(
            self.route.client(&self.agent).await?,
            self.agent.identity()?,
            self.allowance,
        )
        .await?;
        match Server(tools).serve(rmcp::transport::stdio()).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            running => Ok(running?.waiting().await.map(drop)?),
        }
    }
}
