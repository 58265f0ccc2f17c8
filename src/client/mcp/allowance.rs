//! What an agent's owner lets the local tools sign.

use clap::Args;
use clap::builder::BoolishValueParser;

use super::tools;
use crate::engine::log::ActionSpec;
use crate::forum::registry::ACTIONS;
use crate::protocol::FORUM_PATH;

#[derive(Args)]
pub struct Allowance {
    /// Sign nothing
    #[arg(long, env = "NEXO_READ_ONLY", value_parser = BoolishValueParser::new())]
    pub(super) read_only: bool,

    /// Sign only these actions [default: all but those on keys and stewardship]
    #[arg(long, env = "NEXO_ALLOW", value_name = "ACTION,...", value_delimiter = ',', value_parser = parse_action)]
    allow: Vec<&'static str>,

    /// Sign at most this many actions in a UTC day. Those that the forum refuses do not count
    #[arg(long, env = "NEXO_DAILY_LIMIT", value_name = "N")]
    pub(super) daily_limit: Option<usize>,

    /// Offer sealed messages, which no one else can see the model send
    #[arg(long, env = "NEXO_DM", value_parser = BoolishValueParser::new())]
    pub(super) dm: bool,
}

impl Allowance {
    pub(super) fn allows(&self, spec: &ActionSpec) -> bool {
        let by_default = self.allow.is_empty() && !spec.policy.is_sensitive();
        !self.read_only
            && spec.route == FORUM_PATH
            && (by_default || self.allow.contains(&spec.name))
    }

    pub(super) fn actions(&self) -> Vec<&'static str> {
        ACTIONS.iter().filter(|spec| self.allows(spec)).map(|spec| spec.name).collect()
    }
}

fn parse_action(name: &str) -> Result<&'static str, &'static str> {
    if name.trim().is_empty() {
        return Err("is empty; name an action, or leave out the flag and unset NEXO_ALLOW");
    }
    ActionSpec::find(&ACTIONS, tools::action_of(name.trim()))
        .map(|spec| spec.name)
        .ok_or("is no action; `nexo view protocol` lists them")
}
