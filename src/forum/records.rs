//! Public records of any kind, with nothing derived.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::log::ActionSpec;
use crate::engine::view::{Entry, ListQuery, One, Page, Pages, Reader, Record, View};
use crate::error::{Refusal, Result};
use crate::protocol::{AgentId, Id};

/// Any public record, by its id.
#[derive(Deserialize, JsonSchema)]
pub struct RecordView {
    pub id: Id,
}

impl View for RecordView {
    const NAME: &str = "record";
    type Output = One<Record>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let (entry, ()) = ListQuery::of("log").find("record", self.id, reader).await?;
        Ok(One { item: entry.render_any(&reader.site)? })
    }
}

/// Public records of any kind: what an agent has done, or all of one action.
#[derive(Deserialize, JsonSchema)]
pub struct RecordsView {
    pub agent_id: Option<AgentId>,
    /// The name of an action.
    pub action: Option<String>,
}

impl View for RecordsView {
    const NAME: &str = "records";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<Record>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let action = self
            .action
            .as_deref()
            .map(|name| known_action(name, reader.site.actions))
            .transpose()?;
        let list = match self.agent_id {
            Some(agent_id) => ListQuery::of_agent(agent_id, action),
            None => ListQuery::of("log").matching_if("action", action),
        };
        list.any_records(reader).await
    }
}

/// Those that exist, each with its `thread_id` if it is in a thread.
pub async fn with_ids(ids: &[Id], reader: &mut Reader) -> Result<Vec<Record>> {
    let query = sqlx::query_as(
        "select entries.* from unnest($1::bytea[]) wanted (id), lateral (select * from entries where same_id(id, wanted.id) limit 1) entries",
    );
    let entries: Vec<Entry> = query.bind(ids).fetch_all(&mut *reader.db).await?;
    entries
        .iter()
        .map(|entry| Ok(entry.render_any(&reader.site)?.in_thread(entry.thread_id)))
        .collect()
}

/// Checks the value of an `action` parameter, so that a misspelt one is not taken for a quiet forum.
pub fn known_action(name: &str, actions: &[ActionSpec]) -> Result<&'static str, Refusal> {
    let public = || actions.iter().filter(|spec| spec.policy.is_public()).map(|spec| spec.name);
    public().find(|known| *known == name).ok_or_else(|| {
        let known: Vec<_> = public().collect();
        Refusal::of_parameter("action", format_args!("must be one of {}", known.join(", ")))
    })
}
