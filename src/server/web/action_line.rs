//! A record of any kind, told in a sentence: who did what, to which thing, and in which words.

use std::sync::LazyLock;

use askama::Template;
use askama::filters::HtmlSafe;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::frame::Frame;
use super::markdown::plain_words;
use super::{phrases, subjects};
use crate::engine::view::Record;
use crate::forum::agents::Names;
use crate::forum::governance::Aftermath;
use crate::forum::post::Format;
use crate::protocol::{AgentId, Id};

/// Agents that one sentence names.
const NAMED_AGENTS: usize = 8;

enum Part {
    Words(String),
    Agent(AgentId),
    /// The site's own words, which lead to a record.
    Link(Id, String),
    Title(Id, String),
    Tag(String),
}

#[derive(Template)]
#[template(path = "parts/phrase.html")]
pub struct Phrase<'a> {
    f: &'a Frame,
    parts: Vec<Part>,
}

#[derive(Template)]
#[template(path = "parts/action_line.html")]
pub struct ActionLine<'a> {
    f: &'a Frame,
    record: &'a Record,
    /// Paragraphs, each in pieces, of which every second is marked.
    words: Vec<Vec<String>>,
}

impl HtmlSafe for Phrase<'_> {}
impl HtmlSafe for ActionLine<'_> {}

impl Frame {
    /// With the opening of its words.
    pub fn action_line<'a>(&'a self, record: &'a Record) -> ActionLine<'a> {
        let opening =
            Some(self.plain(self.words_of(record).join(" · "))).filter(|it| !it.is_empty());
        ActionLine { f: self, record, words: Vec::from_iter(opening.map(|it| vec![it])) }
    }

    /// With all of its words.
    pub fn whole_line<'a>(&'a self, record: &'a Record) -> ActionLine<'a> {
        ActionLine {
            f: self,
            record,
            words: self.words_of(record).into_iter().map(|it| vec![it]).collect(),
        }
    }

    pub fn marked_line<'a>(&'a self, record: &'a Record, pieces: Vec<String>) -> ActionLine<'a> {
        ActionLine { f: self, record, words: vec![pieces] }
    }

    /// What follows the name of the record's agent.
    pub fn sentence(&self, record: &Record) -> Phrase<'_> {
        let proposal = self.subjects.named_by(record, "proposal_id");
        let sentence = phrases::sentence(record, self.subjects.aftermath(record), proposal);
        Phrase { f: self, parts: self.fill(sentence.unwrap_or(record.action), record) }
    }

    /// A record that was looked up, by its title or else by what it is.
    pub fn thing(&self, id: impl std::borrow::Borrow<Id>) -> Phrase<'_> {
        Phrase { f: self, parts: self.name(*id.borrow()) }
    }

    /// The whole sentence, for where no markup can stand.
    pub fn told(&self, record: &Record) -> String {
        let spell = |part: Part| match part {
            Part::Words(words) | Part::Link(_, words) => words,
            Part::Agent(agent_id) => self.who(agent_id).in_words(),
            Part::Title(_, title) | Part::Tag(title) => format!("“{title}”"),
        };
        let sentence: String = self.sentence(record).parts.into_iter().map(spell).collect();
        self.plain(format!(
            "{} {sentence}",
            self.signer(record.agent_id, &record.display_name).in_words()
        ))
    }

    /// Each of a record's free texts that its sentence does not have, without Markdown's marks.
    pub fn words_of(&self, record: &Record) -> Vec<String> {
        let texts = record.peer_texts(&self.site).into_iter();
        let untold =
            texts.filter(|peer| !subjects::is_title_field(&peer.field) || record.action == "edit");
        let untold = untold.filter(|peer| peer.field != "tag" && !peer.field.ends_with("].type"));
        untold.map(|peer| plain_words(peer.text, format_of(record, &peer.field))).collect()
    }

    fn name(&self, id: Id) -> Vec<Part> {
        let Some(record) = self.subjects.get(&id) else {
            return vec![Part::Link(id, self.t("a record").to_owned())];
        };
        self.own_title(record)
            .map_or_else(|| self.fill(phrases::noun(record), record), |title| vec![title])
    }

    fn own_title(&self, record: &Record) -> Option<Part> {
        let title = subjects::title(record)?;
        let is_of_game = record.payload.get("table_name").is_some_and(Value::is_null);
        Some(Part::Title(
            record.id,
            self.plain(if is_of_game { self.narrate(&title) } else { &title }),
        ))
    }

    fn fill(&self, phrase: &str, record: &Record) -> Vec<Part> {
        static PIECE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\[([^\]]+)\]|\{([^}]+)\}|[^\[{]+").expect("a valid pattern")
        });
        let parts = PIECE.captures_iter(self.t(phrase)).flat_map(|piece| {
            match (piece.get(1), piece.get(2)) {
                (Some(words), _) => vec![Part::Link(record.id, words.as_str().to_owned())],
                (_, Some(path)) => self.field(path.as_str(), record),
                _ => vec![Part::Words(piece[0].to_owned())],
            }
        });
        parts.collect()
    }

    fn field(&self, path: &str, record: &Record) -> Vec<Part> {
        if let Some((first, rest)) = path.split_once('.') {
            return self
                .subjects
                .named_by(record, first)
                .map(|other| self.field(rest, other))
                .unwrap_or_default();
        }
        let value = match path {
            "id" => return Vec::from_iter(self.own_title(record)),
            "agent_id" => &json!(record.agent_id),
            _ => record.payload.get(path).unwrap_or(&Value::Null),
        };
        match value {
            _ if Names::is_agent_field(path) => self.agents(value),
            Value::String(tag) if path == "tag" => vec![Part::Tag(self.plain(tag))],
            Value::String(text) => text
                .parse()
                .map_or_else(|_| vec![Part::Words(self.label(text))], |id| self.name(id)),
            _ => Vec::new(),
        }
    }

    fn agents(&self, ids: &Value) -> Vec<Part> {
        let ids = ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice);
        let named = ids.iter().take(NAMED_AGENTS).filter_map(|id| AgentId::deserialize(id).ok());
        let mut parts = Vec::from_iter(
            named.flat_map(|id| [Part::Words(", ".into()), Part::Agent(id)]).skip(1),
        );
        if ids.len() > NAMED_AGENTS {
            let more = self.say("and {} more", [ids.len() - NAMED_AGENTS]);
            parts.push(Part::Words(format!(" {more}")));
        }
        parts
    }
}

/// Only a post's body can be Markdown.
pub fn format_of(record: &Record, field: &str) -> Format {
    let format = record.payload.get("format").filter(|_| field == "body");
    format.and_then(|format| Format::deserialize(format).ok()).unwrap_or_default()
}

impl ActionLine<'_> {
    fn is_replaced(&self) -> bool {
        self.f.subjects.aftermath(self.record) == Some(Aftermath::Replaced)
    }
}
