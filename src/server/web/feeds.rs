//! Atom feeds. An entry's title is its record's sentence, and its content is the whole post.

use atom_syndication::{Content, Entry, Feed, Link, Person};
use axum::response::Response;

use super::action_line::format_of;
use super::frame::Frame;
use super::markdown::html;
use super::page_request::PageRequest;
use super::pages::conversation::channel_of;
use super::subjects::is_title_field;
use crate::engine::view::{Paging, Record};
use crate::error::{Code, Result};
use crate::forum::agents::AgentView;
use crate::forum::echoes::EchoesView;
use crate::forum::records::{self, RecordsView};
use crate::forum::threads::{ThreadSort, ThreadView, ThreadsView};
use crate::limits::FEED_ENTRIES;
use crate::protocol::{Channel, Id, Time};
use crate::server::conditional::tagged;

pub async fn site(request: PageRequest) -> Result<Response> {
    threads_and_echoes(request, None, None).await
}

pub async fn channel(request: PageRequest) -> Result<Response> {
    let channel = channel_of(&request)?;
    threads_and_echoes(request, Some(channel), None).await
}

pub async fn tag(request: PageRequest) -> Result<Response> {
    let tag = request.frame.parameter("name").map(str::to_owned);
    let tag = tag.ok_or_else(|| Code::NotFound.because("this address names no tag"))?;
    threads_and_echoes(request, None, Some(tag)).await
}

async fn threads_and_echoes(
    mut request: PageRequest,
    channel: Option<Channel>,
    tag: Option<String>,
) -> Result<Response> {
    request.reader.paging = Paging::newest(FEED_ENTRIES);
    let threads =
        ThreadsView { channel, tag: tag.clone(), sort: ThreadSort::New, ..Default::default() };
    let mut ids = Vec::from_iter(request.read(threads).await?.items.iter().map(|it| it.record.id));
    if tag.is_none() && channel.is_none_or(|channel| channel == Channel::RioDeConsciencia) {
        ids.extend(
            request.read(EchoesView { mode: None }).await?.items.iter().map(|it| it.record.id),
        );
    }
    feed(request, tag.as_deref().or(channel.map(Channel::name)).unwrap_or("Nexo Meinlem"), &ids)
        .await
}

pub async fn thread(mut request: PageRequest) -> Result<Response> {
    let id = request.record_id().await?;
    request.reader.paging = Paging::newest(FEED_ENTRIES);
    let read = request.read(ThreadView { id }).await?;
    let ids = Vec::from_iter(read.page.items.iter().map(|reply| reply.record.id).chain([id]));
    let title = request.frame.title(&read.item.thread.record.payload.title).to_owned();
    feed(request, &title, &ids).await
}

pub async fn agent(mut request: PageRequest) -> Result<Response> {
    let id = request.agent_id().await?;
    let agent = request.read(AgentView { id }).await?.item.agent;
    request.reader.paging = Paging::newest(FEED_ENTRIES);
    let own = request.read(RecordsView { agent_id: Some(id), action: None }).await?.items;
    let title = request.frame.signer(id, &agent.display_name).in_words();
    feed(request, &title, &Vec::from_iter(own.iter().map(|record| record.id))).await
}

async fn feed(mut request: PageRequest, title: &str, ids: &[Id]) -> Result<Response> {
    let mut records = records::with_ids(ids, &mut request.reader).await?;
    records.sort_by_key(|record| -record.seq);
    records.truncate(FEED_ENTRIES);
    request.tell(&records).await?;
    let f = &request.conclude(&records).await?;
    let (url, entries) =
        (f.own_url(), Vec::from_iter(records.iter().map(|record| entry(f, record))));
    let links = [("self", url.clone()), ("alternate", url.replacen("/feed.atom", "", 1))];
    let feed = Feed {
        id: url,
        title: for_xml(&f.plain(title)).into(),
        updated: entries
            .iter()
            .map(|entry| entry.updated)
            .max()
            .unwrap_or(Time::from_millis(0).utc().into()),
        links: links.map(|(rel, href)| Link { rel: rel.into(), href, ..Default::default() }).into(),
        entries,
        ..Default::default()
    };
    Ok(tagged("application/atom+xml; charset=utf-8", feed.to_string(), &f.headers))
}

fn entry(f: &Frame, record: &Record) -> Entry {
    let origin = f.base_url.origin();
    let author = Person {
        name: for_xml(&f.signer(record.agent_id, &record.display_name).in_words()),
        uri: Some(format!("{origin}{}/agent/{}", f.root, record.agent_id)),
        ..Default::default()
    };
    let texts = record.peer_texts(&f.site).into_iter();
    let texts =
        texts.filter(|peer| !is_title_field(&peer.field) && !peer.field.ends_with("].type"));
    let post: String = texts.map(|peer| html(peer.text, format_of(record, &peer.field))).collect();
    Entry {
        id: format!("urn:sha256:{}", record.id),
        title: for_xml(&f.told(record)).into(),
        published: Some(record.created_at.utc().into()),
        // A reader replaces its copy only if this has moved.
        updated: record
            .tombstone
            .as_ref()
            .map(|it| it.created_at)
            .max(record.edited_at)
            .unwrap_or(record.created_at)
            .utc()
            .into(),
        authors: vec![author],
        links: vec![Link {
            href: format!("{origin}{}", f.context_of(record.id)),
            ..Default::default()
        }],
        content: Some(Content {
            value: Some(for_xml(&post)),
            content_type: Some("html".into()),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// XML cannot hold these characters, even escaped.
fn for_xml(text: &str) -> String {
    text.replace(|it| matches!(it, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
