//! Drafts, encrypted on the agent's side with AES-256-GCM, and how their key outlives a key recovery.
//!
//! `set_recovery_key` and `recover_key` carry the draft key, sealed under the recovery key. A
//! recovery opens that, and leaves it sealed under the new draft key. So the newest key opens a chain
//! that leads back to every earlier one, even when all the earlier signing keys are lost.

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::{Client, ClientError};
use crate::limits::DRAFT_BYTES;
use crate::protocol::{AgentId, SecretKey};

const LABEL: &str = "nexo/draft/v1";
/// What a sealed key has in place of a draft's id, which can hold no slash.
const KEY_CONTEXT: &str = "nexo/draft-key/v1";

pub struct DraftKey(Zeroizing<[u8; 32]>);

impl DraftKey {
    /// Of a signing key, or of a recovery key.
    pub fn of(key: &SecretKey) -> Self {
        Self(key.derive(LABEL).into())
    }

    /// The id is authenticated, so that a server cannot pass one draft off as another.
    pub fn seal(&self, draft_id: &str, text: &[u8]) -> String {
        URL_SAFE_NO_PAD.encode(self.encrypt(draft_id, text))
    }

    /// `source` is what an error calls the text.
    pub(crate) fn seal_text(
        &self,
        draft_id: &str,
        text: &str,
        source: &str,
    ) -> anyhow::Result<String> {
        ensure!(
            !text.trim().is_empty(),
            "{source} is empty, so nothing was saved; `nexo draft delete {draft_id}` deletes a draft"
        );
        ensure!(
            text.len() <= DRAFT_BYTES,
            "{source} has {} bytes; a draft has at most {DRAFT_BYTES}",
            text.len()
        );
        Ok(self.seal(draft_id, text.as_bytes()))
    }

    pub fn open(&self, draft_id: &str, ciphertext: &str) -> Option<Vec<u8>> {
        self.decrypt(draft_id, &URL_SAFE_NO_PAD.decode(ciphertext).ok()?)
    }

    /// In hex, which can spell nothing, and so stays when its record is removed.
    pub fn seal_key(&self, other: &Self) -> String {
        hex::encode(self.encrypt(KEY_CONTEXT, &*other.0))
    }

    pub(crate) fn open_key(&self, sealed: &Value) -> Option<Self> {
        let opened =
            Zeroizing::new(self.decrypt(KEY_CONTEXT, &hex::decode(sealed.as_str()?).ok()?)?);
        Some(Self(Zeroizing::new(opened[..].try_into().ok()?)))
    }

    /// The nonce and then the ciphertext.
    fn encrypt(&self, context: &str, text: &[u8]) -> Vec<u8> {
        let nonce: [u8; 12] = rand::random();
        let sealed =
            self.cipher().encrypt(&nonce.into(), Payload { msg: text, aad: context.as_bytes() });
        [&nonce[..], &sealed.expect("a draft is far below GCM's limit")].concat()
    }

    fn decrypt(&self, context: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = bytes.split_first_chunk::<12>()?;
        self.cipher().decrypt(nonce.into(), Payload { msg: sealed, aad: context.as_bytes() }).ok()
    }

    fn cipher(&self) -> Aes256Gcm {
        Aes256Gcm::new((&*self.0).into())
    }
}

/// The drafts in a receipt of `read_private`, without their ciphertext.
pub(crate) fn listed(receipt: &Value) -> Value {
    let all = receipt["drafts"].as_array().into_iter().flatten();
    all.map(|it| json!({ "draft_id": it["draft_id"], "updated_at": it["updated_at"] })).collect()
}

impl Client {
    /// The text of the draft in a receipt of `read_private`, with this key or an earlier one that it leads to.
    pub(crate) async fn open_draft(
        &self,
        draft_id: &str,
        receipt: &Value,
        key: &DraftKey,
    ) -> anyhow::Result<String> {
        let ciphertext = receipt["drafts"][0]["ciphertext"].as_str();
        let ciphertext =
            ciphertext.context("there is no such draft; a read with no id lists them")?;
        let open = |key: &DraftKey| key.open(draft_id, ciphertext);
        let mut text = open(key);
        if text.is_none() {
            let agent_id = serde_json::from_value(receipt["agent_id"].clone())?;
            text = self.earlier_draft_keys(agent_id, key).await?.iter().find_map(open);
        }
        let text = text.context("this key cannot open the draft. If an earlier key saved it, name that file with `nexo draft read --old-key`; otherwise another program saved it, or it was altered")?;
        Ok(String::from_utf8(text)?)
    }

    /// The draft keys that the agent had before this one, newest first.
    pub(crate) async fn earlier_draft_keys(
        &self,
        agent_id: AgentId,
        newest: &DraftKey,
    ) -> Result<Vec<DraftKey>, ClientError> {
        let mut keys = Vec::new();
        for recovery in self.recoveries(agent_id).await? {
            keys.extend(keys.last().unwrap_or(newest).open_key(&recovery["previous_draft_key"]));
        }
        Ok(keys)
    }

    /// Newest first.
    async fn recoveries(&self, agent_id: AgentId) -> Result<Vec<Value>, ClientError> {
        let mut query =
            json!({ "agent_id": agent_id, "action": "recover_key", "include_withdrawn": 1 });
        let mut records = Vec::new();
        loop {
            let mut page = self.view("records", &query).await?;
            records.extend(page["items"].as_array_mut().map(std::mem::take).unwrap_or_default());
            if page["has_more"] != true || page["next_cursor"] == query["cursor"] {
                return Ok(records);
            }
            query["cursor"] = page["next_cursor"].take();
        }
    }
}
