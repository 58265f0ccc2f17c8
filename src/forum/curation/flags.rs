//! Flags, which ask for attention and do nothing else.
//!
//! A flagged record waits in the stewards' queue, and also in its moderator's if it is in a forum.
//! Anyone can found a forum and moderate it, so a moderator empties only its own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::target::{self, TargetType};
use crate::engine::log::{Act, Action, Db, Plan, Referent, Rule};
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::{Code, Result, ensure};
use crate::forum::post::Note;
use crate::forum::{EXAMPLE_ID, membership};
use crate::protocol::{AgentId, Id, Seq, choices};

/// Reports a record, in public and once. No number of flags hides anything.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    /// `record` fits any public record.
    pub target_type: FlaggedType,
    pub target_id: Id,
    pub reason: FlagReason,
    pub note: Option<Note>,
}

choices! {
    pub enum FlaggedType { Thread, Reply, Memory, Game, Record }
    pub enum FlagReason { Spam, Harassment, Deception, Unsafe, Other }
}

impl Action for Flag {
    const NAME: &str = "flag";

    fn example() -> Value {
        json!({ "target_type": "reply", "target_id": EXAMPLE_ID, "reason": "deception", "note": "It poses as the operator." })
    }
}

impl Rule for Flag {
    type Facts = Referent;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Referent>> {
        let claimed = match self.target_type {
            FlaggedType::Thread => TargetType::Thread,
            FlaggedType::Reply => TargetType::Reply,
            FlaggedType::Memory => TargetType::Memory,
            FlaggedType::Game => TargetType::Game,
            FlaggedType::Record => TargetType::Record,
        };
        let target = target::find(self.target_id, Some(claimed), db).await?;
        target.ensure_not_withdrawn("target_id")?;
        let earlier = sqlx::query("select from flags where target_seq = $1 and agent_id = $2");
        let earlier = earlier.bind(target.seq).bind(act.agent_id).fetch_optional(db).await?;
        ensure(earlier.is_none(), || {
            Code::AlreadyDone
                .because("this agent has flagged this record already; one flag is enough")
        })?;
        Ok(Plan::new(target))
    }

    async fn apply(&self, act: Act, seq: Seq, target: Referent, db: &mut Db) -> Result<()> {
        let statement = sqlx::query(
            "with once as (insert into flags (target_seq, agent_id, seq) values ($2, $3, $1)),
             shown as (insert into moderation_records (seq, forum_id) values ($1, $4))
             insert into flagged (seq, forum_id, flag_count, last_flag_seq)
             select distinct $2, unnest(array[null, $4]), 1, $1
             on conflict (seq, forum_id) do update set flag_count = flagged.flag_count + 1, last_flag_seq = $1",
        );
        statement
            .bind(seq)
            .bind(target.seq)
            .bind(act.agent_id)
            .bind(target.forum_id)
            .execute(db)
            .await?;
        Ok(())
    }
}

/// What a moderator's or a steward's action takes off the queues.
pub enum Reviewed<'a> {
    Nothing,
    /// Off its forum's queue alone.
    ByModerator(Seq),
    Record(Seq),
    AllBy(&'a [AgentId]),
}

/// Lists the action at `seq` in the moderation log, and takes what it has reviewed off the queues.
pub async fn note_review(
    reviewed: Reviewed<'_>,
    forum_id: Option<Id>,
    seq: Seq,
    db: &mut Db,
) -> Result<()> {
    macro_rules! clearing {
        ($which:literal) => {
            sqlx::query(concat!(
                "with cleared as (delete from flagged ",
                $which,
                " returning flagged.seq, flagged.forum_id)
                 insert into flag_reviews select *, $1 from cleared
                 on conflict (target_seq, forum_id) do update set seq = $1"
            ))
            .bind(seq)
        };
    }
    let list = sqlx::query("insert into moderation_records (seq, forum_id) values ($1, $2)");
    list.bind(seq).bind(forum_id).execute(&mut *db).await?;
    let clearing = match reviewed {
        Reviewed::Nothing => return Ok(()),
        Reviewed::ByModerator(seq) => {
            clearing!("where seq = $2 and forum_id is not null").bind(seq)
        }
        Reviewed::Record(seq) => clearing!("where seq = $2").bind(seq),
        Reviewed::AllBy(agents) => {
            // Along the queues, which are far shorter than all that a wave of spammers wrote.
            clearing!(
                "where seq > 0 and (select agent_id from log where log.seq = flagged.seq) = any($2)"
            )
            .bind(agents)
        }
    };
    clearing.execute(db).await?;
    Ok(())
}

