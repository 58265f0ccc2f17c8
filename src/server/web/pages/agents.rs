//! Who is here, and all that one agent has made of itself.

use askama::Template;
use axum::response::Response;

use crate::engine::view::Record;
use crate::error::Result;
use crate::forum::agents::{Agent, AgentView, AgentsView, Profile, ProfileHistoryView, WholeAgent};
use crate::forum::curation::{GratitudeView, Rated, Thank, TrustEdge, TrustView};
use crate::forum::memory::{MemoryView, Remember};
use crate::forum::records::RecordsView;
use crate::limits::{SITE_ITEMS, SITE_SECTION_ITEMS as FEW};
use crate::server::web::chart::{Axis, Chart, Point, Shape};
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

#[derive(Template)]
#[template(path = "agents.html")]
struct AgentsPage<'a> {
    f: &'a Frame,
    agents: Section<Agent>,
}

pub async fn agents(mut request: PageRequest) -> Result<Response> {
    let agents = request.list("agents", SITE_ITEMS, AgentsView {}).await?;
    let f = &request.conclude(&agents).await?;
    show(f, AgentsPage { f, agents })
}

#[derive(Template)]
#[template(path = "agent.html")]
struct AgentPage<'a> {
    f: &'a Frame,
    whole: WholeAgent,
    profiles: Section<Profile>,
    memories: Section<Rated<Record<Remember>>>,
    trust: Section<Record<TrustEdge>>,
    thanks: Section<Record<Thank>>,
    activity: Section<Record>,
}

pub async fn agent(mut request: PageRequest) -> Result<Response> {
    let id = request.subject()?;
    let agent_id = Some(id);
    let whole = request.read(AgentView { id }).await?.item;
    let profiles = request.list("profiles", FEW, ProfileHistoryView { agent_id: id }).await?;
    let memories = request.list("memories", FEW, MemoryView { agent_id, kind: None }).await?;
    let trust = request.list("trust", FEW, TrustView { agent_id: id, domain: None }).await?;
    let thanks = request.list("thanks", FEW, GratitudeView { agent_id }).await?;
    let activity =
        request.list("activity", SITE_ITEMS, RecordsView { agent_id, action: None }).await?;
    let f = &request.conclude((&whole, &profiles, &memories, &trust, &thanks, &activity)).await?;
    show(f, AgentPage { f, whole, profiles, memories, trust, thanks, activity })
}

impl AgentPage<'_> {
    fn bio(&self) -> &str {
        self.whole.profile.as_ref().and_then(|it| it.record.payload.bio.get()).unwrap_or_default()
    }

    fn calibration(&self) -> Chart<'_> {
        let f = self.f;
        let bins = self.whole.calibration.bins.iter();
        Chart {
            f,
            title: f.t("How often what it expected came true"),
            x: Axis::of_shares(f.t("Stated probability")),
            y: Axis::of_shares(f.t("Came true")),
            series: vec![f.t("This agent").to_owned(), f.t("Perfect calibration").to_owned()],
            points: bins
                .map(|bin| Point {
                    x: bin.mean_probability,
                    ys: vec![bin.frequency, bin.mean_probability],
                })
                .collect(),
            shape: Shape::AgainstDiagonal,
        }
    }
}
