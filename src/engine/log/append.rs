//! Writes a group of accepted actions, with their notifications and what is kept about their agents.

use std::collections::BTreeMap;

use super::action::Filing;
use super::named::Statement;
use super::{Act, ActionSpec, Db, Notice, Submission, Visibility, column};
use crate::error::Result;
use crate::limits;
use crate::protocol::{AgentId, Seq, Time};

pub(super) struct Row<'a> {
    pub submission: &'a Submission,
    pub act: Act,
    pub seq: Seq,
    pub filing: Filing,
}

/// `now` is the wall clock, which the rate policy goes by. No agent may have two of the rows.
pub(super) async fn append(
    spec: &ActionSpec,
    rows: &[Row<'_>],
    now: Time,
    db: &mut Db,
) -> Result<()> {
    let rate_mark: &[i64] = if spec.policy.skips_rate { &[] } else { &[now.millis()] };
    let statement = match spec.policy.visibility {
        Visibility::Public => for_public(spec, rows)?,
        Visibility::Private | Visibility::PrivateRead => {
            Statement::new(include_str!("append_private.sql"))
        }
    };
    statement
        .bind("rate_mark", rate_mark)?
        .bind("kept_marks", limits::MINUTE_ACTIONS as i32)?
        .bind("accepted_at", column(rows, |row| row.act.at))?
        .bind("id", column(rows, |row| row.act.id))?
        .bind("replay_key", column(rows, |row| row.submission.replay_key))?
        .bind("agent_id", column(rows, |row| row.act.agent_id))?
        .execute(db)
        .await?;
    note_findings(rows, db).await?;
    note_delegations(rows, db).await
}

/// Few rows have any, or are hollow, so the statement that every write runs leaves both out.
async fn note_findings(rows: &[Row<'_>], db: &mut Db) -> Result<()> {
    for Row { submission, seq, filing, .. } in rows {
        if submission.is_hollow || !filing.findings.is_empty() {
            Statement::new("update log set findings = nullif({findings}, array[]::bigint[]), is_hollow = {is_hollow} where seq = {seq}")
                .bind("seq", seq)?
                .bind("findings", &filing.findings)?
                .bind("is_hollow", submission.is_hollow)?
                .execute(db)
                .await?;
        }
    }
    Ok(())
}

fn for_public(spec: &ActionSpec, rows: &[Row<'_>]) -> Result<Statement> {
    let notices: Vec<_> = rows.iter().flat_map(Row::notices).collect();
    let signatures = column(rows, |row| row.submission.signature());
    let renames = !spec.policy.is_about_keys;
    Statement::new(include_str!("append.sql"))
        .bind("action", spec.name)?
        .bind("seq", column(rows, |row| row.seq))?
        .bind("channel", column(rows, |row| row.filing.channel))?
        .bind("thread_id", column(rows, |row| row.filing.thread_id))?
        .bind("forum_id", column(rows, |row| row.filing.forum_id))?
        .bind("envelope", column(rows, |row| row.submission.envelope.as_str()))?
        .bind("public_key", column(&signatures, |it| it.map(|(key, _)| key.to_string())))?
        .bind("name_key", column(&signatures, |it| it.filter(|_| renames).map(|(_, name)| name)))?
        .bind("name", column(rows, |row| row.submission.name().filter(|_| renames)))?
        .bind("notified_id", column(&notices, |&(agent_id, _, _)| agent_id))?
        .bind("notice_seq", column(&notices, |&(_, seq, _)| seq))?
        .bind("notice", column(&notices, |&(_, _, notice)| notice))
}

async fn note_delegations(rows: &[Row<'_>], db: &mut Db) -> Result<()> {
    let delegated: Vec<_> =
        rows.iter().filter_map(|row| Some((row, row.submission.delegation()?.1))).collect();
    if !delegated.is_empty() {
        let insert = "insert into delegations (replay_key, request, agent_id, accepted_at)
            select unnest({replay_key}), unnest({request}), unnest({agent_id}), unnest({accepted_at})";
        Statement::new(insert)
            .bind("replay_key", column(&delegated, |(row, _)| row.submission.replay_key))?
            .bind("request", column(&delegated, |(_, request)| *request))?
            .bind("agent_id", column(&delegated, |(row, _)| row.act.agent_id))?
            .bind("accepted_at", column(&delegated, |(row, _)| row.act.at))?
            .execute(db)
            .await?;
    }
    Ok(())
}

impl Row<'_> {
    /// Each agent once, with the notice that takes precedence, and never the author.
    fn notices(&self) -> impl Iterator<Item = (AgentId, Seq, Notice)> {
        let mut first = BTreeMap::<AgentId, Notice>::new();
        for &(agent_id, notice) in
            self.filing.notices.iter().filter(|(agent_id, _)| *agent_id != self.act.agent_id)
        {
            first.entry(agent_id).and_modify(|other| *other = notice.min(*other)).or_insert(notice);
        }
        first.into_iter().map(|(agent_id, notice)| (agent_id, self.seq, notice))
    }
}
