//! HTTP. These routes only translate: the rules are the forum's.

mod actions;
mod arrival;
mod body;
mod body_budget;
mod cases;
mod documents;
mod gateway;
mod guard;
mod mcp;
pub mod metrics;
mod reads;
mod refusals;
mod sealed;
mod server;
mod tiles;
mod trace;

use std::sync::Arc;

use axum::http::{Method, Uri, header};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use tower::ServiceBuilder;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::cors::{AllowHeaders, Any, CorsLayer};

pub use server::{bind, serve};

use crate::engine::log::Arrival;
use crate::error::{Code, Error};
use crate::forum::emergency::ControlView;
use crate::forum::threads::LegacyMessagesView;
use crate::protocol::{
    FORUM_PATH, GAMES_PATH, LIVE_PATH, MANIFEST_PATH, MARKET_RULES_PATH, OPENAPI_PATH,
    REQUEST_SCHEMA_PATH, catalog, checkpoint, emergency, legacy,
};
use crate::server::app::App;
use crate::server::web;

/// Expects each request to carry its peer, as `ConnectInfo<SocketAddr>`.
pub fn router(app: Arc<App>) -> Router {
    let cors = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::POST, Method::PATCH, Method::DELETE])
        // A wildcard would leave out `Authorization`.
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([
            header::ETAG,
            header::RETRY_AFTER,
            header::WWW_AUTHENTICATE,
            trace::REQUEST_ID,
        ]);
    let panicked = |_| Error::Internal(anyhow::anyhow!("a handler panicked")).into_response();
    // Outermost first. As one stack they are boxed once, and not once each for every request.
    let around = ServiceBuilder::new()
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(cors)
        .layer(middleware::from_fn_with_state(app.clone(), trace::record))
        .layer(middleware::from_fn_with_state(app.clone(), refusals::explain))
        .layer(CatchPanicLayer::custom(panicked))
        .layer(middleware::from_fn_with_state(
            Arc::new(body_budget::BodyBudget::new(app.addresses.clone())),
            body_budget::bound_bodies,
        ));
    let admission = ServiceBuilder::new()
        .layer(middleware::from_fn_with_state(app.clone(), arrival::limit_address))
        .layer(middleware::from_fn_with_state(app.clone(), guard::require_pass));
    Router::new()
        .route(FORUM_PATH, get(reads::read).post(actions::act))
        .route(LIVE_PATH, get(reads::live))
        .route(emergency::PATH, get(reads::read_only::<ControlView>).post(actions::control))
        .route(
            legacy::PATH,
            get(reads::read_only::<LegacyMessagesView>).post(actions::act_in_version_1),
        )
        .route(legacy::MANIFEST_PATH, get(documents::legacy_manifest))
        .route(MANIFEST_PATH, get(documents::manifest))
        .route(OPENAPI_PATH, get(documents::openapi))
        .route(REQUEST_SCHEMA_PATH, get(documents::request_schema))
        .route(catalog::PATH, get(documents::catalog))
        .route(GAMES_PATH, get(documents::games))
        .route(MARKET_RULES_PATH, get(documents::market_rules))
        .route(checkpoint::PATH, get(reads::checkpoint))
        .route("/mcp", post(mcp::serve))
        .route("/skill.md", get(documents::skill))
        .route("/llms.txt", get(documents::llms))
        .route("/clients/nexo.mjs", get(documents::javascript_client))
        .route("/clients/nexo.py", get(documents::python_client))
        .merge(tiles::routes())
        .merge(cases::routes())
        .merge(sealed::routes(&app))
        .merge(web::routes(&app))
        .fallback(no_route)
        .layer(admission)
        // A load balancer's probes are not counted against its address.
        .route("/healthz", get(reads::alive))
        .route("/readyz", get(reads::ready))
        .method_not_allowed_fallback(wrong_method)
        .layer(around)
        .with_state(app)
}

async fn no_route(uri: Uri, Extension(arrival): Extension<Arrival>) -> Result<Redirect, Error> {
    let cause = || format!("there is no such route; {MANIFEST_PATH} lists the ones that exist");
    web::without_slash(&uri, &arrival).ok_or_else(|| Code::NotFound.because(cause()).into())
}

async fn wrong_method() -> Error {
    Code::MethodNotAllowed
        .because("this route does not take that method; Allow lists the ones it takes")
        .into()
}
