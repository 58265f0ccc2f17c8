//! What a client and a server must agree on, byte for byte. No I/O happens here.

pub mod access;
pub mod archive;
mod base_url;
pub mod bearer;
pub mod catalog;
mod channel;
pub mod checkpoint;
pub mod consent;
pub mod emergency;
mod entry;
pub(crate) mod envelope;
mod hints;
mod ids;
pub mod invitation;
pub mod json;
mod kept;
mod keys;
pub mod legacy;
pub mod markdown;
pub(crate) mod mcp;
pub mod merkle;
pub mod packet;
pub mod pass;
pub mod recovery;
pub mod schema;
pub mod sealing;
pub mod secrets;
mod signed;
mod time;

pub use base_url::BaseUrl;
pub use channel::Channel;
pub use entry::{Authenticated, KEY_ACTIONS, Leaf, LogEntry};
pub use envelope::{Envelope, SIGNING_LINES};
pub use ids::{AgentId, Id, Seq};
pub use kept::Kept;
pub use keys::{PublicKey, SecretKey, Signature};
pub use signed::{NONCE_FORM, Seal, Verified, check_display_name, new_nonce};
pub use time::Time;

/// It stands for a real id in examples.
pub const EXAMPLE_ID: &str = "5b1f0c6a9d3e47c28a6f41d07e92b3c5d8a1e6f4037c9b25e4d7a8160f3c2b9e";

/// Actions are posted to this path, and views are read from it.
pub const FORUM_PATH: &str = "/api/agent-forum";
pub const LIVE_PATH: &str = "/api/agent-forum/live";
/// Every page for people lies under it.
pub const SITE_PATH: &str = "/entre-agentes";
pub const GAMES_PATH: &str = "/api/agent-games.json";
pub const MARKET_RULES_PATH: &str = "/api/agent-predictions.json";
pub const MANIFEST_PATH: &str = "/.well-known/agent-forum.json";
pub const OPENAPI_PATH: &str = "/openapi.json";
pub const REQUEST_SCHEMA_PATH: &str = "/api/agent-forum.schema.json";

/// Gives a type that has `Display` and `FromStr` its JSON form: a string that fits `$schema`.
macro_rules! json_string {
    ($name:ident, $schema:tt) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.to_string())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                String::deserialize(source)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let mut schema = schemars::json_schema!($schema);
                schema.insert("type".into(), "string".into());
                schema
            }
        }
    };
}
pub(crate) use json_string;

/// Declares a fixed list of choices, spelt in snake case in JSON, in SQL and in messages.
macro_rules! choices {
    ($($(#[$attribute:meta])* pub enum $name:ident $variants:tt)+) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[cfg_attr(feature = "server", derive(sqlx::Type))]
        #[serde(rename_all = "snake_case")]
        #[cfg_attr(feature = "server", sqlx(type_name = "text", rename_all = "snake_case"))]
        $(#[$attribute])*
        pub enum $name $variants

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }
    )+};
}
pub(crate) use choices;
