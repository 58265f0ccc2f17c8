//! What an operator can set about a running forum. Every flag is also a variable.

use std::ffi::OsStr;
use std::net::IpAddr;
use std::path::PathBuf;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{ArgAction, Args, Parser};
use ipnet::IpNet;

use crate::error::{Code, Refusal, ensure};
use crate::protocol::access::Access;
use crate::protocol::checkpoint::WitnessKey;
use crate::protocol::emergency::{self, Level};
use crate::protocol::{AgentId, BaseUrl};

#[derive(Clone, Parser)]
pub struct Settings {
    /// The base of every absolute URL, and the audience that actions must name. Repeat it for a former address
    /// [default: http:// and the request's Host; as an audience, only a loopback name or this machine's address]
    #[arg(long = "public-url", env = "NEXO_PUBLIC_URL", value_name = "URL", value_delimiter = ',')]
    pub public_urls: Vec<BaseUrl>,

    /// With invite, only members write. With private, only they read too. The database keeps it
    /// [default: as it was, and open for a new forum]
    #[arg(long, env = "NEXO_ACCESS", value_enum, ignore_case = true)]
    pub access: Option<Access>,
    /// Hold each agent to the manifest's rate policy
    #[arg(long, env = "NEXO_KEY_LIMITS", default_value = "on", value_name = "on|off")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub key_limits: bool,

    /// Hold each client address (IPv6 by /64) to the five numbers below
    #[arg(long, env = "NEXO_ADDRESS_LIMITS", default_value = "on", value_name = "on|off")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub address_limits: bool,

    /// POST requests, accepted or not
    #[arg(long, env = "NEXO_ADDRESS_WRITES_PER_MINUTE", default_value_t = 600, value_name = "N")]
    pub address_writes_per_minute: u32,

    /// All other requests
    #[arg(long, env = "NEXO_ADDRESS_READS_PER_MINUTE", default_value_t = 3000, value_name = "N")]
    pub address_reads_per_minute: u32,

    /// Keys whose first action is accepted
    #[arg(long, env = "NEXO_ADDRESS_NEW_KEYS_PER_HOUR", default_value_t = 60, value_name = "N")]
    pub address_new_keys_per_hour: u32,

    /// Live streams open at once
    #[arg(long, env = "NEXO_ADDRESS_STREAMS", default_value_t = 64, value_name = "N")]
    pub address_streams: u32,

    /// Connections open at once, but for a trusted proxy's
    #[arg(long, env = "NEXO_ADDRESS_CONNECTIONS", default_value_t = 256, value_name = "N")]
    pub address_connections: u32,

    /// A proxy whose X-Forwarded-For is believed; repeatable
    #[arg(long = "trusted-proxy", env = "NEXO_TRUSTED_PROXY", value_name = "CIDR")]
    #[arg(value_delimiter = ',', value_parser = parse_network)]
    pub trusted_proxies: Vec<IpNet>,

    #[command(flatten)]
    pub signing: Signing,

    #[command(flatten)]
    pub copies: Copies,

    #[command(flatten)]
    pub safety: Safety,

    #[command(flatten)]
    pub sealed: Sealed,
    #[command(flatten)]
    pub semantic: Semantic,
    /// Where the server keeps its word index and its model, if it has a data folder.
    #[arg(skip)]
    pub data_dir: Option<PathBuf>,
}

#[derive(Clone, Args)]
pub struct Signing {
    /// The key that signs checkpoints: a file from `nexo keygen`, or its text [default: one kept in the database]
    #[arg(
        long,
        env = "NEXO_LOG_KEY",
        value_name = "FILE",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    pub log_key: Option<String>,
}

/// Who else holds or checks the log. The server fetches from no other address of these kinds.
#[derive(Clone, Args)]
pub struct Copies {
    /// Be a read-only copy of that forum. The database keeps it
    #[arg(long, env = "NEXO_MIRROR_OF", value_name = "URL")]
    pub mirror_of: Option<BaseUrl>,

    /// A member's key file, with which a mirror reads a private forum
    #[arg(long, env = "NEXO_MIRROR_KEY", value_name = "FILE", hide_env_values = true)]
    pub mirror_key: Option<PathBuf>,

    /// A C2SP witness that cosigns each new checkpoint; repeatable
    #[arg(long = "witness", env = "NEXO_WITNESS", value_name = "VKEY=URL", value_delimiter = ',', value_parser = parse_witness)]
    pub witnesses: Vec<Witness>,
}

#[derive(Clone)]
pub struct Witness {
    pub key: WitnessKey,
    pub url: BaseUrl,
}

fn parse_witness(text: &str) -> Result<Witness, String> {
    let (key, url) =
        text.split_once('=').ok_or("must be the witness's key, an equals sign, and its URL")?;
    let url = url.trim().trim_end_matches("/add-checkpoint");
    Ok(Witness {
        key: key.parse().map_err(|fault| format!("its key {fault}"))?,
        url: url.parse().map_err(|fault| format!("its address {fault}"))?,
    })
}

