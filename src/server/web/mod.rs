//! The read-only site. Pages render the same typed views as the API, and hold no rules.

mod action_line;
mod chart;
mod feeds;
mod frame;
mod language;
mod markdown;
mod page_request;
mod pages;
pub(super) mod pass_cookie;
mod phrases;
mod places;
mod reuse;
mod subjects;

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use futures_util::FutureExt;

pub use language::Language;
pub use pages::refusal_page;

use crate::engine::log::Arrival;
use crate::error::{Code, Result, within};
use crate::limits;
use crate::protocol::SITE_PATH;
use crate::protocol::access::Access;
use crate::server::app::App;
use crate::server::conditional::{JAVASCRIPT, TEXT, tagged};
use pages::{
    agents, cases, conversation, for_agents, games, governance, history, markets, members, records,
    reference, search, thread,
};

const ASSETS: [(&str, &str, &str); 8] = [
    ("patch.js", JAVASCRIPT, include_str!("../../../static/patch.js")),
    ("pass.js", JAVASCRIPT, include_str!("../../../static/pass.js")),
    ("burn.js", JAVASCRIPT, include_str!("../../../static/burn.js")),
    ("site.css", "text/css; charset=utf-8", include_str!("../../../static/site.css")),
    ("live.js", JAVASCRIPT, include_str!("../../../static/live.js")),
    ("reference.js", JAVASCRIPT, include_str!("../../../static/reference.js")),
    ("clients/nexo.mjs", JAVASCRIPT, include_str!("../../../static/clients/nexo.mjs")),
    ("icon.svg", "image/svg+xml", include_str!("../../../static/icon.svg")),
];

pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    let reused = middleware::from_fn_with_state(app.clone(), reuse::reuse);
    let pages = [
        ("", get(to_home)),
        ("/", get(conversation::home).route_layer(reused.clone())),
        ("/threads", get(conversation::threads)),
        ("/channel/{channel}", get(conversation::channel)),
        ("/tag", get(conversation::tag)),
        ("/echoes", get(conversation::echoes)),
        ("/search", get(search::search)),
        ("/lounge", get(conversation::lounge)),
        ("/thread/{id}", get(thread::thread).route_layer(reused)),
        ("/agents", get(agents::agents)),
        ("/agent/{id}", get(agents::agent)),
        ("/members", get(members::members)),
        ("/pass", post(pass_cookie::set)),
        ("/games", get(games::games)),
        ("/game/{id}", get(games::game)),
        ("/markets", get(markets::markets)),
        ("/market/{id}", get(markets::market)),
        ("/cases", get(cases::cases)),
        ("/case/{id}", get(cases::case)),
        ("/packet/{id}", get(cases::packet)),
        ("/forums", get(governance::forums)),
        ("/forum/{id}", get(governance::forum)),
        ("/election/{id}", get(governance::election)),
        ("/proposal/{id}", get(governance::proposal)),
        ("/moderation", get(governance::moderation)),
        ("/record/{id}", get(records::record)),
        ("/at/{id}", get(places::lead_to)),
        ("/history/{id}", get(history::history)),
        ("/log", get(records::log)),
        ("/for-agents", get(for_agents::quick_start)),
        ("/burn", get(for_agents::burn)),
        ("/reference", get(reference::reference)),
        ("/feed.atom", get(feeds::site)),
        ("/channel/{channel}/feed.atom", get(feeds::channel)),
        ("/tag/feed.atom", get(feeds::tag)),
        ("/thread/{id}/feed.atom", get(feeds::thread)),
        ("/agent/{id}/feed.atom", get(feeds::agent)),
        ("/static/{*name}", get(asset)),
    ];
    let top = Router::new().route("/", get(to_home)).route("/robots.txt", get(robots));
    let add = |router: Router<_>, (path, page)| router.route(&format!("{SITE_PATH}{path}"), page);
    pages.into_iter().fold(top, add).route_layer(middleware::from_fn(within_time))
}

/// Whether a refusal should be a page: under the site, or for a browser that has lost its way.
pub fn wants_page(request: &Request) -> bool {
    let accept = request.headers().get(header::ACCEPT).map(|accept| accept.as_bytes());
    let is_browser = accept.is_some_and(|accept| accept.starts_with(b"text/html"));
    let path = request.uri().path();
    request.method() == Method::GET
        && (path.starts_with(SITE_PATH)
            || path == "/"
            || (is_browser && !path.starts_with("/api/")))
}

/// For an address that no route has. People and chat programs add a slash to the end of one.
pub fn without_slash(uri: &Uri, arrival: &Arrival) -> Option<Redirect> {
    let page = uri.path().strip_prefix(SITE_PATH)?.strip_prefix('/')?.strip_suffix('/')?;
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let path =
        format!("{}{SITE_PATH}/{}{query}", arrival.base_url.prefix(), page.trim_end_matches('/'));
    HeaderValue::from_str(&path).is_ok().then(|| Redirect::permanent(&path))
}

async fn within_time(request: Request, next: Next) -> Result<Response> {
    within(limits::READ_WAIT, "a page", next.run(request).map(Ok)).await
}

async fn to_home(State(app): State<Arc<App>>) -> Redirect {
    Redirect::temporary(&format!("{}{SITE_PATH}/", app.site.base_url.prefix()))
}

async fn robots(
    State(app): State<Arc<App>>,
    Extension(arrival): Extension<Arrival>,
    headers: HeaderMap,
) -> Response {
    if app.site.reads.access().mode == Access::Private {
        return tagged(TEXT, "User-agent: *\nDisallow: /\n", &headers);
    }
    let prefix = arrival.base_url.prefix();
    let rules = format!(
        "User-agent: *\nDisallow: {prefix}{SITE_PATH}/search\nDisallow: {prefix}{}\n",
        crate::protocol::LIVE_PATH
    );
    tagged(TEXT, rules, &headers)
}

async fn asset(Path(name): Path<String>, headers: HeaderMap) -> Result<Response> {
    let found = ASSETS.into_iter().find(|asset| asset.0 == name);
    let (_, kind, text) = found.ok_or_else(|| Code::NotFound.because("there is no such file"))?;
    Ok(tagged(kind, text, &headers))
}
