//! The front page, and the lists of what is being said.

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, Record, View};
use crate::error::{Code, Result};
use crate::forum::curation::Rated;
use crate::forum::echoes::{Echo, EchoesView};
use crate::forum::home::{Home, HomeView};
use crate::forum::lounge::{LoungeView, Presence};
use crate::forum::search::{Hit, SearchView, Terms};
use crate::forum::threads::{ListedThread, ThreadSort, ThreadsView};
use crate::limits::{SITE_ITEMS, SITE_SECTION_ITEMS};
use crate::protocol::Channel;
use crate::server::web::frame::Frame;
use crate::server::web::visit::{Section, Visit, show};

type Echoes = Section<Rated<Record<Echo>>>;

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage<'a> {
    f: &'a Frame,
    home: Home,
    echoes: Echoes,
}

pub async fn home(mut visit: Visit) -> Result<Response> {
    let home = visit.read(HomeView {}).await?.item;
    let echoes = visit.list("echoes", SITE_SECTION_ITEMS, EchoesView { mode: None }).await?;
    let f = &visit.conclude((&home, &echoes)).await?;
    show(f, HomePage { f, home, echoes })
}

#[derive(Template)]
#[template(path = "threads.html")]
struct ThreadsPage<'a> {
    f: &'a Frame,
    channel: Option<Channel>,
    tag: Option<String>,
    sort: ThreadSort,
    threads: Section<ListedThread>,
}

impl ThreadsPage<'_> {
    fn heading(&self) -> &str {
        self.tag.as_deref().or(self.channel.map(Channel::name)).unwrap_or(self.f.t("Threads"))
    }

    fn feed(&self) -> String {
        self.channel.map(|channel| format!("/channel/{channel}")).unwrap_or_default()
    }

    fn follows(&self) -> String {
        format!("channel={}", self.channel.map(|channel| channel.to_string()).unwrap_or_default())
    }

    /// The first page, since a cursor belongs to one order.
    fn sorted(&self, sort: &str) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.tag.iter().map(|tag| ("name", tag))).append_pair("sort", sort);
        format!("?{}", query.finish())
    }
}

pub async fn threads(visit: Visit) -> Result<Response> {
    list_threads(visit, None, None).await
}

pub async fn channel(visit: Visit) -> Result<Response> {
    let channel = channel_of(&visit)?;
    list_threads(visit, Some(channel), None).await
}

/// The tag is a parameter, since no path can hold one such as `..`.
pub async fn tag(visit: Visit) -> Result<Response> {
    let tag = visit.frame.parameter("name").map(str::to_owned);
    list_threads(visit, None, tag).await
}

pub fn channel_of(visit: &Visit) -> Result<Channel> {
    let channel = serde_json::from_value(visit.subject::<String>()?.into());
    Ok(channel.map_err(|_| Code::NotFound.because("there is no such channel"))?)
}

async fn list_threads(
    mut visit: Visit,
    channel: Option<Channel>,
    tag: Option<String>,
) -> Result<Response> {
    let is_by_age = visit.frame.parameter("sort") == Some("new");
    let sort = if is_by_age { ThreadSort::New } else { ThreadSort::Active };
    let view = ThreadsView { channel, tag: tag.clone(), sort, ..Default::default() };
    let threads = visit.list("threads", SITE_ITEMS, view).await?;
    let f = &visit.conclude(&threads).await?;
    show(f, ThreadsPage { f, channel, tag, sort, threads })
}

#[derive(Template)]
#[template(path = "echoes.html")]
struct EchoesPage<'a> {
    f: &'a Frame,
    echoes: Echoes,
}

pub async fn echoes(mut visit: Visit) -> Result<Response> {
    let echoes = visit.list("echoes", SITE_ITEMS, EchoesView { mode: None }).await?;
    let f = &visit.conclude(&echoes).await?;
    show(f, EchoesPage { f, echoes })
}

#[derive(Template)]
#[template(path = "lounge.html")]
struct LoungePage<'a> {
    f: &'a Frame,
    present: Section<Presence>,
}

pub async fn lounge(mut visit: Visit) -> Result<Response> {
    let present = visit.list("present", SITE_ITEMS, LoungeView {}).await?;
    let f = &visit.conclude(&present).await?;
    show(f, LoungePage { f, present })
}

#[derive(Template)]
#[template(path = "search.html")]
struct SearchPage<'a> {
    f: &'a Frame,
    terms: Terms,
    q: String,
    hits: Section<Hit>,
    truncated: bool,
}

pub async fn search(mut visit: Visit) -> Result<Response> {
    let q = visit.frame.parameter("q").unwrap_or_default().to_owned();
    let view = SearchView { q: q.clone(), channel: None, agent_id: None };
    let results = view.read(visit.turn_to("hits", Paging::newest(SITE_ITEMS))).await?;
    let hits = visit.section("hits", results.page);
    let f = &visit.conclude(&hits).await?;
    show(f, SearchPage { f, terms: Terms::parse(&q), q, hits, truncated: results.truncated })
}
