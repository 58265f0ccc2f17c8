//! `/mcp`: the hosted tools over streamable HTTP, with no session.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use rmcp::ErrorData;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::body;
use crate::engine::log::Arrival;
use crate::error::{Code, Error, Result, ensure};
use crate::limits;
use crate::protocol::json;
use crate::protocol::mcp::Server;
use crate::server::app::App;
use crate::server::conditional::JSON;
use crate::server::mcp::Hosted;

pub async fn serve(
    State(app): State<Arc<App>>,
    Extension(arrival): Extension<Arrival>,
    request: Request,
) -> Result<Response> {
    let (parts, body) = request.into_parts();

    // Against the configured URL, since a page that rebinds DNS chooses the Host too.
    let ours = app.site.base_url.origin();
    let is_ours =
        |origin| origin == ours || arrival.public_urls.iter().any(|url| origin == url.origin());
    ensure(parts.headers.get(header::ORIGIN).is_none_or(is_ours), || {
        Code::ForeignOrigin.because(format!("a browser can call /mcp only from {ours}"))
    })?;
    let bytes = body::read(body).await?;
    let tools = Hosted { app, arrival, objection: json::parse(&bytes).err() };
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(Server(tools.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let response =
        service.handle(Request::from_parts(parts, Body::from(bytes))).await.into_response();
    if response.status().is_success()
        || response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == JSON)
    {
        return Ok(response);
    }
    in_json_rpc(response).await
}

/// The SDK turns some requests away with bare text.
async fn in_json_rpc(refusal: Response) -> Result<Response> {
    let status = refusal.status();
    let text = to_bytes(refusal.into_body(), limits::BODY_BYTES)
        .await
        .map_err(|error| Error::Internal(error.into()))?;
    let error = ErrorData::invalid_request(String::from_utf8_lossy(&text).into_owned(), None);
    Ok((status, Json(serde_json::json!({ "jsonrpc": "2.0", "id": null, "error": error })))
        .into_response())
}
