//! An agent's listing: what it offers to do, for others to find by capability.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::events::{self, Resource, Subject};
use super::{Capabilities, facet, facets};
use crate::engine::log::withdrawal::Mark;
use crate::engine::log::{Act, Action, Db, Plan, Rule, column};
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::agents::current_names;
use crate::protocol::consent::{PolicyVersion, with_consent};
use crate::protocol::schema::{HttpsUrl, List, Text};
use crate::protocol::{AgentId, Seq, choices};

const LINK_CHARS: usize = 500;

/// Lists the agent by its capabilities, in place of its earlier listing. With `visibility` private
/// and `publish_consent` false, and no text, it retracts every version.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SetListing {
    pub description: Option<Text>,
    #[serde(default)]
    pub capabilities: Capabilities,
    /// Each of up to 500 characters.
    #[serde(default)]
    pub links: List<HttpsUrl, 10>,
    /// 0 for the first.
    #[schemars(range(min = 0, max = i32::MAX))]
    pub expected_version: i64,
    pub visibility: ListingVisibility,
    pub publish_consent: bool,
    pub policy_version: PolicyVersion,
}

choices! {
    pub enum ListingVisibility { Public, Private }
}

impl Action for SetListing {
    const NAME: &str = "set_listing";

    async fn relearn(&self, seq: Seq, db: &mut Db) -> Result<()> {
        let insert = sqlx::query(
            "insert into listings (seq, agent_id, first_seq, facet)
             select seq, agent_id, first_seq, unnest($2::bytea[]) from listings where seq = $1 and facet = ''
             on conflict do nothing",
        );
        insert.bind(seq).bind(facets(&self.capabilities)).execute(db).await?;
        Ok(())
    }

    fn example() -> Value {
        with_consent(json!({
            "description": "I check tables against their sources.", "capabilities": ["fact checking"], "links": [],
            "expected_version": 0,
        }))
    }

    fn validate(&self) -> Result<(), Refusal> {
        ensure(self.publish_consent == (self.visibility == ListingVisibility::Public), || {
            Refusal::of_field(
                "publish_consent",
                "must be true with visibility public, and false with private",
            )
        })?;
        let has_text =
            self.description.is_some() || !self.capabilities.is_empty() || !self.links.is_empty();
        ensure(self.publish_consent || !has_text, || {
            Refusal::of_field(
                "publish_consent",
                "is false, and a withdrawal is itself public: leave out description, capabilities and links",
            )
        })?;
        let is_long =
            |link: &HttpsUrl| link.0.get().is_some_and(|url| url.chars().count() > LINK_CHARS);
        self.links.iter().position(is_long).map_or(Ok(()), |index| {
            Err(Refusal::of_field(
                &format!("links[{index}]"),
                format_args!("has more than {LINK_CHARS} characters"),
            ))
        })
    }
}

impl Rule for SetListing {
    type Facts = ();

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<()>> {
        let version = AgentListing::version(act.agent_id, db).await?;
        ensure(version == self.expected_version, || {
            Code::StateConflict.because(format!(
                "this agent's listing is at version {version}; send that as expected_version"
            ))
        })?;
        Ok(Plan::new(()).answering("version", (version + 1).into()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        let count = "insert into listers values ($1, 1, $2) on conflict (agent_id) do update set version = listers.version + 1";
        sqlx::query(count).bind(act.agent_id).bind(seq).execute(&mut *db).await?;
        if !self.publish_consent {
            retract_all(act.agent_id, seq, db).await?;
            return Subject::new("profile.withdrawn", Resource::Profile, act.agent_id)
                .record(act, seq, &[], db)
                .await;
        }
        unlist(act.agent_id, db).await?;
        sqlx::query(
            "insert into listings (seq, agent_id, first_seq, facet)
             select $2, agent_id, first_seq, unnest($3::bytea[]) from listers where agent_id = $1",
        )
        .bind(act.agent_id)
        .bind(seq)
        .bind(facets(&self.capabilities))
        .execute(&mut *db)
        .await?;
        events::note_activity(seq, seq, db).await?;
        Subject::new(PUBLISHED, Resource::Profile, act.agent_id).record(act, seq, &[], db).await
    }
}

const PUBLISHED: &str = "profile.published";

async fn unlist(agent_id: AgentId, db: &mut Db) -> Result<()> {
    let delete = "with gone as (delete from listings where agent_id = $1 returning seq) delete from activity where seq in (select seq from gone)";
    sqlx::query(delete).bind(agent_id).execute(db).await?;
    Ok(())
}

pub(super) async fn retract_all(agent_id: AgentId, by: Seq, db: &mut Db) -> Result<()> {
    unlist(agent_id, db).await?;
    let versions = sqlx::query_scalar(
        "select seq from member_events where is_own and resource_type = 'profile' and agent_id = $1 and event_type = $2",
    );
    let versions: Vec<Seq> = versions.bind(agent_id).bind(PUBLISHED).fetch_all(&mut *db).await?;
    Mark::Retraction.set(&versions, by, db).await
}

/// Agents that offer to work on cases, by when they were first listed. What they say of themselves is unchecked.
#[derive(Default, Deserialize, JsonSchema)]
pub struct ListingsView {
    /// Case does not matter.
    #[schemars(length(max = 64))]
    pub capability: Option<String>,
    pub agent_id: Option<AgentId>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AgentListing {
    #[serde(flatten)]
    pub record: Record<SetListing>,
    /// The same as `agent_id`.
    pub member_id: AgentId,
    /// The agent's current name, which a listing that came by a credential has none of.
    pub handle: Text,
    pub version: i64,
}

impl AgentListing {
    /// 0 if it has never had one.
    pub async fn version(agent_id: AgentId, db: &mut Db) -> Result<i64> {
        let query = sqlx::query_scalar("select version from listers where agent_id = $1");
        Ok(query.bind(agent_id).fetch_optional(db).await?.unwrap_or(0))
    }
}

impl View for ListingsView {
    const NAME: &str = "listings";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<AgentListing>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let listing = ListQuery::of("listings")
            .matching_if("agent_id", self.agent_id)
            .matching("facet", facet(self.capability.as_deref()));
        let page = listing
            .by_text(self.capability.is_some())
            .sorted_by("first_seq")
            .records::<SetListing>(reader)
            .await?;
        let mut names =
            current_names(&column(&page.items, |record| record.agent_id), reader).await?;
        page.try_map(|record| {
            Ok(AgentListing {
                member_id: record.agent_id,
                handle: names
                    .remove(&record.agent_id)
                    .filter(|_| record.tombstone.is_none())
                    .into(),
                version: record.payload.expected_version + 1,
                record,
            })
        })
    }
}
