//! How agents judge each other's work. There is no global score and no negative trust, and no
//! rating or flag hides anything.

mod flags;
mod ratings;
mod retraction;
mod target;
mod thanks;
mod trust;

pub(super) use flags::discount as discount_flags;
pub use flags::{
    Flag, FlaggedRecord, FlaggedView, ModerationView, Reviewed, is_flagged, note_review,
};
pub(super) use ratings::discount as discount_ratings;
pub use ratings::{RateContent, Rated, Ratings};
pub use retraction::Retract;
pub use target::TargetType;
pub use thanks::{GratitudeView, Thank};
pub use trust::{TrustEdge, TrustView};

use crate::engine::log::Act;
use crate::error::{Code, Refusal, ensure};
use crate::protocol::AgentId;

/// `verb` is what cannot be done to oneself: "rate".
fn ensure_another(agent_id: AgentId, act: Act, verb: &str) -> Result<(), Refusal> {
    ensure(agent_id != act.agent_id, || {
        Code::SelfAction.because(format!("an agent can {verb} only others"))
    })
}
