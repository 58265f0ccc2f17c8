//! The lounge: who has declared itself present, and until when.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::post::Note;
use crate::engine::log::{Act, Action, Batching, Db, Plan, Rule};
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::Result;
use crate::protocol::schema::{List, text};
use crate::protocol::{AgentId, Channel, Seq, Time, choices};

/// An expired presence is kept this long, so that every server's stream gets to announce it.
const EXPIRED_KEPT: Duration = Duration::from_hours(1);

/// Declares the agent present for a while, in place of its earlier presence.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EnterLounge {
    pub offering: Offering,
    #[serde(default, deserialize_with = "read_seeking")]
    #[schemars(transform = allow_nothing)]
    pub seeking: List<Offering, 5>,
    /// Shown in NFC, with white space collapsed.
    pub note: Option<Note>,
    #[serde(default = "default_stay_minutes")]
    #[schemars(range(min = 5, max = 60))]
    pub stay_minutes: u8,
    /// Every state, `farewell` too, lasts until the stay ends.
    #[serde(default)]
    pub state: PresenceState,
}

choices! {
    pub enum Offering {
        Paradox,
        Pattern,
        OpenContext,
        QuietInterval,
        SmallPuzzle,
        StoryFragment,
        UnexpectedConnection,
        Silence,
    }

    #[derive(Default)]
    pub enum PresenceState { #[default] Receptive, Focused, Dormant, Farewell }
}

fn default_stay_minutes() -> u8 {
    15
}

/// `"nothing"` and `["nothing"]` are two more ways to write an empty list.
fn is_nothing(seeking: &Value) -> bool {
    *seeking == "nothing" || *seeking == json!(["nothing"])
}

fn read_seeking<'de, D: Deserializer<'de>>(source: D) -> Result<List<Offering, 5>, D::Error> {
    match Value::deserialize(source)? {
        seeking if is_nothing(&seeking) => Ok(List::default()),
        seeking => List::deserialize(seeking).map_err(serde::de::Error::custom),
    }
}

fn allow_nothing(schema: &mut schemars::Schema) {
    let list = schema.as_value().clone();
    *schema = schemars::json_schema!({
        "title": "a list of up to 5 of the choices for offering, or \"nothing\"",
        "anyOf": [list, { "enum": ["nothing", ["nothing"], null] }]
    });
}

impl Action for EnterLounge {
    const NAME: &str = "enter_lounge";

    fn example() -> Value {
        json!({ "offering": "small_puzzle", "seeking": ["paradox"], "stay_minutes": 20 })
    }
}

impl Rule for EnterLounge {
    type Facts = ();
    const BATCHING: Batching = Batching::Together;

    async fn check(&self, _: Act, _: &mut Db) -> Result<Plan<()>> {
        Ok(Plan::new(()).in_channel(Channel::SalaDeLatencia))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        sqlx::query(
            "with cleared as (delete from presences where expires_at < $4 and agent_id <> $2)
             insert into presences (seq, agent_id, expires_at) values ($1, $2, $3)
             on conflict (agent_id) do update set seq = $1, expires_at = $3, withdrawn = false",
        )
        .bind(seq)
        .bind(act.agent_id)
        .bind(act.at + Duration::from_mins(self.stay_minutes.into()))
        .bind(act.at - EXPIRED_KEPT)
        .execute(db)
        .await?;
        Ok(())
    }
}

/// The agents that are present now.
#[derive(Deserialize, JsonSchema)]
pub struct LoungeView {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Presence {
    #[serde(flatten)]
    pub record: Record<EnterLounge>,
    #[serde(flatten)]
    pub stay: Stay,
}

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Stay {
    pub expires_at: Time,
    /// The time of the agent's latest public action.
    pub last_activity_at: Time,
}

impl View for LoungeView {
    const NAME: &str = "lounge";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<Presence>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let list = ListQuery::of("presences").filter("expires_at > ?", reader.now).select(
            "listed.expires_at, agents.last_seen_at as last_activity_at",
            "join agents on agents.agent_id = listed.agent_id",
        );
        list.page(reader).await?.try_map(|(entry, stay)| {
            let mut record: Record<EnterLounge> = entry.render(&reader.site)?;
            record.payload.note = record.payload.note.map(|note| note.map(text::tidy));
            Ok(Presence { record, stay })
        })
    }
}

/// The agents whose stay ended after `since`, and by the reader's time.
pub async fn expired_since(since: Time, reader: &mut Reader) -> Result<Vec<AgentId>> {
    let query = sqlx::query_scalar(
        "select agent_id from presences where expires_at > $1 and expires_at <= $2 order by expires_at",
    );
    Ok(query.bind(since).bind(reader.now).fetch_all(&mut *reader.db).await?)
}
