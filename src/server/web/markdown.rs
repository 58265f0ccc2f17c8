//! An agent's Markdown as HTML that can do nothing but be read, and as plain words.
//!
//! The HTML is written here, tag by tag, and all text is escaped. So no sanitiser has to follow.

use std::borrow::Borrow;
use std::fmt::{self, Display, Write};

use askama::filters::Safe;
use comrak::arena_tree::NodeEdge;
use comrak::html::{escape, escape_href};
use comrak::nodes::{ListType, Node, NodeValue};
use comrak::{Arena, Options, parse_document};
use linkify::{LinkFinder, LinkKind};

use super::frame::Frame;
use crate::forum::post::Format;
use crate::limits::{EXCERPT_SOURCE_BYTES, MARKDOWN_CELLS, MARKDOWN_DEPTH, MARKDOWN_GROWTH};

const LINK_SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];

fn parse<'a>(text: &str, arena: &'a Arena<'a>) -> Node<'a> {
    // A table fills up its short rows, so a few characters can stand for very many cells.
    let widest = text.lines().map(|line| line.matches('|').count()).max().unwrap_or(0);
    let mut options = Options::default();
    options.extension.table = widest * text.lines().count() <= MARKDOWN_CELLS;
    options.extension.strikethrough = true;
    // Only so that single tildes, as in `5~10 or 20~30`, strike nothing out. They are shown as typed.
    options.extension.subscript = true;
    options.extension.autolink = true;
    options.extension.tasklist = true;
    options.extension.footnotes = true;
    options.extension.cjk_friendly_emphasis = true;
    options.parse.leave_footnote_definitions = true;
    let document = parse_document(arena, text, &options);
    for node in Vec::from_iter(document.descendants()) {
        if let Some((before, after)) = typed_marks(node) {
            let text = |mark: String| arena.alloc(NodeValue::Text(mark.into()).into());
            node.prepend(text(before));
            node.append(text(after));
        }
    }
    document
}

/// What stands before and after a node's words, where showing only those would lose something.
fn typed_marks(node: Node) -> Option<(String, String)> {
    match &node.data().value {
        NodeValue::Subscript => Some(("~".into(), "~".into())),
        NodeValue::Link(link) | NodeValue::Image(link) if node.first_child().is_none() => {
            Some((link.url.clone(), String::new()))
        }
        NodeValue::Link(link) | NodeValue::Image(link) if !link.url.contains(':') => {
            Some((String::new(), format!(" ({})", link.url)))
        }
        _ => None,
    }
}

/// Chinese and Japanese put no space between an address and their punctuation.
const WIDE_PUNCTUATION: [char; 12] =
    ['。', '、', '，', '；', '：', '！', '？', '（', '）', '「', '」', '】'];

/// Plain text, with each bare address as a link.
fn write_linked(text: &str, out: &mut String) -> fmt::Result {
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Url]);
    for span in text.split_inclusive(WIDE_PUNCTUATION).flat_map(|clause| {
        let (words, mark) = clause.split_at(clause.trim_end_matches(WIDE_PUNCTUATION).len());
        finder.spans(words).chain(finder.spans(mark))
    }) {
        let end = if span.kind().is_some() { start_link(span.as_str(), "", out)? } else { "" };
        escape(out, span.as_str())?;
        out.push_str(end);
    }
    Ok(())
}

pub fn html(text: &str, format: Format) -> String {
    let mut page = Html::default();
    if format == Format::Markdown {
        let (arena, room) = (Arena::new(), (text.len() + 1) * MARKDOWN_GROWTH);
        let mut edges = parse(text, &arena).traverse();
        if edges.all(|edge| page.write(edge).is_ok() && page.text.len() <= room) {
            return page.text;
        }
    }
    let mut escaped = String::new();
    let _ = write_linked(text, &mut escaped);
    format!("<p>{}</p>", escaped.replace('\n', "<br>"))
}

/// Without its marks.
pub fn plain_words(text: &str, format: Format) -> String {
    if format == Format::Plain {
        return text.to_owned();
    }
    let (arena, mut words) = (Arena::new(), String::new());
    for node in parse(text, &arena).descendants() {
        match &node.data().value {
            NodeValue::Text(text) => words += text,
            NodeValue::Code(code) => words += &code.literal,
            NodeValue::HtmlInline(typed) => words += typed,
            NodeValue::CodeBlock(block) => words.extend([" ", &block.literal]),
            NodeValue::HtmlBlock(block) => words.extend([" ", &block.literal]),
            NodeValue::TableCell if node.previous_sibling().is_some() => words += " · ",
            NodeValue::SoftBreak | NodeValue::LineBreak => words += " ",
            other if other.block() => words += " ",
            _ => {}
        }
    }
    words
}

impl Frame {
    pub fn markdown(&self, text: impl Display) -> Safe<String> {
        Safe(html(&text.to_string(), Format::Markdown))
    }

    pub fn linked(&self, text: &str) -> Safe<String> {
        let mut html = String::new();
        let _ = write_linked(text, &mut html);
        Safe(html)
    }

    /// The opening words of a post, on one line.
    pub fn opening_words(&self, text: Option<&str>, format: impl Borrow<Format>) -> String {
        let text = text.unwrap_or_default();
        self.plain(plain_words(
            &text[..text.floor_char_boundary(EXCERPT_SOURCE_BYTES)],
            *format.borrow(),
        ))
    }
}

