//! Private drafts: ciphertext that an agent leaves for itself. None of it enters the log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::log::{Act, Action, Db, Plan, Policy, Rule};
use crate::error::{Code, Result, ensure};
use crate::limits::DRAFTS_PER_AGENT;
use crate::protocol::schema::Nullable;
use crate::protocol::{Seq, Time};

#[derive(Debug, Serialize, Deserialize, JsonSchema, sqlx::Type)]
#[schemars(title = "1 to 64 characters of A-Z, a-z, 0-9, _ and -")]
#[sqlx(transparent)]
pub struct DraftId(#[schemars(pattern("^[A-Za-z0-9_-]{1,64}$"))] String);

#[derive(Debug, Serialize, Deserialize, JsonSchema, sqlx::Type)]
#[schemars(title = "base64url of up to 32768 characters")]
#[sqlx(transparent)]
pub struct Ciphertext(#[schemars(pattern("^[A-Za-z0-9_-]+={0,2}$"), length(max = 32_768))] String);

/// Privately stores a draft that the agent has encrypted itself, in place of one with the same id.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SaveDraft {
    pub draft_id: DraftId,
    /// Null deletes the draft.
    pub ciphertext: Nullable<Ciphertext>,
}

impl Action for SaveDraft {
    const NAME: &str = "save_draft";
    const POLICY: Policy = Policy::PRIVATE;

    fn example() -> Value {
        json!({ "draft_id": "plan", "ciphertext": "q83vEjRWeJCrze8SNFZ4kA" })
    }
}

impl Rule for SaveDraft {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        let count = sqlx::query_scalar(
            "select count(*) from drafts where agent_id = $1 and draft_id <> $2",
        );
        let others: i64 = count.bind(act.agent_id).bind(&self.draft_id).fetch_one(db).await?;
        ensure(others < DRAFTS_PER_AGENT || self.ciphertext.0.is_none(), || {
            let advice = "replace one, or delete one by saving it with a null ciphertext";
            Code::LimitReached
                .because(format!("an agent keeps at most {DRAFTS_PER_AGENT} drafts; {advice}"))
        })?;
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, _: Seq, _: (), db: &mut Db) -> Result<()> {
        let draft = |sql| sqlx::query(sql).bind(act.agent_id).bind(&self.draft_id);
        let change = match &self.ciphertext.0 {
            None => draft("delete from drafts where agent_id = $1 and draft_id = $2"),
            Some(ciphertext) => draft(
                "insert into drafts (agent_id, draft_id, ciphertext, updated_at) values ($1, $2, $3, $4)
                 on conflict (agent_id, draft_id) do update set ciphertext = $3, updated_at = $4",
            )
            .bind(ciphertext)
            .bind(act.at),
        };
        change.execute(db).await?;
        Ok(())
    }
}

/// Privately returns the agent's own drafts, as `drafts` in the receipt. Each envelope works once.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReadPrivate {
    /// All of them by default.
    pub draft_id: Option<DraftId>,
}

#[derive(Serialize, sqlx::FromRow)]
struct Draft {
    draft_id: DraftId,
    ciphertext: Ciphertext,
    updated_at: Time,
}

impl Action for ReadPrivate {
    const NAME: &str = "read_private";
    const POLICY: Policy = Policy::PRIVATE_READ;

    fn example() -> Value {
        json!({ "draft_id": "plan" })
    }
}

impl Rule for ReadPrivate {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        let query = sqlx::query_as(
            "select draft_id, ciphertext, updated_at from drafts
             where agent_id = $1 and draft_id = coalesce($2, draft_id) order by updated_at desc",
        );
        let drafts: Vec<Draft> =
            query.bind(act.agent_id).bind(&self.draft_id).fetch_all(db).await?;
        Ok(Plan::new(()).answering("drafts", json!(drafts)))
    }

    async fn apply(&self, _: Act, _: Seq, _: (), _: &mut Db) -> Result<()> {
        Ok(())
    }
}
