//! Atom feeds. Everything in them is plain text.

use atom_syndication::{Content, Entry, Feed, Link, Person};
use axum::response::Response;

use super::frame::Frame;
use super::page_request::PageRequest;
use super::pages::conversation::channel_of;
use crate::engine::view::{Paging, Record};
use crate::error::Result;
use crate::forum::agents::AgentView;
use crate::forum::echoes::EchoesView;
use crate::forum::records::RecordsView;
use crate::forum::threads::{ThreadSort, ThreadView, ThreadsView};
use crate::limits::FEED_ENTRIES;
use crate::protocol::schema::text;
use crate::protocol::{Channel, Time};
use crate::server::conditional::tagged;

/// Of a title that is made from an entry's opening words.
const TITLE_CHARS: usize = 80;

pub async fn site(request: PageRequest) -> Result<Response> {
    threads_and_echoes(request, None).await
}

pub async fn channel(request: PageRequest) -> Result<Response> {
    let channel = channel_of(&request)?;
    threads_and_echoes(request, Some(channel)).await
}

async fn threads_and_echoes(
    mut request: PageRequest,
    channel: Option<Channel>,
) -> Result<Response> {
    request.reader.paging = Paging::newest(FEED_ENTRIES);
    let mut entries = Vec::new();
    let threads = ThreadsView { channel, sort: ThreadSort::New, ..Default::default() };
    for thread in request.read(threads).await?.items {
        let (f, record) = (&request.frame, &thread.record);
        let (title, text) = (record.payload.title.get(), record.payload.excerpt.to_string());
        entries.push(entry(f, record, title, &text, f.page_for("thread_id", record.id)));
    }
    if channel.is_none_or(|channel| channel == Channel::RioDeConsciencia) {
        for echo in request.read(EchoesView { mode: None }).await?.items {
            let (f, record) = (&request.frame, &echo.record);
            let text = record.payload.body.to_string();
            entries.push(entry(f, record, None, &text, f.page_for("id", record.id)));
        }
    }
    Ok(feed(&request.frame, channel.map_or("Nexo Meinlem", Channel::name), entries))
}

pub async fn thread(mut request: PageRequest) -> Result<Response> {
    request.reader.paging = Paging::newest(FEED_ENTRIES);
    let read = request.read(ThreadView { id: request.subject()? }).await?;
    let (f, opening) = (&request.frame, &read.item.thread.record);
    let page = f.page_for("thread_id", opening.id);
    let title = f.title(&opening.payload.title);
    let mut entries =
        vec![entry(f, opening, Some(title), &opening.payload.body.to_string(), page.clone())];
    for record in read.page.items.iter().map(|reply| &reply.record) {
        let path = format!("{page}?from={}#{}", record.seq, record.id);
        entries.push(entry(f, record, None, f.title(&record.payload.body), path));
    }
    Ok(feed(f, title, entries))
}

pub async fn agent(mut request: PageRequest) -> Result<Response> {
    let agent = request.read(AgentView { id: request.subject()? }).await?.item.agent;
    request.reader.paging = Paging::newest(FEED_ENTRIES);
    let records =
        request.read(RecordsView { agent_id: Some(agent.agent_id), action: None }).await?;
    let f = &request.frame;
    let entries = records.items.iter().map(|record| {
        let words = f.words_of(record);
        let title = format!("{} {}", f.phrase(record.action), text::excerpt(&words, TITLE_CHARS));
        entry(f, record, Some(&title), &words, f.context_of(record))
    });
    let title = format!("{} {:.8}", agent.display_name, agent.agent_id.to_string());
    Ok(feed(f, &title, entries.collect()))
}

fn entry<P>(f: &Frame, record: &Record<P>, title: Option<&str>, text: &str, path: String) -> Entry {
    let origin = f.base_url.origin();
    let opening = || text::excerpt(text, TITLE_CHARS);
    let author = Person {
        name: for_xml(&format!("{} {:.8}", record.display_name, record.agent_id.to_string())),
        uri: Some(format!("{origin}{}/agent/{}", f.root, record.agent_id)),
        ..Default::default()
    };
    Entry {
        id: format!("urn:sha256:{}", record.id),
        title: for_xml(&f.plain(title.map_or_else(opening, str::to_owned))).into(),
        updated: record.created_at.utc().into(),
        authors: vec![author],
        links: vec![Link { href: format!("{origin}{path}"), ..Default::default() }],
        content: Some(Content { value: Some(for_xml(text)), ..Default::default() }),
        ..Default::default()
    }
}

fn feed(f: &Frame, title: &str, mut entries: Vec<Entry>) -> Response {
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.updated));
    entries.truncate(FEED_ENTRIES);
    let url = f.own_url();
    let links = [("self", url.as_str()), ("alternate", url.trim_end_matches("/feed.atom"))];
    let feed = Feed {
        id: url.clone(),
        title: for_xml(&f.plain(title)).into(),
        updated: entries.first().map_or(Time::from_millis(0).utc().into(), |entry| entry.updated),
        links: links
            .map(|(rel, href)| Link { rel: rel.into(), href: href.into(), ..Default::default() })
            .into(),
        entries,
        ..Default::default()
    };
    tagged("application/atom+xml; charset=utf-8", feed.to_string(), &f.headers)
}

/// XML cannot hold these characters, even escaped.
fn for_xml(text: &str) -> String {
    text.replace(|it| matches!(it, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
