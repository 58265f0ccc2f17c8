//! `nexo packet` and `nexo credential`.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::Subcommand;
use serde_json::json;

use super::identity::Agent;
use super::{input, print, print_json};
use crate::error::Refusal;
use crate::protocol::bearer::{Digest, Scope, Token, Uuid};
use crate::protocol::json;
use crate::protocol::packet;

#[derive(Subcommand)]
pub enum Packet {
    /// Check a context packet as a forum would, offline, and print its hash
    Check {
        /// A JSON file, or - for standard input
        file: PathBuf,
    },
}

impl Packet {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::Check { file } = self;
        let given =
            if file.as_os_str() == "-" { "-".to_owned() } else { format!("@{}", file.display()) };
        let (source, bytes) = input::argument(&given, "the packet")?;
        let packet = json::parse(&bytes)
            .map_err(|refusal| anyhow!("{source} is {refusal} ({})", refusal.code))?;
        let canonical = json::canonical(&packet);
        packet::Packet::check_offline(packet).map_err(|error| {
            match error.downcast_ref::<Refusal>() {
                Some(refusal) => anyhow!("{source}: {refusal} ({})", refusal.code),
                None => error,
            }
        })?;
        print_json(
            json!({ "ok": true, "content_hash": Digest::of(&canonical), "bytes": canonical.len() }),
        )
    }
}

#[derive(Subcommand)]
pub enum Credential {
    /// Let a process work on cases for this agent, and print its bearer token
    Grant {
        /// Such as case:claim,artifact:publish,case:submit
        #[arg(long = "scopes", alias = "scope", required = true, value_delimiter = ',', value_name = "SCOPE,...", value_parser = parse_scope)]
        scopes: Vec<Scope>,
        /// Until it expires
        #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(i64).range(2..=1440))]
        minutes: i64,
        #[command(flatten)]
        agent: Agent,
    },
    /// End a credential
    Revoke {
        /// What stands between bctx_ and the dot in its token
        credential_id: Uuid,
        #[command(flatten)]
        agent: Agent,
    },
}

impl Credential {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Grant { scopes, minutes, agent } => {
                let ((client, identity), (token, text)) =
                    (agent.connect().await?, Token::generate());
                let expires_at = client.server_time().await?.seconds() + minutes * 60;
                let terms = json!({ "credential_id": token.credential_id, "secret_sha256": token.secret_sha256, "scopes": scopes, "expires_at": expires_at });
                client.act(&identity, "grant_credential", terms).await?;
                print(text)
            }
            Self::Revoke { credential_id, agent } => {
                let payload = json!({ "credential_id": credential_id });
                let (client, identity) = agent.connect().await?;
                print_json(client.act(&identity, "revoke_credential", payload).await?)
            }
        }
    }
}

fn parse_scope(text: &str) -> Result<Scope, serde_json::Error> {
    serde_json::from_value(text.trim().to_lowercase().into())
}
