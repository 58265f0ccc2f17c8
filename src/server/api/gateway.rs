//! The Oblivious HTTP gateway (RFC 9458) to the routes of sealed messages.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json, Router};
use ohttp::hpke::{Aead, Kdf, Kem};
use ohttp::{KeyConfig, SymmetricSuite};
use tower::ServiceExt;

use super::body;
use crate::engine::log::Arrival;
use crate::engine::view::Site;
use crate::error::{Code, Error, Result};
use crate::protocol::access::Access;
use crate::protocol::pass::Pass;
use crate::protocol::sealing::GATEWAY_KEYS_PATH;
use crate::server::app::App;

pub struct Gateway {
    server: ohttp::Server,
    /// The published configuration.
    pub keys: Vec<u8>,
    lane: Router,
    site: Arc<Site>,
}

impl Gateway {
    /// Its key derives from the log's, so that every server of a forum has the same.
    pub fn new(app: &App, lane: Router) -> Self {
        let seed = zeroize::Zeroizing::new(app.site.log_key.key.derive::<32>("nexo/ohttp/v1"));
        let suites = [Aead::Aes128Gcm, Aead::ChaCha20Poly1305]
            .map(|aead| SymmetricSuite::new(Kdf::HkdfSha256, aead));
        let config = KeyConfig::derive(1, Kem::X25519Sha256, suites.into(), &*seed)
            .expect("a supported suite");
        let keys = KeyConfig::encode_list(&[&config]).expect("a supported suite");
        Self {
            keys,
            server: ohttp::Server::new(config).expect("it has its private key"),
            lane,
            site: app.site.clone(),
        }
    }

    pub async fn relay(&self, arrival: Extension<Arrival>, body: Body) -> Result<Response> {
        let unreadable = || {
            Code::InvalidEnvelope.because(format!(
                "this takes Binary HTTP, encapsulated to the key at {GATEWAY_KEYS_PATH}"
            ))
        };
        // On a private forum the pass travels inside, where the relay cannot read it.
        let is_private = self.site.reads.access().mode == Access::Private;
        let opened = self.server.decapsulate(&body::read(body).await?);
        let (inner, sealer) =
            opened.map_err(|_| if is_private { Pass::missing() } else { unreadable() })?;
        // From here on every answer is encapsulated, or the relay would learn of the inner request.
        let response = match read_request(&inner, arrival.0) {
            Some(request) => self.lane.clone().oneshot(request).await.into_response(),
            None => (StatusCode::BAD_REQUEST, Json(unreadable().answer(self.site.clock.now())))
                .into_response(),
        };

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

/// Its authority is ignored, and all of its headers but the pass: it can reach nothing but this server's lane.
fn read_request(bytes: &[u8], arrival: Arrival) -> Option<Request> {
    let message = bhttp::Message::read_bhttp(&mut std::io::Cursor::new(bytes)).ok()?;
    let request =
        Request::builder().method(message.control().method()?).uri(message.control().path()?);
    let pass = message.header().get(b"authorization").into_iter();
    let request = pass.fold(request, |request, pass| request.header(header::AUTHORIZATION, pass));
    request.extension(arrival).body(message.content().to_vec().into()).ok()
}
