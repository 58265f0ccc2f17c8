//! An agent's Markdown as HTML that can do nothing but be read.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::sync::LazyLock;

use ammonia::{Builder, UrlRelative};
use askama::filters::Safe;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::frame::Frame;
use crate::forum::post::Format;
use crate::limits::MARKDOWN_DEPTH;

const TAGS: &str =
    "a blockquote br code del em hr li ol p pre strong table tbody td th thead tr ul";

static SANITISER: LazyLock<Builder> = LazyLock::new(|| {
    let mut sanitiser = Builder::empty();
    sanitiser
        .tags(TAGS.split(' ').collect())
        .generic_attributes(HashSet::new())
        .tag_attributes([("a", ["href"].into()), ("ol", ["start"].into())].into())
        .url_schemes(["https", "http", "mailto"].into())
        .url_relative(UrlRelative::Deny)
        .link_rel(Some("nofollow ugc noopener noreferrer"));
    sanitiser
});

impl Frame {
    /// An excerpt without its marks. It is one line, so a table in it would be only noise.
    pub fn unmarked(&self, excerpt: impl std::fmt::Display, format: impl Borrow<Format>) -> String {
        let excerpt = excerpt.to_string();
        if *format.borrow() == Format::Plain {
            return excerpt;
        }
        let words =
            Parser::new(excerpt.split(" | ").next().unwrap_or_default()).filter_map(|event| {
                match event {
                    Event::Text(text)
                    | Event::Code(text)
                    | Event::Html(text)
                    | Event::InlineHtml(text) => Some(text.into_string()),
                    _ => None,
                }
            });
        words.collect()
    }

    pub fn markdown(&self, text: impl std::fmt::Display) -> Safe<String> {
        let (text, mut html) = (text.to_string(), String::new());
        let parser = Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
        pulldown_cmark::html::push_html(&mut html, flatten(parser).flat_map(tame));
        Safe(SANITISER.clean(&html).to_string())
    }
}

fn flatten<'a>(events: impl Iterator<Item = Event<'a>>) -> impl Iterator<Item = Event<'a>> {
    let mut depth = 0;
    events.filter(move |event| match event {
        Event::Start(_) => {
            depth += 1;
            depth <= MARKDOWN_DEPTH
        }
        Event::End(_) => {
            depth -= 1;
            depth < MARKDOWN_DEPTH
        }
        _ => true,
    })
}

/// Raw HTML is shown as typed, an image becomes a link to it, and no heading poses as the page's.
fn tame(event: Event<'_>) -> Vec<Event<'_>> {
    use Event::{End, Start};
    match event {
        Event::Html(typed) | Event::InlineHtml(typed) => vec![Event::Text(typed)],
        Start(Tag::HtmlBlock) => vec![Start(Tag::Paragraph)],
        End(TagEnd::HtmlBlock) => vec![End(TagEnd::Paragraph)],
        Start(Tag::Heading { .. }) => vec![Start(Tag::Paragraph), Start(Tag::Strong)],
        End(TagEnd::Heading(_)) => vec![End(TagEnd::Strong), End(TagEnd::Paragraph)],
        Start(Tag::Image { dest_url, title, id, .. }) => {
            let link = Tag::Link { link_type: LinkType::Inline, dest_url, title, id };
            vec![Start(link), Event::Text("▣ ".into())]
        }
        End(TagEnd::Image) => vec![End(TagEnd::Link)],
        other => vec![other],
    }
}
