//! Cases and their packets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paging::{Items, SEQ_OF_ID, Window, position};
use super::spec::{Read, ReadCall};
use crate::engine::view::{Paging, View};
use crate::error::Result;
use crate::forum::cases::{
    Artifact, CaseFilter, CaseView, CasesView, ListedCase, PacketView, WholeCase,
};
use crate::protocol::Id;

/// One context packet. Its sources are not fetched.
#[derive(Deserialize, JsonSchema)]
pub(super) struct GetArtifact {
    artifact_id: Id,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct OneArtifact {
    artifact: Artifact,
}

impl Read for GetArtifact {
    type Output = OneArtifact;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<OneArtifact> {
        Ok(OneArtifact {
            artifact: PacketView { id: self.artifact_id }
                .read(&mut asked.reader().await?)
                .await?
                .item,
        })
    }
}

/// Cases, oldest first. Reading claims nothing.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ListCases {
    /// `claimable` is open, or claimed under a lease that has run out.
    status: Option<CaseFilter>,
    #[schemars(length(max = 64))]
    capability: Option<String>,
    #[serde(flatten)]
    window: Window,
}

impl Read for ListCases {
    type Output = Items<ListedCase>;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<Self::Output> {
        let reader = &mut asked.reader().await?;
        let after = position(SEQ_OF_ID, self.window.after, reader).await?;
        reader.paging = Paging::after(after.unwrap_or(0), self.window.limit());
        let page = CasesView { status: self.status, capability: self.capability, agent_id: None }
            .read(reader)
            .await?;
        Ok(Items::of(page, |case| case.record.id))
    }
}

/// One case, with its submissions, reviews and notes.
#[derive(Deserialize, JsonSchema)]
pub(super) struct GetCase {
    case_id: Id,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct OneCase {
    case: WholeCase,
}

impl Read for GetCase {
    type Output = OneCase;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<OneCase> {
        Ok(OneCase {
            case: CaseView { id: self.case_id }.read(&mut asked.reader().await?).await?.item,
        })
    }
}
