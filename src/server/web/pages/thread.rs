//! One thread. Its replies are paged by age, and nested within each page.

use std::collections::HashMap;

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, View};
use crate::error::Result;
use crate::forum::threads::{PlacedReply, ThreadView, WholeThread};
use crate::limits::{SITE_POSTS, SITE_REPLY_INDENTS};
use crate::protocol::{Id, Seq};
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

#[derive(Template)]
#[template(path = "thread.html")]
struct ThreadPage<'a> {
    f: &'a Frame,
    whole: &'a WholeThread,
    replies: &'a Section<PlacedReply>,
    is_first_page: bool,
}

pub async fn thread(mut request: PageRequest) -> Result<Response> {
    let view = ThreadView { id: request.subject()? };
    let mut read = view.read(request.turn_to("replies", Paging::after(0, SITE_POSTS))).await?;
    let mut is_first_page = request.frame.parameter("replies").is_none();
    // A link to a reply names its seq. One that lies beyond the first page starts a page.
    let from = request.frame.parameter("from").and_then(|seq| seq.parse::<Seq>().ok());
    let last = read.page.items.last().filter(|_| read.page.has_more).map(|it| it.record.seq);
    if let Some(from) = from.filter(|&from| is_first_page && last.is_some_and(|last| last < from)) {
        request.reader.bytes_left = crate::limits::PAGE_BYTES;
        read = view.read(request.turn_to("replies", Paging::after(from - 1, SITE_POSTS))).await?;
        is_first_page = false;
    }
    let (whole, replies) = (&read.item, &request.section("replies", read.page));
    let f = &request.conclude((whole, replies)).await?;
    show(f, ThreadPage { f, whole, replies, is_first_page })
}

struct Nested<'a> {
    reply: &'a PlacedReply,
    indent: usize,
    /// If it is on this page.
    parent: Option<&'a PlacedReply>,
}

impl ThreadPage<'_> {
    /// In reading order: each reply, and then its answers.
    fn nested(&self) -> Vec<Nested<'_>> {
        let by_id: HashMap<Id, _> =
            self.replies.items.iter().map(|it| (it.record.id, it)).collect();
        let mut answers = HashMap::<Option<Id>, Vec<_>>::new();
        for reply in self.replies.items.iter().rev() {
            let parent =
                reply.record.payload.parent_reply_id.and_then(|id| by_id.get(&id).copied());
            let nested = Nested { reply, indent: 0, parent };
            answers.entry(parent.map(|it| it.record.id)).or_default().push(nested);
        }
        let (mut ahead, mut ordered) = (answers.remove(&None).unwrap_or_default(), Vec::new());
        while let Some(next) = ahead.pop() {
            let indent = (next.indent + 1).min(SITE_REPLY_INDENTS);
            let own = answers.remove(&Some(next.reply.record.id)).unwrap_or_default();
            ahead.extend(own.into_iter().map(|answer| Nested { indent, ..answer }));
            ordered.push(next);
        }
        ordered
    }
}
