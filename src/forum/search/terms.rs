//! What a searcher typed, as phrases that must all be found. Any text is a valid search.

use super::words::{self, Word};
use crate::limits::{self, EXCERPT_CHARS};
use crate::protocol::schema::text;

const QUOTES: [char; 10] = ['"', '“', '”', '„', '«', '»', '「', '」', '『', '』'];

/// How much of an excerpt stands before its first match.
const LEAD_CHARS: usize = 60;

/// No phrase is empty.
pub struct Terms(Vec<Vec<String>>);

impl Terms {
    /// Quotes make a phrase, and so does writing words with no space between them.
    pub fn parse(query: &str) -> Self {
        let pieces = query.split(QUOTES).enumerate().flat_map(|(index, part)| {
            if index % 2 == 1 { vec![part] } else { part.split(is_separator).collect() }
        });
        let mut room = limits::SEARCH_WORDS;
        let phrases = pieces.map(|piece| {
            let phrase: Vec<_> =
                words::split(piece).into_iter().take(room).map(|word| word.text).collect();
            room -= phrase.len();
            phrase
        });
        Self(phrases.filter(|phrase| !phrase.is_empty()).collect())
    }

    /// None if there is no word to look for.
    pub fn tsquery(&self) -> Option<String> {
        let phrases: Vec<_> = self.0.iter().map(|phrase| in_sequence(phrase)).collect();
        (!phrases.is_empty()).then(|| phrases.join(" & "))
    }

    /// The text in pieces, of which every second one is a match.
    pub fn split_at_matches<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let words = words::split(text);
        let (mut pieces, mut end) = (Vec::new(), 0);
        for (index, word) in words.iter().enumerate() {
            let starts_here = |phrase: &&Vec<String>| {
                words[index..].iter().take(phrase.len()).map(|word| &word.text).eq(*phrase)
            };
            let longest = self.0.iter().filter(starts_here).map(Vec::len).max();
            if let Some(length) = longest.filter(|_| word.span.start >= end) {
                let span = word.span.start..words[index + length - 1].span.end;
                pieces.extend([&text[end..span.start], &text[span.clone()]]);
                end = span.end;
            }
        }
        pieces.push(&text[end..]);
        pieces
    }

    /// From around the first match in the text that matches most, or of equals the longest.
    pub fn excerpt<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Option<String> {
        let candidates = texts.map(|text| {
            let words = words::split(text);
            let hits: Vec<_> = self.0.iter().filter_map(|phrase| find(phrase, &words)).collect();
            let lead = hits.iter().min().map_or(0, |&hit| lead_start(text, &words[..=hit]));
            (hits.len(), text, lead)
        });
        let (_, text, lead) = candidates.max_by_key(|(hits, text, _)| (*hits, text.len()))?;
        Some(match text.chars().count() <= EXCERPT_CHARS || lead == 0 {
            true => text::excerpt(text, EXCERPT_CHARS),
            false => format!("…{}", text::excerpt(&text[lead..], EXCERPT_CHARS - 1)),
        })
    }
}

/// The phrase's lexemes, with the distance between each two.
fn in_sequence(phrase: &[String]) -> String {
    let pair_at = |place: usize| words::pair(&phrase[place], phrase.get(place + 1)?);
    let (mut query, mut last_place) = (String::new(), 0);
    for (place, word) in phrase.iter().enumerate() {
        let lexeme = match pair_at(place) {
            Some(pair) => pair,
            None if place > 0 && pair_at(place - 1).is_some() => continue,
            None => word.clone(),
        };
        if place > 0 {
            query += &format!(" <{}> ", place - last_place);
        }
        query += &format!("'{lexeme}'");
        last_place = place;
    }
    format!("({query})")
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || [',', ';', '，', '、', '；'].contains(&character)
}

fn find(phrase: &[String], words: &[Word]) -> Option<usize> {
    words.windows(phrase.len()).position(|window| window.iter().map(|word| &word.text).eq(phrase))
}

/// The start of the earliest word that lies within the lead before the last one.
fn lead_start(text: &str, words: &[Word]) -> usize {
    let hit = words.last().map_or(0, |word| word.span.start);
    let is_near = |start: &usize| text[*start..hit].chars().count() <= LEAD_CHARS;
    let starts = words.iter().rev().map(|word| word.span.start).chain([0]);
    starts.take_while(is_near).last().unwrap_or(hit)
}
