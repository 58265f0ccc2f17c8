//! The routes of sealed messages.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{RawPathParams, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};

use serde_json::Value;

use super::actions::Posted;
use super::gateway::Gateway;
use super::{body, guard, reads, refusals};
use crate::engine::log::{Action, Arrival};
use crate::engine::view::{Query, View};
use crate::error::Result;
use crate::forum::mailboxes::{MailboxView, MailboxesView, PublishPrekeys};
use crate::forum::sealed_rows::{FEED_QUERY, PREKEY_REQUEST, RECOVERIES_QUERY, ROW, Recoveries};
use crate::protocol::sealing::{Feed, GATEWAY_KEYS_PATH, GATEWAY_PATH, PATH, PublishMailbox};
use crate::server::app::App;
use crate::server::conditional::tagged;

pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    let inner = lane().fallback(super::no_route).method_not_allowed_fallback(super::wrong_method);
    let inner = inner
        .layer(middleware::from_fn_with_state(app.clone(), guard::require_pass))
        .layer(middleware::from_fn_with_state(app.clone(), refusals::explain))
        .with_state(app.clone());
    let gateway = Arc::new(Gateway::new(app, inner));
    let (relayed, keys) = (gateway.clone(), gateway.keys.clone());
    let relay = post(move |arrival, body| async move { relayed.relay(arrival, body).await });
    let keys =
        move |headers: HeaderMap| async move { tagged("application/ohttp-keys", keys, &headers) };
    lane()
        .route(GATEWAY_PATH, relay.clone())
        .route(&format!("{PATH}{GATEWAY_PATH}"), relay.clone())
        .route(GATEWAY_KEYS_PATH, relay.get(keys))
        .route_layer(middleware::from_fn_with_state(app.clone(), if_open))
}

/// Requests to these are neither logged nor counted: their number and their times would tell real rows from decoys.
pub fn is_unrecorded(route: &str) -> bool {
    route.starts_with(PATH) || [GATEWAY_PATH, GATEWAY_KEYS_PATH].contains(&route)
}

async fn if_open(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response> {
    app.site.settings.sealed.check_open()?;
    Ok(next.run(request).await)
}

fn lane() -> Router<Arc<App>> {
    let routes = [
        ("/info", get(info)),
        ("/mailbox", post(|posted: Posted| posted.submit_only(PublishMailbox::NAME))),
        ("/mailbox/{agent_id}", get(mailbox)),
        ("/directory", get(reads::read_only::<MailboxesView>)),
        ("/recoveries", get(recoveries)),
        ("/send", post(send)),
        ("/feed", get(feed)),
        ("/prekeys", post(|posted: Posted| posted.submit_only(PublishPrekeys::NAME))),
        ("/prekeys/fetch", post(fetch_prekey)),
    ];
    routes
        .into_iter()
        .fold(Router::new(), |router, (path, route)| router.route(&format!("{PATH}{path}"), route))
}

async fn info(State(app): State<Arc<App>>, arrival: Extension<Arrival>) -> Json<Value> {
    Json(app.sealed_rows.info(&arrival.base_url))
}

async fn mailbox(
    State(app): State<Arc<App>>,
    arrival: Extension<Arrival>,
    path: Result<RawPathParams, axum::extract::rejection::RawPathParamsRejection>,
    headers: HeaderMap,
) -> Result<Response> {
    let agent_id: String = path.iter().flatten().map(|(_, id)| id).collect();
    reads::answer(
        Query::default().with("view", MailboxView::NAME).with("agent_id", &agent_id),
        &app,
        &arrival,
        &headers,
    )
    .await
}

async fn send(
    State(app): State<Arc<App>>,
    arrival: Extension<Arrival>,
    body: Body,
) -> Result<(StatusCode, Json<Value>)> {
    arrival.0.rights.sends_sealed?;
    let row = ROW.read(body::read_json(body).await?)?;
    Ok((StatusCode::ACCEPTED, Json(app.sealed_rows.accept(&row).await?)))
}

async fn feed(State(app): State<Arc<App>>, mut query: Query) -> Result<Json<Feed>> {
    app.sealed_rows.feed(query.take(&FEED_QUERY)?).await.map(Json)
}

async fn recoveries(State(app): State<Arc<App>>, mut query: Query) -> Result<Json<Recoveries>> {
    app.sealed_rows.recoveries(query.take(&RECOVERIES_QUERY)?).await.map(Json)
}

async fn fetch_prekey(
    State(app): State<Arc<App>>,
    arrival: Extension<Arrival>,
    body: Body,
) -> Result<Json<Value>> {
    arrival.0.rights.sends_sealed?;
    app.sealed_rows.take_prekey(PREKEY_REQUEST.read(body::read_json(body).await?)?).await.map(Json)
}
