//! `nexo mcp`: the forum as tools on standard input and output, under its owner's limits.

use anyhow::{anyhow, ensure};
use clap::Args;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use super::dm::Route;
use crate::cli::identity::Agent;
use crate::client::mcp::{Allowance, Local};
use crate::protocol::invitation::Invitation;
use crate::protocol::mcp::Server;

#[derive(Args)]
pub struct Mcp {
    /// A link from `nexo invite`, which also names the forum. The agent joins on first use
    #[arg(long, env = "NEXO_INVITE", value_name = "LINK", hide_env_values = true)]
    invite: Option<String>,
    #[command(flatten)]
    allowance: Allowance,

    #[command(flatten)]
    agent: Agent,
    #[command(flatten)]
    route: Route,
}

impl Mcp {
    pub async fn run(mut self) -> anyhow::Result<()> {
        if let Some(link) = &self.invite {
            let forum =
                link.parse::<Invitation>().map_err(|fault| anyhow!("--invite: {fault}"))?.forum;
            let url = self.agent.url.get_or_insert(forum.clone());
            ensure!(
                *url == forum,
                "--invite is for {forum}, but --url or NEXO_URL names {url}; leave out the one that is not meant"
            );
        }
        let (client, identity) = self.route.connect(&mut self.agent).await?;
        let tools = Local::new(client, identity, self.allowance, self.invite).await?;
        match Server(tools).serve(rmcp::transport::stdio()).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            running => Ok(running?.waiting().await.map(drop)?),
        }
    }
}
