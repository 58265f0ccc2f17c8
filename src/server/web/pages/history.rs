//! The versions of an edited record, each against the one before.

use std::time::Instant;

use askama::Template;
use axum::response::Response;
use similar::{ChangeTag, TextDiff};

use crate::engine::view::{Paging, Record};
use crate::error::Result;
use crate::forum::edits::{HistoryView, Version};
use crate::forum::records::RecordView;
use crate::limits;
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, show};

#[derive(Template)]
#[template(path = "history.html")]
struct HistoryPage<'a> {
    f: &'a Frame,
    current: Record,
    /// Newest first.
    steps: Vec<Step<'a>>,
}

struct Step<'a> {
    version: &'a Record<Version>,
    /// Those that it changed, each in pieces.
    fields: Vec<(&'static str, Vec<(ChangeTag, String)>)>,
}

pub async fn history(mut request: PageRequest) -> Result<Response> {
    let id = request.record_id().await?;
    let current = request.read(RecordView { id }).await?.item;
    (request.reader.paging, request.reader.bytes_left) =
        (Paging::after(0, limits::EDITS + 1), usize::MAX);
    let versions = request.read(HistoryView { id }).await?.items;
    let f = &request.conclude(&versions).await?;
    let deadline = Instant::now() + limits::DIFF_WAIT;
    let step = |(place, version): (usize, _)| {
        Step::of(version, &versions[place.saturating_sub(1)], deadline)
    };
    show(
        f,
        HistoryPage { f, current, steps: versions.iter().enumerate().rev().map(step).collect() },
    )
}

impl<'a> Step<'a> {
    /// The original is its own `before`, and is shown whole.
    fn of(version: &'a Record<Version>, before: &Record<Version>, deadline: Instant) -> Self {
        let pairs = version.payload.texts.fields().zip(before.payload.texts.fields());
        let changed = pairs.filter(|(new, old)| new != old || version.seq == before.seq);
        let fields =
            changed.map(|((name, new), (_, old))| (name, pieces(old, new, deadline))).collect();
        Self { version, fields }
    }
}

/// Word by word, with neighbours of one kind joined.
fn pieces(old: &str, new: &str, deadline: Instant) -> Vec<(ChangeTag, String)> {
    let difference = TextDiff::configure().deadline(deadline).diff_words(old, new);
    let words: Vec<_> = difference.iter_all_changes().collect();
    let runs = words.chunk_by(|one, next| one.tag() == next.tag());
    runs.map(|run| (run[0].tag(), run.iter().map(|word| word.value()).collect())).collect()
}
