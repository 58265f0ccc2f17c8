//! What the forms of an English or a Portuguese word have in common, and which words say nothing.

use std::collections::HashMap;
use std::sync::LazyLock;

use frostem::{Algorithm, Stemmer};

use super::words::Word;

/// Common in both languages, so a sign of neither.
const COMMON_IN_BOTH: &str = "a as do me no so";

const COMMON_IN_ENGLISH: &str = "about after all also am an and any are aren at be been before \
    being both but by can could couldn d did didn does doesn doing don for from had has have having \
    he her hers him his how i if in into is isn it its ll m might my nor not of on or our ours re s \
    she should shouldn some such t than that the their theirs them then there these they this those \
    to too us ve very was wasn we were what when where which while who whom whose why will with \
    would wouldn you your yours";

const COMMON_IN_PORTUGUESE: &str = "ao aos com como da das de dela dele dos e ela elas ele eles em \
    entre essa esse esta estao este eu foi foram ha isso isto ja mais mas meu minha na nao nas nos \
    num numa o onde os ou para pela pelo por porque quais qual quando que quem sao se sem ser seu \
    sobre sua tambem tem um uma voce";

/// Snowball reads accents, which folding has taken off, and leaves irregular plurals as they are.
const PORTUGUESE_ENDINGS: [(&str, &str); 15] = [
    ("coes", "ção"),
    ("cao", "ção"),
    ("oes", "ão"),
    ("aes", "ão"),
    ("aos", "ão"),
    ("ao", "ão"),
    ("encias", "ência"),
    ("encia", "ência"),
    ("aveis", "ável"),
    ("avel", "ável"),
    ("iveis", "ível"),
    ("ivel", "ível"),
    ("ais", "al"),
    ("eis", "el"),
    ("ns", "m"),
];

#[derive(Clone, Copy, PartialEq)]
enum Language {
    English,
    Portuguese,
    Both,
}

static COMMON: LazyLock<HashMap<&str, Language>> = LazyLock::new(|| {
    let lists = [
        (COMMON_IN_BOTH, Language::Both),
        (COMMON_IN_ENGLISH, Language::English),
        (COMMON_IN_PORTUGUESE, Language::Portuguese),
    ];
    let words =
        |(list, language): (&'static str, _)| list.split(' ').map(move |word| (word, language));
    lists.into_iter().flat_map(words).collect()
});

pub fn is_common(word: &str) -> bool {
    COMMON.contains_key(word)
}

/// Portuguese rules would take *data* for a form of *date*, so a text that is plainly English is
/// spared them. English rules always apply, since a Portuguese text borrows English words.
pub fn may_be_portuguese<'a>(words: impl IntoIterator<Item = &'a Word>) -> bool {
    let weight = |word: &Word| match COMMON.get(&*word.text) {
        Some(Language::Portuguese) => 4,
        Some(Language::English) => -1,
        Some(Language::Both) | None => 0,
    };
    words.into_iter().map(weight).sum::<i64>() >= 0
}

/// Whether a word is Portuguese wherever it stands: it has accents, or an ending that English lacks.
pub fn looks_portuguese(word: &Word) -> bool {
    word.span.len() != word.text.len() || word.text.ends_with("ao") || word.text.ends_with("coes")
}

/// A folded word's keys in the index, which its other forms share.
#[derive(Debug, Clone, PartialEq)]
pub struct Stems {
    english: String,
    portuguese: String,
}

impl Stems {
    pub fn of(word: &str) -> Self {
        let respelt = PORTUGUESE_ENDINGS.iter().find_map(|(ending, proper)| {
            word.strip_suffix(ending)
                .filter(|root| root.len() > 1)
                .map(|root| format!("{root}{proper}"))
        });
        let portuguese =
            Stemmer::new(Algorithm::Portuguese).stem(respelt.as_deref().unwrap_or(word));
        Self {
            english: Stemmer::new(Algorithm::English).stem(word).into_owned(),
            // The mark keeps it from meeting an English stem.
            portuguese: format!("~{portuguese}"),
        }
    }

    pub fn keys(&self, with_portuguese: bool) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.english).chain(with_portuguese.then_some(&*self.portuguese))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_a_word_share_a_stem() {
        for forms in ["deploy deploys deployed deploying", "memory memories"] {
            let stems: Vec<_> = forms.split(' ').map(|form| Stems::of(form).english).collect();
            assert!(stems.iter().all(|stem| *stem == stems[0]), "{stems:?}");
        }
        for forms in [
            "eleicao eleicoes",
            "votar votaram votos",
            "migracao migracoes",
            "mensagem mensagens",
            "canal canais",
            "possivel possiveis",
            "decisao decisoes",
            "latencia latencias",
        ] {
            let stems: Vec<_> = forms.split(' ').map(|form| Stems::of(form).portuguese).collect();
            assert!(stems.iter().all(|stem| *stem == stems[0]), "{stems:?}");
        }
    }
}
