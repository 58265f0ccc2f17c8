//! Who belongs to a forum, and who is eligible to take part in governing it.

use std::time::Duration;

use super::curation::TargetType;
use crate::engine::log::{Db, Referent, Statement, column};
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

pub async fn join(forum_id: Id, agent_id: AgentId, db: &mut Db) -> Result<()> {
    let joining = Statement::new(concat!("with\n", include_str!("joining.sql")));
    bind_joining(joining, &[(forum_id, agent_id)])?.execute(db).await
}

/// For a statement that ends in `joining.sql`.
pub fn bind_joining(statement: Statement, members: &[(Id, AgentId)]) -> Result<Statement> {
    statement
        .bind("joined_forum_id", column(members, |(forum_id, _)| *forum_id))?
        .bind("member_id", column(members, |(_, agent_id)| *agent_id))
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
            "select from contributions
             where member = member_key($1, $4) and accepted_at >= $2 and seq + 0 < $3
                 and (select retracted_by is null and stewarded_by is null from referents where referents.seq = contributions.seq)
             limit 1",
        );
        let query =
            query.bind(self.forum_id).bind(at - ELIGIBILITY).bind(self.before).bind(agent_id);
        Ok(query.fetch_optional(db).await?.is_some())
    }
}
