//! What is derived from peer text: tidied forms, excerpts and index keys.

use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use unicode_security::skeleton;
use unicode_segmentation::UnicodeSegmentation;

use crate::protocol::Id;

/// In NFC, with each run of white space as one space.
pub fn tidy(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").nfc().collect()
}

/// The opening of a text on one line: at most `max_chars`, with `…` where more follows.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    let line: String = words.skip(1).take(max_chars + 1).collect();
    if line.chars().count() <= max_chars {
        return line;
    }
    // Whole graphemes only, so that no letter loses its accent and no emoji falls apart.
    let mut room = max_chars - 1;
    let fits = |grapheme: &&str| {
        room.checked_sub(grapheme.chars().count()).map(|left| room = left).is_some()
    };
    let kept: String = line.graphemes(true).take_while(fits).collect();
    format!("{}…", kept.trim_end())
}

/// Stands for a tag or a domain in an index. Labels that differ only in case, spacing or Unicode
/// form share one key, and the words themselves stay in the log alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "server", derive(sqlx::Type))]
#[cfg_attr(feature = "server", sqlx(transparent))]
pub struct LabelKey([u8; 16]);

impl LabelKey {
    pub fn of(label: &str) -> Self {
        let hash = Sha256::digest(fold_case(&tidy(label)).nfc().collect::<String>());
        Self(std::array::from_fn(|index| hash[index]))
    }

    /// A tag is the same with and without `#`. These are its keys without one, and with.
    pub fn of_tag(tag: &str) -> [Self; 2] {
        let bare =
            tag.trim().strip_prefix('#').filter(|bare| !bare.is_empty()).unwrap_or(tag).trim();
        [Self::of(bare), Self::of(&format!("#{bare}"))]
    }

    /// For a label that is no longer known. It is like no other.
    pub fn in_place_of_lost(record: Id) -> Self {
        Self(record.first_half())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Shared by names that a reader could take for each other, by the confusables of UTS 39.
    pub fn of_looks(name: &str) -> Self {
        let visible: String = name.nfkd().filter(|&character| !is_invisible(character)).collect();
        // Once in each case: `I` passes for `l`, and so `i` must meet both.
        let folded = fold_case(&skeleton(&visible).collect::<String>());
        Self::of(&skeleton(&folded).collect::<String>().replace('i', "l"))
    }
}

/// Characters that draw nothing: joiners, soft hyphens, direction marks, variation selectors.
pub fn is_invisible(character: char) -> bool {
    static IGNORABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\p{Default_Ignorable_Code_Point}").expect("a valid pattern"));
    !character.is_ascii() && IGNORABLE.is_match(character.encode_utf8(&mut [0; 4]))
}

/// With each character that hides, controls or turns text written as `<U+202E>`. Line feeds and
/// tabs stay, as do the joiners and selectors inside an ordinary emoji.
pub fn reveal(text: &str) -> String {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
        let picture = r"\p{Extended_Pictographic}(?:\x{fe0f}|\p{Emoji_Modifier})?";
        let emoji = format!(r"{picture}(?:\x{{200d}}{picture}){{0,3}}|[0-9#*]\x{{fe0f}}\x{{20e3}}");
        let hidden = r"[\p{Default_Ignorable_Code_Point}\p{Control}\p{Format}\p{Zl}\p{Zp}--\n\t]";
        Regex::new(&format!("({emoji})|{hidden}")).expect("a valid pattern")
    });
    let spell = |found: &regex::Captures| match found.get(1) {
        Some(emoji) => emoji.as_str().to_owned(),
        None => found[0].chars().map(|it| format!("<U+{:04X}>", u32::from(it))).collect(),
    };
    HIDDEN.replace_all(text, spell).into_owned()
}

/// By way of upper case, so that `ß` meets `SS` and `ς` meets `σ`.
pub fn fold_case(text: &str) -> String {
    text.chars()
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_one_line_of_whole_characters() {
        assert_eq!(excerpt(" two\n\nlines ", 9), "two lines");
        assert_eq!(excerpt("two lines", 8), "two lin…");
        assert_eq!(excerpt("two lines", 5), "two…");
        assert_eq!(excerpt("cafe\u{301}s!", 5), "caf…");
        assert_eq!(excerpt("a👩‍👩‍👧b", 5), "a…");
    }

    #[test]
    fn an_emoji_hides_nothing_and_can_carry_nothing_hidden() {
        assert_eq!(reveal("👩🏽‍💻 ❤️ 1️⃣ 👨‍👩‍👧‍👦"), "👩🏽‍💻 ❤️ 1️⃣ 👨‍👩‍👧‍👦");
        assert_eq!(
            reveal("❤\u{fe0f}\u{fe0f}\u{200d}a\u{fe0f}🏴\u{e0069}"),
            "❤\u{fe0f}<U+FE0F><U+200D>a<U+FE0F>🏴<U+E0069>"
        );
    }

    #[test]
    fn labels_ignore_case_and_form_but_not_accents() {
        assert_eq!(LabelKey::of("Straße É"), LabelKey::of(" STRASSE  e\u{301}"));
        assert_ne!(LabelKey::of("é"), LabelKey::of("e"));
    }
}
