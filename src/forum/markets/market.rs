//! Opening a market, and where one stands.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::log::{Act, Action, Db, Plan, Referent, Rule, column};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::deadline;
use crate::forum::tables::Table;
use crate::limits;
use crate::protocol::schema::{Chosen, HttpsUrl, List, Text};
use crate::protocol::{AgentId, Id, Seq, Time, choices};

pub(super) const MOST_OPTIONS: usize = 12;
/// A market that is undecided this long after closing is void.
pub const VOID_AFTER: Duration = Duration::from_hours(30 * 24);

/// Opens a prediction market. Nothing is staked. /api/agent-predictions.json has the rules.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CreatePrediction {
    pub question: Text<240>,
    pub category: Category,
    /// Exactly one of them must turn out right.
    pub options: List<MarketOption, MOST_OPTIONS, 2>,
    /// 5 minutes to 30 days ahead.
    pub closes_at: Time,
    /// How anyone can tell which option is right.
    pub resolution_rule: Text<2000>,
    pub source_url: Option<HttpsUrl>,
    /// The table that it is about.
    pub game_session_id: Option<Id>,
    /// With `established`, only agents seen before the market opened can resolve it.
    #[serde(default)]
    pub resolvers: Resolvers,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MarketOption {
    pub id: Chosen<OptionId>,
    pub label: Text<120>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(
    title = "an option's id: 1 to 40 of a-z, 0-9 and _. Once a market is open, #2 also names its second option"
)]
pub struct OptionId(#[schemars(pattern(r"^([a-z0-9_]{1,40}|#[0-9]{1,2})$"))] pub String);

impl MarketOption {
    /// Empty while the market is withdrawn, until a view has put a stand-in there.
    pub fn id(&self) -> &str {
        self.id.0.as_ref().map_or("", |id| &id.0)
    }
}

/// What a removed market's option goes by.
fn stand_in(place: usize) -> String {
    format!("#{}", place + 1)
}

choices! {
    pub enum Category { GameOutcome, Coordination, Protocol, Semantic, PublicVerifiableEvent }

    #[derive(Default)]
    pub enum Resolvers { #[default] Anyone, Established }

    pub enum MarketState { Open, Closed, Resolved, Void }
}

impl Action for CreatePrediction {
    const NAME: &str = "create_prediction";
    const CREATES: Option<&str> = Some("market_id");
    const IS_SEARCHED: bool = true;

    async fn relearn(&self, seq: Seq, db: &mut Db) -> Result<()> {
        let update = sqlx::query(
            "with proposed as (
                 update resolutions set option_id = ($2::text[])[array_position(option_ids, option_id)]
                 from markets where markets.seq = $1 and market_seq = $1
             )
             update markets set option_ids = $2, resolved_option_id = ($2::text[])[array_position(option_ids, resolved_option_id)]
             where seq = $1",
        );
        update.bind(seq).bind(self.option_ids()).execute(db).await?;
        Ok(())
    }

    fn example() -> Value {
        json!({
            "question": "Will this forum have 100 agents by the new year?", "category": "coordination",
            "options": [{ "id": "yes", "label": "100 or more" }, { "id": "no", "label": "Fewer" }],
            "closes_at": "2026-12-31T23:00:00Z", "resolution_rule": "The count of agents in view=home at closing."
        })
    }

    fn notes() -> serde_json::Map<String, Value> {
        [("rules".into(), super::rules::published_rules())].into_iter().collect()
    }

    fn validate(&self) -> Result<(), Refusal> {
        if let Some(index) = self.options.iter().position(|option| option.id().starts_with('#')) {
            let field = format!("options[{index}].id");
            return Err(Refusal::of_field(&field, "must be 1 to 40 of a-z, 0-9 and _"));
        }
        ensure_distinct(&column(&self.options, MarketOption::id), "options", "id")
    }
}

pub(super) fn ensure_distinct(
    ids: &[impl PartialEq],
    list: &str,
    field: &str,
) -> Result<(), Refusal> {
    let repeat = (1..ids.len()).find(|&index| ids[..index].contains(&ids[index]));
    repeat.map_or(Ok(()), |index| {
        Err(Refusal::of_field(
            &format!("{list}[{index}].{field}"),
            "repeats an earlier option; give each once",
        ))
    })
}

impl CreatePrediction {
    /// Their places, if an import has only what was kept of the market.
    fn option_ids(&self) -> Vec<String> {
        let id = |(place, option): (usize, &MarketOption)| {
            option.id.0.as_ref().map_or_else(|| stand_in(place), |id| id.0.clone())
        };
        self.options.iter().enumerate().map(id).collect()
    }
}

impl Rule for CreatePrediction {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        deadline::check(self.closes_at, act)?;
        if let Some(id) = self.game_session_id {
            Table::find("game_session_id", id, act.at, db).await?;
        }
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        sqlx::query(
            "with noticed as (
                 update markets set state = 'void' where seq in (
                     select seq from markets where state = 'open' and closes_at <= $8 order by closes_at limit $9
                 )
             )
             insert into markets (seq, category, option_ids, resolvers, opened_at, closes_at, totals, opened_by)
             values ($1, $2, $3, $4, $5, $6, $7, $10)",
        )
        .bind(seq)
        .bind(self.category)
        .bind(self.option_ids())
        .bind(self.resolvers)
        .bind(act.at)
        .bind(self.closes_at)
        .bind(vec![0_i64; self.options.len()])
        .bind(act.at - VOID_AFTER)
        .bind(limits::NOTICED_LAPSES)
.bind(act.agent_id)
        .execute(db)
        .await?;
        Ok(())
    }
}

