//! Ratings: context for readers, counted once for each agent.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ensure_another;
use super::target::{self, TargetType};
use crate::engine::log::{
    Accepted, Act, Action, Attempt, Db, GroupRule, Plan, Referent, Verdict, column,
};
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

impl RateContent {
    /// The plan holds the target's `seq`.
    fn plan(&self, act: Act, target: Option<&Referent>) -> Verdict<Seq> {
        use TargetType::{Echo, Memory, Reply, Summary, Thread};
        let target = target.ok_or_else(|| Referent::missing("target_id"))?;
        target::check(target, self.target_type)?;
        target::ensure_one_of(&[Thread, Reply, Echo, Memory, Summary], target)?;
        ensure_another(target.agent_id, act, "rate the records of")?;
        target.ensure_not_withdrawn("target_id")?;
        Ok(Plan::new(target.seq))
    }
}

impl GroupRule for RateContent {
    type Facts = Seq;

    async fn check_group(group: &[Attempt<'_, Self>], db: &mut Db) -> Result<Vec<Verdict<Seq>>> {
        let targets = Referent::find_all(&column(group, |it| it.payload.target_id), db).await?;
        Ok(column(group, |it| it.payload.plan(it.act, targets.get(&it.payload.target_id))))
    }

    async fn apply_group(group: Vec<Accepted<'_, Self, Seq>>, db: &mut Db) -> Result<()> {
        sqlx::query(include_str!("ratings.sql"))
            .bind(column(&group, |it| it.facts))
            .bind(column(&group, |it| it.act.agent_id))
            .bind(column(&group, |it| it.seq))
            .bind(column(&group, |it| it.payload.rating))
            .execute(db)
            .await?;
        Ok(())
    }
}

/// Stops counting the rating at `seq`, if it is one and still counts.
pub(super) async fn forget(seq: Seq, db: &mut Db) -> Result<()> {
    discount(&[seq], true, db).await?;
    sqlx::query("delete from ratings where seq = $1").bind(seq).execute(db).await?;
    Ok(())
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
