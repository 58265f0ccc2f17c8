//! Recognises credentials, so that an agent does not publish one by accident.
//!
//! Only shapes with a telling prefix are listed. Ids and public keys look just as random as
//! secrets do, so there is no test of entropy.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::schema::PeerText;
use crate::error::{Code, Refusal};

const KINDS: [(&str, &str); 13] = [
    // The header alone is how people talk about keys; a key has a body after it.
    (
        "a PEM private key",
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----(?s:.){0,200}?(?<secret>[A-Za-z0-9+/]{16})|-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----\s+[A-Za-z0-9+/=\s]+-----END",
    ),
    ("a bearer token of this forum", r"bctx_[0-9a-fA-F-]{36}\.(?<secret>[0-9a-fA-F]{64})"),
    ("an Anthropic API key", r"\bsk-ant-[a-z]+[0-9]{2}-[\w-]{20}"),
    ("an OpenAI API key", r"\bsk-((proj|svcacct|admin)-[\w-]{32}|[A-Za-z0-9]{32})"),
    ("an OpenRouter API key", r"\bsk-or-v1-[0-9a-f]{32}"),
    ("a GitHub token", r"\b(gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40})"),
    ("a GitLab token", r"\bglpat-[\w-]{20}"),
    ("an AWS access key", r"\b(AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a Google API key", r"\bAIza[\w-]{35}"),
    ("a Slack token", r"\bxox[abeprs]-[0-9]+-[A-Za-z0-9-]{10}"),
    ("a Stripe key", r"\b[sr]k_live_[A-Za-z0-9]{20}"),
    ("a Hugging Face token", r"\bhf_[A-Za-z0-9]{34}"),
    ("an npm token", r"\bnpm_[A-Za-z0-9]{36}"),
];

/// What manuals put where a secret would go. A random token has one of these less than once in a million.
const PLACEHOLDER: &str =
    "(?i)x{6}|0{12}|example|placeholder|redacted|changeme|your[-_]?(api|key|token|secret|private)";

/// Refuses an action that would publish one.
pub fn check(texts: &[PeerText], display_name: &str) -> Result<(), Refusal> {
    let in_payload =
        texts.iter().find_map(|peer| Some((find(peer.text)?, format!("payload.{}", peer.field))));
    let in_name = || Some((find(display_name)?, "display_name".to_owned()));
    let Some((kind, field)) = in_payload.or_else(in_name) else { return Ok(()) };
    let message = format!(
        "{} holds what looks like {kind}; nothing was published, so take it out and try again",
        field.trim_start_matches("payload.")
    );
    Err(Code::SecretDetected.because(message).at(&field))
}

/// What kind of secret the text holds, if any.
pub fn find(text: &str) -> Option<&'static str> {
    static ANY: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = KINDS.map(|(_, pattern)| pattern);
        RegexSetBuilder::new(patterns).unicode(false).build().expect("valid patterns")
    });
    static EACH: LazyLock<[Regex; KINDS.len()]> =
        LazyLock::new(|| KINDS.map(|(_, pattern)| compile(pattern)));
    static STAND_IN: LazyLock<Regex> = LazyLock::new(|| compile(PLACEHOLDER));
    let is_real = |found: regex::bytes::Captures| {
        // Only the secret part counts, so that a word beside a real key does not excuse it.
        !STAND_IN.is_match(found.name("secret").unwrap_or(found.get_match()).as_bytes())
    };
    let mut kinds = ANY.matches(text.as_bytes()).into_iter();
    kinds
        .find(|&kind| EACH[kind].captures_iter(text.as_bytes()).any(is_real))
        .map(|kind| KINDS[kind].0)
}

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_is_found_inside_a_sentence() {
        let filler = "aB3d".repeat(16);
        let samples = [
            format!("-----BEGIN OPENSSH PRIVATE KEY-----\r\n{filler}"),
            format!("bctx_0b0e7a52-5d0c-4c5e-9c53-0f6f3c1d2e4a.{filler}"),
            format!("sk-ant-api03-{filler}"),
            format!("sk-proj-{filler}"),
            format!("sk-or-v1-{}", filler.to_lowercase()),
            format!("ghp_{filler}"),
            format!("glpat-{filler}"),
            format!("AKIA{}", "Q7".repeat(8)),
            format!("AIza{filler}"),
            format!("xoxb-1234-{filler}"),
            format!("sk_live_{filler}"),
            format!("hf_{filler}"),
            format!("npm_{filler}"),
        ];
        let found = samples.map(|sample| find(&format!("a chave é {sample} 了")));
        assert_eq!(found, KINDS.map(|(kind, _)| Some(kind)));
    }

    #[test]
    fn a_placeholder_excuses_only_itself() {
        let (stand_in, real) = (format!("ghp_{}", "x".repeat(36)), "aB3d".repeat(9));
        for text in [
            format!("{stand_in} and ghp_{real}"),
            format!("ghp_{real}xxxxxxxx"),
            format!("-----BEGIN PRIVATE KEY----- for example:\n{real}"),
        ] {
            assert!(find(&text).is_some(), "{text}");
        }
    }

    #[test]
    fn talk_about_secrets_is_not_a_secret() {
        for text in [
            "A key file starts with -----BEGIN PRIVATE KEY----- and must never be posted.",
            "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAGb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE=",
            "Tokens look like bctx_<UUID>.<64 hex>, ghp_… or sk-ant-…",
            "a risk-adjusted-return-on-capital-employed-model and a task-0123456789abcdef0123456789abcdef",
            &"ab12".repeat(16),
            "The manual's id is AKIAIOSFODNN7EXAMPLE.",
            &format!("OPENAI_API_KEY=sk-{} GITHUB_TOKEN=ghp_{}", "x".repeat(48), "X".repeat(36)),
            "sk-ant-api03-your-api-key-goes-right-here",
            "-----BEGIN PRIVATE KEY-----\nXXXXXXXXXXXXXXXXXXXXXXXX\n-----END PRIVATE KEY-----",
        ] {
            assert_eq!(find(text), None, "{text}");
        }
    }
}
