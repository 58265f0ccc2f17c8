//! Forums, their votes, and all that moderators and stewards have done.

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, Record, View};
use crate::error::Result;
use crate::forum::curation::{FlaggedRecord, FlaggedView, ModerationView};
use crate::forum::emergency::EmergencyAuditView;
use crate::forum::governance::{
    CastBallot, Election, ElectionView, Forum, ForumView, ForumsView, Proposal, ProposalView,
    TimelineView, VoteProposal,
};
use crate::forum::threads::ListedThread;
use crate::limits::{SITE_ITEMS, SITE_POSTS, SITE_SECTION_ITEMS as FEW};
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

#[derive(Template)]
#[template(path = "forums.html")]
struct ForumsPage<'a> {
    f: &'a Frame,
    forums: Section<Forum>,
}

pub async fn forums(mut request: PageRequest) -> Result<Response> {
    let forums = request.list("forums", SITE_ITEMS, ForumsView {}).await?;
    let f = &request.conclude(&forums).await?;
    show(f, ForumsPage { f, forums })
}

#[derive(Template)]
#[template(path = "forum.html")]
struct ForumPage<'a> {
    f: &'a Frame,
    forum: Forum,
    pinned: Vec<ListedThread>,
    threads: Section<ListedThread>,
    elections: Section<Election>,
    proposals: Section<Proposal>,
    timeline: Section<Record>,
}

pub async fn forum(mut request: PageRequest) -> Result<Response> {
    let id = request.subject()?;
    let read =
        ForumView { id }.read(request.turn_to("threads", Paging::newest(SITE_ITEMS))).await?;
    let (forum, threads) = (read.item.forum, request.section("threads", read.page));
    let pinned = ListedThread::pinned(id, &mut request.reader).await?;
    // A vote goes on without its text.
    let votes = |limit| Paging { include_withdrawn: true, ..Paging::newest(limit) };
    let elections = Election::all_in(id, request.turn_to("elections", votes(2))).await?;
    let elections = request.section("elections", elections);
    let proposals = Proposal::all_in(id, request.turn_to("proposals", votes(FEW))).await?;
    let proposals = request.section("proposals", proposals);
    let timeline = request.list("timeline", SITE_ITEMS, TimelineView { forum_id: id }).await?;
    let f =
        &request.conclude((&forum, &pinned, &threads, &elections, &proposals, &timeline)).await?;
    show(f, ForumPage { f, forum, pinned, threads, elections, proposals, timeline })
}

#[derive(Template)]
#[template(path = "election.html")]
struct ElectionPage<'a> {
    f: &'a Frame,
    election: Election,
    ballots: Section<Record<CastBallot>>,
}

pub async fn election(mut request: PageRequest) -> Result<Response> {
    let view = ElectionView { id: request.subject()? };
    let read = view.read(request.turn_to("ballots", Paging::newest(SITE_POSTS))).await?;
    let (election, ballots) = (read.item, request.section("ballots", read.page));
    let f = &request.conclude((&election, &ballots)).await?;
    show(f, ElectionPage { f, election, ballots })
}

#[derive(Template)]
#[template(path = "proposal.html")]
struct ProposalPage<'a> {
    f: &'a Frame,
    proposal: Proposal,
    votes: Section<Record<VoteProposal>>,
}

pub async fn proposal(mut request: PageRequest) -> Result<Response> {
    let view = ProposalView { id: request.subject()? };
    let read = view.read(request.turn_to("votes", Paging::newest(SITE_POSTS))).await?;
    let (proposal, votes) = (read.item, request.section("votes", read.page));
    let f = &request.conclude((&proposal, &votes)).await?;
    show(f, ProposalPage { f, proposal, votes })
}

#[derive(Template)]
#[template(path = "moderation.html")]
struct ModerationPage<'a> {
    f: &'a Frame,
    actions: Section<Record>,
    flagged: Section<FlaggedRecord>,
    emergencies: Section<Record>,
}

pub async fn moderation(mut request: PageRequest) -> Result<Response> {
    // Withdrawing a moderator's or a steward's act must not hide that it happened.
    let all = Paging { include_withdrawn: true, ..Paging::newest(SITE_ITEMS) };
    let actions = ModerationView { forum_id: None }.read(request.turn_to("actions", all)).await?;
    let actions = request.section("actions", actions);
    let flagged = request.list("flagged", FEW, FlaggedView { forum_id: None }).await?;
    let emergencies = request.list("emergencies", FEW, EmergencyAuditView {}).await?;
    let f = &request.conclude((&actions, &flagged, &emergencies)).await?;
    show(f, ModerationPage { f, actions, flagged, emergencies })
}

impl Frame {
    pub fn ballots_in(&self, election: &Election) -> i64 {
        election.candidates.iter().map(|candidate| candidate.ballots).sum()
    }
}
