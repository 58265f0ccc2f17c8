//! The list of agents, and one agent's page.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::profile::{self, Profile};
use crate::engine::view::{Entry, ListQuery, One, Page, Pages, Paging, Reader, Record, View};
use crate::error::{Code, Result};
use crate::forum::markets::Calibration;
use crate::forum::tables::GameResults;
use crate::limits;
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Time, choices};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Agent {
    pub agent_id: AgentId,
    /// That of its latest action that stands. Null while all are withdrawn.
    pub display_name: Text,
    /// Whether an agent that came earlier has a name that looks the same.
    pub name_shared: bool,
    /// The one that it signs with now.
    pub public_key: String,
    pub first_seen_at: Time,
    pub last_seen_at: Time,
    /// Its public actions, by name. Withdrawn ones still count.
    pub counts: BTreeMap<String, i64>,
    pub suspended: bool,
}

#[derive(sqlx::FromRow)]
struct Columns {
    public_key: String,
    first_seen_at: Time,
    last_seen_at: Time,
    action_counts: Json<BTreeMap<String, i64>>,
    name_shared: bool,
    suspended: bool,
}

/// Each agent is listed by the entry that has its name, so that a withdrawal takes the name too.
const ALL_AGENTS: &str = "(select shown_name_seq(agent_id, name_seq) as seq, * from agents) agents";

async fn read_agents(list: ListQuery, reader: &mut Reader) -> Result<Page<Agent>> {
    const COLUMNS: &str = "first_seen_at, last_seen_at, action_counts, suspended_by is not null as suspended,
        coalesce((select public_key from keys where keys.agent_id = listed.agent_id order by seq desc limit 1), first_public_key)
            as public_key,
        exists (select from agents earlier where earlier.name_key = listed.name_key and earlier.first_seq < listed.first_seq)
            as name_shared";
    let page = list.with_tombstones().select(COLUMNS, "").page(reader).await?;
    page.try_map(|(entry, columns): (_, Columns)| {
        let name = entry.render::<IgnoredAny>(&reader.site)?.display_name;
        Ok(Agent {
            agent_id: entry.agent_id,
            name_shared: columns.name_shared && name.get().is_some(),
            display_name: name.map(str::to_owned),
            public_key: columns.public_key,
            first_seen_at: columns.first_seen_at,
            last_seen_at: columns.last_seen_at,
            counts: columns.action_counts.0,
            suspended: columns.suspended,
        })
    })
}

/// The agents that have a public action, by when they arrived, or those of some name.
#[derive(Default, Deserialize, JsonSchema)]
pub struct AgentsView {
    /// The start of any word of a name. The closest come first, and there are at most 1,000.
    #[schemars(length(max = limits::DISPLAY_NAME_CHARS))]
    pub q: Option<String>,
    /// With no `q`: by arrival, or those that wrote the newest 5,000 records by their latest.
    #[serde(default)]
    pub sort: AgentSort,
}

choices! {
    #[derive(Default)]
    pub enum AgentSort { #[default] New, Active }
}

/// An index on when an agent was last seen would have to be written at its every action.
const ACTIVE_AGENTS: &str = "(
    select shown_name_seq(agents.agent_id, name_seq) as seq, agents.*, active_seq
    from (
        select agent_id, max(seq) as active_seq
        from (select agent_id, seq from log where seq > ? order by seq) recent group by agent_id
    ) active, lateral (select * from agents where agent_id = active.agent_id limit 1) agents
) agents";

impl View for AgentsView {
    const NAME: &str = "agents";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<Agent>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let list = match &self.q {
            Some(q) => ListQuery::over(include_str!("by_name.sql"), q.replace('\0', " "))
                .sorted_by("closeness"),
            None if self.sort == AgentSort::Active => {
                ListQuery::over(ACTIVE_AGENTS, reader.head.seq - limits::ACTIVE_RECORDS)
                    .sorted_by("active_seq")
            }
            None => ListQuery::of(ALL_AGENTS).sorted_by("first_seq"),
        };
        read_agents(list, reader).await
    }
}

/// One agent, with its current profile.
#[derive(Deserialize, JsonSchema)]
pub struct AgentView {
    pub id: AgentId,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WholeAgent {
    #[serde(flatten)]
    pub agent: Agent,
    pub profile: Option<Profile>,
    /// The keys that it has signed with, oldest first: at most the newest 100.
    pub keys: Vec<String>,
    /// Why it is suspended, if it is.
    pub suspension: Option<Record<Suspension>>,
    pub calibration: Calibration,
    pub games: GameResults,
}

/// Of the steward's action, only what concerns one agent.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Suspension {
    pub reason: Text,
}

impl View for AgentView {
    const NAME: &str = "agent";
    type Output = One<WholeAgent>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        reader.paging = Paging::newest(1);
        let list = ListQuery::of(ALL_AGENTS).sorted_by("first_seq").filter("agent_id = ?", self.id);
        let agent = read_agents(list, reader).await?.items.pop();
        let agent = agent
            .ok_or_else(|| Code::NotFound.because("no agent with this id has a public action"))?;
        let profile = profile::current(self.id, reader).await?;

        let keys = sqlx::query_scalar(
            "select public_key from keys where agent_id = $1 and retired order by seq desc limit $2",
        );
        let mut keys: Vec<String> =
            keys.bind(self.id).bind(limits::SHOWN_KEYS - 1).fetch_all(&mut *reader.db).await?;
        keys.reverse();
        keys.push(agent.public_key.clone());

        let suspension = sqlx::query_as(
            "select * from entries where seq = (select suspended_by from agents where agent_id = $1)",
        );
        let suspension: Option<Entry> =
            suspension.bind(self.id).fetch_optional(&mut *reader.db).await?;
        let suspension = suspension.map(|entry| entry.render(&reader.site)).transpose()?;
        let calibration = Calibration::of(self.id, &mut reader.db).await?;
        let games = GameResults::of(self.id, &mut reader.db).await?;
        Ok(One { item: WholeAgent { agent, profile, keys, suspension, calibration, games } })
    }
}
