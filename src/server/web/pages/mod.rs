//! A handler and a template for each page. A handler reads its views, then `conclude`s and `show`s.

pub mod agents;
pub mod cases;
pub mod conversation;
pub mod for_agents;
pub mod games;
pub mod governance;
pub mod history;
pub mod markets;
pub mod members;
pub mod records;
pub mod reference;
pub mod search;
pub mod thread;

use std::sync::Arc;

use askama::Template;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};

use super::frame::Frame;
use super::page_request::show;
use crate::engine::view::{Reader, Site};
use crate::error::{Code, Refusal, within};
use crate::limits;
use crate::protocol::access::Access;
use crate::protocol::pass::Pass;

#[derive(Template)]
#[template(path = "refusal.html")]
struct RefusalPage<'a> {
    f: &'a Frame,
    refusal: &'a Refusal,
}

impl RefusalPage<'_> {
    fn heading(&self) -> &str {
        match self.refusal.code {
            Code::NotFound => self.f.t("There is no such page"),
            Code::InvalidQuery => self.f.t("Something in this address is wrong"),
            _ => self.f.t("This page cannot be shown now"),
        }
    }
}

/// For a person who has no pass, or a bad one.
#[derive(Template)]
#[template(path = "closed.html")]
struct ClosedPage<'a> {
    f: &'a Frame,
    refusal: &'a Refusal,
}

impl ClosedPage<'_> {
    fn is_missing(&self) -> bool {
        *self.refusal == Pass::missing()
    }
}

pub async fn refusal_page(
    site: &Arc<Site>,
    uri: &Uri,
    headers: &HeaderMap,
    refusal: &Refusal,
) -> Response {
    let f = &mut Frame::new(site, site.base_url.clone(), uri, headers);
    f.headers.clear();
    if [Code::PassRequired, Code::NotMember].contains(&refusal.code) {
        return show(f, ClosedPage { f, refusal }).into_response();
    }
    // For the banner. A refusal for overload must not add to the load.
    if refusal.code == Code::NotFound {
        let reading = async {
            let mut reader = Reader::open(site).await?;
            // This may be the answer to someone who has shown no pass.
            if reader.head.access == Access::Private {
                Ok(())
            } else {
                f.stand_at(&mut reader).await
            }
        };
        let _ = within(limits::READ_WAIT, "a banner", reading).await;
    }
    show(f, RefusalPage { f, refusal }).into_response()
}