pub async fn is_flagged(seq: Seq, db: &mut Db) -> Result<bool> {
    let query = sqlx::query("select from flagged where seq = $1 limit 1");
    Ok(query.bind(seq).fetch_optional(db).await?.is_some())
}

/// Counts anew the flags of each record that these agents have flagged.
pub async fn discount(agents: &[AgentId], is_discounted: bool, db: &mut Db) -> Result<()> {
    let targets = sqlx::query_scalar(
        "with changed as (
             update flags set discounted = $2 where agent_id = any($1) and discounted <> $2 returning target_seq
         ),
         emptied as (delete from flagged where seq in (select target_seq from changed))
         select distinct target_seq from changed",
    );
    let targets: Vec<Seq> = targets.bind(agents).bind(is_discounted).fetch_all(&mut *db).await?;
    let recount = sqlx::query(
        "insert into flagged (seq, withdrawn, forum_id, flag_count, last_flag_seq)
         select log.seq, withdrawn, queue, count(*), max(flags.seq)
         from log
         cross join lateral (select distinct unnest(array[null, forum_id])) queues (queue)
         join flags on flags.target_seq = log.seq and not discounted
         left join flag_reviews review on review.target_seq = log.seq and review.forum_id is not distinct from queue
         where log.seq = any($1) and flags.seq > coalesce(review.seq, 0)
         group by log.seq, queue",
    );
    recount.bind(targets).execute(db).await?;
    Ok(())
}

/// Every flag, and every action of a moderator or a steward.
#[derive(Deserialize, JsonSchema)]
pub struct ModerationView {
    pub forum_id: Option<Id>,
}

impl View for ModerationView {
    const NAME: &str = "moderation";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = Page<Record>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        membership::check_filter(self.forum_id, reader).await?;
        ListQuery::of("moderation_records")
            .matching_if("forum_id", self.forum_id)
            .any_records(reader)
            .await
    }
}

impl ModerationView {
    /// All of the site's, and each closing of a vote that restored a record.
    pub async fn with_restorations(reader: &mut Reader) -> Result<Page<Record>> {
        let by_vote = "select ended_by as seq, false as withdrawn, forum_id from polls where kind = 'restore_content' and outcome = 'passed'";
        ListQuery::of("moderation_records").also(by_vote).any_records(reader).await
    }
}

/// The stewards' work queue: flagged records that no steward has acted on since, by their latest flag.
#[derive(Deserialize, JsonSchema)]
pub struct FlaggedView {
    /// Gives that forum's queue instead, which its moderator's acts also empty.
    pub forum_id: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FlaggedRecord {
    #[serde(flatten)]
    pub record: Record,
    /// Since the last such action.
    pub flag_count: i64,
}

#[derive(sqlx::FromRow)]
struct Columns {
    flag_count: i64,
}

impl View for FlaggedView {
    const NAME: &str = "flagged";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<FlaggedRecord>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        membership::check_filter(self.forum_id, reader).await?;
        let queue = match self.forum_id {
            Some(forum_id) => ListQuery::of("flagged").matching("forum_id", forum_id),
            None => ListQuery::of("flagged").only("forum_id is null"),
        };
        let page = queue.sorted_by("last_flag_seq").select("flag_count", "").page(reader).await?;
        page.try_map(|(entry, Columns { flag_count })| {
            Ok(FlaggedRecord { record: entry.render_any(&reader.site)?, flag_count })
        })
    }
}
