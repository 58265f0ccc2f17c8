//! What a searcher typed, as things to look for. Any text is a valid search.

use super::forms::{self, Stems};
use super::words::{self, Kind, Word};
use crate::limits;
use crate::protocol::choices;

const QUOTES: [char; 10] = ['"', '“', '”', '„', '«', '»', '「', '」', '『', '』'];

/// What stands between the parts of a name such as `src/log/queue.rs`.
const JOINERS: [char; 8] = ['_', '.', '/', '\\', ':', '@', '-', '='];

choices! {
    #[derive(Default)]
    pub enum Match { #[default] Any, All }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Pattern {
    /// A word in any of its forms, or a run of unspaced characters: one of these keys.
    Stem(Vec<String>),
    /// These very words, one after the other.
    Sequence(Vec<String>),
    Prefix(String),
}

/// Some of [`Terms::wanted`], a bit for each.
pub type Found = u64;

#[derive(Debug, Default)]
pub struct Terms {
    /// Each adds to the score of a record that has it.
    pub(super) wanted: Vec<Pattern>,
    /// A record has every word if it has one of each of these.
    needs: Vec<Found>,
    pub(super) phrases: Vec<Pattern>,
    pub(super) excluded: Vec<Pattern>,
    /// What is left for the model to read.
    pub(super) prose: String,
    /// Whether a limit has left something out.
    pub(super) is_cut: bool,
}

/// A phrase, or what stands between two spaces.
struct Piece<'a> {
    text: &'a str,
    words: Vec<Word>,
    is_quoted: bool,
    is_excluded: bool,
}

impl Terms {
    pub fn parse(query: &str, matching: Match) -> Self {
        let pieces = pieces(query);
        let is_portuguese = forms::may_be_portuguese(pieces.iter().flat_map(|piece| &piece.words));
        let build = |keeps_common| {
            let mut builder = Builder { terms: Self::default(), keeps_common, is_portuguese };
            pieces.iter().for_each(|piece| builder.add(piece));
            builder.terms
        };
        let terms = build(matching == Match::All);
        if terms.wanted.is_empty() { build(true) } else { terms }
    }

    pub(super) fn has_every_word(&self, found: Found) -> bool {
        self.needs.iter().all(|need| found & need != 0)
    }
}

fn pieces(query: &str) -> Vec<Piece<'_>> {
    let parts: Vec<_> = query.split(QUOTES).collect();
    let mut pieces = Vec::new();
    for (index, &part) in parts.iter().enumerate() {
        // A quote that is never closed may be an inch sign, so it makes no phrase.
        if index % 2 == 1 && index + 1 < parts.len() {
            let is_excluded = parts[index - 1].rsplit(is_separator).next() == Some("-");
            pieces.push(Piece {
                text: part,
                words: words::split(part),
                is_quoted: true,
                is_excluded,
            });
            continue;
        }
        for text in part.split(is_separator) {
            let words = words::split(text);
            // `--force` is an option, and `-1` a number.
            let is_negated = |first: &Word| {
                first.span.start == 1 && !first.text.starts_with(|it: char| it.is_ascii_digit())
            };
            let is_excluded = text.starts_with('-') && words.first().is_some_and(is_negated);
            pieces.push(Piece { text, words, is_quoted: false, is_excluded });
        }
    }
    pieces.retain(|piece| !piece.words.is_empty());
    pieces
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || [',', ';', '，', '、', '；', '。'].contains(&character)
}

impl Piece<'_> {
    /// Its last word, if a `*` follows that. One that also starts with a `*` is Markdown's emphasis.
    fn prefix(&self) -> Option<&Word> {
        let last = self.words.last().filter(|last| last.kind == Kind::Spaced)?;
        let is_starred = self.text[last.span.end..].starts_with('*') && !self.text.starts_with('*');
        (is_starred && !self.is_quoted).then_some(last)
    }

    fn gap(&self, first: &Word, second: &Word) -> &str {
        self.text.get(first.span.end..second.span.start).unwrap_or_default()
    }

    /// Whether two neighbours belong to one name, or to one run of an unspaced script.
    fn joins(&self, first: &Word, second: &Word) -> bool {
        let gap = self.gap(first, second);
        first.kind == second.kind
            && match first.kind {
                Kind::Spaced => !gap.is_empty() && gap.trim_matches(JOINERS).is_empty(),
                Kind::Unspaced { .. } => gap.is_empty(),
                Kind::Emoji => false,
            }
    }
}

struct Builder {
    terms: Terms,
    keeps_common: bool,
    is_portuguese: bool,
}

