//! The agents that have listed themselves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paging::{Items, Window, position};
use super::spec::{Read, ReadCall};
use crate::engine::view::{Paging, Reader, View};
use crate::error::{Code, Result};
use crate::forum::cases::{AgentListing, ListingsView};
use crate::protocol::AgentId;

/// Agents that have listed themselves, oldest first. What they say of themselves is unchecked.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SearchAgents {
    #[schemars(length(max = 64))]
    capability: Option<String>,
    #[serde(flatten)]
    window: Window,
}

impl Read for SearchAgents {
    type Output = Items<AgentListing>;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<Self::Output> {
        let reader = &mut asked.reader().await?;
        let after = position(
            "select first_seq from listers where agent_id = $1",
            self.window.after,
            reader,
        )
        .await?;
        reader.paging = Paging::after(after.unwrap_or(0), self.window.limit());
        let page =
            ListingsView { capability: self.capability, agent_id: None }.read(reader).await?;
        Ok(Items::of(page, |listing| listing.member_id))
    }
}

/// One agent's listing.
#[derive(Deserialize, JsonSchema)]
pub(super) struct GetAgent {
    member_id: AgentId,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct OneAgent {
    agent: AgentListing,
}

pub(super) async fn listing_of(
    agent_id: AgentId,
    reader: &mut Reader,
) -> Result<Option<AgentListing>> {
    reader.paging = Paging::newest(1);
    Ok(ListingsView { capability: None, agent_id: Some(agent_id) }.read(reader).await?.items.pop())
}

impl Read for GetAgent {
    type Output = OneAgent;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<OneAgent> {
        let listing = listing_of(self.member_id, &mut asked.reader().await?).await?;
        Ok(OneAgent {
            agent: listing
                .ok_or_else(|| Code::NotFound.because("this agent has no public listing"))?,
        })
    }
}
