//! Finds a search's terms again in a hit, to show where they are.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::forms::{self, Stems};
use super::terms::{Pattern, Terms};
use super::words::{self, Word};
use crate::limits::EXCERPT_CHARS;
use crate::protocol::schema::text;

/// How much of an excerpt stands before its first match.
const LEAD_CHARS: usize = 60;

/// Matches this close together can be shown in one excerpt.
const REACH_BYTES: usize = EXCERPT_CHARS - LEAD_CHARS - 20;

/// Of one text. Further ones would only cost time.
const MARKS_PER_TERM: usize = 48;

pub struct Marker<'a> {
    /// Phrases first, which is the order of their worth.
    patterns: Vec<&'a Pattern>,
    phrases: usize,
    stems: HashMap<String, Rc<Stems>>,
}

struct Mark {
    span: Range<usize>,
    pattern: usize,
}

impl<'a> Marker<'a> {
    pub fn new(terms: &'a Terms) -> Self {
        let patterns = terms.phrases.iter().chain(&terms.wanted).collect();
        Self { patterns, phrases: terms.phrases.len(), stems: HashMap::new() }
    }

    /// The text in pieces, of which every second one is a match.
    pub fn split_at_matches<'t>(&mut self, text: &'t str) -> Vec<&'t str> {
        let mut spans = Vec::<Range<usize>>::new();
        for Mark { span, .. } in self.marks(text, &words::split(text)) {
            match spans.last_mut() {
                Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
                _ => spans.push(span),
            }
        }
        let mut borders = vec![0];
        borders.extend(spans.iter().flat_map(|span| [span.start, span.end]).chain([text.len()]));
        borders.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
    }

    /// From the place where most terms are together. Of equal texts, the longest is shown.
    pub fn excerpt<'t>(&mut self, texts: impl Iterator<Item = &'t str>) -> Option<String> {
        let candidates = texts.map(|text| {
            let words = words::split(text);
            let marks = self.marks(text, &words);
            let places = (0..marks.len())
                .rev()
                .map(|first| (self.worth(&marks[first..]), marks[first].span.start));
            let (worth, start) = places.max_by_key(|place| place.0).unwrap_or_default();
            (worth, text, lead_start(text, &words, start))
        });
        let (_, text, lead) = candidates.max_by_key(|(worth, text, _)| (*worth, text.len()))?;
        Some(match text.chars().count() <= EXCERPT_CHARS || lead == 0 {
            true => text::excerpt(text, EXCERPT_CHARS),
            false => format!("…{}", text::excerpt(&text[lead..], EXCERPT_CHARS - 1)),
        })
    }

    /// Of an excerpt that starts at the first mark: the phrases that it shows, and then all terms.
    fn worth(&self, marks: &[Mark]) -> (u32, u32) {
        let shown =
            marks.iter().take_while(|mark| mark.span.start <= marks[0].span.start + REACH_BYTES);
        let patterns = shown.fold(0u128, |patterns, mark| patterns | 1 << mark.pattern);
        ((patterns & ((1 << self.phrases) - 1)).count_ones(), patterns.count_ones())
    }

    /// In the order of the text.
    fn marks(&mut self, text: &str, words: &[Word]) -> Vec<Mark> {
        let (mut marks, mut counts) = (Vec::new(), vec![0; self.patterns.len()]);
        for (place, word) in words.iter().enumerate() {
            let (parts, gram) = (word.parts(text), words::gram(&words[place..]));
            let part_keys: Vec<_> =
                words::with_runs(&parts).map(|part| forms::part_key(&part)).collect();
            let stems =
                (word.kind == words::Kind::Spaced).then(|| match self.stems.get(&word.text) {
                    Some(known) => known.clone(),
                    None => self
                        .stems
                        .entry(word.text.clone())
                        .or_insert(Stems::of(&word.text).into())
                        .clone(),
                });
            let has_key = |key: &String| {
                stems.iter().flat_map(|it| it.keys(true)).any(|own| own == key)
                    || part_keys.contains(key)
            };
            for (index, pattern) in self.patterns.iter().enumerate() {
                if counts[index] == MARKS_PER_TERM {
                    continue;
                }
                let length = match (pattern, word.kind) {
                    (Pattern::Stem(keys), words::Kind::Unspaced { gram: length }) => {
                        (gram.as_ref() == keys.first()).then_some(length)
                    }
                    (Pattern::Stem(keys), _) => keys.iter().any(has_key).then_some(1),
                    (Pattern::Prefix(prefix), _) => word.text.starts_with(prefix).then_some(1),
                    (Pattern::Sequence(wanted), _) => {
                        let rest =
                            words[place + 1..].iter().take(wanted.len() - 1).map(|it| &it.text);
                        ((word.text == wanted[0] || parts.last() == wanted.first())
                            && rest.eq(&wanted[1..]))
                        .then_some(wanted.len())
                    }
                };
                let span = length.map(|length| word.span.start..words[place + length - 1].span.end);
                counts[index] += usize::from(span.is_some());
                marks.extend(span.map(|span| Mark { span, pattern: index }));
            }
        }
        marks
    }
}

/// The start of the earliest word that lies within the lead before the hit.
fn lead_start(text: &str, words: &[Word], hit: usize) -> usize {
    let is_near = |start: &usize| text[*start..hit].chars().count() <= LEAD_CHARS;
    let starts = words.iter().rev().map(|word| word.span.start).skip_while(|&start| start > hit);
    starts.chain([0]).take_while(is_near).last().unwrap_or(hit)
}