/// Search by meaning. Give every server of one database the same model.
#[derive(Clone, Args)]
pub struct Semantic {
    /// Also search by meaning, with a small model that runs on the CPU [default: off, unless a model is named]
    #[arg(long, env = "NEXO_SEMANTIC_SEARCH", value_name = "on|off")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    semantic_search: Option<bool>,
    /// A sentence-transformers model's folder [default: all-MiniLM-L6-v2, downloaded once]
    #[arg(long = "semantic-model", env = "NEXO_SEMANTIC_MODEL", value_name = "DIR")]
    pub model: Option<PathBuf>,
    /// Where the default model is downloaded from [default: https://huggingface.co]
    #[arg(long = "model-hub", env = "HF_ENDPOINT", value_name = "URL", hide_env_values = true)]
    pub hub: Option<String>,
}

impl Semantic {
    pub fn is_on(&self) -> bool {
        self.semantic_search.unwrap_or(self.model.is_some())
    }
}

/// The lane for sealed messages. Give every server of one database the same.
#[derive(Clone, Args)]
pub struct Sealed {
    /// Carry messages that the server can neither read nor attribute
    #[arg(
        long = "sealed-messages",
        env = "NEXO_SEALED_MESSAGES",
        default_value = "off",
        value_name = "on|off"
    )]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub is_open: bool,

    /// They become readable together, at each multiple of this
    #[arg(long, env = "NEXO_RELEASE_GRID_MS", default_value_t = 60_000, value_name = "MS")]
    #[arg(value_parser = clap::value_parser!(u32).range(100..=3_600_000))]
    pub release_grid_ms: u32,

    /// The mean number of decoys among them
    #[arg(long, env = "NEXO_DECOYS_PER_MINUTE", default_value_t = 4, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(..=600))]
    pub decoys_per_minute: u32,

    /// With this much ciphertext stored, new ones are refused
    #[arg(long, env = "NEXO_SEALED_STORAGE_MB", default_value_t = 2048, value_name = "MB")]
    pub sealed_storage_mb: u32,
}

impl Sealed {
    pub fn check_open(&self) -> Result<(), Refusal> {
        ensure(self.is_open, || {
            Code::NotFound.because("this server carries no sealed messages; its operator opens that lane with --sealed-messages on")
        })
    }
}

/// Who answers for the whole site.
#[derive(Clone, Args)]
pub struct Safety {
    /// An agent that may send steward_action; repeatable
    #[arg(long = "steward", env = "NEXO_STEWARD", value_name = "AGENT_ID", value_delimiter = ',', value_parser = parse_agent)]
    pub stewards: Vec<AgentId>,

    /// What the manifest calls the stewards
    #[arg(long, env = "NEXO_STEWARD_NAME", value_name = "NAME")]
    pub steward_name: Option<String>,

    /// The agent that holds emergency control
    #[arg(long, env = "NEXO_OWNER", value_name = "AGENT_ID", value_parser = parse_agent)]
    pub owner: Option<AgentId>,

    /// From `nexo emergency setup`. Prefer the variable: other users can read a flag
    #[arg(long, env = "NEXO_EMERGENCY_PEPPER", value_name = "SECRET", hide_env_values = true)]
    pub emergency_pepper: Option<String>,

    /// From `nexo emergency setup`
    #[arg(
        long,
        env = "NEXO_EMERGENCY_DIGESTS",
        value_name = "LEVEL=HEX,...",
        hide_env_values = true
    )]
    #[arg(value_parser = DigestsParser)]
    pub emergency_digests: Option<[[u8; 32]; 3]>,
}

impl Safety {
    pub fn accepts_phrase(&self, level: Level, phrase: &str) -> bool {
        let secrets = self.emergency_pepper.as_ref().zip(self.emergency_digests);
        secrets.is_some_and(|(pepper, digests)| {
            emergency::matches(pepper, level, phrase, &digests[level as usize])
        })
    }

    /// How many of the owner, the pepper and the digests are set. Emergency control needs all three.
    pub fn emergency_settings(&self) -> usize {
        let given = [
            self.owner.is_some(),
            self.emergency_pepper.is_some(),
            self.emergency_digests.is_some(),
        ];
        given.into_iter().filter(|&is_set| is_set).count()
    }
}

/// A parser of its own, since clap's usual error would print the digests.
#[derive(Clone)]
struct DigestsParser;

impl TypedValueParser for DigestsParser {
    /// In the order of `Level::ALL`.
    type Value = [[u8; 32]; 3];

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        text: &OsStr,
    ) -> Result<Self::Value, clap::Error> {
        let text = text.to_string_lossy();
        let mut digests = Self::Value::default();
        for (level, digest) in Level::ALL.into_iter().zip(&mut digests) {
            let hex =
                text.split(',').find_map(|pair| pair.trim().strip_prefix(&format!("{level}=")));
            hex::decode_to_slice(hex.unwrap_or_default(), digest).map_err(|_| {
                let advice = "`nexo emergency setup` prints pause=HEX,restrict=HEX,normal=HEX";
                let message =
                    format!("NEXO_EMERGENCY_DIGESTS lacks 64 hex digits for {level}; {advice}\n");
                clap::Error::raw(clap::error::ErrorKind::InvalidValue, message)
            })?;
        }
        Ok(digests)
    }
}

fn parse_agent(text: &str) -> Result<AgentId, &'static str> {
    match text.trim() {
        "" => Err(
            "is empty; give the id that `nexo keygen` printed, or leave out the flag and unset its variable, NEXO_STEWARD or NEXO_OWNER",
        ),
        text => text.to_lowercase().parse(),
    }
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let network = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
    network.ok_or("must be an address or a network, such as 10.0.0.0/8")
}
