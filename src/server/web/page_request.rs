//! One request for a page: its snapshot of the forum, its lists, and its answer.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use askama::Template;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use bytes::Bytes;
use serde::Serialize;

use super::frame::Frame;
use super::language::{self, Language};
use crate::engine::log::Arrival;
use crate::engine::view::{Basis, Page, Paging, Reader, Record, View};
use crate::error::{Code, Error, Result};
use crate::forum::agents::Names;
use crate::forum::emergency::ControlView;
use crate::forum::lookup::{LookupView, Matches};
use crate::forum::records;
use crate::limits;
use crate::protocol::emergency::Level;
use crate::protocol::{AgentId, Id, Seq};
use crate::server::answers::Answer;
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
    /// The list that was turned to the linked record.
    turned: Option<&'static str>,
}

/// Part of a list, and the link to the rest.
#[derive(Serialize)]
pub struct Section<T> {
    pub items: Vec<T>,
    pub more: Option<String>,
    /// Back to the start, unless this is it.
    pub first: Option<String>,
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
        let mut request = Self { reader, frame, subject, turned: None };
        if let Some(id) = request.frame.parameter("at").and_then(|id| id.parse().ok()) {
            let linked = records::with_ids(&[id], &mut request.reader).await?;
            request.tell(&linked).await?;
            request.frame.linked = linked.into_iter().next();
        }
        Ok(request)
    }
}

impl PageRequest {
    pub fn subject(&self) -> &str {
        &self.subject
    }

    pub async fn record_id(&mut self) -> Result<Id> {
        self.whole_id(|found| found.record_ids).await
    }

    pub async fn agent_id(&mut self) -> Result<AgentId> {
        self.whole_id(|found| found.agent_ids).await
    }

    /// The id in the path, which may be cut short.
    async fn whole_id<T: FromStr>(&mut self, of_kind: fn(Matches) -> Vec<T>) -> Result<T> {
        let given = self.subject.to_lowercase();
        if let Ok(id) = given.parse() {
            return Ok(id);
        }
        let mut found = self.ids_from(&given).await?.map(of_kind).unwrap_or_default();
        let cause = match found.len() {
            0 | 1 => "this address lacks an id, or the first six or more digits of one",
            _ => "several ids start with these digits; give more of them",
        };
        Ok(found.pop().filter(|_| found.is_empty()).ok_or_else(|| Code::NotFound.because(cause))?)
    }

    /// None if the text cannot be the start of an id.
    pub async fn ids_from(&mut self, text: &str) -> Result<Option<Matches>> {
        if !(6..=64).contains(&text.len()) || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        Ok(Some(self.read(LookupView { prefix: text.to_lowercase() }).await?.item))
    }

    /// For records that the page names.
    pub async fn look_up(&mut self, ids: Vec<Id>) -> Result<()> {
        self.frame.subjects.look_up(ids, &mut self.reader).await
    }

    /// For records that the page tells in sentences.
    pub async fn tell<'a>(&mut self, records: impl IntoIterator<Item = &'a Record>) -> Result<()> {
        let records = Vec::from_iter(records);
        self.frame.subjects.prepare(&records, &mut self.reader).await
    }

    /// The same, for one that is known only by its id.
    pub async fn find_and_tell(&mut self, id: Option<Id>) -> Result<Option<Record>> {
        let Some(id) = id else { return Ok(None) };
        let mut found = records::with_ids(&[id], &mut self.reader).await?;
        self.tell(&found).await?;
        Ok(found.pop())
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

    /// If the linked record lies beyond this first page, sets the reader to a page that starts with it, and says so.
    pub fn turn_to_linked<T>(
        &mut self,
        name: &'static str,
        first: &Page<T>,
        seq_of: fn(&T) -> Seq,
    ) -> bool {
        let last =
            first.items.last().filter(|_| first.has_more && self.frame.parameter(name).is_none());
        let paging = last
            .zip(self.frame.linked_seq())
            .and_then(|(last, seq)| self.reader.paging.skipping_to(seq, seq_of(last)));
        let Some(paging) = paging else { return false };
        (self.reader.paging, self.reader.bytes_left, self.turned) =
            (paging, limits::PAGE_BYTES, Some(name));
        true
    }

    pub fn section<T>(&self, name: &str, page: Page<T>) -> Section<T> {
        let link = |cursor| {
            format!(
                "{}#{name}",
                self.frame.here_with(&[(name, cursor), ("from", ""), ("at", ""), ("grow", "")])
            )
        };
        let is_later = self.frame.parameter(name).is_some() || self.turned == Some(name);
        Section {
            more: page.has_more.then(|| link(&page.next_cursor)),
            first: is_later.then(|| link("")),
            items: page.items,
        }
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
        let shown = serde_json::to_value((shown, self.frame.subjects.all(), &self.frame.linked))?;
        self.frame.names = Names::of(&shown, &mut self.reader).await?;
        Ok(self.frame)
    }
}

impl Frame {
    pub(super) async fn stand_at(&mut self, reader: &mut Reader) -> Result<()> {
        (self.seq, self.now) = (reader.head.seq, reader.now);
        self.holds = Some((reader.head, reader.now + limits::KEPT_PAGE_LIFE));
        self.divergence =
            reader.mirror().await?.filter(|it| it.is_diverged).and_then(|it| it.evidence);
        if reader.head.level != Level::Normal {
            self.emergency = Some(ControlView {}.read(reader).await?.item);
        }
        Ok(())
    }
}

pub fn show(frame: &Frame, page: impl Template) -> Result<Response> {
    let render = || page.render().map_err(|error| Error::Internal(error.into()));
    let mut html = render()?;
    if frame
        .linked
        .as_ref()
        .is_some_and(|record| !html.contains(&format!(r#" id="{}""#, record.id)))
    {
        frame.shows_linked.store(true, Ordering::Relaxed);
        html = render()?;
    }
    let body = Bytes::from(html.into_bytes().into_boxed_slice());
    let mut response = respond(frame, body.clone());
    if let Some((head, until)) = frame.holds {
        let basis = Basis::Everything(frame.now..until);
        response.extensions_mut().insert(Answer { body, basis, head });
    }
    Ok(response)
}

pub(super) fn respond(frame: &Frame, html: Bytes) -> Response {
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
    response
}
