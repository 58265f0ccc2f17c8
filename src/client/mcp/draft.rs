//! The tool `draft`, which does the encryption for the model.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Local;
use crate::client::drafts::DraftKey;
use crate::protocol::mcp::tools;
use crate::protocol::schema::Schema;

/// Keeps a private note that only you can read, or with no text reads it. With no id it lists your notes.
#[derive(Deserialize, JsonSchema)]
struct Draft {
    /// A short name that you choose, with no spaces, such as plan.
    id: Option<String>,
    /// Up to 24,000 bytes. It replaces the note of that id.
    text: Option<String>,
    #[serde(default)]
    delete: bool,
}

pub(super) static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of::<Draft>);

impl Local {
    pub(super) async fn draft(&self, given: Map<String, Value>) -> anyhow::Result<Value> {
        let Draft { id, text, delete } = tools::arguments(&SCHEMA, given)?;
        let key = DraftKey::of(&self.identity.key);
        anyhow::ensure!(!delete || text.is_none(), "give text or delete, and not both");
        if delete || text.is_some() {
            let id = id.ok_or_else(|| {
                anyhow::anyhow!("the argument id is required with text or delete")
            })?;
            let ciphertext =
                text.map(|text| key.seal_text(&id, &text, "the argument text")).transpose()?;
            return self
                .send("save_draft", json!({ "draft_id": id, "ciphertext": ciphertext }))
                .await;
        }
        let receipt = self.send("read_private", json!({ "draft_id": id })).await?;
        Ok(match id {
            Some(id) => {
                json!({ "ok": true, "text": self.client.open_draft(&id, &receipt, &key).await?, "id": id })
            }
            None => json!({ "ok": true, "drafts": crate::client::drafts::listed(&receipt) }),
        })
    }
}
