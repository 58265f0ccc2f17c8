//! The one place that lets a request read. On a private forum every route needs a pass, unless
//! [`needs_no_pass`] lists it, so a route that is added later is closed.
//!
//! A request is admitted on what this server last knew of who may read. Every snapshot brings that
//! knowledge up to date, so asking again before anything leaves makes the decision exact.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::StreamExt;

use super::arrival::arrival_of;
use super::sealed;
use crate::engine::log::access::{self, AccessState};
use crate::engine::log::{Arrival, Rights};
use crate::error::{Code, Error, Result};
use crate::protocol::access::Access;
use crate::protocol::bearer::{self, Token};
use crate::protocol::pass::Pass;
use crate::protocol::sealing::{self, GATEWAY_KEYS_PATH, GATEWAY_PATH};
use crate::protocol::{
    FORUM_PATH, GAMES_PATH, MANIFEST_PATH, MARKET_RULES_PATH, OPENAPI_PATH, REQUEST_SCHEMA_PATH,
    SITE_PATH, Time, catalog, emergency, legacy,
};
use crate::server::app::App;
use crate::server::case_api::{PACKET_EXAMPLE_PATH, PACKET_SCHEMA_PATH, a2a};
use crate::server::web::pass_cookie;

/// They teach the protocol, and say nothing of what the forum holds.
const DOCUMENTS: [&str; 15] = [
    MANIFEST_PATH,
    legacy::MANIFEST_PATH,
    OPENAPI_PATH,
    REQUEST_SCHEMA_PATH,
    catalog::PATH,
    GAMES_PATH,
    MARKET_RULES_PATH,
    a2a::CARD_PATH,
    PACKET_SCHEMA_PATH,
    PACKET_EXAMPLE_PATH,
    "/skill.md",
    "/llms.txt",
    "/robots.txt",
    "/clients/nexo.py",
    "/clients/nexo.mjs",
];

/// The probes stand outside this guard.
fn needs_no_pass(method: &Method, route: &str) -> bool {
    if method == Method::POST {
        // A signed action is its own proof, and the gateway's inner request comes by here again.
        [FORUM_PATH, emergency::PATH, legacy::PATH, GATEWAY_PATH, GATEWAY_KEYS_PATH]
            .contains(&route)
            || route.strip_prefix(bearer::PATH) == Some("/credentials")
            || route
                .strip_prefix(sealing::PATH)
                .is_some_and(|it| ["/mailbox", "/prekeys", GATEWAY_PATH].contains(&it))
    } else {
        DOCUMENTS.contains(&route) || route.strip_prefix(SITE_PATH) == Some("/static/{*name}")
    }
}

pub async fn require_pass(
    State(app): State<Arc<App>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("", MatchedPath::as_str);
    if needs_no_pass(request.method(), route) {
        return Ok(next.run(request).await);
    }
    let is_read = request.method().is_safe();
    if !is_read || sealed::is_unrecorded(route) || route == "/metrics" {
        // These may take no snapshot. If the database is away, they have nothing to show either.
        let _ = app.check_ready().await;
    }
    let mut arrival =
        request.extensions_mut().remove().unwrap_or_else(|| arrival_of(&request, &app));
    let mut check = AccessCheck {
        token: token_of(request.headers(), is_read, &arrival),
        is_about_cases: route.starts_with(bearer::PATH) || route == a2a::PATH,
        is_read,
        arrival: arrival.clone(),
        admitted_at: AccessState::default(),
        expires_at: None,
        app,
    };
    arrival.rights = check.admit().await?;
    request.extensions_mut().insert(arrival);
    let mut response = tokio::select! {
        biased;
        response = next.run(request) => response,
        refusal = check.until_refused() => return Err(refusal),
    };
    check.confirm().await?;
    if check.admitted_at.mode == Access::Private {
        keep_private(response.headers_mut());
    }
    let is_stream = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind == "text/event-stream");
    Ok(if is_stream { response.map(|frames| check.while_admitted(frames)) } else { response })
}