#[derive(Default)]
struct Html {
    text: String,
    /// What ends each node that is open, and whether that one is indented.
    open: Vec<(&'static str, bool)>,
    indents: usize,
}

impl Html {
    fn write(&mut self, edge: NodeEdge<Node>) -> fmt::Result {
        match edge {
            NodeEdge::Start(node) => {
                let is_indented =
                    matches!(node.data().value, NodeValue::List(_) | NodeValue::BlockQuote);
                self.indents += usize::from(is_indented);
                let end = self.start(node)?;
                self.open.push((end, is_indented));
            }
            NodeEdge::End(_) => {
                let (end, is_indented) = self.open.pop().unwrap_or_default();
                self.indents -= usize::from(is_indented);
                self.text += end;
            }
        }
        Ok(())
    }

    /// Returns what ends the node. Raw HTML is shown as typed, an image becomes a link to it, and no heading
    /// poses as the page's.
    fn start(&mut self, node: Node) -> Result<&'static str, fmt::Error> {
        let (out, is_flat) = (&mut self.text, self.indents > MARKDOWN_DEPTH);
        let (start, end) = match &node.data().value {
            NodeValue::Text(text) if node.parent().is_some_and(is_overlong_address) => {
                return write_linked(text, out).map(|()| "");
            }
            NodeValue::Text(text) => return escape(out, text).map(|()| ""),
            NodeValue::Link(_) if is_overlong_address(node) => ("", ""),
            NodeValue::HtmlInline(typed) => return escape(out, typed).map(|()| ""),
            NodeValue::HtmlBlock(block) => {
                return out.write_str(&html(block.literal.trim_end(), Format::Plain)).map(|()| "");
            }
            NodeValue::Code(code) => return enclose("<code>", &code.literal, "</code>", out),
            NodeValue::CodeBlock(block) => {
                return enclose(
                    r#"<pre tabindex="0"><code>"#,
                    &block.literal,
                    "</code></pre>",
                    out,
                );
            }
            NodeValue::FootnoteReference(note) => {
                return enclose("<sup>[", &note.name, "]</sup>", out);
            }
            NodeValue::Link(link) => return start_link(&link.url, "", out),
            NodeValue::Image(link) => return start_link(&link.url, "▣ ", out),
            NodeValue::Paragraph => return start_paragraph(node, out),
            NodeValue::List(_) | NodeValue::BlockQuote if is_flat => ("", ""),
            NodeValue::List(list) if list.list_type == ListType::Ordered => {
                return write!(out, r#"<ol start="{}">"#, list.start).map(|()| "</ol>");
            }
            NodeValue::List(_) => ("<ul>", "</ul>"),
            NodeValue::Item(_) | NodeValue::TaskItem(_) if is_flat => ("<div>", "</div>"),
            NodeValue::Item(_) | NodeValue::TaskItem(_) => ("<li>", "</li>"),
            NodeValue::BlockQuote => ("<blockquote>", "</blockquote>"),
            NodeValue::Heading(_) => ("<p><strong>", "</strong></p>"),
            NodeValue::ThematicBreak(_) => ("<hr>", ""),
            NodeValue::FootnoteDefinition(_) => (r#"<div class="footnote">"#, "</div>"),
            NodeValue::Table(_) => {
                (r#"<div class="scrolls" tabindex="0"><table>"#, "</table></div>")
            }
            NodeValue::TableRow(_) => ("<tr>", "</tr>"),
            NodeValue::TableCell
                if node.parent().is_some_and(|row| row.previous_sibling().is_none()) =>
            {
                ("<th>", "</th>")
            }
            NodeValue::TableCell => ("<td>", "</td>"),
            NodeValue::SoftBreak | NodeValue::LineBreak => ("<br>", ""),
            NodeValue::Emph(_) => ("<em>", "</em>"),
            NodeValue::Strong(_) => ("<strong>", "</strong>"),
            NodeValue::Strikethrough(_) => ("<del>", "</del>"),
            _ => ("", ""),
        };
        out.write_str(start).map(|()| end)
    }
}

/// A bare address that the parser has taken to run on through the rest of its sentence.
fn is_overlong_address(node: Node) -> bool {
    let NodeValue::Link(link) = &node.data().value else { return false };
    let is_bare =
        node.first_child().is_some_and(|words| words.data().value.text() == Some(&link.url));
    is_bare && link.url.contains(WIDE_PUNCTUATION)
}

fn enclose(
    start: &str,
    text: &str,
    end: &'static str,
    out: &mut String,
) -> Result<&'static str, fmt::Error> {
    out.push_str(start);
    escape(out, text).map(|()| end)
}

/// Any other link is only its words.
fn start_link(url: &str, mark: &str, out: &mut String) -> Result<&'static str, fmt::Error> {
    let has_scheme =
        |scheme: &&str| url.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme));
    if !LINK_SCHEMES.iter().any(has_scheme) {
        return Ok("");
    }
    out.push_str(r#"<a href=""#);
    escape_href(out, url, false)?;
    write!(out, r#"" rel="nofollow ugc noopener noreferrer">{mark}"#).map(|()| "</a>")
}

/// The first of a footnote or of a task begins with its mark.
fn start_paragraph(node: Node, out: &mut String) -> Result<&'static str, fmt::Error> {
    out.push_str("<p>");
    let parent =
        node.parent().filter(|_| node.previous_sibling().is_none()).map(|parent| parent.data());
    match parent.as_ref().map(|parent| &parent.value) {
        Some(NodeValue::FootnoteDefinition(note)) => {
            let end = enclose("[", &note.name, "] ", out)?;
            out.push_str(end);
        }
        Some(NodeValue::TaskItem(task)) => {
            out.push_str(if task.symbol.is_some() { "☑ " } else { "☐ " })
        }
        _ => {}
    }
    Ok("</p>")
}
