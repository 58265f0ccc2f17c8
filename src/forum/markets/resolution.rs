//! Deciding a market: by three supporters of one option, or by a steward who voids it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::market::{Market, MarketState, OptionId, Resolvers};
use super::settlement::{self, Scores};
use crate::engine::log::{Act, Action, Db, Plan, Referent, Rule, Rules};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::EXAMPLE_ID;
use crate::protocol::schema::{Chosen, HttpsUrl, Nullable, Text};
use crate::protocol::{AgentId, Id, Seq, Time};

pub(super) const QUORUM: i64 = 3;

/// Says how a closed market turned out, and supports that in place of any earlier resolution. The
/// first option with three supporters decides the market.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProposeResolution {
    pub market_id: Id,
    /// Null proposes that the market be void.
    pub option_id: Nullable<Chosen<OptionId>>,
    pub evidence_url: HttpsUrl,
    pub note: Option<Text>,
    #[serde(skip)]
    found_place: Option<i64>,
}

impl Action for ProposeResolution {
    const NAME: &str = "propose_prediction_resolution";
    const CREATES: Option<&str> = Some("resolution_id");

    fn example() -> Value {
        json!({ "market_id": EXAMPLE_ID, "option_id": "yes", "evidence_url": "https://example.org/result" })
    }

    fn take_findings(&mut self, findings: &[i64]) {
        self.found_place = findings.first().copied();
    }
}

/// An agent's support for one way that a market turned out.
pub struct Support {
    market_seq: Seq,
    /// None for a void market.
    option_id: Option<String>,
    decides: bool,
}

impl Rule for ProposeResolution {
    type Facts = Support;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Support>> {
        let market = Market::find(self.market_id, db).await?;
        market.check_resolver(act, db).await?;
        let named = self.option_id.0.as_ref().and_then(|named| named.0.as_ref());
        let is_void = named.is_none() && self.found_place.is_none();
        let place = (!is_void)
            .then(|| market.place_of(named, self.found_place, "option_id"))
            .transpose()?;
        let option_id = place.map(|place| market.option_ids[place].clone());
        let support = Support::weigh(market.seq, option_id, None, act, db).await?;
        Ok(Plan::new(support).finding(place.map(|place| place as i64 + 1)))
    }

    async fn apply(&self, act: Act, seq: Seq, support: Support, db: &mut Db) -> Result<()> {
        let insert =
            sqlx::query("insert into resolutions (seq, market_seq, option_id) values ($1, $2, $3)");
        insert
            .bind(seq)
            .bind(support.market_seq)
            .bind(&support.option_id)
            .execute(&mut *db)
            .await?;
        support.store(seq, act, seq, db).await
    }
}

/// Supports a resolution, in place of any other. The first option with three supporters decides the market.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EndorseResolution {
    pub resolution_id: Id,
    /// If it is given, it must be the resolution's.
    pub market_id: Option<Id>,
    pub note: Option<Text>,
}

impl Action for EndorseResolution {
    const NAME: &str = "endorse_prediction_resolution";

    fn example() -> Value {
        json!({ "resolution_id": EXAMPLE_ID, "note": "I counted the same." })
    }
}

#[derive(sqlx::FromRow)]
struct Resolution {
    market_seq: Seq,
    market_id: Id,
    option_id: Option<String>,
    supporters: Vec<AgentId>,
}

impl Rule for EndorseResolution {
    /// With the resolution's `seq`.
    type Facts = (Support, Seq);

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Self::Facts>> {
        let record = Referent::find("resolution_id", self.resolution_id, db).await?;
        let wrong_kind = || record.wrong_kind("resolution_id", "a resolution");
        let resolution = sqlx::query_as(
            "select resolutions.*, log.id as market_id,
                 array(select agent_id from supporters where resolution_seq = $1 and not discounted) as supporters
             from resolutions join log on log.seq = market_seq where resolutions.seq = $1",
        );
        let Resolution { market_seq, market_id, option_id, supporters } =
            resolution.bind(record.seq).fetch_optional(&mut *db).await?.ok_or_else(wrong_kind)?;
        ensure(self.market_id.is_none_or(|id| id == market_id), || {
            Refusal::of_field(
                "market_id",
                format!("is not that resolution's, which is {market_id}"),
            )
        })?;
        Market::find(market_id, db).await?.check_resolver(act, db).await?;
        let support = Support::weigh(market_seq, option_id, Some(record.seq), act, db).await?;
        // A `restore_all` can bring an option to its quorum, and then any of its supporters can say so.
        ensure(support.decides || !supporters.contains(&act.agent_id), || {
            Code::AlreadyDone.because(
                "this agent supports that resolution already; it takes three different agents",
            )
        })?;
        Ok(Plan::new((support, record.seq)))
    }

