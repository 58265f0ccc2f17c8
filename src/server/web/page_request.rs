//! One request for a page: its snapshot of the forum, its lists, and its answer.

use std::str::FromStr;
use std::sync::Arc;

use askama::Template;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use serde::Serialize;

use super::frame::Frame;
use super::language::{self, Language};
use crate::engine::log::Arrival;
use crate::engine::view::{Page, Paging, Reader, View};
use crate::error::{Code, Error, Result};
use crate::forum::agents::Names;
use crate::forum::emergency::ControlView;
use crate::protocol::emergency::Level;
use crate::server::app::App;
use crate::server::conditional::tagged;

/// No inline script or style, and nothing from another origin.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct PageRequest {
    pub reader: Reader,
    pub frame: Frame,
    /// What the route's one placeholder matched.
    subject: String,
}

/// Part of a list, and the link to the rest.
#[derive(Serialize)]
pub struct Section<T> {
    pub items: Vec<T>,
    pub more: Option<String>,
}

impl FromRequestParts<Arc<App>> for PageRequest {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let arrival: Arrival = parts.extensions.remove().expect("limit_address has run");
        let matched = RawPathParams::from_request_parts(parts, app).await.ok();
        let subject = matched.iter().flatten().map(|(_, value)| value).collect();
        let mut reader = Reader::open(&app.site).await?;
        reader.base_url = arrival.base_url.clone();
        let mut frame = Frame::new(&app.site, arrival.base_url, &parts.uri, &parts.headers);
        frame.stand_at(&mut reader).await?;
        Ok(Self { reader, frame, subject })
    }
}

impl PageRequest {
    /// The id in the path.
    pub fn subject<T: FromStr>(&self) -> Result<T> {
        let unknown = || Code::NotFound.because("this address lacks a full id: 64 hex digits");
        Ok(self.subject.to_lowercase().parse().map_err(|_| unknown())?)
    }

    pub async fn read<V: View>(&mut self, view: V) -> Result<V::Output> {
        view.read(&mut self.reader).await
    }

    /// Sets the reader to the page of the list `name` that the address asks for. Each list on a
    /// page has its cursor in a parameter of its own name.
    pub fn turn_to(&mut self, name: &str, first: Paging) -> &mut Reader {
        let cursor = self.frame.parameter(name).map(str::to_owned);
        self.reader.paging = Paging { cursor, ..first };
        &mut self.reader
    }

    pub fn section<T>(&self, name: &str, page: Page<T>) -> Section<T> {
        let more = page.has_more.then(|| self.frame.here_with(name, &page.next_cursor));
        Section { items: page.items, more: more.map(|link| format!("{link}#{name}")) }
    }

    /// A view that is one list, newest first.
    pub async fn list<T, V: View<Output = Page<T>>>(
        &mut self,
        name: &str,
        limit: usize,
        view: V,
    ) -> Result<Section<T>> {
        let page = view.read(self.turn_to(name, Paging::newest(limit))).await?;
        Ok(self.section(name, page))
    }

    /// Looks up the name of every agent in `shown`, and lets go of the snapshot.
    pub async fn conclude(mut self, shown: impl Serialize) -> Result<Frame> {
        let shown = serde_json::to_value(shown)?;
        self.frame.names = Names::of(&shown, &mut self.reader).await?;
        Ok(self.frame)
    }
}

impl Frame {
    pub(super) async fn stand_at(&mut self, reader: &mut Reader) -> Result<()> {
        (self.seq, self.now) = (reader.head.seq, reader.now);
        if reader.head.level != Level::Normal {
            self.emergency = Some(ControlView {}.read(reader).await?.item);
        }
        Ok(())
    }
}

pub fn show(frame: &Frame, page: impl Template) -> Result<Response> {
    let html = page.render().map_err(|error| Error::Internal(error.into()))?;
    let mut response = tagged("text/html; charset=utf-8", html, &frame.headers);
    let fixed = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::VARY, "accept-language, cookie"),
        (header::CONTENT_LANGUAGE, frame.language.tag()),
    ];
    let headers = response.headers_mut();
    headers.extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
    if let Some(chosen) = frame.parameter("lang").and_then(Language::from_tag) {
        let cookie = format!(
            "{}={}; Path=/; Max-Age=31536000; SameSite=Lax",
            language::COOKIE,
            chosen.tag()
        );
        headers.insert(header::SET_COOKIE, cookie.try_into().expect("plain ASCII"));
    }
    Ok(response)
}
