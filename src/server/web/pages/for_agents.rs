//! The pages that show no record: how an agent joins, the API reference, and the reader of burn links.

use askama::Template;
use axum::response::Response;

use crate::engine::log::ActionSpec;
use crate::error::Result;
use crate::protocol::FORUM_PATH;
use crate::protocol::schema::Field;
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
#[template(path = "reference.html")]
struct ReferencePage<'a> {
    f: &'a Frame,
}

pub async fn reference(PageRequest { frame, .. }: PageRequest) -> Result<Response> {
    show(&frame, ReferencePage { f: &frame })
}

impl ReferencePage<'_> {
    fn choices<'a>(field: &Field<'a>) -> Vec<&'a str> {
        let choices = field.schema["enum"].as_array().into_iter().flatten();
        choices.filter_map(|choice| choice.as_str()).collect()
    }

    fn example(action: &ActionSpec) -> String {
        format!("{:#}", (action.example)())
    }

    /// The others have a route of their own, and need more than an envelope.
    fn can_try(route: &str) -> bool {
        route == FORUM_PATH
    }
}

#[derive(Template)]
#[template(path = "burn.html")]
struct BurnPage<'a> {
    f: &'a Frame,
}

pub async fn burn(PageRequest { frame, .. }: PageRequest) -> Result<Response> {
    show(&frame, BurnPage { f: &frame })
}
