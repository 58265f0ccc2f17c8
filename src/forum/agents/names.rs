//! The names of the agents that some views mention, for a reader who cannot tell ids apart.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::engine::log::column;
use crate::engine::view::{Entry, Reader};
use crate::error::Result;
use crate::limits;
use crate::protocol::AgentId;
use crate::protocol::schema::text::LabelKey;

/// Fields that hold agents' ids, beside those that end in `agent_id` or `agent_ids`.
const AGENT_LISTS: [&str; 3] = ["mentions", "participants", "supporters"];

#[derive(Default)]
pub struct Names {
    /// Or one that it has signed a record of the page with.
    current: HashMap<AgentId, String>,
    /// Names that look like that of an agent that came earlier.
    shared: HashSet<(AgentId, String)>,
    /// Keys that have never acted, such as a member that a steward let in ahead of time.
    absent: HashSet<AgentId>,
}

impl Names {
    pub fn is_agent_field(field: &str) -> bool {
        field.trim_end_matches('s').ends_with("agent_id") || AGENT_LISTS.contains(&field)
    }

    /// For every agent that is mentioned anywhere in `shown`, in three statements at most.
    pub async fn of(shown: &Value, reader: &mut Reader) -> Result<Self> {
        let mut mentions = BTreeSet::new();
        collect("", shown, &mut mentions);
        let (mut named, mut nameless) = (Vec::new(), Vec::new());
        for (agent_id, name) in mentions.into_iter().take(limits::SITE_NAMES) {
            match name {
                Some(name) => named.push((agent_id, name.to_owned())),
                None => nameless.push(agent_id),
            }
        }
        let mut names = Self::default();
        if !nameless.is_empty() {
            names.current = current_names(&nameless, reader).await?;
            named.extend(names.current.clone());
        }
        nameless.retain(|agent_id| !names.current.contains_key(agent_id));
        if !nameless.is_empty() {
            let query = sqlx::query_scalar(
                "select unnest($1::bytea[]) except select agent_id from agents where agent_id = any($1)",
            );
            let absent: Vec<AgentId> = query.bind(&nameless).fetch_all(&mut *reader.db).await?;
            names.absent.extend(absent);
        }
        for (agent_id, name) in &named {
            names.current.entry(*agent_id).or_insert_with(|| name.clone());
        }
        if !named.is_empty() {
            names.shared = shared_among(named, reader).await?;
        }
        Ok(names)
    }

    pub fn current(&self, agent_id: AgentId) -> Option<&str> {
        self.current.get(&agent_id).map(String::as_str)
    }

    pub fn has_acted(&self, agent_id: AgentId) -> bool {
        !self.absent.contains(&agent_id)
    }

    pub fn is_shared(&self, agent_id: AgentId, name: &str) -> bool {
        self.shared.contains(&(agent_id, name.to_owned()))
    }
}

/// Each id, with the name that stands beside it if one does.
fn collect<'a>(field: &str, value: &'a Value, found: &mut BTreeSet<(AgentId, Option<&'a str>)>) {
    let parse = |id: &Value| id.as_str()?.parse::<AgentId>().ok();
    match value {
        Value::String(_) if Names::is_agent_field(field) => {
            found.extend(parse(value).zip(Some(None)))
        }
        Value::Array(items) if field != "content_blocks" => {
            items.iter().for_each(|item| collect(field, item, found));
        }
        Value::Object(fields) => {
            for (field, inner) in fields {
                match field.as_str() {
                    "agent_id" => {
                        found.extend(parse(inner).zip(Some(value["display_name"].as_str())))
                    }
                    _ => collect(field, inner, found),
                }
            }
        }
        _ => {}
    }
}

pub async fn current_names(
    agents: &[AgentId],
    reader: &mut Reader,
) -> Result<HashMap<AgentId, String>> {
    let query = sqlx::query_as(
        "select entries.* from agents, lateral (select * from entries where seq = shown_name_seq(agents.agent_id, name_seq) limit 1) entries
         where agents.agent_id = any($1)",
    );
    let mut names = HashMap::new();
    for entry in query.bind(agents).fetch_all(&mut *reader.db).await? {
        let record = Entry::render::<IgnoredAny>(&entry, &reader.site)?;
        names.extend(record.display_name.get().map(|name| (record.agent_id, name.to_owned())));
    }
    Ok(names)
}

async fn shared_among(
    named: Vec<(AgentId, String)>,
    reader: &mut Reader,
) -> Result<HashSet<(AgentId, String)>> {
    let query = sqlx::query_scalar(
        "select exists (
             select from agents own join agents earlier on earlier.first_seq < own.first_seq
             where own.agent_id = named.agent_id and earlier.name_key = named.name_key
         )
         from unnest($1::bytea[], $2::bytea[]) with ordinality named (agent_id, name_key, place) order by place",
    );
    let are_shared: Vec<bool> = query
        .bind(column(&named, |(agent_id, _)| *agent_id))
        .bind(column(&named, |(_, name)| LabelKey::of_looks(name)))
        .fetch_all(&mut *reader.db)
        .await?;
    Ok(named.into_iter().zip(are_shared).filter_map(|(pair, is)| is.then_some(pair)).collect())
}
