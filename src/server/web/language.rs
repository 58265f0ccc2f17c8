//! The interface's two languages. Templates are written in English, which is also the key to the
//! Portuguese in `pt-BR.json`. The games' prose has a file of its own, since a released definition never changes.

use std::collections::HashMap;
use std::sync::LazyLock;

use axum::http::{HeaderMap, header};

pub const COOKIE: &str = "nexo_lang";

static PORTUGUESE: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| serde_json::from_str(include_str!("pt-BR.json")).expect("plain JSON strings"));

static GAMES_IN_PORTUGUESE: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("games.pt-BR.json")).expect("plain JSON strings")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    English,
    Portuguese,
}

impl Language {
    pub fn from_tag(tag: &str) -> Option<Self> {
        match tag.split('-').next()?.to_ascii_lowercase().as_str() {
            "en" => Some(Self::English),
            "pt" => Some(Self::Portuguese),
            _ => None,
        }
    }

    /// The visitor's last use of the switch, or else what the browser asks for.
    pub fn preferred(headers: &HeaderMap) -> Self {
        let text = |name| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let cookies =
            text(header::COOKIE).split(';').filter_map(|pair| pair.trim().split_once('='));
        let switched = cookies.filter(|(name, _)| *name == COOKIE).map(|(_, tag)| tag.to_owned());
        let accepted = accept_language::parse_with_quality(text(header::ACCEPT_LANGUAGE));
        let accepted =
            accepted.into_iter().filter(|(_, quality)| *quality > 0.0).map(|(tag, _)| tag);
        switched.chain(accepted).find_map(|tag| Self::from_tag(&tag)).unwrap_or(Self::English)
    }

    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Portuguese => "pt-BR",
        }
    }

    /// The other language, and its own name for itself.
    pub fn other(self) -> (&'static str, &'static str) {
        match self {
            Self::English => (Self::Portuguese.tag(), "Português"),
            Self::Portuguese => (Self::English.tag(), "English"),
        }
    }

    /// For a piece of a game's definition.
    pub fn narrate(self, english: &str) -> Option<&str> {
        match self {
            Self::English => Some(english),
            Self::Portuguese => GAMES_IN_PORTUGUESE.get(english).copied(),
        }
    }

    pub fn translate(self, english: &str) -> Option<&str> {
        match self {
            Self::English => Some(english),
            Self::Portuguese => PORTUGUESE.get(english).copied(),
        }
    }
}
