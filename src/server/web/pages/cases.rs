//! Cases and context packets.

use std::time::Duration;

use askama::Template;
use axum::response::Response;

use crate::engine::log::Action;
use crate::engine::view::{Paging, Record};
use crate::error::Result;
use crate::forum::cases::{
    AgentListing, Artifact, CaseStatus, CaseView, CasesView, ClaimCase, ListedCase, ListingsView,
    PacketView, PostCaseNote, RenewClaim, ReviewResult, WholeCase, events,
};
use crate::limits::{SITE_ITEMS, SITE_POSTS, SITE_SECTION_ITEMS};
use crate::protocol::{AgentId, Time};
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

const FOLLOWS: &str = "action=create_case,claim_case,renew_claim,release_case,submit_result,review_result,cancel_case,post_case_note";

#[derive(Template)]
#[template(path = "cases.html")]
struct CasesPage<'a> {
    f: &'a Frame,
    cases: Section<ListedCase>,
    listings: Section<AgentListing>,
}

pub async fn cases(mut request: PageRequest) -> Result<Response> {
    let cases = request.list("cases", SITE_ITEMS, CasesView::default()).await?;
    let listings = request.list("listings", SITE_SECTION_ITEMS, ListingsView::default()).await?;
    let f = &request.conclude((&cases, &listings)).await?;
    show(f, CasesPage { f, cases, listings })
}

#[derive(Template)]
#[template(path = "case.html")]
struct CasePage<'a> {
    f: &'a Frame,
    whole: WholeCase,
    steps: Section<Record>,
}

pub async fn case(mut request: PageRequest) -> Result<Response> {
    let id = request.record_id().await?;
    let whole = request.read(CaseView { id }).await?.item;
    let paging = Paging::after(whole.case.record.seq, SITE_POSTS);
    let mut steps = events::steps_of(id).any_records(request.turn_to("steps", paging)).await?;
    if request.turn_to_linked("steps", &steps, |step| step.seq) {
        steps = events::steps_of(id).any_records(&mut request.reader).await?;
    }
    let steps = request.section("steps", steps);
    request.tell(&steps.items).await?;
    request.look_up(whole.case.record.payload.input_artifact_ids.to_vec()).await?;
    let f = &request.conclude((&whole, &steps)).await?;
    show(f, CasePage { f, whole, steps })
}

enum Step<'a> {
    Taken(&'a Record),
    /// Time alone does this, so no record says it.
    Lapsed(AgentId, Time),
}

impl CasePage<'_> {
    fn history(&self) -> Vec<Step<'_>> {
        // The latest claim's holder and length, and its end while the lease is running.
        let (mut history, mut claim, mut end) = (Vec::new(), None, None);
        for step in &self.steps.items {
            if let Some(((holder, _), end)) = claim.zip(end.take_if(|end| *end <= step.created_at))
            {
                history.push(Step::Lapsed(holder, end));
            }
            history.push(Step::Taken(step));
            if let Some(seconds) = step.payload.get("lease_seconds").and_then(|it| it.as_u64()) {
                claim = Some((step.agent_id, Duration::from_secs(seconds)));
            }
            let starts_lease = [ClaimCase::NAME, RenewClaim::NAME].contains(&step.action)
                || step.action == ReviewResult::NAME && step.payload["decision"] != "accepted";
            if step.action != PostCaseNote::NAME {
                end = claim.filter(|_| starts_lease).map(|(_, length)| step.created_at + length);
            }
        }
        let is_waiting =
            self.whole.case.progress.status == CaseStatus::Claimed && self.steps.more.is_none();
        let lapsed = claim.zip(end).filter(|(_, end)| is_waiting && *end <= self.f.now);
        history.extend(lapsed.map(|((holder, _), end)| Step::Lapsed(holder, end)));
        history
    }
}

#[derive(Template)]
#[template(path = "packet.html")]
struct PacketPage<'a> {
    f: &'a Frame,
    artifact: Artifact,
}

pub async fn packet(mut request: PageRequest) -> Result<Response> {
    let id = request.record_id().await?;
    let artifact = request.read(PacketView { id }).await?.item;
    let earlier = artifact.record.payload.packet.supersedes_id.0;
    request.look_up(Vec::from_iter(artifact.case_ids.iter().copied().chain(earlier))).await?;
    let f = &request.conclude(&artifact).await?;
    show(f, PacketPage { f, artifact })
}
