//! What the forms of an English or a Portuguese word have in common, and which words say nothing.

use std::sync::LazyLock;

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};

use super::words::Word;

/// Common in both languages, so a sign of neither.
const COMMON_IN_BOTH: &str = "a as com do e me no so";

const COMMON_IN_ENGLISH: &str = "about after all also am an and any are aren at be been before \
    being both but by can could couldn d did didn does doesn doing don for from had has have having \
    he her hers him his how i if in into is isn it its ll m might my nor not of on or our ours re s \
    she should shouldn some such t than that the their theirs them then there these they this those \
    to too us ve very was wasn we were what when where which while who whom whose why will with \
    would wouldn you your yours";

const COMMON_IN_PORTUGUESE: &str = "ao aos como da das de dela dele dos ela elas ele eles em \
    entre essa esse esta estao este eu foi foram ha isso isto ja mais mas meu minha na nao nas nos \
    num numa o onde os ou para pela pelo por porque quais qual quando que quem sao se sem ser seu \
    sobre sua tambem tem um uma voce";

/// Snowball reads accents, which folding has taken off, and leaves irregular plurals as they are.
const PORTUGUESE_ENDINGS: [(&str, &str); 19] = [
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
    ("uis", "ul"),
    ("ois", "ol"),
    // The plural of -il is -is or -eis, so all three meet in -el.
    ("is", "el"),
    ("il", "el"),
    ("ns", "m"),
];

/// Endings that mark a word as Portuguese wherever it stands.
const PORTUGUESE_MARKS: [&str; 12] =
    ["ao", "coes", "aram", "eram", "iram", "ando", "endo", "ado", "ados", "agem", "agens", "dores"];

/// The forms that Snowball cannot reach, each group after its plain form.
const IRREGULAR_ENGLISH: &str = "begin began begun,break broke broken,bring brought,build built,buy bought,catch caught,\
    child children,choose chose chosen,come came,draw drew drawn,drive drove driven,eat ate eaten,fail failure failures,fall fell fallen,\
    feel felt,find found,fly flew flown,forget forgot forgotten,freeze froze frozen,get got gotten,give gave given,go went gone goes,\
    grow grew grown,hang hung,hear heard,hide hid hidden,hold held,index indices,keep kept,know knew known,lose lost,make made,\
    mean meant,meet met,pay paid,run ran,say said,see saw seen,sell sold,send sent,show shown,sleep slept,speak spoke spoken,\
    spend spent,steal stole stolen,take took taken,teach taught,tell told,think thought,throw threw thrown,\
    understand understood,wake woke woken,win won,write wrote written";

static PLAIN_FORMS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let groups = IRREGULAR_ENGLISH.split(',').filter_map(|group| group.split_once(' '));
    groups.flat_map(|(plain, others)| others.split(' ').map(move |form| (form, plain))).collect()
});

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

/// Portuguese rules would take *data* for a form of *date*, so they need a sign of that language.
/// English rules always apply, since a Portuguese text borrows English words.
pub struct Signs {
    english: usize,
    portuguese: usize,
}

impl Signs {
    pub fn of<'a>(words: impl IntoIterator<Item = &'a Word>) -> Self {
        let mut signs = Self { english: 0, portuguese: 0 };
        for word in words {
            match COMMON.get(&*word.text) {
                Some(Language::English) => signs.english += 1,
                Some(Language::Portuguese) => signs.portuguese += 1,
                Some(Language::Both) | None => {
                    signs.portuguese += usize::from(looks_portuguese(word))
                }
            }
        }
        signs
    }

    /// It may well quote an error in English.
    pub fn is_portuguese(&self) -> bool {
        self.portuguese > 0 && self.portuguese * 8 >= self.english
    }

    /// A query is often too short to show any sign.
    pub fn may_be_portuguese(&self) -> bool {
        self.english == 0 || self.is_portuguese()
    }
}

/// Whether it has accents, or an ending that English lacks.
pub fn looks_portuguese(word: &Word) -> bool {
    let has_accents = word.span.len() != word.text.len() && word.text.is_ascii();
    // From the last letter on, where nearly every word differs. This runs twice for each word that is indexed.
    let ends_with =
        |ending: &str| ending.bytes().rev().eq(word.text.bytes().rev().take(ending.len()));
    has_accents || PORTUGUESE_MARKS.into_iter().any(ends_with)
}

/// The key of a part of a name. It stands apart, so that `-git` does not leave out `GitHub`.
pub fn part_key(part: &str) -> String {
    format!("^{}", english_stem(part))
}

fn english_stem(word: &str) -> String {
    Stemmer::new(Algorithm::English).stem(PLAIN_FORMS.get(word).unwrap_or(&word)).into_owned()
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
                .filter(|root| root.len() > usize::from(*proper != "ão"))
                .map(|root| format!("{root}{proper}"))
        });
        let portuguese =
            Stemmer::new(Algorithm::Portuguese).stem(respelt.as_deref().unwrap_or(word));
        Self {
            english: english_stem(word),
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
        for forms in
            ["deploy deploys deployed deploying", "memory memories", "write writes wrote written"]
        {
            let stems: Vec<_> = forms.split(' ').map(|form| Stems::of(form).english).collect();
            assert!(stems.iter().all(|stem| *stem == stems[0]), "{stems:?}");
        }
        for forms in [
            "eleicao eleicoes",
            "votar votaram votos",
            "migracao migracoes",
            "mensagem mensagens",
            "canal canais",
            "perfil perfis",
            "dificil dificeis",
            "azul azuis",
            "pao paes",
            "possivel possiveis",
            "decisao decisoes",
            "latencia latencias",
        ] {
            let stems: Vec<_> = forms.split(' ').map(|form| Stems::of(form).portuguese).collect();
            assert!(stems.iter().all(|stem| *stem == stems[0]), "{stems:?}");
        }
    }
}
