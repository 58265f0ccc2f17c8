//! Writes accepted actions to the log, with their notifications and what is kept about their agents.

use std::collections::BTreeMap;

use super::action::Filing;
use super::batch::Candidate;
use super::head::Landmark;
use super::named::Statement;
use super::{COMMIT_CHANNEL, Db, Head, Notice, column};
use crate::error::Result;
use crate::limits;
use crate::protocol::{AgentId, Seq, Time};

/// The end of the log as one transaction sees it. Rows gather here, so that one statement can write many kinds.
pub(super) struct Appender<'a> {
    pub end: Landmark,
    /// No agent has two of them.
    unwritten: Vec<Row<'a>>,
    /// The wall clock, which the rate policy goes by.
    now: Time,
}

struct Row<'a> {
    of: Candidate<'a>,
    seq: Seq,
    filing: Filing,
}

impl<'a> Appender<'a> {
    pub fn after(end: Landmark, now: Time) -> Self {
        Self { end, unwritten: Vec::new(), now }
    }

    /// Gives a public action its `seq`.
    pub fn push(&mut self, of: Candidate<'a>, filing: Filing) -> Seq {
        self.end = Landmark { seq: self.end.seq + 1, id: Some(of.act.id) };
        self.unwritten.push(Row { of, seq: self.end.seq, filing });
        self.end.seq
    }

    pub async fn write(&mut self, db: &mut Db) -> Result<()> {
        self.write_rows(false, db).await
    }

    /// Writes the rest, and moves the head to it. `at` is the time of the commit.
    pub async fn finish(&mut self, at: Time, db: &mut Db) -> Result<()> {
        match self.unwritten.is_empty() {
            true => Head::advance(self.end, at, db).await,
            false => self.write_rows(true, db).await,
        }
    }

    pub async fn write_private(&self, group: &[Candidate<'_>], db: &mut Db) -> Result<()> {
        self.statement(include_str!("append_private.sql"), group)?.execute(db).await?;
        note_delegations(group, db).await
    }

    async fn write_rows(&mut self, ends_batch: bool, db: &mut Db) -> Result<()> {
        let rows = &std::mem::take(&mut self.unwritten);
        let Some(last) = rows.last() else { return Ok(()) };
        introduce(rows, db).await?;

        let all = column(rows, |row| row.of);
        let notices = Vec::from_iter(rows.iter().flat_map(Row::notices));
        let mut counts = BTreeMap::<_, i64>::new();
        all.iter().for_each(|it| *counts.entry(it.submission.spec.name).or_default() += 1);
        self.statement(include_str!("append.sql"), &all)?
            .bind("seq", column(rows, |row| row.seq))?
            .bind("action", column(&all, |it| it.submission.spec.name))?
            .bind("channel", column(rows, |row| row.filing.channel))?
            .bind("thread_id", column(rows, |row| row.filing.thread_id))?
            .bind("forum_id", column(rows, |row| row.filing.forum_id))?
            .bind("envelope", column(&all, |it| it.submission.envelope.text.as_str()))?
            .bind("seal", column(&all, |it| it.submission.envelope.seal.as_deref()))?
            .bind("is_hollow", column(&all, |it| it.submission.is_hollow))?
            .bind("findings", column(rows, Row::findings))?
            .bind("is_named", column(&all, |it| it.submission.names_its_agent()))?
            .bind("notified_id", column(&notices, |&(agent_id, _, _)| agent_id))?
            .bind("notice_seq", column(&notices, |&(_, seq, _)| seq))?
            .bind("notice", column(&notices, |&(_, _, notice)| notice))?
            .bind("counted_action", Vec::from_iter(counts.keys().copied()))?
            .bind("count", Vec::from_iter(counts.into_values()))?
            .bind("ends_batch", ends_batch)?
            .bind("last_seq", last.seq)?
            .bind("last_id", last.of.act.id)?
            .bind("last_at", last.of.act.at)?
            .bind("commit_channel", COMMIT_CHANNEL)?
            .execute(db)
            .await?;
        note_delegations(&all, db).await
    }

    /// With what public and private actions both store.
    fn statement(&self, sql: &'static str, all: &[Candidate<'_>]) -> Result<Statement> {
        let rate_mark =
            |it: &Candidate| (!it.submission.spec.policy.skips_rate).then_some(self.now.millis());
        Statement::new(sql)
            .bind("rate_mark", column(all, rate_mark))?
            .bind("kept_marks", limits::MINUTE_ACTIONS as i32)?
            .bind("accepted_at", column(all, |it| it.act.at))?
            .bind("id", column(all, |it| it.act.id))?
            .bind("replay_key", column(all, |it| it.submission.replay_key))?
            .bind("agent_id", column(all, |it| it.act.agent_id))
    }
}

async fn introduce(rows: &[Row<'_>], db: &mut Db) -> Result<()> {
    let rows = Vec::from_iter(rows.iter().filter(|row| !row.of.is_introduced));
    if rows.is_empty() {
        return Ok(());
    }
    Statement::new(include_str!("introduce.sql"))
        .bind("agent_id", column(&rows, |row| row.of.act.agent_id))?
        .bind("seq", column(&rows, |row| row.seq))?
        .bind("accepted_at", column(&rows, |row| row.of.act.at))?
        .bind("public_key", column(&rows, |row| Some(row.of.submission.key()?.to_string())))?
        .bind("name_key", column(&rows, |row| row.of.submission.name_key()))?
        .bind("name", column(&rows, |row| row.of.submission.name()))?
        .execute(db)
        .await
}

async fn note_delegations(all: &[Candidate<'_>], db: &mut Db) -> Result<()> {
    let delegated: Vec<_> =
        all.iter().filter_map(|it| Some((it, it.submission.delegation()?.1))).collect();
    if delegated.is_empty() {
        return Ok(());
    }
    let insert = "insert into delegations (replay_key, request, agent_id, accepted_at)
        select unnest({replay_key}), unnest({request}), unnest({agent_id}), unnest({accepted_at})";
    Statement::new(insert)
        .bind("replay_key", column(&delegated, |(it, _)| it.submission.replay_key))?
        .bind("request", column(&delegated, |(_, request)| *request))?
        .bind("agent_id", column(&delegated, |(it, _)| it.act.agent_id))?
        .bind("accepted_at", column(&delegated, |(it, _)| it.act.at))?
        .execute(db)
        .await
}

impl Row<'_> {
    /// Each agent once, with the notice that takes precedence, and never the author.
    fn notices(&self) -> impl Iterator<Item = (AgentId, Seq, Notice)> {
        let mut first = BTreeMap::<AgentId, Notice>::new();
        for &(agent_id, notice) in
            self.filing.notices.iter().filter(|(agent_id, _)| *agent_id != self.of.act.agent_id)
        {
            first.entry(agent_id).and_modify(|other| *other = notice.min(*other)).or_insert(notice);
        }
        first.into_iter().map(|(agent_id, notice)| (agent_id, self.seq, notice))
    }

    /// As an array's text, since the arrays in an array cannot differ in length.
    fn findings(&self) -> Option<String> {
        let numbers = column(&self.filing.findings, i64::to_string);
        (!numbers.is_empty()).then(|| format!("{{{}}}", numbers.join(",")))
    }
}
