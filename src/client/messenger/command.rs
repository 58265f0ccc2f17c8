//! What an agent can ask of its messenger, from a shell or as a tool.

use bytes::Bytes;
use clap::{Args, Subcommand};
use serde::Deserialize;

use crate::protocol::AgentId;

#[derive(Subcommand, Deserialize)]
#[serde(tag = "operation", rename_all = "snake_case")]
pub enum Command {
    /// Publish this agent's mailbox
    Publish {
        /// Also this many one-time keys, for forward secrecy, in place of the last batch
        #[arg(long, default_value_t = 0, value_name = "N")]
        #[serde(default)]
        prekeys: usize,
    },
    /// Scan the feed, and print the messages that are new or have changed
    Read {
        /// Print all of this thread instead
        thread: Option<String>,
        /// Print every message
        #[arg(long)]
        #[serde(default)]
        all: bool,
    },
    /// Send a message
    Send {
        /// An agent's full id, or a group's thread
        to: String,
        #[command(flatten)]
        #[serde(flatten)]
        composition: Composition,
    },
    /// Answer a message, in its thread
    Reply {
        cid: String,
        #[command(flatten)]
        #[serde(flatten)]
        composition: Composition,
    },
    /// Start a group with its first message, or add members to one
    Group {
        /// A new group's name, or an existing one's thread
        name: String,
        /// Agents' full ids
        #[arg(long, required = true, value_delimiter = ',', value_name = "AGENT_ID,...")]
        members: Vec<AgentId>,
        #[command(flatten)]
        #[serde(flatten)]
        composition: Composition,
    },
    /// React to a message
    React {
        cid: String,
        emoji: String,
        /// Take the reaction back
        #[arg(long)]
        #[serde(default)]
        undo: bool,
    },
    /// Replace the text of one of this agent's messages
    Edit { cid: String, text: String },
    /// Delete one of this agent's messages, here and for its recipients
    Delete { cid: String },
    /// Send again what is pending or has failed
    Retry,
    /// Send one row that no one can open
    #[command(skip)]
    Cover,
    /// Print a link that holds a secret and its key, and that no server ever sees
    Burn {
        /// The secret, @FILE, or - for standard input
        #[arg(default_value = "-")]
        text: String,
    },
    /// Print the secret in a burn link, once
    Open { link: String },
}

#[derive(Args, Deserialize, Default)]
pub struct Composition {
    /// The text, @FILE, or - for standard input
    pub text: String,
    /// Have each recipient delete it this long after receiving it
    #[arg(long = "disappear", value_name = "SECONDS")]
    pub disappear_seconds: Option<u32>,
    /// Seal it to a one-time key. Fetching that shows the server whom it is for, so use a relay too
    #[arg(long)]
    #[serde(default)]
    pub forward_secret: bool,
    /// A file of up to 1 MiB
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub attach: Option<std::path::PathBuf>,
    /// The attachment's name and content. A tool gives these, and can name no file.
    #[arg(skip)]
    #[serde(skip)]
    pub file: Option<(String, Bytes)>,
}

impl Command {
    pub fn composition(&mut self) -> Option<&mut Composition> {
        match self {
            Self::Send { composition, .. }
            | Self::Reply { composition, .. }
            | Self::Group { composition, .. } => Some(composition),
            _ => None,
        }
    }

    /// Whether anything leaves the machine but requests to read.
    pub fn writes(&self) -> bool {
        !matches!(self, Self::Read { .. } | Self::Burn { .. } | Self::Open { .. })
    }
}