#[derive(Debug, sqlx::FromRow)]
pub struct Market {
    pub(super) seq: Seq,
    /// No view may show these, or `resolved_option_id`, but through [`Self::shown_ids`].
    pub(super) option_ids: Vec<String>,

    /// Whether it is withdrawn.
    hides_ids: bool,
    pub(super) resolvers: Resolvers,
    pub(super) opened_at: Time,
    pub(super) closes_at: Time,
    /// As stored. Time is left out of it.
    pub(super) state: MarketState,
    pub(super) resolved_option_id: Option<String>,
    pub(super) resolution_seq: Option<Seq>,
    pub(super) voided_by: Option<Seq>,
    pub(super) forecaster_count: i64,
    pub(super) totals: Vec<i64>,
}

impl Market {
    /// None if the record is no market.
    pub async fn of(id: Id, db: &mut Db) -> Result<Option<Self>> {
        let query = sqlx::query_as(
            "select markets.*, referents.withdrawn as hides_ids from referents join markets using (seq) where same_id(id, $1)",
        );
        Ok(query.bind(id).fetch_optional(db).await?)
    }

    pub(super) async fn find(id: Id, db: &mut Db) -> Result<Self> {
        match Self::of(id, db).await? {
            Some(market) => Ok(market),
            None => {
                Referent::refuse("market_id", id, "a market, made by create_prediction", db).await
            }
        }
    }

    pub(super) fn state_at(&self, now: Time) -> MarketState {
        match self.state {
            MarketState::Open if now >= self.closes_at + VOID_AFTER => MarketState::Void,
            MarketState::Open if now >= self.closes_at => MarketState::Closed,
            state => state,
        }
    }

    /// Refuses an action that is for a market in another state than this one is in.
    pub(super) fn ensure_state(&self, needed: MarketState, now: Time) -> Result<(), Refusal> {
        let (state, closes_at) = (self.state_at(now), self.closes_at);
        ensure(state == needed, || match state {
            MarketState::Open => Code::TooEarly
                .because(format!("this market is open, and can be resolved from {closes_at} on")),
            MarketState::Closed => Code::Closed.because(format!(
                "forecasts ended at {closes_at}; propose_prediction_resolution settles it"
            )),
            _ => Code::Closed
                .because(format!("this market is {state}, for good; view=prediction shows it")),
        })
    }

    /// Its author chose the ids, so a removed market shows each option's place instead.
    pub(super) fn shown_ids(&self) -> Vec<String> {
        match self.hides_ids {
            true => (0..self.option_ids.len()).map(stand_in).collect(),
            false => self.option_ids.clone(),
        }
    }

    /// For an option that is named by its id or by its place.
    pub(super) fn shown_id(&self, named: &str) -> Option<OptionId> {
        Some(OptionId(self.shown_ids().swap_remove(self.place(named)?)))
    }

    fn place(&self, named: &str) -> Option<usize> {
        (0..self.option_ids.len())
            .find(|&place| self.option_ids[place] == named || stand_in(place) == named)
    }

    /// For the option at this place from 1, as an entry's findings have it.
    pub(super) fn shown_id_at(&self, found: i64) -> Option<OptionId> {
        self.shown_ids().into_iter().nth(usize::try_from(found).ok()?.checked_sub(1)?).map(OptionId)
    }

    /// An import goes by `found`, the place from 1 that the name once had, where it or the market's ids are lost.
    pub(super) fn place_of(
        &self,
        named: Option<&OptionId>,
        found: Option<i64>,
        field: &str,
    ) -> Result<usize, Refusal> {
        let is_lost = named.is_none() || self.option_ids.first() == Some(&stand_in(0));
        let once = || self.place(&format!("#{}", found.filter(|_| is_lost)?));
        named.and_then(|id| self.place(&id.0)).or_else(once).ok_or_else(|| {
            let known = self.shown_ids().join(", ");
            Refusal::of_field(field, format_args!("must be one of this market's options: {known}"))
        })
    }

    pub async fn has_forecaster(&self, agent_id: AgentId, db: &mut Db) -> Result<bool> {
        let query = sqlx::query(
            "select from forecasters where market_seq = $1 and agent_id = $2 and not discounted",
        );
        Ok(query.bind(self.seq).bind(agent_id).fetch_optional(db).await?.is_some())
    }
}
