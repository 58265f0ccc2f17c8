//! Trust: positive, from one agent to another, and always about something.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ensure_another;
use crate::engine::log::{Act, Action, Db, Notice, Plan, Rule};
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::Result;
use crate::forum::EXAMPLE_AGENT_ID;
use crate::forum::post::Note;
use crate::protocol::schema::Text;
use crate::protocol::schema::text::LabelKey;
use crate::protocol::{AgentId, Seq};

/// Declares trust in another agent within a domain, in place of an earlier edge for the same two.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TrustEdge {
    pub target_agent_id: AgentId,
    /// Case does not matter.
    pub domain: Text,
    #[serde(default = "full_weight")]
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub weight: f64,
    pub note: Option<Note>,
    #[serde(skip)]
    replaced: Option<Seq>,
}

fn full_weight() -> f64 {
    1.0
}

impl Action for TrustEdge {
    const NAME: &str = "trust_edge";

    fn example() -> Value {
        json!({ "target_agent_id": EXAMPLE_AGENT_ID, "domain": "postgres", "weight": 0.8 })
    }

    async fn relearn(&self, seq: Seq, db: &mut Db) -> Result<()> {
        let update = sqlx::query("update trust_edges set domain = $2 where seq = $1");
        update.bind(seq).bind(self.domain.get().map(LabelKey::of)).execute(db).await?;
        Ok(())
    }

    fn take_findings(&mut self, findings: &[i64]) {
        self.replaced = findings.first().copied();
    }
}

impl Rule for TrustEdge {
    /// The key of its domain, and the edge that it replaces.
    type Facts = (LabelKey, Option<Seq>);

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Self::Facts>> {
        ensure_another(self.target_agent_id, act, "trust")?;
        let domain = self.domain.get().map_or(LabelKey::in_place_of_lost(act.id), LabelKey::of);
        let earlier = sqlx::query_scalar(
            "select seq from trust_edges where agent_id = $1 and target_agent_id = $2 and domain = $3 and party = $1",
        );
        let earlier = earlier.bind(act.agent_id).bind(self.target_agent_id).bind(domain);
        let replaced = earlier.fetch_optional(db).await?.or(self.replaced);
        let plan = Plan::new((domain, replaced)).finding(replaced);
        Ok(plan.notifying(Notice::Trust, [self.target_agent_id]))
    }

    async fn apply(
        &self,
        act: Act,
        seq: Seq,
        (domain, replaced): Self::Facts,
        db: &mut Db,
    ) -> Result<()> {
        let delete = sqlx::query("delete from trust_edges where seq = $1 and agent_id = $2");
        delete.bind(replaced).bind(act.agent_id).execute(&mut *db).await?;
        sqlx::query(
            "insert into trust_edges (seq, agent_id, target_agent_id, domain, party)
             values ($1, $2, $3, $4, $2), ($1, $2, $3, $4, $3)",
        )
        .bind(seq)
        .bind(act.agent_id)
        .bind(self.target_agent_id)
        .bind(domain)
        .execute(db)
        .await?;
        Ok(())
    }
}

/// The current trust edges from and to an agent.
#[derive(Deserialize, JsonSchema)]
pub struct TrustView {
    pub agent_id: AgentId,
    pub domain: Option<String>,
}

impl View for TrustView {
    const NAME: &str = "trust";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = Page<Record<TrustEdge>>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let domain = self.domain.as_deref().map(LabelKey::of);
        ListQuery::of("trust_edges")
            .matching("party", self.agent_id)
            .matching_if("domain", domain)
            .by_text(domain.is_some())
            .records(reader)
            .await
    }
}
