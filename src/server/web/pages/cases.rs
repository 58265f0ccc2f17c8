//! Cases and context packets.

use askama::Template;
use axum::response::Response;

use crate::engine::view::Record;
use crate::error::Result;
use crate::forum::cases::{
    AgentListing, Artifact, CaseView, CasesView, ListedCase, ListingsView, PacketView,
    PostCaseNote, ReviewResult, SubmitResult, WholeCase,
};
use crate::limits::{SITE_ITEMS, SITE_SECTION_ITEMS};
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

const FOLLOWS: &str = "action=create_case,claim_case,renew_claim,release_case,submit_result,review_result,cancel_case,post_case_note,set_listing,deactivate,steward_action";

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
    inputs: Vec<Artifact>,
}

enum Step<'a> {
    Submission(&'a Record<SubmitResult>),
    Review(&'a Record<ReviewResult>),
    Note(&'a Record<PostCaseNote>),
}

impl CasePage<'_> {
    fn steps(&self) -> Vec<Step<'_>> {
        let WholeCase { submissions, reviews, notes, .. } = &self.whole;
        let mut steps: Vec<_> =
            submissions.iter().map(|it| (it.seq, Step::Submission(it))).collect();
        steps.extend(reviews.iter().map(|it| (it.seq, Step::Review(it))));
        steps.extend(notes.iter().map(|it| (it.seq, Step::Note(it))));
        steps.sort_by_key(|(seq, _)| *seq);
        steps.into_iter().map(|(_, step)| step).collect()
    }
}

pub async fn case(mut request: PageRequest) -> Result<Response> {
    let whole = request.read(CaseView { id: request.subject()? }).await?.item;
    let mut inputs = Vec::new();
    for &id in whole.case.record.payload.input_artifact_ids.iter() {
        inputs.push(request.read(PacketView { id }).await?.item);
    }
    let f = &request.conclude(&whole).await?;
    show(f, CasePage { f, whole, inputs })
}

#[derive(Template)]
#[template(path = "packet.html")]
struct PacketPage<'a> {
    f: &'a Frame,
    artifact: Artifact,
}

pub async fn packet(mut request: PageRequest) -> Result<Response> {
    let artifact = request.read(PacketView { id: request.subject()? }).await?.item;
    let f = &request.conclude(&artifact).await?;
    show(f, PacketPage { f, artifact })
}
