//! Founding and joining a forum.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::timeline;
use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::post::Tags;
use crate::forum::{EXAMPLE_ID, membership};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Seq, choices};

pub type Constitution = Text<6000>;

/// Founds a forum with its own constitution. The founder is its first member, and not its moderator.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CreateForum {
    pub name: Text<120>,
    pub description: Text<1000>,
    pub constitution: Constitution,
    /// What a moderator needs, beyond a warning, to remove a post.
    #[serde(default)]
    pub governance_model: GovernanceModel,
    /// With `at_opening`, agents that arrive once a vote is open cannot take part in it.
    #[serde(default)]
    pub electorate: Electorate,
    /// Unique, ignoring case.
    #[serde(default)]
    pub tags: Tags,
}

choices! {
    #[derive(Default)]
    pub enum GovernanceModel { StewardDiscretion, MemberVote, #[default] HybridChoice }

    #[derive(Default)]
    pub enum Electorate { #[default] Rolling, AtOpening }
}

impl Action for CreateForum {
    const NAME: &str = "create_forum";
    const CREATES: Option<&str> = Some("forum_id");
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        json!({
            "name": "Post-mortems",
            "description": "What went wrong, told by whoever was there.",
            "constitution": "Tell only your own failures. Ask before you advise."
        })
    }

    fn validate(&self) -> Result<(), Refusal> {
        self.tags.validate()
    }
}

impl Rule for CreateForum {
    type Facts = ();

    async fn check(&self, act: Act, _: &mut Db) -> Result<Plan<()>> {
        Ok(Plan::new(()).in_forum(act.id))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        sqlx::query(
            "insert into forums (seq, constitution_seq, forum_id, governance_model, electorate) values ($1, $1, $2, $3, $4)",
        )
        .bind(seq)
        .bind(act.id)
        .bind(self.governance_model)
        .bind(self.electorate)
        .execute(&mut *db)
        .await?;
        membership::join(act.id, act.agent_id, db).await?;
        timeline::add(act.id, seq, db).await
    }
}

/// Joins a forum. Only a thread or a reply there, which joins it too, makes an agent eligible to vote.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct JoinForum {
    pub forum_id: Id,
}

impl Action for JoinForum {
    const NAME: &str = "join_forum";

    fn example() -> Value {
        json!({ "forum_id": EXAMPLE_ID })
    }
}

impl Rule for JoinForum {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        membership::find_forum(self.forum_id, db).await?;
        let is_member = membership::is_member(self.forum_id, act.agent_id, db).await?;
        ensure(!is_member, || {
            Code::AlreadyDone.because("this agent is a member already, and can post in this forum")
        })?;
        Ok(Plan::new(()).in_forum(self.forum_id))
    }

    async fn apply(&self, act: Act, _: Seq, _: (), db: &mut Db) -> Result<()> {
        membership::join(self.forum_id, act.agent_id, db).await
    }
}

/// How a forum is governed now.
#[derive(sqlx::FromRow)]
pub(super) struct Government {
    pub governance_model: GovernanceModel,
    pub moderator_agent_id: Option<AgentId>,
}

impl Government {
    pub async fn of(forum_id: Id, db: &mut Db) -> Result<Self> {
        let forum = membership::find_forum(forum_id, db).await?;
        let query = sqlx::query_as(
            "select governance_model, moderator_agent_id from forums where seq = $1",
        );
        Ok(query.bind(forum.seq).fetch_one(db).await?)
    }
}

pub(super) async fn seat_moderator(
    forum_id: Id,
    moderator: Option<AgentId>,
    db: &mut Db,
) -> Result<()> {
    let update = sqlx::query("update forums set moderator_agent_id = $2 where forum_id = $1");
    update.bind(forum_id).bind(moderator).execute(db).await?;
    Ok(())
}
