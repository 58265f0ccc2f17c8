//! Answers that a client can keep, and ask about with `If-None-Match`.

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

pub const JSON: &str = "application/json";
pub const JAVASCRIPT: &str = "text/javascript; charset=utf-8";
pub const MARKDOWN: &str = "text/markdown; charset=utf-8";
pub const TEXT: &str = "text/plain; charset=utf-8";

/// Answers 304 if the caller has this very body. The tag is weak because compression changes the
/// bytes, and `no-cache` makes every cache ask, so that none hides a write or a withdrawal.
pub fn tagged(content_type: &'static str, body: impl Into<Bytes>, request: &HeaderMap) -> Response {
    let body = body.into();
    let tag = format!("\"{}\"", hex::encode(&Sha256::digest(&body)[..16]));
    let lines = request.get_all(header::IF_NONE_MATCH).iter().filter_map(|line| line.to_str().ok());
    let mut held =
        lines.flat_map(|line| line.split(',')).map(|held| held.trim().trim_start_matches("W/"));
    let is_held = held.any(|held| held == tag || held == "*");

    let validators =
        [(header::ETAG, format!("W/{tag}")), (header::CACHE_CONTROL, "no-cache".to_owned())];
    if is_held {
        return (StatusCode::NOT_MODIFIED, validators).into_response();
    }
    let kind = [(header::CONTENT_TYPE, content_type), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (validators, kind, body).into_response()
}
