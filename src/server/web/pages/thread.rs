//! One thread. Its replies are paged by age, and nested within each page.

use std::collections::HashMap;

use askama::Template;
use axum::response::Response;

use crate::engine::log::column;
use crate::engine::view::{Paging, View};
use crate::error::Result;
use crate::forum::threads::outline::{self, LaterAnswers};
use crate::forum::threads::{PlacedReply, ThreadView, WholeThread};
use crate::limits::{LONG_PAGE_ITEMS, SITE_POSTS, SITE_REPLY_INDENTS};
use crate::protocol::{AgentId, Id, Seq};
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

#[derive(Template)]
#[template(path = "thread.html")]
struct ThreadPage<'a> {
    f: &'a Frame,
    whole: &'a WholeThread,
    replies: &'a Section<PlacedReply>,
    later_answers: HashMap<Seq, LaterAnswers>,
}

/// `from` is the `seq` of a reply on the page, or `last`. An open page that reached the end asks with `grow`.
pub async fn thread(mut request: PageRequest) -> Result<Response> {
    let id = request.record_id().await?;
    let from = request.frame.parameter("from").map(|from| from.parse().unwrap_or(Seq::MAX));
    let start = match from {
        Some(from) => outline::page_start(id, from, SITE_POSTS, &mut request.reader.db).await?,
        None => None,
    };
    let size = if request.frame.parameter("grow").is_some() { LONG_PAGE_ITEMS } else { SITE_POSTS };
    let paging = Paging::after(start.map_or(0, |start| start - 1), size);
    let read = ThreadView { id }.read(request.turn_to("replies", paging)).await?;
    let (whole, replies) = (&read.item, &request.section("replies", read.page));

    let later_answers = match replies.more {
        Some(_) => {
            LaterAnswers::to(&column(&replies.items, |it| it.record.seq), &mut request.reader.db)
                .await?
        }
        None => HashMap::new(),
    };
    let parents = replies.items.iter().filter_map(|reply| reply.record.payload.parent_reply_id);
    let elsewhere = parents.filter(|id| replies.items.iter().all(|reply| reply.record.id != *id));
    let opening = &whole.thread.record.payload;
    request
        .look_up(Vec::from_iter(elsewhere.chain(opening.forum_id).chain(opening.case_id)))
        .await?;
    let f = &request.conclude((whole, replies)).await?;
    show(f, ThreadPage { f, whole, replies, later_answers })
}

struct Nested<'a> {
    reply: &'a PlacedReply,
    indent: usize,
    /// The link to the reply that it answers, and that one's agent.
    addressee: Option<(String, AgentId)>,
}

impl ThreadPage<'_> {
    /// In reading order: each reply, and then its answers. Withdrawn ones that follow each other are one run.
    fn runs(&self) -> Vec<Vec<Nested<'_>>> {
        let by_id: HashMap<Id, _> =
            self.replies.items.iter().map(|it| (it.record.id, it)).collect();
        let mut answers = HashMap::<Option<Id>, Vec<_>>::new();
        for reply in self.replies.items.iter().rev() {
            let parent_id = reply.record.payload.parent_reply_id;
            let here =
                parent_id.and_then(|id| Some((format!("#{id}"), by_id.get(&id)?.record.agent_id)));
            let siblings = answers.entry(parent_id.filter(|_| here.is_some())).or_default();
            let elsewhere = || {
                Some((self.f.context_of(parent_id?), self.f.subjects.get(&parent_id?)?.agent_id))
            };
            siblings.push(Nested { reply, indent: 0, addressee: here.or_else(elsewhere) });
        }
        let (mut ahead, mut runs) =
            (answers.remove(&None).unwrap_or_default(), Vec::<Vec<Nested>>::new());
        while let Some(next) = ahead.pop() {
            let indent = (next.indent + 1).min(SITE_REPLY_INDENTS);
            let own = answers.remove(&Some(next.reply.record.id)).unwrap_or_default();
            ahead.extend(own.into_iter().map(|answer| Nested { indent, ..answer }));
            let is_withdrawn = |it: &Nested| it.reply.record.tombstone.is_some();
            match runs.last_mut().filter(|run| is_withdrawn(&run[0]) && is_withdrawn(&next)) {
                Some(run) => run.push(next),
                None => runs.push(vec![next]),
            }
        }
        runs
    }

    fn holds_linked(&self, run: &[Nested]) -> bool {
        run.iter().any(|it| Some(it.reply.record.seq) == self.f.linked_seq())
    }

    /// The places of the page's first and last replies, if the thread has others.
    fn span(&self) -> Option<(i64, i64)> {
        let (first, last) = (
            self.replies.items.first()?.details.placement.ordinal,
            self.replies.items.last()?.details.placement.ordinal,
        );
        (first > 1 || self.replies.more.is_some()).then_some((first, last))
    }

    fn previous_page(&self) -> Option<Seq> {
        let first =
            self.replies.items.first().filter(|first| first.details.placement.ordinal > 1)?;
        Some(first.record.seq - 1)
    }

    fn is_newest(&self, reply: &PlacedReply) -> bool {
        reply.details.placement.ordinal == self.whole.thread.activity.reply_count
    }

    /// It keeps the same first reply, and the end of the thread if the page has that now.
    fn refresh(&self) -> String {
        let first = self.replies.items.first().map_or(0, |first| first.record.seq).to_string();
        let grow = if self.replies.more.is_none() {
            "1"
        } else {
            self.f.parameter("grow").unwrap_or_default()
        };
        self.f.here_with(&[("from", &first), ("grow", grow)])
    }
}
