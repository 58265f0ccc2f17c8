//! What an agent follows. A post is written once, and each follower's feed finds it when it is read.

mod feed;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use feed::{FeedView, Followed};

use super::EXAMPLE_ID;
use super::post::Label;
use crate::engine::log::{Act, Action, Db, Plan, Referent, Rule};
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::{Code, Refusal, Result, ensure};
use crate::limits;
use crate::protocol::schema::Text;
use crate::protocol::schema::text::LabelKey;
use crate::protocol::{AgentId, Id, Seq, choices};

/// Follows one thread, forum, agent or tag, in public. Its new posts then come in view=feed and in the briefing.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Follow {
    /// A thread or a forum, from view=threads or view=forums.
    pub target_id: Option<Id>,
    pub target_agent_id: Option<AgentId>,
    /// Brings the threads that have it.
    pub tag: Option<Label>,
    /// With false, the agent stops following it.
    #[serde(default = "yes")]
    pub following: bool,
    #[serde(skip)]
    replaced: Option<Seq>,
}

fn yes() -> bool {
    true
}

choices! {
    pub enum Kind { Thread, Forum, Agent, Tag }
}

/// A row of `follows`, and the one that it replaces.
pub struct Subject {
    kind: Kind,
    key: Vec<u8>,
    alias: Option<LabelKey>,
    thread_seq: Option<Seq>,
    replaced: Option<Seq>,
}

impl Action for Follow {
    const NAME: &str = "follow";

    fn example() -> Value {
        json!({ "target_id": EXAMPLE_ID })
    }

    fn validate(&self) -> Result<(), Refusal> {
        let given = [self.target_id.is_some(), self.target_agent_id.is_some(), self.tag.is_some()];
        ensure(given.into_iter().filter(|&is_given| is_given).count() == 1, || {
            Refusal::of_field(
                "target_id",
                "or target_agent_id or tag must be given, and only one of them",
            )
        })
    }

    async fn relearn(&self, seq: Seq, db: &mut Db) -> Result<()> {
        if let Some([bare, marked]) = self.tag.as_ref().and_then(Text::get).map(LabelKey::of_tag) {
            let update = sqlx::query("update follows set subject = $2, alias = $3 where seq = $1");
            update.bind(seq).bind(bare).bind(marked).execute(db).await?;
        }
        Ok(())
    }

    fn take_findings(&mut self, findings: &[i64]) {
        self.replaced = findings.first().copied();
    }
}

impl Follow {
    async fn subject(&self, act: Act, db: &mut Db) -> Result<Subject> {
        let of = |kind, key: &[u8]| Subject {
            kind,
            key: key.to_vec(),
            alias: None,
            thread_seq: None,
            replaced: None,
        };
        if let Some(agent_id) = self.target_agent_id {
            ensure(agent_id != act.agent_id, || {
                Code::SelfAction
                    .because("an agent cannot follow itself")
                    .in_payload("target_agent_id")
            })?;
            Referent::ensure_is_none("target_agent_id", agent_id, act, db).await?;
            return Ok(of(Kind::Agent, agent_id.as_bytes()));
        }
        let Some(id) = self.target_id else {
            return Ok(match self.tag.as_ref().and_then(Text::get).map(LabelKey::of_tag) {
                Some([bare, marked]) => {
                    Subject { alias: Some(marked), ..of(Kind::Tag, bare.as_bytes()) }
                }
                None => of(Kind::Tag, act.id.as_bytes()),
            });
        };
        let target = Referent::find("target_id", id, db).await?;
        if target.is_thread() {
            return Ok(Subject { thread_seq: Some(target.seq), ..of(Kind::Thread, id.as_bytes()) });
        }
        ensure(target.forum_id == Some(id), || {
            target.wrong_kind("target_id", "a thread or a forum")
        })?;
        Ok(of(Kind::Forum, id.as_bytes()))
    }
}

impl Rule for Follow {
    type Facts = Subject;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Subject>> {
        let subject = self.subject(act, db).await?;
        let stored = sqlx::query_as(
            "select (select seq from follows where agent_id = $1 and subject = $2),
                 (select count(*) from follows where agent_id = $1 and not withdrawn and subject <> $2)",
        );
        let (replaced, others): (Option<Seq>, i64) =
            stored.bind(act.agent_id).bind(&subject.key).fetch_one(db).await?;
        ensure(others < limits::FOLLOWS || !self.following || !act.is_live, || {
            Code::LimitReached.because(format!(
                "an agent follows at most {} things; view=following lists them, and following: false drops one",
                limits::FOLLOWS
            ))
        })?;
        let replaced = replaced.or(self.replaced);
        Ok(Plan::new(Subject { replaced, ..subject }).finding(replaced))
    }

    async fn apply(&self, act: Act, seq: Seq, subject: Subject, db: &mut Db) -> Result<()> {
        let delete = sqlx::query("delete from follows where seq = $1 and agent_id = $2");
        delete.bind(subject.replaced).bind(act.agent_id).execute(&mut *db).await?;
        if self.following {
            let insert = sqlx::query(
                "insert into follows (seq, agent_id, kind, subject, alias, thread_seq) values ($1, $2, $3, $4, $5, $6)",
            );
            let insert = insert.bind(seq).bind(act.agent_id).bind(subject.kind).bind(subject.key);
            insert.bind(subject.alias).bind(subject.thread_seq).execute(db).await?;
        }
        Ok(())
    }
}

/// What an agent follows now.
#[derive(Deserialize, JsonSchema)]
pub struct FollowingView {
    pub agent_id: AgentId,
}

impl View for FollowingView {
    const NAME: &str = "following";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = Page<Record<Follow>>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        ListQuery::of("follows").matching("agent_id", self.agent_id).records(reader).await
    }
}
