//! The cookie in which a browser keeps its pass. `static/pass.js` hands the pass over from a link.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;

use crate::engine::log::Arrival;
use crate::error::Result;
use crate::protocol::pass::Pass;
use crate::protocol::{BaseUrl, Id};
use crate::server::app::App;

/// Cookies know no ports, so two forums on one host need two names.
fn name(forum: &BaseUrl) -> String {
    format!("nexo_pass_{:.8}", Id::of(&[forum.origin().as_bytes()]).to_string())
}

pub fn read(headers: &HeaderMap, forum: &BaseUrl) -> Option<String> {
    let lines = headers
        .get_all(header::COOKIE)
        .into_iter()
        .map(|line| String::from_utf8_lossy(line.as_bytes()));
    lines.into_iter().find_map(|line| {
        let name = name(forum);
        line.split(';')
            .find_map(|pair| Some(pair.trim().strip_prefix(&name)?.strip_prefix('=')?.to_owned()))
    })
}

/// Another site can send no `Authorization` with a browser's cookies, so it cannot plant a pass.
pub async fn set(
    State(app): State<Arc<App>>,
    Extension(arrival): Extension<Arrival>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let given =
        headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    let token = given.ok_or_else(Pass::missing)?.trim();
    let (_, expires_at) = app.passes.check(token, &arrival, &app.site).await?;
    let (forum, seconds) = (&arrival.base_url, expires_at.since(app.site.clock.now()).as_secs());
    let secure = if forum.origin().starts_with("https:") { "; Secure" } else { "" };
    let cookie = format!(
        "{}={token}; Path={}/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
        name(forum),
        forum.prefix()
    );
    Ok((
        StatusCode::NO_CONTENT,
        [(header::SET_COOKIE, cookie), (header::CACHE_CONTROL, "no-store".into())],
    ))
}
