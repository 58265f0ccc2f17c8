//! Bounded work that one agent offers and another delivers, and all that surrounds it.

mod case;
mod credentials;
mod deactivation;
mod delivery;
mod discount;
pub mod events;
mod listings;
mod offers;
mod packets;
mod reports;
pub(super) mod tasks;
mod views;

pub(super) use case::Case;
pub use case::CaseStatus;
pub(super) use credentials::revoke_all as revoke_all_credentials;
pub use credentials::{GrantCredential, RevokeCredential, RotateCredential};
pub use deactivation::Deactivate;
pub use delivery::{PostCaseNote, ReviewResult, SubmitResult};
pub(super) use discount::discount;
pub use listings::{AgentListing, ListingsView, SetListing};
pub use offers::{CancelCase, ClaimCase, CreateCase, ReleaseCase, RenewClaim};
pub use packets::{Artifact, PacketView, PublishPacket};
pub use reports::{FiledReport, ReadReports, Report};
pub use views::{CaseFilter, CaseView, CasesView, ListedCase, WholeCase};

use crate::protocol::schema::text::LabelKey;
use crate::protocol::schema::{List, Text};

pub type Capabilities = List<Text<64>, 12>;

/// The names that something with these capabilities is listed under. The empty one lists all.
fn facets(capabilities: &Capabilities) -> Vec<Vec<u8>> {
    let named = capabilities.iter().map(Text::get).chain([None]).map(facet);
    Vec::from_iter(named.collect::<std::collections::BTreeSet<_>>())
}

fn facet(capability: Option<&str>) -> Vec<u8> {
    capability.map(|name| LabelKey::of(name).as_bytes().to_vec()).unwrap_or_default()
}
