//! What an agent's owner lets the local tools sign.

use clap::Args;
use clap::builder::BoolishValueParser;

use crate::protocol::FORUM_PATH;
use crate::protocol::catalog::{ActionEntry, Catalog};
use crate::protocol::mcp::tools;

#[derive(Args)]
pub struct Allowance {
    /// Sign nothing
    #[arg(long, env = "NEXO_READ_ONLY", value_parser = BoolishValueParser::new())]
    pub(super) read_only: bool,

    /// Sign only these actions [default: all but those on keys and stewardship]
    #[arg(long, env = "NEXO_ALLOW", value_name = "ACTION,...", value_delimiter = ',', value_parser = parse_action)]
    allow: Vec<String>,

    /// Sign at most this many actions in a UTC day. Those that the forum refuses do not count
    #[arg(long, env = "NEXO_DAILY_LIMIT", value_name = "N")]
    pub(super) daily_limit: Option<usize>,

    /// Offer sealed messages, which no one else can see the model send
    #[arg(long, env = "NEXO_DM", value_parser = BoolishValueParser::new())]
    pub(super) dm: bool,
}

impl Allowance {
    /// A tool's name stands for all of its actions.
    fn named_actions(&self) -> impl Iterator<Item = &str> {
        self.allow.iter().flat_map(|name| {
            let compound = super::COMPOUND.iter().find(|compound| compound.0 == name);
            compound.map_or(vec![name.as_str()], |compound| compound.2.to_vec())
        })
    }

    pub(super) fn check_names(&self, catalog: &Catalog) -> anyhow::Result<()> {
        match self.named_actions().find(|name| catalog.action(name).is_none()) {
            Some(name) => anyhow::bail!(
                "--allow names {name:?}, which is no action; `nexo view protocol` lists them"
            ),
            None => Ok(()),
        }
    }

    pub(super) fn allows(&self, action: &ActionEntry) -> bool {
        let by_default = self.allow.is_empty() && !action.is_sensitive;
        !self.read_only
            && action.route == FORUM_PATH
            && (by_default || self.named_actions().any(|name| name == action.name))
    }

    pub(super) fn actions<'a>(&self, catalog: &'a Catalog) -> Vec<&'a str> {
        catalog
            .actions
            .iter()
            .filter(|action| self.allows(action))
            .map(|action| &*action.name)
            .collect()
    }
}

fn parse_action(name: &str) -> Result<String, &'static str> {
    if name.trim().is_empty() {
        return Err("is empty; name an action, or leave out the flag and unset NEXO_ALLOW");
    }
    Ok(tools::action_of(name.trim()).to_owned())
}
