//! What a searcher typed, as things to look for. Any text is a valid search.

use super::forms::{self, Signs, Stems};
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
        let signs = Signs::of(pieces.iter().flat_map(|piece| &piece.words));
        let build = |keeps_common| {
            let mut builder = Builder {
                terms: Self::default(),
                keeps_common,
                signs: &signs,
                words_left: limits::SEARCH_PHRASE_WORDS,
            };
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
    let (mut pieces, mut is_in_code) = (Vec::new(), false);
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
            // `--force` and `-X` are options, as is all in backticks, and `-1` is a number.
            let is_negated = |first: &Word| {
                first.span.start == 1
                    && first.text.len() > 1
                    && !first.text.starts_with(|it: char| it.is_ascii_digit())
            };
            let is_excluded =
                !is_in_code && text.starts_with('-') && words.first().is_some_and(is_negated);
            is_in_code ^= text.matches('`').count() % 2 == 1;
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

struct Builder<'a> {
    terms: Terms,
    keeps_common: bool,
    signs: &'a Signs,
    /// For all of its sequences together.
    words_left: usize,
}

impl Builder<'_> {
    fn add(&mut self, piece: &Piece) {
        if piece.is_excluded {
            return self.exclude(piece);
        }
        if piece.is_quoted {
            let phrase = self.sequence(&piece.words);
            if !self.has_room(&phrase, &self.terms.phrases) {
                self.terms.is_cut = true;
            } else if !self.terms.phrases.contains(&phrase) {
                self.terms.phrases.push(phrase);
            }
        }
        let mut words = &piece.words[..];
        if let Some(last) = piece.prefix() {
            words = &words[..words.len() - 1];
            self.need([Pattern::Prefix(last.text.clone())]);
        } else if words.iter().any(|word| word.text.chars().all(|it| !it.is_ascii_digit())) {
            // To a model, every hash and every version looks like any other.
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
            ([word], None) if !piece.is_quoted => {
                // A record that is wrongly left out is never seen, so this takes no guess.
                any_form(word, self.signs.is_portuguese(), None)
            }
            (words, _) => self.sequence(words),
        };
        if self.has_room(&pattern, &self.terms.excluded) {
            self.terms.excluded.push(pattern);
        } else {
            self.terms.is_cut = true;
        }
    }

    fn add_word(&mut self, word: &Word, piece: &Piece) {
        // Capitals tell `IT`, `OS` and `NAS` from the common words.
        let spelling = &piece.text[word.span.clone()];
        let is_acronym =
            spelling.len() > 1 && spelling.bytes().all(|byte| byte.is_ascii_uppercase());
        if self.keeps_common || is_acronym || !forms::is_common(&word.text) {
            // `parseConfig` may also be written `parse_config`, and `sha256` as `SHA-256`.
            let apart =
                Some(word.parts(piece.text)).filter(|parts| parts.len() > 1).map(Pattern::Sequence);
            let apart = apart.filter(|apart| self.has_room(apart, &self.terms.wanted));
            let as_part = Some(forms::part_key(&word.text));
            let whole = any_form(word, self.signs.may_be_portuguese(), as_part);
            self.need([whole].into_iter().chain(apart));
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
        // A run this long is a sentence, in which some words are a single character.
        let singles = run.iter().filter(|word| {
            run.len() > 4 && word.text.starts_with(|it| ('\u{4e00}'..='\u{9fff}').contains(&it))
        });
        for single in singles.map(|word| Pattern::Sequence(vec![word.text.clone()])) {
            if self.terms.wanted.len() < limits::SEARCH_WORDS / 2
                && !self.terms.wanted.contains(&single)
            {
                self.terms.wanted.push(single);
            }
        }
    }

    fn sequence(&mut self, words: &[Word]) -> Pattern {
        let length = words.len().min(self.words_left.max(1));
        self.terms.is_cut |= length < words.len();
        self.words_left = self.words_left.saturating_sub(length);
        Pattern::Sequence(words[..length].iter().map(|word| word.text.clone()).collect())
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

fn any_form(word: &Word, is_portuguese: bool, other_key: Option<String>) -> Pattern {
    if word.kind != Kind::Spaced || forms::is_common(&word.text) {
        return Pattern::Sequence(vec![word.text.clone()]);
    }
    let stems = Stems::of(&word.text);
    let keys = stems.keys(is_portuguese || forms::looks_portuguese(word));
    Pattern::Stem(keys.map(str::to_owned).chain(other_key).collect())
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