impl Builder {
    fn add(&mut self, piece: &Piece) {
        if piece.is_excluded {
            return self.exclude(piece);
        }
        if piece.is_quoted {
            let phrase = self.sequence(&piece.words);
            let has_room = self.terms.phrases.len() < limits::SEARCH_WORDS;
            self.terms.phrases.extend(has_room.then_some(phrase));
            self.terms.is_cut |= !has_room;
        }
        let mut words = &piece.words[..];
        if let Some(last) = piece.prefix() {
            words = &words[..words.len() - 1];
            self.need([Pattern::Prefix(last.text.clone())]);
        } else {
            self.terms.prose.extend([piece.text, " "]);
        }
        for group in words.chunk_by(|first, second| piece.joins(first, second)) {
            match (group, group[0].kind) {
                ([word], _) => self.add_word(word, piece),
                (run, Kind::Unspaced { gram }) => self.add_run(run, gram),
                (name, _) => self.add_name(name, piece),
            }
        }
    }

    fn exclude(&mut self, piece: &Piece) {
        let pattern = match (&piece.words[..], piece.prefix()) {
            ([_], Some(word)) => Pattern::Prefix(word.text.clone()),
            ([word], None) if !piece.is_quoted => self.any_form(word),
            (words, _) => self.sequence(words),
        };
        if self.has_room(&pattern, &self.terms.excluded) {
            self.terms.excluded.push(pattern);
        } else {
            self.terms.is_cut = true;
        }
    }

    fn add_word(&mut self, word: &Word, piece: &Piece) {
        // Capitals tell `IT`, `OS` and `US` from the common words.
        let spelling = &piece.text[word.span.clone()];
        let is_acronym =
            spelling.len() == 2 && spelling.bytes().all(|byte| byte.is_ascii_uppercase());
        if self.keeps_common || is_acronym || !forms::is_common(&word.text) {
            self.need([self.any_form(word)]);
        }
    }

    /// A record that has the whole name comes before one that has only some of its parts.
    fn add_name(&mut self, parts: &[Word], piece: &Piece) {
        let whole = self.sequence(parts);
        let is_whole_wanted = self.has_room(&whole, &self.terms.wanted);
        if is_whole_wanted {
            self.need([whole]);
        }
        let is_number = |part: &Word| part.text.bytes().all(|byte| byte.is_ascii_digit());
        for part in parts.iter().filter(|part| !(is_whole_wanted && is_number(part))) {
            self.add_word(part, piece);
        }
    }

    /// No dictionary says where its words end. So each gram is wanted, and each character needs one
    /// of the grams that it is in.
    fn add_run(&mut self, run: &[Word], gram: usize) {
        if run.len() < gram {
            let whole = self.sequence(run);
            return self.need([whole]);
        }
        let grams = (0..run.len()).filter_map(|start| words::gram(&run[start..]));
        let grams: Vec<_> = grams.map(|gram| Pattern::Stem(vec![gram])).collect();
        for place in 0..run.len() {
            self.need(grams[place.saturating_sub(gram - 1)..grams.len().min(place + 1)].to_vec());
        }
    }

    fn any_form(&self, word: &Word) -> Pattern {
        if word.kind != Kind::Spaced || forms::is_common(&word.text) {
            return Pattern::Sequence(vec![word.text.clone()]);
        }
        let is_portuguese = self.is_portuguese || forms::looks_portuguese(word);
        Pattern::Stem(Stems::of(&word.text).keys(is_portuguese).map(str::to_owned).collect())
    }

    fn sequence(&mut self, words: &[Word]) -> Pattern {
        self.terms.is_cut |= words.len() > limits::SEARCH_WORDS;
        Pattern::Sequence(
            words.iter().take(limits::SEARCH_WORDS).map(|word| word.text.clone()).collect(),
        )
    }

    /// Wants each of these, and counts a record with any of them as having the word.
    fn need(&mut self, patterns: impl IntoIterator<Item = Pattern>) {
        let mut need = 0;
        for pattern in patterns {
            match self.terms.wanted.iter().position(|known| *known == pattern) {
                Some(place) => need |= 1 << place,
                None if self.has_room(&pattern, &self.terms.wanted) => {
                    need |= 1 << self.terms.wanted.len();
                    self.terms.wanted.push(pattern);
                }
                None => return self.terms.is_cut = true,
            }
        }
        if !self.terms.needs.contains(&need) {
            self.terms.needs.push(need);
        }
    }

    fn has_room(&self, pattern: &Pattern, among: &[Pattern]) -> bool {
        let costly = among.iter().filter(|known| known.is_costly()).count();
        among.len() < limits::SEARCH_WORDS
            && (!pattern.is_costly() || costly < limits::COSTLY_SEARCH_TERMS)
    }
}

impl Pattern {
    /// Whether it takes more than a list or two of the index to find.
    fn is_costly(&self) -> bool {
        match self {
            Self::Stem(_) => false,
            Self::Sequence(words) => words.len() > 1,
            Self::Prefix(_) => true,
        }
    }
}

const _: () = assert!(limits::SEARCH_WORDS <= Found::BITS as usize);
