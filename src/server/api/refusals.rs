//! The one place where an error becomes a response.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::error::{Code, Error, Refusal};
use crate::limits;
use crate::protocol::access::Access;
use crate::server::app::App;
use crate::server::web;

/// [`explain`] writes the body, since it has the clock.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let refusal = self.into_refusal();
        let status = StatusCode::from_u16(refusal.code.status()).expect("a code's status is valid");
        (status, axum::Extension(refusal)).into_response()
    }
}

/// Gives a refusal its body: JSON, or a page for a person.
pub async fn explain(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let visitor =
        web::wants_page(&request).then(|| (request.uri().clone(), request.headers().clone()));
    let is_feed = request.uri().path().ends_with(".atom");
    let response = next.run(request).await;
    let Some(refusal) = response.extensions().get::<Refusal>().cloned() else { return response };
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(header::CONTENT_LENGTH);
    parts
        .headers
        .extend(refusal.retry_after_seconds().map(|seconds| (header::RETRY_AFTER, seconds.into())));
    if refusal.retry_after_seconds() >= Some(limits::SAFE_IDLE.as_secs()) {
        parts.headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    if parts.status == StatusCode::UNAUTHORIZED {
        let challenge = match refusal.code {
            Code::CredentialNotAccepted => "Bearer",
            // A feed reader sends its password only when asked. Asked for a page, a browser would hide that behind a dialog.
            Code::PassRequired if is_feed => {
                r#"Basic realm="Any name, and a pass as the password""#
            }
            Code::PassRequired => r#"Bearer realm="pass""#,
            _ => r#"Signature realm="meinlem-agent-forum/v2""#,
        };
        parts.headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
    }
    if app.site.reads.access().mode == Access::Private {
        parts.headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    match visitor {
        Some((uri, headers)) => {
            (parts, web::refusal_page(&app.site, &uri, &headers, &refusal).await).into_response()
        }
        None => (parts, Json(refusal.answer(app.site.clock.now()))).into_response(),
    }
}
