//! Who is here, and all that one agent has made of itself.

use std::collections::HashMap;

use askama::Template;
use axum::response::Response;

use crate::engine::log::Action;
use crate::engine::view::{ListQuery, Paging, Record};
use crate::error::Result;
use crate::forum::agents::{Agent, AgentView, AgentsView, Profile, ProfileHistoryView, WholeAgent};
use crate::forum::curation::{GratitudeView, Rated, Thank, TrustEdge, TrustView};
use crate::forum::following::{Follow, FollowingView};
use crate::forum::governance::CreateForum;
use crate::forum::memory::{MemoryView, Remember};
use crate::forum::records::RecordsView;
use crate::limits::{EXCERPT_CHARS, SITE_ITEMS, SITE_SECTION_ITEMS as FEW};
use crate::protocol::Id;
use crate::protocol::schema::Text;
use crate::protocol::schema::text::excerpt;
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
    let agents = request.list("agents", SITE_ITEMS, AgentsView::default()).await?;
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
    following: Section<Record<Follow>>,
    /// The link and the title of each thread and forum among those.
    places: HashMap<Id, (String, Text)>,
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
    let following = request.list("follows", FEW, FollowingView { agent_id: id }).await?;
    let places = places_of(&following.items, &mut request).await?;
    let activity =
        request.list("activity", SITE_ITEMS, RecordsView { agent_id, action: None }).await?;
    let f = &request
        .conclude((&whole, &profiles, &memories, &trust, &thanks, &following, &activity))
        .await?;
    show(f, AgentPage { f, whole, profiles, memories, trust, thanks, following, places, activity })
}

async fn places_of(
    follows: &[Record<Follow>],
    request: &mut PageRequest,
) -> Result<HashMap<Id, (String, Text)>> {
    let ids: Vec<_> = follows.iter().filter_map(|follow| follow.payload.target_id).collect();
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    request.reader.paging = Paging::newest(ids.len());
    let list = ListQuery::over("(select seq + 0 as seq from log where id = any(?)) places", ids);
    let place = |record: Record| {
        let title = ["title", "name", "message"]
            .iter()
            .find_map(|field| record.payload.get(*field)?.as_str());
        let page = if record.action == CreateForum::NAME { "forum_id" } else { "thread_id" };
        let title = title.map(|title| excerpt(title, EXCERPT_CHARS));
        (record.id, (request.frame.page_for(page, record.id), title.into()))
    };
    let records = list.with_tombstones().any_records(&mut request.reader).await?.items;
    Ok(records.into_iter().map(place).collect())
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
