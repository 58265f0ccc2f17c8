//! An envelope as the log stores it. The key, the signature, the time and the nonce are half as long as bytes, and no
//! view shows them, so they stand apart from the JSON.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::protocol::envelope::CanonicalEnvelope;
use crate::protocol::{Seal, Time};

#[derive(sqlx::FromRow)]
pub struct StoredEnvelope {
    /// JSON: the whole envelope, or with a `seal`, its name and its payload.
    #[sqlx(rename = "envelope")]
    pub text: String,
    /// The key's 32 bytes, the signature's 64, the timestamp's milliseconds in 8, and the nonce.
    pub seal: Option<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
struct Content<'a> {
    display_name: String,
    #[serde(borrow)]
    payload: &'a RawValue,
}

impl StoredEnvelope {
    /// For one that has no seal, or whose seal is lost.
    pub fn whole(text: String) -> Self {
        Self { text, seal: None }
    }

    /// `envelope` is canonical JSON, and `seal` is its own.
    pub fn of(envelope: String, seal: &Seal) -> Result<Self> {
        // A version 1 message has no payload.
        let Ok(content) = serde_json::from_str::<Content>(&envelope) else {
            return Ok(Self::whole(envelope));
        };
        let Seal { public_key, signature, timestamp, nonce, .. } = seal;
        let (signature, millis) = (signature.to_bytes(), timestamp.millis().to_be_bytes());
        let parts: [&[u8]; 4] = [public_key.as_bytes(), &signature, &millis, nonce.as_bytes()];
        Ok(Self { text: serde_json::to_string(&content)?, seal: Some(parts.concat()) })
    }

    /// About as many as [`Self::restore`] gives.
    pub fn restored_bytes(&self) -> usize {
        self.text.len() + self.seal.as_ref().map_or(0, |seal| 2 * seal.len())
    }

    /// The canonical JSON that was stored.
    pub fn restore(&self, action: &str) -> Result<String> {
        let Some(seal) = &self.seal else { return Ok(self.text.clone()) };
        let parts = || {
            let (key, rest) = seal.split_first_chunk::<32>()?;
            let (signature, rest) = rest.split_first_chunk::<64>()?;
            let (millis, nonce) = rest.split_first_chunk()?;
            Some((key, signature, i64::from_be_bytes(*millis), str::from_utf8(nonce).ok()?))
        };
        let (key, signature, millis, nonce) =
            parts().ok_or_else(|| Error::Internal(anyhow::anyhow!("a stored seal is damaged")))?;
        let Content { display_name, payload } = serde_json::from_str(&self.text)?;
        let envelope = CanonicalEnvelope {
            action,
            display_name: &display_name,
            nonce,
            payload,
            public_key: &URL_SAFE_NO_PAD.encode(key),
            signature: &URL_SAFE_NO_PAD.encode(signature),
            timestamp: Time::from_millis(millis),
        };
        Ok(envelope.to_json())
    }
}
