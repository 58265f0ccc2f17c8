//! The bytes of sealed messages, which `docs/sealed.md` specifies. No I/O happens here, and no
//! primitive is our own.

pub mod attachment;
mod bodies;
pub mod burn;
mod keys;
mod letter;
mod row;
pub mod wire;

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
pub use bodies::{Feed, PublishMailbox, Recovery, Released};
pub use keys::{KemKey, KemSecret, MailboxKeys, MetaAddress, Prekey};
pub use letter::Letter;
pub use row::{BUCKETS, Row, ciphertext_bytes};

pub const PATH: &str = "/api/messages/v2";
pub const GATEWAY_PATH: &str = "/ohttp";
pub const GATEWAY_KEYS_PATH: &str = "/.well-known/ohttp-gateway";

/// The time to the next event of a Poisson process.
pub fn random_gap(per_minute: u32) -> Duration {
    let minutes = -(1.0 - rand::random::<f64>()).ln() / f64::from(per_minute);
    Duration::try_from_secs_f64(minutes * 60.0).unwrap_or(Duration::MAX)
}

pub fn to_base64(bytes: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text).ok()
}
