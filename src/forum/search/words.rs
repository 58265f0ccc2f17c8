//! Splits text into the words that search compares, blind to case, accents and Unicode form.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::char::is_combining_mark;
use unicode_normalization::{UnicodeNormalization, is_nfkc};
use unicode_segmentation::UnicodeSegmentation;

use crate::limits;
use crate::protocol::schema::text::{fold_case, is_invisible};

#[derive(Debug, PartialEq)]
pub struct Word {
    /// It holds no white space and no control character.
    pub text: String,
    /// Where it stands in the original, in bytes, on the borders of graphemes.
    pub span: Range<usize>,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Letters and digits between spaces or punctuation.
    Spaced,
    /// One character of a script that has no spaces. Runs of `gram` of them stand in for its words.
    Unspaced {
        gram: usize,
    },
    Emoji,
}

pub fn split(text: &str) -> Vec<Word> {
    let mut splitter = Splitter { text, words: Vec::with_capacity(text.len() / 5), open: None };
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
            Ok(single) if gram_of(single).is_some() && is_nfkc(grapheme) => {
                splitter.push(single, span)
            }
            _ if is_emoji(grapheme) => splitter.push_emoji(span),
            _ => {
                fold(grapheme).chars().for_each(|character| splitter.push(character, span.clone()))
            }
        }
    }
    splitter.words
}

/// The run of unspaced characters that the first of these words starts, as one.
pub fn gram(words: &[Word]) -> Option<String> {
    let kind @ Kind::Unspaced { gram } = words.first()?.kind else { return None };
    let run = words.get(..gram).filter(|run| run.iter().all(|word| word.kind == kind))?;
    Some(run.iter().map(|word| &*word.text).collect())
}

impl Word {
    /// Of a name from code, such as `parseConfig`, `HTTPServer`, `sha256` or `count++`. Other words have none.
    pub fn parts(&self, original: &str) -> Vec<String> {
        let spelling = &original[self.span.clone()];
        if self.kind != Kind::Spaced
            || spelling.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
        {
            return Vec::new();
        }
        let letters: Vec<char> = spelling.nfkc().take(limits::SEARCH_WORD_BYTES).collect();
        let starts_part = |place: usize| match (letters[place - 1], &letters[place..]) {
            (before, [first, ..]) if first.is_uppercase() && !before.is_uppercase() => true,
            // The plural of an acronym, as in `APIs`.
            (_, [_, 's']) => false,
            (_, [first, second, ..]) if first.is_uppercase() && second.is_lowercase() => true,
            (_, ['+', '+']) => place > 1,
            (before, rest) => before.is_alphabetic() && rest.iter().all(char::is_ascii_digit),
        };
        let mut spaced = String::new();
        for (place, &letter) in letters.iter().enumerate() {
            spaced.extend(
                (place > 0 && starts_part(place)).then_some(' ').into_iter().chain([letter]),
            );
        }
        // One of very many parts is a key or a hash.
        let is_name = (1..limits::NAME_PARTS).contains(&spaced.matches(' ').count());
        if is_name {
            split(&spaced).into_iter().map(|part| part.text).collect()
        } else {
            Vec::new()
        }
    }
}

/// A name's parts, and each run of them short of the whole: `getUserById` holds `getUser`.
pub fn with_runs(parts: &[String]) -> impl Iterator<Item = String> {
    (1..parts.len().max(2)).flat_map(|length| parts.windows(length)).map(<[String]>::concat)
}

struct Splitter<'a> {
    text: &'a str,
    words: Vec<Word>,
    /// The kind of the last word, while more of it can follow.
    open: Option<Kind>,
}

