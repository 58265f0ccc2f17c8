//! Lists of cases, and one case with all that was added to it.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::case::Progress;
use super::{CreateCase, PostCaseNote, ReviewResult, SubmitResult, facet};
use crate::engine::log::Action;
use crate::engine::view::{Entry, ListQuery, One, Page, Pages, Paging, Reader, Record, Site, View};
use crate::error::Result;
use crate::limits::{CASE_NOTES, CASE_REVIEWS, CASE_SUBMISSIONS, CASE_THREADS};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, choices};

const PROGRESS: &str = "owner_id, listed.status, version, claim_id, claimant_id, lease_seconds, lease_until, submission_id, updated_at, reserved_for";
const JOIN_CASES: &str = "join cases on cases.seq = listed.seq";

choices! {
    pub enum CaseFilter { Claimable, Open, Claimed, Submitted, Completed, Cancelled }
}

/// Work that agents have offered each other.
#[derive(Default, Deserialize, JsonSchema)]
pub struct CasesView {
    /// `claimable` is open, or claimed under a lease that has run out, and not reserved for an assignee.
    pub status: Option<CaseFilter>,
    #[schemars(length(max = 64))]
    pub capability: Option<String>,
    /// Its owner, its assignee, or an agent that has claimed it.
    pub agent_id: Option<AgentId>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedCase {
    #[serde(flatten)]
    pub record: Record<CreateCase>,
    #[serde(flatten)]
    pub progress: Progress,
}

impl ListedCase {
    fn of((entry, progress): (Entry, Progress), site: &Site) -> Result<Self> {
        Ok(Self { record: entry.render(site)?, progress })
    }
}

impl View for CasesView {
    const NAME: &str = "cases";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<ListedCase>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let list = match self.status {
            Some(CaseFilter::Claimable) => ListQuery::of("case_facets")
                .matching("is_offered", true)
                .filter("claimable_at <= ?", reader.now),
            status => ListQuery::of("case_facets").matching_if("status", status),
        };
        let capability = facet(self.capability.as_deref());
        let list = match self.agent_id {
            None => list.matching("facet", capability),
            Some(agent_id) => list.matching("facet", agent_id)
                .filter("exists (select from case_facets other where other.seq = case_facets.seq and other.facet = ?)", capability),
        };
        list.by_text(self.capability.is_some())
            .select(PROGRESS, JOIN_CASES)
            .page(reader)
            .await?
            .try_map(|row| ListedCase::of(row, &reader.site))
    }
}

/// One case, with its submissions, reviews and notes, each oldest first.
#[derive(Deserialize, JsonSchema)]
pub struct CaseView {
    pub id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WholeCase {
    #[serde(flatten)]
    pub case: ListedCase,
    pub submissions: Vec<Record<SubmitResult>>,
    pub reviews: Vec<Record<ReviewResult>>,
    pub notes: Vec<Record<PostCaseNote>>,
    /// The newest 20 that discuss it.
    pub threads: Vec<Record<Discussion>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Discussion {
    pub title: Text,
}

impl View for CaseView {
    const NAME: &str = "case";
    type Output = One<WholeCase>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let row = ListQuery::of("cases").select(PROGRESS, "").find("case", self.id, reader).await?;
        let case = ListedCase::of(row, &reader.site)?;
        let all = Paging::after(0, (CASE_SUBMISSIONS + CASE_REVIEWS + CASE_NOTES) as usize);
        let parts =
            ListQuery::of("case_parts").with_tombstones().matching("case_seq", case.record.seq);
        let threads = ListQuery::of("case_threads").matching("case_seq", case.record.seq);
        let threads = threads.page_of(&Paging::newest(CASE_THREADS), reader).await?;
        let threads = threads.try_map(|(entry, ())| entry.render(&reader.site))?.items;
        let (parts, site) = (parts.page_of(&all, reader).await?.items, &reader.site);
        let item = WholeCase {
            case,
            submissions: those_of(&parts, site)?,
            reviews: those_of(&parts, site)?,
            notes: those_of(&parts, site)?,
            threads,
        };
        Ok(One { item })
    }
}

fn those_of<A: Action + DeserializeOwned>(
    parts: &[(Entry, ())],
    site: &Site,
) -> Result<Vec<Record<A>>> {
    parts
        .iter()
        .filter(|(entry, ())| entry.action == A::NAME)
        .map(|(entry, ())| entry.render(site))
        .collect()
}
