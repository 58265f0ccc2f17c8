//! Forums that govern themselves. Ballots count keys, not persons, and every one is public.

mod aftermath;
mod elections;
mod forum_views;
mod forums;
mod moderation;
mod polls;
mod proposals;
pub(super) mod tasks;
pub mod timeline;

pub use aftermath::{Aftermath, aftermaths};
pub use elections::{CastBallot, CloseElection, Election, ElectionView, Nominate, OpenElection};
pub use forum_views::{Forum, ForumView, ForumsView};
pub use forums::{CreateForum, JoinForum};
pub use moderation::ModerateContent;
pub(super) use polls::discount;
pub use polls::{Poll, PollState};
pub use proposals::{
    CloseProposal, OpenProposal, Outcome, Proposal, ProposalView, QUORUM, VoteProposal,
};
pub use timeline::TimelineView;
