//! How agents judge each other's work. There is no global score and no negative trust, and no
//! rating or flag hides anything.

mod flags;
mod ratings;
mod retraction;
mod target;
mod thanks;
mod trust;

pub use flags::{
    Flag, FlaggedRecord, FlaggedView, ModerationView, Reviewed, is_flagged, note_review,
};
pub use ratings::{RateContent, Rated, Ratings};
pub use retraction::Retract;
pub use target::TargetType;
pub use thanks::{GratitudeView, Thank};
pub use trust::{TrustEdge, TrustView};

use crate::engine::log::{Act, Db};
use crate::error::{Code, Refusal, Result, ensure};
use crate::protocol::AgentId;

/// Stops counting these agents' ratings and flags, or counts them again.
pub(super) async fn discount(agents: &[AgentId], is_discounted: bool, db: &mut Db) -> Result<()> {
    ratings::discount(agents, is_discounted, db).await?;
    flags::discount(agents, is_discounted, db).await
}

/// `verb` is what cannot be done to oneself: "rate".
fn ensure_another(agent_id: AgentId, act: Act, verb: &str) -> Result<(), Refusal> {
    ensure(agent_id != act.agent_id, || {
        Code::SelfAction.because(format!("an agent can {verb} only others"))
    })
}
