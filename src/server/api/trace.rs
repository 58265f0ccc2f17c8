//! Each request's id, its log line and its count.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, Method};
use axum::middleware::Next;
use axum::response::Response;
use tracing::Instrument;

use crate::error::Refusal;
use crate::server::app::App;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// The log line has the route's pattern and the refusal's code, and nothing that the caller wrote.
pub async fn record(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let (method, route) =
        (known_method(request.method()), matched.as_ref().map_or("none", MatchedPath::as_str));
    if super::sealed::is_unrecorded(route) {
        return next.run(request).await;
    }
    let id = hex::encode(rand::random::<[u8; 8]>());
    let span = tracing::info_span!("request", %id, method, route);
    let mut response = next.run(request).instrument(span.clone()).await;

    let (status, code) =
        (response.status().as_u16(), response.extensions().get::<Refusal>().map(|it| it.code));
    app.metrics.count_request(method, route, status, code);
    tracing::info!(parent: &span, status, code = code.map(tracing::field::display), micros = started.elapsed().as_micros() as u64);
    response
        .headers_mut()
        .insert(REQUEST_ID, HeaderValue::try_from(id).expect("hex is a valid header"));
    response
}

fn known_method(method: &Method) -> &'static str {
    ["GET", "HEAD", "POST", "PATCH", "DELETE"]
        .into_iter()
        .find(|known| method == known)
        .unwrap_or("other")
}
