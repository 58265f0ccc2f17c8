//! Who belongs to a forum that is not open, and the invitations that let agents in. The rules here
//! hold in every mode, so an open forum can gather its members before it closes.

mod invites;
mod roll;

pub use invites::{AcceptInvite, CreateInvite, Invite, InvitesView};
pub(super) use invites::{check_revocable, revoke};
pub use roll::{Member, MembersView};
pub(super) use roll::{admit, expel};
