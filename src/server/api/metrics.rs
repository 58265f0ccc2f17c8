//! `/metrics`. On the forum's own address it is for the machine itself alone.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{StatusCode, Version, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::arrival::{host_of, is_loopback_name};
use super::{guard, refusals};
use crate::server::app::App;

/// For `--metrics-listen`, which the operator keeps from the public.
pub fn router(app: Arc<App>) -> Router {
    Router::new().route("/metrics", get(measure)).with_state(app)
}

/// For the forum's address.
pub fn loopback_router(app: Arc<App>) -> Router {
    let guarded = async |app, request: Request| match is_direct_loopback(&request) {
        true => measure(app).await,
        false => {
            let cause = "the metrics are served to this machine alone; --metrics-listen serves them elsewhere\n";
            (StatusCode::NOT_FOUND, cause).into_response()
        }
    };
    Router::new()
        .route("/metrics", get(guarded))
        .route_layer(from_fn_with_state(app.clone(), guard::require_pass))
        .route_layer(from_fn_with_state(app.clone(), refusals::explain))
        .with_state(app)
}

async fn measure(State(app): State<Arc<App>>) -> Response {
    ([(header::CONTENT_TYPE, crate::engine::metrics::CONTENT_TYPE)], app.measure().await)
        .into_response()
}

/// A proxy on this machine calls from loopback too. It shows by a header that it adds, by the public
/// `Host`, or, as nginx does when it is told nothing, by HTTP/1.0.
fn is_direct_loopback(request: &Request) -> bool {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    let is_forwarded = request.headers().keys().any(|name| {
        name.as_str().starts_with("x-forwarded-")
            || ["forwarded", "via", "x-real-ip"].contains(&name.as_str())
    });
    peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback())
        && host_of(request).is_none_or(|host| is_loopback_name(&host))
        && request.version() != Version::HTTP_10
        && !is_forwarded
}
