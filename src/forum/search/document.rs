//! A record as the word index holds it. The index keeps no text: a hit is read from the log.

use foldhash::HashMap;
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use tantivy::{TantivyDocument, Term};

use super::forms::{self, Signs, Stems};
use super::words::{self, Kind, with_runs};
use crate::engine::view::Entry;
use crate::protocol::schema::PeerText;
use crate::protocol::schema::text::LabelKey;
use crate::protocol::{AgentId, Channel, Id, Seq};

/// Raise it with any change to what a record becomes here. Every index is then built again.
pub const LAYOUT: u32 = 2;

pub const SEQ: Field = Field::from_field_id(0);
/// Each word as it was spelt, with its position.
pub const WORDS: Field = Field::from_field_id(1);
/// How often each stem and each gram occurs.
pub const STEMS: Field = Field::from_field_id(2);
const KEYS: Field = Field::from_field_id(3);

pub const SEQ_NAME: &str = "seq";
pub const TOKENIZER_NAME: &str = "tokens";

/// A word in one of these fields counts [`HEADING_WEIGHT`] times.
const HEADINGS: [&str; 6] = ["title", "label", "tags", "name", "question", "packet.title"];
const HEADING_WEIGHT: usize = 3;

pub fn schema() -> Schema {
    let text = |detail, has_lengths| {
        let indexing =
            TextFieldIndexing::default().set_tokenizer(TOKENIZER_NAME).set_index_option(detail);
        TextOptions::default().set_indexing_options(indexing.set_fieldnorms(has_lengths))
    };
    let mut schema = Schema::builder();
    let fields = [
        schema.add_i64_field(SEQ_NAME, INDEXED | FAST),
        schema.add_text_field("words", text(IndexRecordOption::WithFreqsAndPositions, true)),
        schema.add_text_field("stems", text(IndexRecordOption::WithFreqs, false)),
        schema.add_bytes_field("keys", INDEXED),
    ];
    assert_eq!(fields, [SEQ, WORDS, STEMS, KEYS]);
    schema.build()
}

pub fn seq_term(seq: Seq) -> Term {
    Term::from_field_i64(SEQ, seq)
}

/// What a filter can ask of a record.
pub enum Key<'a> {
    Agent(AgentId),
    Action(&'a str),
    Channel(Channel),
    Forum(Id),
    Thread(Id),
    Tag(&'a str),
    /// By which an agent's next profile takes this one out.
    ProfileOf(AgentId),
}

impl Key<'_> {
    pub fn term(&self) -> Term {
        Term::from_field_bytes(KEYS, &self.bytes())
    }

    fn bytes(&self) -> Vec<u8> {
        let marked = |kind: &[u8], value: &[u8]| [kind, value].concat();
        // Of a hash, so that an id which is wrong only at its end is another key.
        let short = |id: &[u8]| Id::of(&[id]).first_half();
        match self {
            Self::Agent(id) => marked(b"a", &short(id.as_bytes())),
            Self::Action(name) => marked(b"n", name.as_bytes()),
            Self::Channel(channel) => marked(b"c", channel.to_string().as_bytes()),
            Self::Forum(id) => marked(b"f", &short(id.as_bytes())),
            Self::Thread(id) => marked(b"t", &short(id.as_bytes())),
            Self::Tag(tag) => marked(b"#", LabelKey::of_tag(tag)[0].as_bytes()),
            Self::ProfileOf(id) => marked(b"p", &short(id.as_bytes())),
        }
    }
}

/// Makes documents, and stems each word only once for all of them.
#[derive(Default)]
pub struct Analyzer {
    /// None for a common word.
    stems: HashMap<String, Option<Stems>>,
}

impl Analyzer {
    pub fn document(
        &mut self,
        entry: &Entry,
        texts: &[PeerText],
        own_key: Option<Key>,
    ) -> TantivyDocument {
        let mut document = TantivyDocument::default();
        document.add_i64(SEQ, entry.seq);
        let keys = [
            Some(Key::Agent(entry.agent_id)),
            Some(Key::Action(&entry.action)),
            entry.channel.map(Key::Channel),
            entry.forum_id.map(Key::Forum),
            entry.thread_id.map(Key::Thread),
            own_key,
        ];
        let tags =
            texts.iter().filter(|it| it.field.starts_with("tags")).map(|it| Key::Tag(it.text));
        keys.into_iter()
            .flatten()
            .chain(tags)
            .for_each(|key| document.add_bytes(KEYS, &key.bytes()));

        let split: Vec<_> = texts.iter().map(|peer| words::split(peer.text)).collect();
        let is_portuguese = Signs::of(split.iter().flatten()).is_portuguese();
        for (PeerText { field, text }, words) in texts.iter().zip(&split) {
            let (mut spelt, mut stems) =
                (String::with_capacity(text.len() + 1), String::with_capacity(text.len()));
            for (place, word) in words.iter().enumerate() {
                let parts = word.parts(text);
                // So that `1.2.3` is found in `v1.2.3`.
                let number =
                    parts.last().filter(|part| part.bytes().all(|byte| byte.is_ascii_digit()));
                if let Some(number) = number {
                    spelt.extend([number, SAME_PLACE]);
                }
                spelt.extend([&word.text, NEXT_PLACE]);
                if word.kind == Kind::Spaced {
                    let is_portuguese = is_portuguese || forms::looks_portuguese(word);
                    self.stem(&word.text, is_portuguese, &mut stems);
                    if !parts.is_empty() {
                        stems.extend(
                            with_runs(&parts).map(|part| forms::part_key(&part) + NEXT_PLACE),
                        );
                    }
                } else if let Some(gram) = words::gram(&words[place..]) {
                    stems.extend([&gram, NEXT_PLACE]);
                }
            }
            // The index leaves a gap between two values, so no phrase runs from one into the next.
            document.add_text(WORDS, spelt);
            let is_heading = HEADINGS.iter().any(|heading| field.starts_with(heading));
            (0..if is_heading { HEADING_WEIGHT } else { 1 })
                .for_each(|_| document.add_text(STEMS, &stems));
        }
        document
    }

    fn stem(&mut self, word: &str, is_portuguese: bool, tokens: &mut String) {
        let stems = match self.stems.get(word) {
            Some(known) => known,
            None => self
                .stems
                .entry(word.to_owned())
                .or_insert((!forms::is_common(word)).then(|| Stems::of(word))),
        };
        if let Some(stems) = stems {
            stems.keys(is_portuguese).for_each(|key| tokens.extend([key, NEXT_PLACE]));
        }
    }

    pub fn known_words(&self) -> usize {
        self.stems.len()
    }
}

/// What follows each token of a field. The number at the end of a word shares its position.
const NEXT_PLACE: &str = " ";
const SAME_PLACE: &str = "\t";

/// Hands the index the tokens that the [`Analyzer`] has written out.
#[derive(Clone, Default)]
pub struct Tokens(Token);

pub struct Stream<'a> {
    rest: &'a str,
    position: usize,
    token: &'a mut Token,
}

impl Tokenizer for Tokens {
    type TokenStream<'a> = Stream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Stream<'a> {
        self.0.reset();
        Stream { rest: text, position: 0, token: &mut self.0 }
    }
}

impl TokenStream for Stream<'_> {
    fn advance(&mut self) -> bool {
        let Some(end) = self.rest.bytes().position(|byte| byte.is_ascii_whitespace()) else {
            return false;
        };
        self.rest[..end].clone_into(&mut self.token.text);
        self.token.position = self.position;
        self.position += usize::from(self.rest[end..].starts_with(NEXT_PLACE));
        self.rest = &self.rest[end + 1..];
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}