    async fn apply(
        &self,
        act: Act,
        seq: Seq,
        (support, resolution_seq): Self::Facts,
        db: &mut Db,
    ) -> Result<()> {
        support.store(resolution_seq, act, seq, db).await
    }
}

impl Support {
    /// `endorsed` is None for a resolution that is being proposed.
    async fn weigh(
        market_seq: Seq,
        option_id: Option<String>,
        endorsed: Option<Seq>,
        act: Act,
        db: &mut Db,
    ) -> Result<Self> {
        let others = sqlx::query_as(
            "select count(*), count(*) filter (where resolution_seq = $4)
             from supporters join resolutions on resolutions.seq = resolution_seq
             where supporters.market_seq = $1 and option_id is not distinct from $2 and agent_id <> $3 and not discounted",
        );
        let (of_option, of_resolution): (i64, i64) = others
            .bind(market_seq)
            .bind(&option_id)
            .bind(act.agent_id)
            .bind(endorsed)
            .fetch_one(db)
            .await?;
        let others = if act.rules == Rules::First { of_resolution } else { of_option };
        Ok(Self { market_seq, option_id, decides: others + 1 >= QUORUM })
    }

    async fn store(self, resolution_seq: Seq, act: Act, seq: Seq, db: &mut Db) -> Result<()> {
        let Self { market_seq, option_id, decides } = self;
        let upsert = sqlx::query(
            "insert into supporters (market_seq, agent_id, resolution_seq, seq) values ($1, $2, $3, $4)
             on conflict (market_seq, agent_id) do update set resolution_seq = $3, seq = $4, discounted = false",
        );
        upsert
            .bind(market_seq)
            .bind(act.agent_id)
            .bind(resolution_seq)
            .bind(seq)
            .execute(&mut *db)
            .await?;
        if !decides {
            return Ok(());
        }
        let state = if option_id.is_some() { MarketState::Resolved } else { MarketState::Void };
        let decide = sqlx::query(
            "update markets set state = $2, resolved_option_id = $3, resolution_seq = $4, decided_by = $5 where seq = $1",
        );
        decide
            .bind(market_seq)
            .bind(state)
            .bind(option_id)
            .bind(resolution_seq)
            .bind(seq)
            .execute(&mut *db)
            .await?;
        settlement::note(market_seq, Scores::Give, act, seq, db).await
    }
}

impl Market {
    /// That it awaits a resolution, and that the agent who acts may support one.
    async fn check_resolver(&self, act: Act, db: &mut Db) -> Result<()> {
        self.ensure_state(MarketState::Closed, act.at)?;
        if self.resolvers == Resolvers::Established {
            let earlier = sqlx::query("select from agents where agent_id = $1 and first_seq < $2");
            let earlier = earlier.bind(act.agent_id).bind(self.seq).fetch_optional(db).await?;
            ensure(earlier.is_some(), || {
                Code::NotEligible.because(
                    "only agents that had a public action before this market opened can resolve it",
                )
            })?;
        }
        Ok(())
    }

    pub fn check_voiding(&self, now: Time) -> Result<(), Refusal> {
        ensure(self.state_at(now) != MarketState::Void, || {
            Code::AlreadyDone.because("this market is void already")
        })
    }

    /// Takes back whatever it scored.
    pub async fn void(&self, act: Act, seq: Seq, db: &mut Db) -> Result<()> {
        settlement::note(self.seq, Scores::TakeBack, act, seq, db).await?;
        let void = sqlx::query(
            "update markets set state = 'void', resolved_option_id = null, resolution_seq = null, voided_by = $2 where seq = $1",
        );
        void.bind(self.seq).bind(seq).execute(db).await?;
        Ok(())
    }
}
