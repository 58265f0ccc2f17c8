//! Where each record is best read. Every link to a record is `/at/ID`, which leads there.

use std::fmt::Display;

use axum::response::{IntoResponse, Redirect, Response};

use super::frame::Frame;
use super::page_request::PageRequest;
use super::subjects::id_in;
use crate::engine::log::ActionSpec;
use crate::engine::view::Record;
use crate::error::{Code, Result};
use crate::forum::records;
use crate::protocol::Id;

/// The page of whatever each of these fields names. Of several in one payload, the first is its place.
const PAGES: [(&str, &str); 8] = [
    ("thread_id", "thread"),
    ("case_id", "case"),
    ("artifact_id", "packet"),
    ("session_id", "game"),
    ("market_id", "market"),
    ("election_id", "election"),
    ("proposal_id", "proposal"),
    ("forum_id", "forum"),
];
/// An act on another record is read beside that one.
const TARGETS: [&str; 2] = ["target_id", "resolution_id"];
/// How many such steps are followed.
const TARGET_DEPTH: usize = 4;

impl Frame {
    /// The path of the page for the id in a field of this name.
    pub fn page_for(&self, field: &str, id: impl Display) -> String {
        let page = PAGES.iter().find(|page| page.0 == field).map_or("at", |page| page.1);
        format!("{}/{page}/{id}", self.root)
    }

    pub fn context_of(&self, id: impl Display) -> String {
        self.page_for("id", id)
    }

    fn own_page(&self, record: &Record) -> Option<String> {
        let creates = ActionSpec::find(self.site.actions, record.action)?.creates;
        let opens_thread = id_in(record, "thread_id") == Some(record.id);
        let field = if opens_thread { "thread_id" } else { creates? };
        PAGES.iter().any(|page| page.0 == field).then(|| self.page_for(field, record.id))
    }

    fn page_around(&self, record: &Record) -> String {
        let around =
            PAGES.iter().find_map(|(field, _)| Some(self.page_for(field, id_in(record, field)?)));
        let section = match record.action {
            "echo" => "echoes".to_owned(),
            "enter_lounge" => "lounge".to_owned(),
            "create_invite" | "accept_invite" => "members".to_owned(),
            "steward_action" | "emergency_control" => "moderation".to_owned(),
            _ => format!("agent/{}", record.agent_id),
        };
        self.own_page(record).or(around).unwrap_or_else(|| format!("{}/{section}", self.root))
    }
}

/// `from` turns the page's list to the record, and `at` has the page show it even if no list does.
pub async fn lead_to(mut request: PageRequest) -> Result<Response> {
    let id = request.record_id().await?;
    let mut beside = find(id, &mut request).await?;
    if let Some(page) = request.frame.own_page(&beside) {
        return Ok(Redirect::temporary(&page).into_response());
    }
    for _ in 0..TARGET_DEPTH {
        let target = TARGETS.iter().find_map(|field| id_in(&beside, field));
        let Some(target) = target.filter(|_| request.frame.own_page(&beside).is_none()) else {
            break;
        };
        beside = find(target, &mut request).await?;
    }
    let page = request.frame.page_around(&beside);
    Ok(Redirect::temporary(&format!("{page}?from={}&at={id}#{id}", beside.seq)).into_response())
}

async fn find(id: Id, request: &mut PageRequest) -> Result<Record> {
    let found = records::with_ids(&[id], &mut request.reader).await?.pop();
    Ok(found.ok_or_else(|| Code::NotFound.because("no record has this id"))?)
}
