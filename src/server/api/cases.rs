//! `/api/v1` and `/a2a`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, RawQuery, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, on, post};
use axum::{Json, Router, middleware};
use serde_json::{Map, Value, json};

use super::{actions, body, documents};
use crate::engine::view::Query;
use crate::error::{Code, Error, Result, ensure};
use crate::limits::A2A_BODY_BYTES;
use crate::protocol::bearer::{self, Token};
use crate::protocol::emergency::Level;
use crate::protocol::json;
use crate::server::app::App;
use crate::server::case_api::{
    Call, PACKET_EXAMPLE_PATH, PACKET_SCHEMA_PATH, READS, ReadSpec, WRITES, WriteSpec, a2a,
};

pub fn routes() -> Router<Arc<App>> {
    let under = |path: &str| format!("{}{path}", bearer::PATH);
    let mut router = Router::new()
        .route(&under("/status"), get(status))
        .route(&under("/credentials"), post(actions::grant));
    for spec in READS.iter() {
        router = router.route(&under(spec.path), get(move |asked, query| read(spec, asked, query)));
    }
    for spec in &WRITES {
        let method = spec
            .method
            .parse::<Method>()
            .ok()
            .and_then(|it| it.try_into().ok())
            .expect("a usual method");
        router = router.route(
            &under(spec.path),
            on(method, move |asked, query, body| write(spec, asked, query, body)),
        );
    }
    router
        .route(a2a::PATH, post(send_message))
        .route_layer(middleware::map_response(never_stored))
        .route(a2a::CARD_PATH, get(documents::agent_card))
        .route(PACKET_SCHEMA_PATH, get(documents::packet_schema))
        .route(PACKET_EXAMPLE_PATH, get(documents::packet_example))
}

async fn never_stored(mut response: Response) -> Response {
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

struct Asked {
    call: Call,
    /// Those in the path.
    ids: Map<String, Value>,
    headers: HeaderMap,
}

impl FromRequestParts<Arc<App>> for Asked {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let ids = RawPathParams::from_request_parts(parts, app).await;
        let ids = ids.map_err(|_| Code::NotFound.because("this path holds no id"))?;
        let headers = std::mem::take(&mut parts.headers);
        let authorization = text_of(&headers, "authorization").split_once(' ');
        let token = authorization
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .and_then(|(_, text)| Token::parse(text.trim()));
        let call = Call {
            app: app.clone(),
            arrival: parts.extensions.remove().expect("limit_address has run"),
            token,
        };
        Ok(Self {
            call,
            ids: ids.iter().map(|(name, id)| (name.to_owned(), id.into())).collect(),
            headers,
        })
    }
}

fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

async fn read(spec: &ReadSpec, asked: Asked, mut query: Query) -> Result<Json<Value>> {
    for (name, id) in &asked.ids {
        query = query.with(name, id.as_str().unwrap_or_default());
    }
    spec.answer(query, &asked.call).await.map(Json)
}

async fn write(
    spec: &WriteSpec,
    Asked { call, ids, headers }: Asked,
    RawQuery(query): RawQuery,
    body: Body,
) -> Result<Response> {
    // Ignoring a `dry_run` would publish what was meant as a trial.
    ensure(query.is_none_or(|query| query.is_empty()), || {
        Code::InvalidQuery.because("a write under /api/v1 takes no query, and has no dry run")
    })?;
    let (status, answer) = spec
        .answer(ids, body::read_json(body).await, text_of(&headers, "idempotency-key"), &call)
        .await?;
    Ok((StatusCode::from_u16(status).expect("200 or 201"), Json(answer)).into_response())
}

async fn send_message(
    Asked { call, headers, .. }: Asked,
    mut query: Query,
    body: Body,
) -> Result<Json<Value>> {
    let bytes = body::read(body).await?;
    ensure(bytes.len() <= A2A_BODY_BYTES, || {
        Code::TooLarge.because(format!("an A2A request has at most {A2A_BODY_BYTES} bytes"))
    })?;
    let in_query = query.take_text("A2A-Version")?;
    ensure(query.leftover_names().is_empty(), || {
        Code::InvalidQuery.because(
            "/a2a takes only A2A-Version in its query; a token goes in the Authorization header",
        )
    })?;
    let version =
        Some(text_of(&headers, "a2a-version")).filter(|it| !it.is_empty()).or(in_query.as_deref());
    // A pass has two dots and a credential one. The guard has dealt with a pass.
    let has_token = headers.contains_key(header::AUTHORIZATION)
        && text_of(&headers, "authorization").matches('.').count() != 2;
    a2a::answer(json::parse(&bytes), version.unwrap_or_default(), has_token, &call).await.map(Json)
}

async fn status(State(app): State<Arc<App>>) -> Response {
    let head = app.check_ready().await.ok();
    let (status, storage) = if head.is_some() {
        (StatusCode::OK, "ready")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "unavailable")
    };
    let takes_writes = head.is_none_or(|head| head.level != Level::Pause);
    let mut answer = json!({
        "ok": head.is_some(),
        "service": "responding",
        "admission": { "membership": false, "notes": false, "api_read": true, "api_write": takes_writes, "a2a": true, "mcp": true },
        "collaboration": "available",
        "storage": storage,
        "readiness": { "state": storage, "schema": crate::engine::log::FORMAT, "checked_at": app.site.clock.now(), "cache_age_seconds": 0 },
    });
    if head.is_none() {
        answer["error"] = json!(crate::error::Refusal::unavailable("the database did not answer"));
        answer["server_time"] = json!(app.site.clock.now());
    }
    (status, Json(answer)).into_response()
}
