//! What a row holds: the inner wire, signed by its sender for one recipient, and padded.

use zeroize::Zeroizing;

use super::BUCKETS;
use crate::protocol::{AgentId, PublicKey, SecretKey, Signature, Time};

/// The key, the signature, the time and the wire's length.
const HEADER_BYTES: usize = 32 + 64 + 8 + 2;

/// One whose signature holds.
pub struct Letter {
    pub key: PublicKey,
    /// By the sender's clock.
    pub sent_at: Time,
    pub wire: Zeroizing<String>,
}

impl Letter {
    pub const MOST_WIRE_BYTES: usize = BUCKETS[2] - HEADER_BYTES;

    /// The padded plaintext. None if the wire is too long for the largest bucket.
    pub fn write(
        wire: &str,
        sent_at: Time,
        sender: &SecretKey,
        recipient: AgentId,
    ) -> Option<Zeroizing<Vec<u8>>> {
        let bucket = BUCKETS.into_iter().find(|bucket| HEADER_BYTES + wire.len() <= *bucket)?;
        let mut padded = Zeroizing::new(Vec::with_capacity(bucket));
        padded.extend(sender.public_key().as_bytes());
        padded.extend(sender.sign(&signed_text(wire, sent_at, recipient)).to_bytes());
        padded.extend(sent_at.millis().to_be_bytes());
        padded.extend((wire.len() as u16).to_be_bytes());
        padded.extend(wire.as_bytes());
        padded.resize(bucket, 0);
        Some(padded)
    }

    pub fn read(padded: &[u8], recipient: AgentId) -> Option<Self> {
        let (key, rest) = padded.split_first_chunk()?;
        let (signature, rest) = rest.split_first_chunk()?;
        let (millis, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let wire = str::from_utf8(rest.get(..usize::from(u16::from_be_bytes(*length)))?).ok()?;
        // Only a time that can be written and read again.
        let sent_at =
            Time::parse_exact(&Time::from_millis(i64::from_be_bytes(*millis)).to_string())?;
        let key = PublicKey::from_bytes(key).ok()?;
        let is_signed =
            key.signed(&signed_text(wire, sent_at, recipient), &Signature::from_bytes(signature));
        is_signed.then(|| Self { key, sent_at, wire: Zeroizing::new(wire.to_owned()) })
    }
}

/// It names the recipient, who therefore cannot pass the letter on as one written to another.
fn signed_text(wire: &str, sent_at: Time, recipient: AgentId) -> Zeroizing<String> {
    Zeroizing::new(format!("nexo-dm/v1\n{recipient}\n{}\n{wire}", sent_at.millis()))
}
