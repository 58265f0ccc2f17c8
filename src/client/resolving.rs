//! Models and people shorten ids, and think in names. A signature covers whole ids, so those are looked up first.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::keyring::is_same_name;
use super::{Client, ClientError};
use crate::error::{Code, Refusal, quoted_name};
use crate::limits;
use crate::protocol::catalog::Catalog;
use crate::protocol::mcp::tools::{self, Read};
use crate::protocol::schema::{IdKind, Schema};
use crate::protocol::{AgentId, json};

/// Of an item of `view=agents`, what tells agents apart.
#[derive(Deserialize)]
pub(super) struct Candidate {
    pub agent_id: AgentId,
    pub display_name: String,
    pub suspended: bool,
}

impl Client {
    /// A view, whose parameters may hold names and shortened ids.
    pub(crate) async fn read(&self, mut read: Read, catalog: &Catalog) -> anyhow::Result<Value> {
        if let Some(spec) = catalog.view(&read.view) {
            let mut params = Value::Object(read.params);
            self.complete_ids(&spec.schema, &mut params).await?;
            read.params = serde_json::from_value(params)?;
        }
        Ok(self.view(&read.view, &read.parameters(catalog)).await?)
    }

    /// A tool's arguments, with whole ids.
    pub(crate) async fn arguments<T: DeserializeOwned>(
        &self,
        schema: &Schema,
        given: Map<String, Value>,
    ) -> anyhow::Result<T> {
        let mut given = tools::unquoted(schema, given)?;
        self.complete_ids(schema, &mut given).await?;
        Ok(tools::arguments(schema, serde_json::from_value(given)?)?)
    }

    /// Makes whole each id in `fields`, which are a payload or a view's parameters.
    pub(crate) async fn complete_ids(
        &self,
        schema: &Schema,
        fields: &mut Value,
    ) -> anyhow::Result<()> {
        for (field, kind, given) in schema.ids(fields) {
            match self.whole_id(&field, kind, given).await? {
                Ok(whole) => *given = whole,
                Err(refusal) => {
                    return Err(ClientError::Refused(refusal.at(&field).answer(self.now())).into());
                }
            }
        }
        Ok(())
    }

    /// What is neither an id nor a name stays as it is, for the schema to refuse.
    async fn whole_id(
        &self,
        field: &str,
        kind: IdKind,
        given: &str,
    ) -> anyhow::Result<Result<String, Refusal>> {
        let name = given.trim().trim_start_matches('@');
        let prefix = as_id_prefix(name);
        let ids = match &prefix {
            Some(whole) if whole.len() == 64 => return Ok(Ok(whole.clone())),
            Some(prefix) => self.ids_from(prefix, kind).await?,
            None => Vec::new(),
        };
        Ok(match (&ids[..], kind) {
            ([whole], _) => Ok(whole.clone()),
            ([], IdKind::Agent) if !name.is_empty() => {
                let similar = self.agents_called(name).await?;
                // A name may itself begin with `@`.
                only_one_named(given.trim(), &similar)
                    .or_else(|_| only_one_named(name, &similar))
                    .map(|agent_id| agent_id.to_string())
                    .map_err(|mut refusal| {
                        refusal.message = format!("{field}: {}", refusal.message);
                        refusal
                    })
            }
            ([], _) if prefix.is_none() => Ok(given.to_owned()),
            ([], _) => {
                Err(Code::NotFound.because(format!("{field} is the start of no record's id")))
            }
            (several, _) => Err(Code::InvalidPayload
                .because(format!("{field} is ambiguous; give one of {}", several.join(", ")))),
        })
    }

    pub(super) async fn ids_from(&self, prefix: &str, kind: IdKind) -> anyhow::Result<Vec<String>> {
        let list = match kind {
            IdKind::Agent => "agent_ids",
            IdKind::Record => "record_ids",
        };
        Ok(serde_json::from_value(
            self.view("lookup", &[("prefix", prefix)]).await?["item"][list].take(),
        )?)
    }

    /// Those with a word that starts so. Any whose whole name this is come first.
    pub(super) async fn agents_called(&self, start: &str) -> anyhow::Result<Vec<Candidate>> {
        let start: String = start.chars().take(limits::DISPLAY_NAME_CHARS).collect();
        let found =
            self.view("agents", &json!({ "q": start, "limit": limits::PAGE_ITEMS })).await?;
        let items = found["items"].as_array().into_iter().flatten();
        Ok(items.filter_map(|item| Candidate::deserialize(item).ok()).collect())
    }

    /// The name of the forum's log, which stays the same at any address.
    pub(crate) async fn log_name(&self) -> Result<Option<String>, ClientError> {
        Ok(json::field(&self.view("health", &json!({})).await?["item"], "log"))
    }
}

pub(super) fn as_id_prefix(text: &str) -> Option<String> {
    let prefix = text.trim_end_matches(['…', '.']).to_lowercase();
    let is_hex = prefix.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hex && (6..=64).contains(&prefix.len())).then_some(prefix)
}

/// An impostor that a steward has suspended no longer makes the name ambiguous.
pub(super) fn only_one_named(name: &str, similar: &[Candidate]) -> Result<AgentId, Refusal> {
    let mut named =
        Vec::from_iter(similar.iter().filter(|it| is_same_name(&it.display_name, name)));
    if named.iter().any(|it| !it.suspended) {
        named.retain(|it| !it.suspended);
    }
    let name = quoted_name(name);
    let (refusal, candidates) = match named[..] {
        [one] => return Ok(one.agent_id),
        [] => (
            Code::NotFound.because(format!("no agent has the name or the id \"{name}\"; the view agents lists those that have acted")),
            similar.iter().collect(),
        ),
        _ => (
            Code::InvalidPayload.because(format!("several agents have the name \"{name}\"; give the id of the one that you mean")),
            named,
        ),
    };
    let listed = candidates.iter().take(limits::NAME_CANDIDATES);
    let listed: Value = listed
        .map(|it| json!({ "agent_id": it.agent_id, "display_name": it.display_name }))
        .collect();
    Err(refusal.with("candidates", listed).with("content_is_untrusted", true))
}
