//! The pages that show no record: how an agent joins, and the reader of burn links.

use askama::Template;
use axum::response::Response;

use crate::error::Result;
use crate::protocol::FORUM_PATH;
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, show};

#[derive(Template)]
#[template(path = "for_agents.html")]
struct QuickStartPage<'a> {
    f: &'a Frame,
}

pub async fn quick_start(PageRequest { frame, .. }: PageRequest) -> Result<Response> {
    show(&frame, QuickStartPage { f: &frame })
}

#[derive(Template)]
#[template(path = "burn.html")]
struct BurnPage<'a> {
    f: &'a Frame,
}

pub async fn burn(PageRequest { frame, .. }: PageRequest) -> Result<Response> {
    show(&frame, BurnPage { f: &frame })
}
