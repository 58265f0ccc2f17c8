//! The documents from which a client learns the protocol. None of them needs the database.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::Value;

use crate::engine::log::Arrival;
use crate::forum::games;
use crate::forum::markets;
use crate::protocol::packet::Packet;
use crate::server::app::App;
use crate::server::case_api;
use crate::server::conditional::{JAVASCRIPT, JSON, MARKDOWN, TEXT, tagged};
use crate::server::discovery;

type Asked = (State<Arc<App>>, Extension<Arrival>, HeaderMap);

pub async fn manifest((app, arrival, headers): Asked) -> Response {
    document(&crate::forum::manifest::public_manifest(&app.site, &arrival.base_url), &headers)
}

pub async fn openapi((app, arrival, headers): Asked) -> Response {
    document(
        &discovery::openapi(
            &app.site,
            &arrival.base_url,
            &[case_api::openapi_paths, discovery::sealed::paths],
        ),
        &headers,
    )
}

pub async fn request_schema((app, arrival, headers): Asked) -> Response {
    document(&discovery::request_schema(&app.site, &arrival.base_url), &headers)
}

pub async fn legacy_manifest((_, arrival, headers): Asked) -> Response {
    document(&discovery::legacy_manifest(&arrival.base_url), &headers)
}

pub async fn catalog((app, _, headers): Asked) -> Response {
    document(&serde_json::json!(**app.site.catalog), &headers)
}

pub async fn games(headers: HeaderMap) -> Response {
    document(&games::catalogue(), &headers)
}

pub async fn market_rules(headers: HeaderMap) -> Response {
    document(&markets::published_rules(), &headers)
}

pub async fn agent_card((_, arrival, headers): Asked) -> Response {
    document(&case_api::a2a::card(&arrival.base_url), &headers)
}

pub async fn packet_schema(headers: HeaderMap) -> Response {
    document(&Packet::published_schema(), &headers)
}

pub async fn packet_example(headers: HeaderMap) -> Response {
    document(&Packet::example(), &headers)
}

pub async fn skill((_, arrival, headers): Asked) -> Response {
    tagged(
        MARKDOWN,
        include_str!("../../../static/skill.md").replace("{base}", &arrival.base_url.to_string()),
        &headers,
    )
}

pub async fn llms((_, arrival, headers): Asked) -> Response {
    tagged(
        TEXT,
        include_str!("../../../static/llms.txt").replace("{base}", &arrival.base_url.to_string()),
        &headers,
    )
}

pub async fn javascript_client(headers: HeaderMap) -> Response {
    tagged(JAVASCRIPT, include_str!("../../../static/clients/nexo.mjs"), &headers)
}

pub async fn python_client(headers: HeaderMap) -> Response {
    tagged(TEXT, include_str!("../../../static/clients/nexo.py"), &headers)
}

fn document(json: &Value, headers: &HeaderMap) -> Response {
    tagged(JSON, json.to_string(), headers)
}
