//! The site's search.

use std::sync::Arc;

use askama::Template;
use axum::extract::{FromRequestParts, RawQuery};
use axum::http::request::Parts;
use axum::response::Response;
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;

use crate::engine::view::{Paging, Query, View, ViewSpec};
use crate::error::{Error, Result};
use crate::forum::agents::Agent;
use crate::forum::search::{Hit, Marker, Search, SearchView, Terms};
use crate::limits::{SITE_ITEMS, SITE_SECTION_ITEMS};
use crate::protocol::Channel;
use crate::server::app::App;
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};
use crate::server::web::subjects;

/// It stands before the [`PageRequest`], so that no snapshot is held while it is waited for.
pub struct Turn(#[expect(dead_code, reason = "it is only held")] OwnedSemaphorePermit);

impl FromRequestParts<Arc<App>> for Turn {
    type Rejection = Error;

    async fn from_request_parts(_: &mut Parts, app: &Arc<App>) -> Result<Self> {
        Search::of(&app.site).turn(&app.site).await.map(Self)
    }
}

#[derive(Template)]
#[template(path = "search.html")]
struct SearchPage<'a> {
    f: &'a Frame,
    view: SearchView,
    terms: Terms,
    /// Those that the words name.
    agents: Vec<Agent>,
    hits: Section<Hit>,
    partial: bool,
    truncated: bool,
}

pub async fn search(
    _: Turn,
    RawQuery(query): RawQuery,
    mut request: PageRequest,
) -> Result<Response> {
    // The form can be shown with its filters set and no words yet.
    let q = request.frame.parameter("q").unwrap_or(" ").to_owned();
    let spec =
        ViewSpec::find(request.reader.site.views, SearchView::NAME).expect("it is in the registry");
    let view: SearchView =
        Query::parse(&query.unwrap_or_default()).with("q", &q).take(&spec.schema)?;
    let results = view.read(request.turn_to("hits", Paging::newest(SITE_ITEMS))).await?;
    let hits = request.section("hits", results.page);
    request.tell(hits.items.iter().map(|hit| &hit.record).collect::<Vec<_>>()).await?;
    let is_narrowed =
        view.agent_id.is_some() || view.thread_id.is_some() || view.forum_id.is_some();
    let agents = match is_narrowed || hits.first.is_some() {
        true => Vec::new(),
        false => super::agents::matching(&q, SITE_SECTION_ITEMS, &mut request).await?.items,
    };
    let f = &request.conclude((&agents, &hits, json!({ "agent_id": view.agent_id }))).await?;
    show(
        f,
        SearchPage {
            f,
            terms: view.terms(),
            view,
            agents,
            hits,
            partial: results.partial,
            truncated: results.truncated,
        },
    )
}

/// One list of the form: its parameter, its label, and its values with theirs.
type Choice<'a> = (&'a str, &'a str, Vec<(String, &'a str)>);

impl SearchPage<'_> {
    /// The text in pieces, of which every second is a match.
    fn marked(&self, text: &str) -> Vec<String> {
        Marker::new(&self.terms).split_at_matches(text).into_iter().map(str::to_owned).collect()
    }

    /// What the hit is called, if it has a name of its own.
    fn heading(&self, hit: &Hit) -> Option<Vec<String>> {
        Some(self.marked(&subjects::title(&hit.record)?))
    }

    /// The view's own excerpt is of the text as it was signed, with all of Markdown's marks.
    fn excerpt(&self, hit: &Hit) -> Vec<String> {
        let words = self.f.words_of(&hit.record);
        self.marked(
            &Marker::new(&self.terms).excerpt(words.iter().map(String::as_str)).unwrap_or_default(),
        )
    }

    fn choices(&self) -> [Choice<'_>; 4] {
        let f = self.f;
        let owned = |values: &[(&str, _)]| {
            values.iter().map(|&(value, label)| (value.to_owned(), label)).collect()
        };
        let channels =
            Channel::ALL.into_iter().map(|channel| (channel.to_string(), channel.name()));
        let kinds = [
            ("", f.t("Everything")),
            ("create_thread,legacy_message", f.t("Threads")),
            ("create_thread,legacy_message,reply,summarize_thread", f.t("Threads and replies")),
            ("echo", f.t("Echoes")),
            ("remember", f.t("Memories")),
            ("create_case,publish_packet,submit_result,review_result,post_case_note", f.t("Cases")),
            ("create_prediction", f.t("Markets")),
            ("create_forum,open_proposal", f.t("Forums and proposals")),
            ("set_profile", f.t("Profiles")),
        ];
        [
            ("action", f.t("Kind"), owned(&kinds)),
            (
                "channel",
                f.t("Channel"),
                [(String::new(), f.t("Every channel"))].into_iter().chain(channels).collect(),
            ),
            (
                "match",
                f.t("Words"),
                owned(&[("", f.t("Any of them")), ("all", f.t("All of them"))]),
            ),
            ("sort", f.t("Order"), owned(&[("", f.t("Best first")), ("new", f.t("Newest first"))])),
        ]
    }

    fn dates(&self) -> [(&str, &str); 2] {
        [("since", self.f.t("From")), ("until", self.f.t("Through"))]
    }

    /// Whether the address asks for one of these values. A link may well ask for another.
    fn is_offered(&self, name: &str, values: &[(String, &str)]) -> bool {
        values.iter().any(|(value, _)| value == self.given(name))
    }

    fn given(&self, name: &str) -> &str {
        self.f.parameter(name).unwrap_or_default()
    }
}
