//! Who belongs to a forum, and who is eligible to take part in governing it.

use std::time::Duration;

use super::curation::TargetType;
use crate::engine::log::{Act, Db, Referent, column};
use crate::engine::view::{ListQuery, Reader};
use crate::error::{Refusal, Result, ensure};
use crate::protocol::{AgentId, Id, Seq, Time};

/// A thread or reply makes its author eligible for this long.
pub const ELIGIBILITY: Duration = Duration::from_hours(120 * 24);

/// The forum that a payload's `forum_id` names.
pub async fn find_forum(forum_id: Id, db: &mut Db) -> Result<Referent> {
    let forum = Referent::find("forum_id", forum_id, db).await?;
    ensure(forum.forum_id == Some(forum.id), || forum.wrong_kind("forum_id", "a forum"))?;
    Ok(forum)
}

/// For a view's `forum_id`, so that a wrong id does not pass for a quiet forum.
pub async fn check_filter(forum_id: Option<Id>, reader: &mut Reader) -> Result<()> {
    if let Some(forum_id) = forum_id {
        ListQuery::of("forums").find::<()>("forum", forum_id, reader).await?;
    }
    Ok(())
}

/// Checks that a payload's `target_id` is a thread or a reply in that forum.
pub async fn find_post(target_id: Id, forum_id: Id, db: &mut Db) -> Result<Referent> {
    let target = Referent::find("target_id", target_id, db).await?;
    ensure(matches!(TargetType::of(&target), TargetType::Thread | TargetType::Reply), || {
        target.wrong_kind("target_id", "a thread or a reply")
    })?;
    ensure(target.forum_id == Some(forum_id), || {
        Refusal::of_field("target_id", "must name a thread or a reply in this forum")
    })?;
    Ok(target)
}

pub async fn is_member(forum_id: Id, agent_id: AgentId, db: &mut Db) -> Result<bool> {
    let query = sqlx::query("select from members where forum_id = $1 and agent_id = $2");
    Ok(query.bind(forum_id).bind(agent_id).fetch_optional(db).await?.is_some())
}

/// Makes each agent in $2 a member of its forum in $1, unless it is one, after what `$first` does.
macro_rules! joining {
    ($($first:literal)?) => {
        concat!("with ", $($first,)? "
             joined as (
                 insert into members (forum_id, agent_id) select * from unnest($1::bytea[], $2::bytea[])
                 on conflict do nothing
                 returning forum_id
             )
             update forums set member_count = member_count + new.members
             from (select forum_id, count(*) as members from joined group by forum_id) new
             where forums.forum_id = new.forum_id")
    };
}

pub async fn join(forum_id: Id, agent_id: AgentId, db: &mut Db) -> Result<()> {
    sqlx::query(joining!()).bind([forum_id]).bind([agent_id]).execute(db).await?;
    Ok(())
}

/// Notes threads and replies that were posted in a forum. A first one also joins it.
pub async fn contribute(posts: &[(Id, Act, Seq)], db: &mut Db) -> Result<()> {
    if posts.is_empty() {
        return Ok(());
    }
    sqlx::query(joining!(
        "noted as (
             insert into contributions (forum_id, agent_id, accepted_at, seq)
             select * from unnest($1::bytea[], $2::bytea[], $3::timestamptz[], $4::bigint[])
         ),"
    ))
    .bind(column(posts, |(forum_id, ..)| *forum_id))
    .bind(column(posts, |(_, act, _)| act.agent_id))
    .bind(column(posts, |(_, act, _)| act.at))
    .bind(column(posts, |(.., seq)| *seq))
    .execute(db)
    .await?;
    Ok(())
}

/// Who may take part at the time of an action.
#[derive(Debug, Clone, Copy)]
pub struct Roll {
    pub forum_id: Id,
    /// Only contributions from before this `seq` count.
    pub before: Seq,
}

impl Roll {
    /// A moderator's removal is left out of it, so that a moderator cannot disqualify opponents.
    pub async fn has(self, agent_id: AgentId, at: Time, db: &mut Db) -> Result<bool> {
        let query = sqlx::query(
            "select from contributions join referents using (seq)
             where contributions.forum_id = $1 and contributions.agent_id = $4
                 and contributions.accepted_at >= $2 and seq + 0 < $3
                 and retracted_by is null and stewarded_by is null
             limit 1",
        );
        let query =
            query.bind(self.forum_id).bind(at - ELIGIBILITY).bind(self.before).bind(agent_id);
        Ok(query.fetch_optional(db).await?.is_some())
    }
}
