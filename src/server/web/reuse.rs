//! Serves a busy page from memory while the forum stands still, as when all who watch it reload after one event.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;

use super::frame::Frame;
use super::page_request::respond;
use crate::engine::log::Arrival;
use crate::error::Result;
use crate::server::answers::Answer;
use crate::server::app::App;

/// For a page that shows only what the log and the time decide.
pub async fn reuse(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response> {
    let Arrival { base_url, .. } = request.extensions().get().expect("limit_address has run");
    let frame = Frame::new(&app.site, base_url.clone(), request.uri(), request.headers());
    let key = format!("{} {base_url} {}", frame.language.tag(), request.uri());
    if let Some(html) = app.answers.find(&key).await? {
        return Ok(respond(&frame, html));
    }
    let mut response = next.run(request).await;
    if let Some(answer) = response.extensions_mut().remove::<Answer>() {
        app.answers.keep(key, answer);
    }
    Ok(response)
}
