//! Splits text into the words that search compares, blind to case, accents and Unicode form.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;
use unicode_normalization::{UnicodeNormalization, is_nfkc};
use unicode_segmentation::UnicodeSegmentation;

use crate::limits;
use crate::protocol::schema::text::{fold_case, is_invisible};

/// `text` holds only letters, digits, marks and pictographs, so it needs no escaping in Postgres.
#[derive(Debug, PartialEq)]
pub struct Word {
    pub text: String,
    /// Where it stands in the original, in bytes, on the borders of graphemes.
    pub span: Range<usize>,
}

pub fn split(text: &str) -> Vec<Word> {
    let mut splitter = Splitter::default();
    if text.is_ascii() {
        for (start, character) in text.char_indices() {
            splitter.push(character.to_ascii_lowercase(), start..start + 1);
        }
        return splitter.words;
    }
    for (start, grapheme) in text.grapheme_indices(true) {
        let span = start..start + grapheme.len();
        match grapheme.parse::<char>() {
            Ok(single) if single.is_ascii() => splitter.push(single.to_ascii_lowercase(), span),
            // These have no case and no accent, and a text in such a script is made of little else.
            Ok(single) if stands_alone(single) && is_nfkc(grapheme) => splitter.push(single, span),
            _ => {
                fold(grapheme).chars().for_each(|character| splitter.push(character, span.clone()))
            }
        }
    }
    splitter.words
}

/// Postgres keeps 256 places of each lexeme, which a long text's commonest characters exceed. So
/// two neighbours that are each a word by itself are also one lexeme, and phrases are made of those.
pub fn pair(first: &str, second: &str) -> Option<String> {
    let is_single = |word: &str| word.starts_with(stands_alone);
    (is_single(first) && is_single(second)).then(|| format!("{first}{second}"))
}

#[derive(Default)]
struct Splitter {
    words: Vec<Word>,
    state: State,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Between,
    InWord,
    /// After a character that is a word by itself, and can only take marks.
    AfterSingle,
}

impl Splitter {
    fn push(&mut self, character: char, span: Range<usize>) {
        let is_mark = !character.is_ascii() && is_combining_mark(character);
        let (continues, state) = match character {
            _ if is_mark && self.state == State::Between => return,
            _ if is_mark => (true, std::mem::take(&mut self.state)),
            _ if stands_alone(character) => (false, State::AfterSingle),
            _ if character.is_alphanumeric() => (self.state == State::InWord, State::InWord),
            _ => return self.state = State::Between,
        };
        self.state = state;
        match self.words.last_mut().filter(|_| continues) {
            Some(word) => {
                word.span.end = span.end;
                if word.text.len() < limits::SEARCH_WORD_BYTES {
                    word.text.push(character);
                }
            }
            None => self.words.push(Word { text: character.into(), span }),
        }
    }
}

fn fold(grapheme: &str) -> String {
    let folded = fold_case(&grapheme.nfkd().collect::<String>());
    let bare: String = folded
        .nfkd()
        .filter(|&character| !is_accent(character) && !is_invisible(character))
        .nfc()
        .collect();
    // Letters whose accent Unicode does not take apart.
    match bare.as_str() {
        "ø" => "o",
        "ł" => "l",
        "đ" => "d",
        "æ" => "ae",
        "œ" => "oe",
        _ => return bare,
    }
    .to_owned()
}

/// The marks that people leave out when they type: on Latin, Greek and Cyrillic letters, and the
/// vowel points of Hebrew and Arabic. In other scripts a mark is part of the spelling.
fn is_accent(character: char) -> bool {
    is_combining_mark(character)
        && matches!(character, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{670}' | '\u{1ab0}'..='\u{1aff}' | '\u{1dc0}'..='\u{1dff}' | '\u{20d0}'..='\u{20ff}')
}

/// Scripts that put no spaces between words are indexed character by character, and a word in
/// them is found as a phrase. Korean joins its particles to its words, so it is among them.
fn stands_alone(character: char) -> bool {
    match character {
        '\u{2600}'..='\u{27bf}' | '\u{1f000}'..='\u{1faff}' => true, // Pictographs
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' // Thai, Lao, Burmese, Khmer
        | '\u{3005}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}' // Kana, Han
        | '\u{ac00}'..='\u{d7af}' => character.is_alphanumeric(), // Hangul
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_folded() {
        for (text, words) in [
            ("It's 100% DONE-ish", "it s 100 done ish"),
            ("Consciência CONSCIE\u{302}NCIA", "consciencia consciencia"),
            ("Straße ΟΔΌΣ İstanbul Łódź ﬁn Ｒｕｓｔ", "strasse οδοσ istanbul lodz fin rust"),
            ("hy\u{ad}phen ze\u{200b}ro", "hyphen zero"),
            ("Rustで意識を、ｶﾞｽ。", "rust で 意 識 を ガ ス"),
            ("हिन्दी كَتَبَ 한글 🌿!", "हिन्दी كتب 한 글 🌿"),
            ("\u{301} ' \\ \0 ＇", ""),
        ] {
            assert_eq!(
                split(text).iter().map(|word| &*word.text).collect::<Vec<_>>().join(" "),
                words
            );
        }
    }

    #[test]
    fn a_span_covers_the_original_spelling() {
        let text = "¿Cafe\u{301}, 意識?";
        assert_eq!(
            split(text).into_iter().map(|word| &text[word.span]).collect::<Vec<_>>(),
            ["Cafe\u{301}", "意", "識"]
        );
    }
}
