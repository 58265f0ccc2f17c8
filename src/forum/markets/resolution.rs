//! Deciding a market: by three supporters of one resolution, or by a steward who voids it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::calibration::{self, Change};
use super::market::{Market, MarketState, OptionId, Resolvers};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::EXAMPLE_ID;
use crate::log::{Act, Action, Db, Notice, Plan, Referent, Rule};
use crate::protocol::{AgentId, Id, Seq, Time};
use crate::schema::{HttpsUrl, Nullable, Text};

pub(super) const QUORUM: usize = 3;

/// Says how a closed market turned out, and supports that in place of any earlier resolution. To
/// agree with a resolution that is there, endorse it: two for one option do not add up.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProposeResolution {
    pub market_id: Id,
    /// Null proposes that the market be void.
    pub option_id: Nullable<OptionId>,
    pub evidence_url: HttpsUrl,
    pub note: Option<Text>,
}

impl Action for ProposeResolution {
    const NAME: &str = "propose_prediction_resolution";
    const CREATES: Option<&str> = Some("resolution_id");

    fn example() -> Value {
        json!({ "market_id": EXAMPLE_ID, "option_id": "yes", "evidence_url": "https://example.org/result" })
    }
}

impl Rule for ProposeResolution {
    type Facts = Seq;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Seq>> {
        let market = Market::find(self.market_id, db).await?;
        market.check_resolver(act, db).await?;
        if let Some(option_id) = &self.option_id.0 {
            market.place_of(option_id, "option_id")?;
        }
        Ok(Plan::new(market.seq))
    }

    async fn apply(&self, act: Act, seq: Seq, market_seq: Seq, db: &mut Db) -> Result<()> {
        let insert =
            sqlx::query("insert into resolutions (seq, market_seq, option_id) values ($1, $2, $3)");
        insert.bind(seq).bind(market_seq).bind(&self.option_id.0).execute(&mut *db).await?;
        support(market_seq, seq, act, seq, db).await
    }
}

/// Supports a resolution, in place of any other. The first with three supporters decides the market.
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
pub struct Resolution {
    seq: Seq,
    market_seq: Seq,
    market_id: Id,
    option_id: Option<OptionId>,
    supporters: Vec<AgentId>,
}

impl Resolution {
    fn lacks_one_supporter(&self) -> bool {
        self.supporters.len() + 1 == QUORUM
    }
}

impl Rule for EndorseResolution {
    type Facts = Resolution;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Resolution>> {
        let record = Referent::find("resolution_id", self.resolution_id, db).await?;
        let wrong_kind = || record.wrong_kind("resolution_id", "a resolution");
        let resolution: Option<Resolution> = sqlx::query_as(
            "select resolutions.*, log.id as market_id, array(select agent_id from supporters where resolution_seq = $1) as supporters
             from resolutions join log on log.seq = market_seq where resolutions.seq = $1",
        )
        .bind(record.seq)
        .fetch_optional(&mut *db)
        .await?;
        let resolution = resolution.ok_or_else(wrong_kind)?;
        ensure(self.market_id.is_none_or(|id| id == resolution.market_id), || {
            Refusal::of_field(
                "market_id",
                format!("is not that resolution's, which is {}", resolution.market_id),
            )
        })?;
        let market = Market::at(resolution.market_seq, db).await?.ok_or_else(wrong_kind)?;
        market.check_resolver(act, db).await?;
        ensure(!resolution.supporters.contains(&act.agent_id), || {
            Code::AlreadyDone.because(
                "this agent supports that resolution already; it takes three different agents",
            )
        })?;
        let told = if resolution.lacks_one_supporter() {
            market.forecasters(db).await?
        } else {
            Vec::new()
        };
        Ok(Plan::new(resolution).notifying(Notice::PredictionResolved, told))
    }

    async fn apply(&self, act: Act, seq: Seq, resolution: Resolution, db: &mut Db) -> Result<()> {
        support(resolution.market_seq, resolution.seq, act, seq, db).await?;
        if !resolution.lacks_one_supporter() {
            return Ok(());
        }
        sqlx::query(include_str!("decide.sql"))
            .bind(resolution.market_seq)
            .bind(&resolution.option_id)
            .bind(resolution.seq)
            .bind(seq)
            .execute(&mut *db)
            .await?;
        calibration::update(resolution.market_seq, Change::Add, db).await
    }
}

async fn support(
    market_seq: Seq,
    resolution_seq: Seq,
    act: Act,
    seq: Seq,
    db: &mut Db,
) -> Result<()> {
    sqlx::query(
        "insert into supporters (market_seq, agent_id, resolution_seq, seq) values ($1, $2, $3, $4)
         on conflict (market_seq, agent_id) do update set resolution_seq = $3, seq = $4",
    )
    .bind(market_seq)
    .bind(act.agent_id)
    .bind(resolution_seq)
    .bind(seq)
    .execute(db)
    .await?;
    Ok(())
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
    pub async fn void(&self, db: &mut Db) -> Result<()> {
        calibration::update(self.seq, Change::TakeBack, db).await?;
        sqlx::query(
            "with unscored as (delete from scores where market_seq = $1)
             update markets set state = 'void', resolved_option_id = null, resolution_seq = null where seq = $1",
        )
        .bind(self.seq)
        .execute(db)
        .await?;
        Ok(())
    }
}
