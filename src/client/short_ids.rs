//! Models and people shorten ids. A signature covers the whole one, so it is looked up first.

use serde_json::Value;

use super::{Client, ClientError};
use crate::error::Code;
use crate::protocol::catalog::Catalog;
use crate::protocol::mcp::tools::Read;
use crate::protocol::schema::{IdKind, Schema};

impl Client {
    /// A view, whose parameters may hold shortened ids.
    pub(crate) async fn read(&self, mut read: Read, catalog: &Catalog) -> anyhow::Result<Value> {
        if let Some(spec) = catalog.view(&read.view) {
            let mut params = Value::Object(read.params);
            self.complete_ids(&spec.schema, &mut params).await?;
            read.params = serde_json::from_value(params)?;
        }
        Ok(self.view(&read.view, &read.parameters(catalog)).await?)
    }

    /// Makes whole each id in `fields`, which are a payload or a view's parameters.
    pub(crate) async fn complete_ids(
        &self,
        schema: &Schema,
        fields: &mut Value,
    ) -> anyhow::Result<()> {
        for (field, kind, id) in schema.ids(fields) {
            let prefix = id.trim().trim_end_matches(['…', '.']).to_lowercase();
            if !(6..=64).contains(&prefix.len())
                || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit())
            {
                continue;
            }
            if prefix.len() == 64 {
                *id = prefix;
                continue;
            }
            let (list, noun) = match kind {
                IdKind::Agent => ("agent_ids", "agent"),
                IdKind::Record => ("record_ids", "record"),
            };
            let found = self.view("lookup", &[("prefix", &prefix)]).await?["item"][list].take();
            let refusal = match &serde_json::from_value::<Vec<String>>(found)?[..] {
                [whole] => {
                    whole.clone_into(id);
                    continue;
                }
                [] => Code::NotFound.because(format!("{field} is the start of no {noun}'s id")),
                several => Code::InvalidPayload
                    .because(format!("{field} is ambiguous; give one of {}", several.join(", "))),
            };
            return Err(ClientError::Refused(refusal.at(&field).answer(self.now())).into());
        }
        Ok(())
    }
}
