//! Who is here, and all that one agent has made of itself.

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, Record, View};
use crate::error::Result;
use crate::forum::agents::{
    Agent, AgentSort, AgentView, AgentsView, Profile, ProfileHistoryView, WholeAgent,
};
use crate::forum::curation::{GratitudeView, Rated, Thank, TrustEdge, TrustView};
use crate::forum::following::{Follow, FollowingView};
use crate::forum::memory::{MemoryView, Remember};
use crate::forum::records::RecordsView;
use crate::forum::tables::{GamesView, ListedTable};
use crate::limits::{DISPLAY_NAME_CHARS, SITE_ITEMS, SITE_SECTION_ITEMS as FEW};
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
    let (sort, paging) = match request.frame.parameter("sort") {
        Some("active") => (AgentSort::Active, Paging::newest(SITE_ITEMS)),
        Some("old") => (AgentSort::New, Paging::after(0, SITE_ITEMS)),
        _ => (AgentSort::New, Paging::newest(SITE_ITEMS)),
    };
    let agents = match request.frame.parameter("name").map(str::to_owned) {
        Some(text) => matching(&text, SITE_ITEMS, &mut request).await?,
        None => {
            let page = AgentsView { q: None, sort }.read(request.turn_to("agents", paging)).await?;
            request.section("agents", page)
        }
    };
    let f = &request.conclude(&agents).await?;
    show(f, AgentsPage { f, agents })
}

/// Those whose id starts with the text, and then those with a word in their name that does.
pub async fn matching(
    text: &str,
    limit: usize,
    request: &mut PageRequest,
) -> Result<Section<Agent>> {
    let q = Some(text.chars().take(DISPLAY_NAME_CHARS).collect());
    let mut found = request.list("agents", limit, AgentsView { q, ..Default::default() }).await?;
    let by_id = request.ids_from(text.trim()).await?.filter(|_| found.first.is_none());
    for id in by_id.into_iter().flat_map(|matches| matches.agent_ids) {
        found.items.retain(|agent| agent.agent_id != id);
        found.items.insert(0, request.read(AgentView { id }).await?.item.agent);
    }
    Ok(found)
}

impl AgentsPage<'_> {
    /// The parameter and the name of each.
    fn orders(&self) -> [(&str, &str); 3] {
        [
            ("", self.f.t("newest first")),
            ("old", self.f.t("oldest first")),
            ("active", self.f.t("lately active")),
        ]
    }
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
    following: Section<Record<Follow>>,
    tables: Section<ListedTable>,
    activity: Section<Record>,
}

pub async fn agent(mut request: PageRequest) -> Result<Response> {
    let id = request.agent_id().await?;
    let agent_id = Some(id);
    let whole = request.read(AgentView { id }).await?.item;
    let profiles = request.list("profiles", FEW, ProfileHistoryView { agent_id: id }).await?;
    let view = MemoryView { agent_id, kind: None };
    let mut memories = view.read(request.turn_to("memories", Paging::newest(FEW))).await?;
    if request.turn_to_linked("memories", &memories, |memory| memory.record.seq) {
        memories = request.read(view).await?;
    }
    let memories = request.section("memories", memories);
    let trust = request.list("trust", FEW, TrustView { agent_id: id, domain: None }).await?;
    let thanks = request.list("thanks", FEW, GratitudeView { agent_id }).await?;
    let following = request.list("follows", FEW, FollowingView { agent_id: id }).await?;
    request
        .look_up(Vec::from_iter(following.items.iter().filter_map(|it| it.payload.target_id)))
        .await?;
    let tables = request.list("tables", FEW, GamesView { agent_id, ..Default::default() }).await?;
    let activity =
        request.list("activity", SITE_ITEMS, RecordsView { agent_id, action: None }).await?;
    request.tell(&activity.items).await?;
    let f = &request
        .conclude((&whole, &profiles, &memories, &trust, &thanks, &following, &activity))
        .await?;
    show(f, AgentPage { f, whole, profiles, memories, trust, thanks, following, tables, activity })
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
            counts: self.whole.calibration.bins.iter().map(|bin| bin.count).collect(),
        }
    }
}
