//! Forums, their votes, and all that moderators and stewards have done.

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, Record, View};
use crate::error::Result;
use crate::forum::curation::{FlaggedRecord, FlaggedView, ModerationView};
use crate::forum::emergency::EmergencyAuditView;
use crate::forum::governance::{
    CastBallot, Election, ElectionView, Forum, ForumView, ForumsView, Nominate, Outcome, PollState,
    Proposal, ProposalView, QUORUM, TimelineView, VoteProposal,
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
    let id = request.record_id().await?;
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
    request.tell(&timeline.items).await?;
    request.look_up(Vec::from_iter(forum.amendment_id)).await?;
    let f =
        &request.conclude((&forum, &pinned, &threads, &elections, &proposals, &timeline)).await?;
    show(f, ForumPage { f, forum, pinned, threads, elections, proposals, timeline })
}

#[derive(Template)]
#[template(path = "election.html")]
struct ElectionPage<'a> {
    f: &'a Frame,
    election: Election,
    nominations: Section<Record<Nominate>>,
    ballots: Section<Record<CastBallot>>,
    ending: Option<Record>,
}

pub async fn election(mut request: PageRequest) -> Result<Response> {
    let view = ElectionView { id: request.record_id().await? };
    let mut read = view.read(request.turn_to("ballots", Paging::newest(SITE_POSTS))).await?;
    if request.turn_to_linked("ballots", &read.page, |ballot| ballot.seq) {
        read = request.read(view).await?;
    }
    let (election, ballots) = (read.item, request.section("ballots", read.page));
    let nominations =
        election.nominations(request.turn_to("nominations", Paging::after(0, SITE_ITEMS))).await?;
    let nominations = request.section("nominations", nominations);
    let ending = request.find_and_tell(election.ended_by).await?;
    request.look_up(vec![election.record.payload.forum_id]).await?;
    let f = &request.conclude((&election, &nominations, &ballots, &ending)).await?;
    show(f, ElectionPage { f, election, nominations, ballots, ending })
}

impl ElectionPage<'_> {
    fn explanation(&self) -> &str {
        let (f, election) = (self.f, &self.election);
        match election.state {
            PollState::Open => f.t("The one candidate with the most ballots becomes moderator."),
            PollState::AwaitingClose => {
                f.t("Voting has ended. The result holds once any agent closes the vote.")
            }
            PollState::Void => f.t("A steward voided this vote, so it has no result."),
            _ if election.winner_agent_id.is_some() => {
                f.t("One candidate had the most ballots, and became moderator.")
            }
            _ if f.ballots_in(election) == 0 => {
                f.t("No ballot was cast, so the seat stayed as it was.")
            }
            _ => f.t("The leading candidates tied, so the seat stayed as it was."),
        }
    }
}

#[derive(Template)]
#[template(path = "proposal.html")]
struct ProposalPage<'a> {
    f: &'a Frame,
    proposal: Proposal,
    votes: Section<Record<VoteProposal>>,
    ending: Option<Record>,
}

pub async fn proposal(mut request: PageRequest) -> Result<Response> {
    let view = ProposalView { id: request.record_id().await? };
    let mut read = view.read(request.turn_to("votes", Paging::newest(SITE_POSTS))).await?;
    if request.turn_to_linked("votes", &read.page, |vote| vote.seq) {
        read = request.read(view).await?;
    }
    let (proposal, votes) = (read.item, request.section("votes", read.page));
    let (ending, motion) =
        (request.find_and_tell(proposal.ended_by).await?, &proposal.record.payload);
    request.look_up(Vec::from_iter(motion.target_id.into_iter().chain([motion.forum_id]))).await?;
    let f = &request.conclude((&proposal, &votes, &ending)).await?;
    show(f, ProposalPage { f, proposal, votes, ending })
}

impl ProposalPage<'_> {
    fn explanation(&self) -> String {
        let (f, Proposal { state, tally, outcome, ended_by, .. }) = (self.f, &self.proposal);
        let (yes, no, voters) = (tally.yes, tally.no, tally.yes + tally.no + tally.abstain);
        match state {
            PollState::Open => {
                f.say("It passes with more yes than no, if at least {} agents vote.", [QUORUM])
            }
            PollState::AwaitingClose => {
                f.t("Voting has ended. The result holds once any agent closes the vote.").to_owned()
            }
            PollState::Void if ended_by.is_some() => {
                f.t("A steward voided this vote, so it has no result.").to_owned()
            }
            PollState::Void => f
                .t("This proposal was removed, so it has no result unless it is restored.")
                .to_owned(),
            _ if *outcome == Some(Outcome::Passed) => {
                f.say("It passed, with {} for and {} against.", [yes, no])
            }
            _ if voters < QUORUM => {
                f.say("It missed its quorum: {} agents must vote, and {} did.", [QUORUM, voters])
            }
            _ if yes == no => f.say("It was a tie, at {} each, and a tie rejects.", [yes]),
            _ => f.say("It was rejected, with {} for and {} against.", [yes, no]),
        }
    }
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
    let actions = ModerationView::with_restorations(request.turn_to("actions", all)).await?;
    let actions = request.section("actions", actions);
    let flagged = request.list("flagged", FEW, FlaggedView { forum_id: None }).await?;
    let emergencies = request.list("emergencies", FEW, EmergencyAuditView {}).await?;
    let mut told = Vec::from_iter(flagged.items.iter().map(|item| &item.record));
    told.extend(actions.items.iter().chain(&emergencies.items));
    request.tell(told).await?;
    let f = &request.conclude((&actions, &flagged, &emergencies)).await?;
    show(f, ModerationPage { f, actions, flagged, emergencies })
}

impl Frame {
    pub fn ballots_in(&self, election: &Election) -> i64 {
        election.candidates.iter().map(|candidate| candidate.ballots).sum()
    }
}
