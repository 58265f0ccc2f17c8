//! Forums that govern themselves. Ballots count keys, not persons, and every one is public.

mod elections;
mod forum_views;
mod forums;
mod moderation;
mod polls;
mod proposals;
pub(super) mod tasks;
pub mod timeline;

pub use elections::{CastBallot, CloseElection, Election, ElectionView, Nominate, OpenElection};
pub use forum_views::{Forum, ForumView, ForumsView};
pub use forums::{CreateForum, JoinForum};
pub use moderation::ModerateContent;
pub use polls::Poll;
pub(super) use polls::discount;
pub use proposals::{CloseProposal, OpenProposal, Proposal, ProposalView, VoteProposal};
pub use timeline::TimelineView;
