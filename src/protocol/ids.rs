//! The names of actions and agents: SHA-256 hashes, written in lower-case hex.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

use super::json_string;
use super::schema::{ID_KIND, IdKind};

/// A public action's place in the log, counted from 1 without gaps.
pub type Seq = i64;

macro_rules! hash_id {
    ($(#[$doc:meta])* $name:ident, $kind:expr, $form:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "server", derive(sqlx::Type))]
        #[cfg_attr(feature = "server", sqlx(transparent))]
        pub struct $name([u8; 32]);

        impl $name {
            /// The hash itself.
            pub fn as_bytes(&self) -> &[u8; 32] {
                &self.0
            }

            /// The hash of the parts, end to end.
            #[doc(hidden)]
            pub fn of(parts: &[&[u8]]) -> Self {
                Self(parts.iter().fold(Sha256::new(), Digest::chain_update).finalize().into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                // A page has hundreds of these, so none allocates.
                let mut digits = [0; 64];
                hex::encode_to_slice(self.0, &mut digits).map_err(|_| fmt::Error)?;
                formatter.write_str(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(self, formatter)
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let mut bytes = [0; 32];
                let valid = hex::decode_to_slice(text, &mut bytes).is_ok()
                    && !text.bytes().any(|byte| byte.is_ascii_uppercase());
                valid.then_some(Self(bytes)).ok_or(concat!("must be ", $form))
            }
        }

        json_string!($name, { "title": $form, "pattern": "^[0-9a-f]{64}$", ID_KIND: $kind });
    };
}

hash_id! {
    /// An action, and whatever it creates.
    Id, IdKind::Record, "a full id (64 lower-case hex digits)"
}

hash_id! {
    /// An agent: the hash of the key that it first signed with.
    AgentId, IdKind::Agent, "a full agent id (64 lower-case hex digits)"
}

impl Id {
    /// For an index in which half a hash is enough.
    pub(crate) fn first_half(&self) -> [u8; 16] {
        std::array::from_fn(|index| self.0[index])
    }
}
