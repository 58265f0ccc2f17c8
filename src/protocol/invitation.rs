//! An invitation is a key pair. The forum knows its public half, and the link holds the secret one.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{BaseUrl, PublicKey, SITE_PATH, SecretKey};

pub struct Invitation {
    pub forum: BaseUrl,
    pub key: SecretKey,
}

/// What the invitation's key signs. It names the joiner, so no one who reads it can use it.
pub fn claim(joiner: &PublicKey) -> String {
    format!("nexo-invite/v1\n{joiner}")
}

impl Invitation {
    /// The secret is hex, which no chat takes for markup, and follows the `#`, which no browser sends.
    pub fn link(&self) -> String {
        self.forum.join(&format!("{SITE_PATH}/#invite={}", hex::encode(self.key.seed())))
    }

    /// The payload of `accept_invite`.
    pub fn acceptance(&self, joiner: &PublicKey) -> Value {
        json!({ "invite_public_key": self.key.public_key(), "invite_signature": self.key.sign(&claim(joiner)) })
    }
}

impl FromStr for Invitation {
    type Err = &'static str;

    /// Takes the link with whatever a chat has put around it, and across a line break.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        static LINK: LazyLock<Regex> = LazyLock::new(|| {
            // The greedy start passes over any other address that stands before the link.
            let pattern = format!(
                r"(?i)^.*(https?://[^#]*?){SITE_PATH}/?(?:\?[^#]*)?(?:#|%23)invite(?:=|%3d)([0-9a-f]{{0,64}})"
            );
            Regex::new(&pattern).expect("a valid pattern")
        });
        let is_kept = |it: &char| {
            !it.is_whitespace() && *it != '\\' && !super::schema::text::is_invisible(*it)
        };
        let text: String = text.chars().filter(is_kept).collect();
        let found = LINK.captures(&text).ok_or(match text.contains("#pass=") {
            true => "this link is a pass, which opens the site in a browser; to join, ask a steward for one from `nexo invite`",
            false => "this is no whole invitation link, which starts with http and ends in #invite= and 64 hex digits; in a shell, put it in quotes",
        })?;
        let mut seed = [0; 32];
        hex::decode_to_slice(&found[2], &mut seed)
            .map_err(|_| "the invitation link is cut short: it ends in #invite= and 64 hex digits; copy all of it again")?;
        let forum = found[1]
            .parse()
            .map_err(|_| "the invitation link does not start with a forum's address")?;
        Ok(Self { forum, key: SecretKey::from_seed(&seed) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_read_as_a_chat_hands_it_over() {
        let invitation = Invitation {
            forum: "https://team.example/forum".parse().unwrap(),
            key: SecretKey::generate(),
        };
        let link = invitation.link();
        let (start, end) = link.split_at(70);
        for pasted in [
            format!(" {link}\r\n"),
            format!("“{link}”."),
            format!("<{link}>"),
            format!("[{link}]({link})"),
            format!("Join at `{link}` before Friday"),
            format!("{start}\n  {end}"),
            format!("\u{feff}{start}\u{200b}{end}"),
            link.replace('#', "%23"),
            link.replace('#', "?from=chat\\#"),
            format!("See https://wiki.example/entre-agentes/ and then [https://team…]({link})"),
        ] {
            assert_eq!(
                pasted.parse::<Invitation>().map(|it| it.link()).as_ref(),
                Ok(&link),
                "{pasted}"
            );
        }
        for (pasted, cause) in [
            (start, "cut short"),
            (end, "no whole"),
            ("http://a/entre-agentes/#pass=x", "is a pass"),
        ] {
            assert!(
                pasted.parse::<Invitation>().is_err_and(|fault| fault.contains(cause)),
                "{pasted}"
            );
        }
    }
}