impl Splitter<'_> {
    fn push(&mut self, character: char, span: Range<usize>) {
        let is_mark = !character.is_ascii() && is_combining_mark(character);
        let kind = match (gram_of(character), self.open) {
            (_, Some(_)) if is_mark => return self.extend(character, span),
            (_, None) if is_mark => return,
            (Some(gram), _) => Kind::Unspaced { gram },
            (None, Some(Kind::Spaced)) if character.is_alphanumeric() => {
                return self.extend(character, span);
            }
            (None, _) if character.is_alphanumeric() => Kind::Spaced,
            (None, open) => {
                self.open = None;
                if open == Some(Kind::Spaced) && matches!(character, '+' | '#') {
                    self.keep_sign(span.start);
                }
                return;
            }
        };
        self.open = Some(kind);
        // Room for most words, so that none grows letter by letter.
        let mut text = String::with_capacity(16);
        text.push(character);
        self.words.push(Word { text, span, kind });
    }

    fn extend(&mut self, character: char, span: Range<usize>) {
        let Some(word) = self.words.last_mut() else { return };
        word.span.end = span.end;
        if word.text.len() < limits::SEARCH_WORD_BYTES {
            word.text.push(character);
        }
    }

    /// `C++` and `C#` are not `C`.
    fn keep_sign(&mut self, start: usize) {
        let Some(word) = self.words.last_mut() else { return };
        let signs = match &self.text.as_bytes()[start..] {
            [b'+', b'+', ..] => "++",
            [b'#', ..] if matches!(word.text.as_bytes(), [b'a'..=b'z']) => "#",
            _ => return,
        };
        word.text += signs;
        word.span.end = start + signs.len();
    }

    /// An emoji is the same in every skin tone, and with or without its variation selector.
    fn push_emoji(&mut self, span: Range<usize>) {
        let is_kept = |&(index, character): &(usize, char)| {
            let is_tone = ('\u{1f3fb}'..='\u{1f3ff}').contains(&character);
            index < limits::SEARCH_WORD_BYTES
                && (index == 0 || !is_tone)
                && !matches!(character, '\u{fe0e}' | '\u{fe0f}')
        };
        let text = self.text[span.clone()].char_indices().filter(is_kept).map(|it| it.1).collect();
        self.open = None;
        self.words.push(Word { text, span, kind: Kind::Emoji });
    }
}

fn is_emoji(grapheme: &str) -> bool {
    static EMOJI: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^([\p{Extended_Pictographic}\p{Emoji}--\p{ASCII}]|[0-9#*]\u{fe0f}?\u{20e3})";
        Regex::new(pattern).expect("a valid pattern")
    });
    EMOJI.is_match(grapheme)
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

/// Scripts that put no spaces between words are indexed character by character, and in runs of this
/// many. Korean joins its particles to its words, so it is among them.
fn gram_of(character: char) -> Option<usize> {
    let gram = match character {
        // Thai, Lao, Burmese and Khmer are alphabets, so two of their letters say little.
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => 3,
        // Kana, Han and Hangul.
        '\u{3005}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}' | '\u{ac00}'..='\u{d7af}' => 2,
        _ => return None,
    };
    character.is_alphanumeric().then_some(gram)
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
            ("C++17, c#, a+b, #7 x#", "c++ 17 c# a b 7 x#"),
            ("⭐️👍🏽🇧🇷👩‍💻1️⃣ Rust™", "⭐ 👍 🇧🇷 👩‍💻 1⃣ rust ™"),
            ("\u{301} ' \\ \0 ＇", ""),
        ] {
            assert_eq!(
                split(text).iter().map(|word| &*word.text).collect::<Vec<_>>().join(" "),
                words
            );
        }
    }

    #[test]
    fn a_name_from_code_has_parts() {
        for (name, parts) in [
            ("parseConfig", "parse config"),
            ("HTTPServer", "http server"),
            ("utf8Decode", "utf8 decode"),
            ("sha256", "sha 256"),
            ("count++", "count"),
            ("APIs", ""),
            ("C++", ""),
            ("Hello", ""),
            ("0x1f", ""),
            ("aBcDeFgHiJkLmNoPqRsT", ""),
        ] {
            assert_eq!(split(name)[0].parts(name).join(" "), parts, "{name}");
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