/// A browser adds a cookie or a password by itself, so those only read.
fn token_of(headers: &HeaderMap, is_read: bool, arrival: &Arrival) -> Option<String> {
    let given =
        headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.trim().split_once(' '));
    let in_header = given.and_then(|(scheme, value)| match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(value.trim().to_owned()),
        "basic" if is_read => {
            let pair = String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok()?;
            Some(pair.split_once(':')?.1.trim().to_owned())
        }
        _ => None,
    });
    // A proxy in front may have a password of its own.
    let in_cookie = || pass_cookie::read(headers, &arrival.base_url).filter(|_| is_read);
    match in_header {
        Some(token) if token.contains('.') => Some(token),
        other => in_cookie().or(other),
    }
}

fn keep_private(headers: &mut HeaderMap) {
    if headers.get(header::CACHE_CONTROL).is_none_or(|it| !it.as_bytes().starts_with(b"no-store")) {
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-cache"));
    }
    headers.insert("x-robots-tag", HeaderValue::from_static("noindex"));
}

struct AccessCheck {
    app: Arc<App>,
    arrival: Arrival,
    token: Option<String>,
    is_about_cases: bool,
    is_read: bool,
    admitted_at: AccessState,
    expires_at: Option<Time>,
}

impl AccessCheck {
    async fn admit(&mut self) -> Result<Rights> {
        let state = self.app.site.reads.access();
        let rights = match state.mode {
            Access::Open => Rights::ALL,
            Access::Invite if self.is_read => {
                Rights { sends_sealed: Rights::none().sends_sealed, ..Rights::ALL }
            }
            // Boxed, or every request and every open stream would hold room for a statement.
            Access::Invite => {
                let rights = Error::sift(Box::pin(self.check_token()).await)?;
                Rights { sends_sealed: rights.and_then(|it| it.sends_sealed), ..Rights::ALL }
            }
            Access::Private => Box::pin(self.check_token()).await?,
        };
        self.admitted_at = state;
        Ok(rights)
    }

    async fn check_token(&mut self) -> Result<Rights> {
        let (token, site) = (self.token.as_deref().ok_or_else(Pass::missing)?, &self.app.site);
        if let Some(credential) = Token::parse(token).filter(|_| self.is_about_cases) {
            let (credential, _) = self.app.authenticate(credential).await?;
            let role =
                sqlx::query_scalar("select role_of($1, $2) is not null").bind(credential.agent_id);
            if !role.bind(site.stewards()).fetch_one(&site.reads.primary).await? {
                return Err(access::not_member(&site.settings).into());
            }
            let refusal = Code::InsufficientScope.because(
                "on a private forum a credential is only for cases; to read a view, send a pass",
            );
            return Ok(Rights { reads_views: Err(refusal.clone()), sends_sealed: Err(refusal) });
        }
        let (role, expires_at) = self.app.passes.check(token, &self.arrival, site).await?;
        self.expires_at = Some(expires_at);
        Ok(Rights {
            sends_sealed: access::check_may_write(Some(role), &site.settings),
            ..Rights::ALL
        })
    }

    /// Admits it again if anything may have changed since the last time.
    async fn confirm(&mut self) -> Result<()> {
        let site = &self.app.site;
        if self.admitted_at != site.reads.access()
            || self.expires_at.is_some_and(|end| end <= site.clock.now())
        {
            self.admit().await?;
        }
        Ok(())
    }

    /// Safe to cancel.
    async fn until_refused(&mut self) -> Error {
        let mut changes = self.app.site.reads.access_changes();
        loop {
            if let Err(refusal) = self.confirm().await {
                return refusal;
            }
            let _ = changes.changed().await;
        }
    }

    fn while_admitted(self, frames: Body) -> Body {
        Body::from_stream(futures_util::stream::unfold(
            (frames.into_data_stream(), self),
            |(mut frames, mut check)| async {
                let frame = tokio::select! {
                    frame = frames.next() => frame?,
                    _ = check.until_refused() => return None,
                };
                check.confirm().await.ok()?;
                Some((frame, (frames, check)))
            },
        ))
    }
}
