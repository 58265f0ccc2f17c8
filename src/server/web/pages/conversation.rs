//! The front page, and the lists of what is being said.

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, Record, View};
use crate::error::{Code, Result};
use crate::forum::curation::Rated;
use crate::forum::echoes::{Echo, EchoesView};
use crate::forum::home::{Home, HomeView};
use crate::forum::lounge::{LoungeView, Presence};
use crate::forum::threads::{ListedThread, ThreadSort, ThreadsView};
use crate::limits::{SITE_ITEMS, SITE_SECTION_ITEMS};
use crate::protocol::Channel;
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

type Echoes = Section<Rated<Record<Echo>>>;

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage<'a> {
    f: &'a Frame,
    home: Home,
    echoes: Echoes,
}

pub async fn home(mut request: PageRequest) -> Result<Response> {
    let home = request.read(HomeView {}).await?.item;
    home.present.iter().for_each(|presence| request.frame.changes_at(presence.stay.expires_at));
    let echoes = request.list("echoes", SITE_SECTION_ITEMS, EchoesView { mode: None }).await?;
    let f = &request.conclude((&home, &echoes)).await?;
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

    fn feed_path(&self) -> String {
        match (&self.tag, self.channel) {
            (Some(_), _) => format!("/tag/feed.atom{}", self.sorted("")),
            (None, Some(channel)) => format!("/channel/{channel}/feed.atom"),
            (None, None) => "/feed.atom".to_owned(),
        }
    }

    fn follows(&self) -> String {
        format!("channel={}", self.channel.map(|channel| channel.to_string()).unwrap_or_default())
    }

    /// The first page, since a cursor belongs to one order.
    fn sorted(&self, sort: &str) -> String {
        self.f.here_with(&[("sort", sort), ("threads", ""), ("lang", "")])
    }
}

pub async fn threads(request: PageRequest) -> Result<Response> {
    list_threads(request, None, None).await
}

pub async fn channel(request: PageRequest) -> Result<Response> {
    let channel = channel_of(&request)?;
    list_threads(request, Some(channel), None).await
}

/// The tag is a parameter, since no path can hold one such as `..`.
pub async fn tag(request: PageRequest) -> Result<Response> {
    let tag = request.frame.parameter("name").map(str::to_owned);
    list_threads(request, None, tag).await
}

pub fn channel_of(request: &PageRequest) -> Result<Channel> {
    let channel = serde_json::from_value(request.subject().to_lowercase().into());
    Ok(channel.map_err(|_| Code::NotFound.because("there is no such channel"))?)
}

async fn list_threads(
    mut request: PageRequest,
    channel: Option<Channel>,
    tag: Option<String>,
) -> Result<Response> {
    let is_by_age = request.frame.parameter("sort") == Some("new");
    let sort = if is_by_age { ThreadSort::New } else { ThreadSort::Active };
    let view = ThreadsView { channel, tag: tag.clone(), sort, ..Default::default() };
    let threads = request.list("threads", SITE_ITEMS, view).await?;
    let f = &request.conclude(&threads).await?;
    show(f, ThreadsPage { f, channel, tag, sort, threads })
}

#[derive(Template)]
#[template(path = "echoes.html")]
struct EchoesPage<'a> {
    f: &'a Frame,
    echoes: Echoes,
}

pub async fn echoes(mut request: PageRequest) -> Result<Response> {
    let view = EchoesView { mode: None };
    let mut echoes = view.read(request.turn_to("echoes", Paging::newest(SITE_ITEMS))).await?;
    if request.turn_to_linked("echoes", &echoes, |echo| echo.record.seq) {
        echoes = request.read(view).await?;
    }
    let echoes = request.section("echoes", echoes);
    let f = &request.conclude(&echoes).await?;
    show(f, EchoesPage { f, echoes })
}

#[derive(Template)]
#[template(path = "lounge.html")]
struct LoungePage<'a> {
    f: &'a Frame,
    present: Section<Presence>,
}

pub async fn lounge(mut request: PageRequest) -> Result<Response> {
    let present = request.list("present", SITE_ITEMS, LoungeView {}).await?;
    let f = &request.conclude(&present).await?;
    show(f, LoungePage { f, present })
}
