//! The routes of sealed messages, and the Oblivious HTTP gateway to them.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{RawPathParams, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use ohttp::hpke::{Aead, Kdf, Kem};
use ohttp::{KeyConfig, SymmetricSuite};
use serde_json::Value;
use tower::ServiceExt;

use super::actions::Posted;
use super::{body, frame, reads};
use crate::app::App;
use crate::conditional::tagged;
use crate::error::{Code, Error, Result};
use crate::forum::mailboxes::{MailboxView, MailboxesView, PublishMailbox, PublishPrekeys};
use crate::log::{Action, Arrival};
use crate::mailroom::{FEED_QUERY, Feed, PREKEY_REQUEST, RECOVERIES_QUERY, ROW, Recoveries};
use crate::sealing::{GATEWAY_KEYS_PATH, GATEWAY_PATH, PATH};
use crate::view::{Query, View};

pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    let inner = lane().fallback(super::no_route).method_not_allowed_fallback(super::wrong_method);
    let inner = inner
        .layer(middleware::from_fn_with_state(app.clone(), frame::explain))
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
    Json(app.mailroom.info(&arrival.base_url))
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

async fn send(State(app): State<Arc<App>>, body: Body) -> Result<(StatusCode, Json<Value>)> {
    let row = ROW.read(body::read_json(body).await?)?;
    Ok((StatusCode::ACCEPTED, Json(app.mailroom.accept(&row).await?)))
}

async fn feed(State(app): State<Arc<App>>, mut query: Query) -> Result<Json<Feed>> {
    app.mailroom.feed(query.take(&FEED_QUERY)?).await.map(Json)
}

async fn recoveries(State(app): State<Arc<App>>, mut query: Query) -> Result<Json<Recoveries>> {
    app.mailroom.recoveries(query.take(&RECOVERIES_QUERY)?).await.map(Json)
}

async fn fetch_prekey(State(app): State<Arc<App>>, body: Body) -> Result<Json<Value>> {
    app.mailroom.take_prekey(PREKEY_REQUEST.read(body::read_json(body).await?)?).await.map(Json)
}

struct Gateway {
    server: ohttp::Server,
    keys: Vec<u8>,
    lane: Router,
}

impl Gateway {
    /// Its key derives from the log's, so that every server of a forum has the same.
    fn new(app: &App, lane: Router) -> Self {
        let seed = zeroize::Zeroizing::new(app.site.log_key.key.derive::<32>("nexo/ohttp/v1"));
        let suites = [Aead::Aes128Gcm, Aead::ChaCha20Poly1305]
            .map(|aead| SymmetricSuite::new(Kdf::HkdfSha256, aead));
        let config = KeyConfig::derive(1, Kem::X25519Sha256, suites.into(), &*seed)
            .expect("a supported suite");
        let keys = KeyConfig::encode_list(&[&config]).expect("a supported suite");
        Self { keys, server: ohttp::Server::new(config).expect("it has its private key"), lane }
    }

    async fn relay(&self, arrival: Extension<Arrival>, body: Body) -> Result<Response> {
        let unreadable = || {
            Code::InvalidEnvelope.because(format!(
                "this takes Binary HTTP, encapsulated to the key at {GATEWAY_KEYS_PATH}"
            ))
        };
        let (inner, sealer) =
            self.server.decapsulate(&body::read(body).await?).map_err(|_| unreadable())?;
        let request = read_request(&inner, arrival.0).ok_or_else(unreadable)?;
        let Ok(response) = self.lane.clone().oneshot(request).await;

        let encapsulating = async {
            let (parts, body) = response.into_parts();
            let mut message = bhttp::Message::response(parts.status.as_u16().try_into()?);
            parts
                .headers
                .iter()
                .for_each(|(name, value)| message.put_header(name.as_str(), value.as_bytes()));
            message.write_content(to_bytes(body, usize::MAX).await?);
            let mut bytes = Vec::new();
            message.write_bhttp(bhttp::Mode::KnownLength, &mut bytes)?;
            anyhow::Ok(sealer.encapsulate(&bytes)?)
        };
        let headers =
            [(header::CONTENT_TYPE, "message/ohttp-res"), (header::CACHE_CONTROL, "no-store")];
        Ok((headers, encapsulating.await.map_err(Error::Internal)?).into_response())
    }
}

/// Its authority and its headers are ignored: it can reach nothing but this server's lane.
fn read_request(bytes: &[u8], arrival: Arrival) -> Option<Request> {
    let message = bhttp::Message::read_bhttp(&mut std::io::Cursor::new(bytes)).ok()?;
    let request =
        Request::builder().method(message.control().method()?).uri(message.control().path()?);
    request.extension(arrival).body(message.content().to_vec().into()).ok()
}
