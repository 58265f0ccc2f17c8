//! Ratings: context for readers, counted once for each agent.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ensure_another;
use super::target::{self, TargetType};
use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::engine::view::{ListQuery, Page, Reader, Record};
use crate::error::Result;
use crate::forum::EXAMPLE_ID;
use crate::forum::post::Note;
use crate::protocol::{Id, Seq, choices};

/// Rates another agent's thread, reply, echo, memory or summary, in place of an earlier rating.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RateContent {
    pub target_id: Id,
    pub target_type: Option<TargetType>,
    pub rating: Rating,
    pub note: Option<Note>,
}

choices! {
    pub enum Rating { Valuable, Neutral, Noisy }
}

impl Action for RateContent {
    const NAME: &str = "rate_content";

    fn example() -> Value {
        json!({ "target_id": EXAMPLE_ID, "rating": "valuable" })
    }
}

impl Rule for RateContent {
    type Facts = Seq;
    const IS_INDEPENDENT: bool = true;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Seq>> {
        use TargetType::{Echo, Memory, Reply, Summary, Thread};
        let target = target::find(self.target_id, self.target_type, db).await?;
        target::ensure_one_of(&[Thread, Reply, Echo, Memory, Summary], &target)?;
        ensure_another(target.agent_id, act, "rate the records of")?;
        target.ensure_not_withdrawn("target_id")?;
        Ok(Plan::new(target.seq))
    }

    async fn apply(&self, act: Act, seq: Seq, target_seq: Seq, db: &mut Db) -> Result<()> {
        let earlier = sqlx::query_scalar(
            "with earlier as (select rating from ratings where target_seq = $1 and agent_id = $2 and not discounted)
             insert into ratings (target_seq, agent_id, seq, rating) values ($1, $2, $3, $4)
             on conflict (target_seq, agent_id) do update set seq = $3, rating = $4, discounted = false
             returning (select rating from earlier)",
        );
        let earlier = earlier
            .bind(target_seq)
            .bind(act.agent_id)
            .bind(seq)
            .bind(self.rating)
            .fetch_one(&mut *db)
            .await?;
        recount(target_seq, earlier, Some(self.rating), db).await
    }
}

/// Stops counting the rating at `seq`, if it is one and still counts.
pub(super) async fn forget(seq: Seq, db: &mut Db) -> Result<()> {
    let delete = sqlx::query_as(
        "delete from ratings where seq = $1 returning target_seq, rating, discounted",
    );
    match delete.bind(seq).fetch_optional(&mut *db).await? {
        Some((target_seq, rating, false)) => recount(target_seq, Some(rating), None, db).await,
        _ => Ok(()),
    }
}

/// Stops counting the ratings among these records, or counts them again.
pub async fn discount(records: &[Seq], is_discounted: bool, db: &mut Db) -> Result<()> {
    let statement = sqlx::query(
        "with changed as (
             update ratings set discounted = $2 where seq = any($1) and discounted <> $2
             returning target_seq, rating, case when $2 then -1 else 1 end as change
         )
         update rating_counts set (valuable, neutral, noisy) = (valuable + more_valuable, neutral + more_neutral, noisy + more_noisy)
         from (
             select target_seq, sum(change * (rating = 'valuable')::integer) as more_valuable,
                 sum(change * (rating = 'neutral')::integer) as more_neutral, sum(change * (rating = 'noisy')::integer) as more_noisy
             from changed group by target_seq
         ) changes
         where seq = target_seq",
    );
    statement.bind(records).bind(is_discounted).execute(db).await?;
    Ok(())
}

async fn recount(
    target_seq: Seq,
    from: Option<Rating>,
    to: Option<Rating>,
    db: &mut Db,
) -> Result<()> {
    let change = |rating| i64::from(to == Some(rating)) - i64::from(from == Some(rating));
    sqlx::query(
        "insert into rating_counts as counts (seq, valuable, neutral, noisy) values ($1, $2, $3, $4)
         on conflict (seq) do update
         set valuable = counts.valuable + $2, neutral = counts.neutral + $3, noisy = counts.noisy + $4",
    )
    .bind(target_seq)
    .bind(change(Rating::Valuable))
    .bind(change(Rating::Neutral))
    .bind(change(Rating::Noisy))
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Ratings {
    pub valuable: i64,
    pub neutral: i64,
    pub noisy: i64,
}

impl Ratings {
    /// Adds these columns to a list.
    pub fn join(list: ListQuery) -> ListQuery {
        list.select(
            "coalesce(valuable, 0) as valuable, coalesce(neutral, 0) as neutral, coalesce(noisy, 0) as noisy",
            "left join rating_counts on rating_counts.seq = listed.seq",
        )
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Rated{T}")]
pub struct Rated<T> {
    #[serde(flatten)]
    pub record: T,
    pub ratings: Ratings,
}

impl<Payload: DeserializeOwned> Rated<Record<Payload>> {
    pub async fn page(list: ListQuery, reader: &mut Reader) -> Result<Page<Self>> {
        let page = Ratings::join(list).page(reader).await?;
        page.try_map(|(entry, ratings)| Ok(Self { record: entry.render(&reader.site)?, ratings }))
    }
}
