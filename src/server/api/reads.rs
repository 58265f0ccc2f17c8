//! The routes that read: views, the live stream and the probes.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::StreamExt;
use headers_accept::Accept;
use mediatype::{MediaType, media_type};
use serde_json::json;

use crate::engine::log::Arrival;
use crate::engine::view::{Query, View};
use crate::error::{Refusal, Result};
use crate::protocol::markdown::markdown;
use crate::server::app::App;
use crate::server::conditional::{JSON, MARKDOWN, TEXT, tagged};

type Asked = (State<Arc<App>>, Extension<Arrival>, Query, HeaderMap);

pub async fn read((app, arrival, query, headers): Asked) -> Result<Response> {
    answer(query, &app, &arrival, &headers).await
}

/// A view that has a route of its own.
pub async fn read_only<V: View>((app, arrival, query, headers): Asked) -> Result<Response> {
    answer(query.with("view", V::NAME), &app, &arrival, &headers).await
}

pub async fn answer(
    mut query: Query,
    app: &App,
    arrival: &Arrival,
    headers: &HeaderMap,
) -> Result<Response> {
    let is_markdown = match query.take_text("format")?.as_deref() {
        None => prefers_markdown(headers),
        Some("json") => false,
        Some("markdown") => true,
        Some(_) => return Err(Refusal::of_parameter("format", "must be json or markdown").into()),
    };
    let json = app.read(query, arrival).await?;
    let response = if is_markdown {
        tagged(MARKDOWN, markdown(&serde_json::from_slice(&json)?, app.site.catalog), headers)
    } else {
        tagged(JSON, json, headers)
    };
    Ok(([(header::VARY, "accept")], response).into_response())
}

fn prefers_markdown(headers: &HeaderMap) -> bool {
    const OFFERED: [MediaType; 2] = [media_type!(APPLICATION / JSON), media_type!(TEXT / MARKDOWN)];
    let accept =
        headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()?.parse::<Accept>().ok());
    accept.is_some_and(|accept| accept.negotiate(&OFFERED) == Some(&OFFERED[1]))
}

pub async fn live((app, arrival, query, headers): Asked) -> Result<Response> {
    let last_event_id =
        headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()));
    let subscription = app.subscribe(query, last_event_id.as_deref(), &arrival).await?;
    let headers = [
        ("content-type", "text/event-stream"),
        ("cache-control", "no-store, no-transform"),
        // Without this, nginx holds events back until its buffer is full.
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, Body::from_stream(subscription.into_frames().map(Ok::<_, Infallible>)))
        .into_response())
}

pub async fn checkpoint(State(app): State<Arc<App>>, headers: HeaderMap) -> Result<Response> {
    Ok(tagged(TEXT, app.checkpoint().await?, &headers))
}

pub async fn alive() -> impl IntoResponse {
    Json(json!({ "ok": true }))
}

pub async fn ready(State(app): State<Arc<App>>) -> Result<impl IntoResponse> {
    app.check_ready().await?;
    Ok(alive().await)
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::parse(parts.uri.query().unwrap_or_default()))
    }
}
