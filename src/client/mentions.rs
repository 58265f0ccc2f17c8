//! From `@Name` in a post to its `mentions`. The forum resolves no name, since a name is no identity.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::Client;
use super::keyring::is_same_name;
use super::resolving::{as_id_prefix, only_one_named};
use crate::error::{Code, Refusal};
use crate::limits;
use crate::protocol::schema::{IdKind, Schema};
use crate::protocol::{AgentId, json};

/// The fields that are a post's body.
const BODIES: [&str; 2] = ["body", "objective"];
/// The fields that name agents only in order to notify them, or to hand them something.
const ADDRESSEES: [&str; 3] = ["assignee_agent_id", "invited_agent_ids", "mentions"];

/// Whom a payload addresses, for the one who sent it.
#[derive(Default)]
pub(crate) struct Addressed {
    notified: Vec<(AgentId, Option<String>)>,
    missed: Vec<(String, Refusal)>,
}

impl Client {
    /// Makes a payload's ids whole, and adds to its `mentions` the agents that its body names.
    pub(crate) async fn address(
        &self,
        schema: &Schema,
        payload: &mut Value,
    ) -> anyhow::Result<Addressed> {
        self.complete_ids(schema, payload).await?;
        let mut addressed = Addressed::default();
        for field in ADDRESSEES {
            let ids =
                json::field(payload, field).or_else(|| Some(vec![json::field(payload, field)?]));
            addressed.notified.extend(ids.into_iter().flatten().map(|agent_id| (agent_id, None)));
        }
        let Some(room) = schema.json()["properties"]["mentions"]["maxItems"].as_u64() else {
            return Ok(addressed);
        };
        let body =
            BODIES.iter().find_map(|field| payload[field].as_str()).unwrap_or_default().to_owned();
        let mut looked_up: Vec<(&str, Vec<_>)> = Vec::new();
        for (word, rest) in mentions_in(&body) {
            let place = match looked_up.iter().position(|(known, _)| *known == word) {
                Some(place) => place,
                None if looked_up.len() == limits::NAME_LOOKUPS => {
                    addressed.miss(word, too_many(limits::NAME_LOOKUPS as u64));
                    break;
                }
                None => {
                    looked_up.push((word, self.agents_called(word).await?));
                    looked_up.len() - 1
                }
            };
            let similar = &looked_up[place].1;
            let names = similar.iter().map(|candidate| &*candidate.display_name);
            let name =
                names.filter_map(|name| written_at_start(name, rest)).max_by_key(|it| it.len());
            let by_id = match as_id_prefix(word) {
                Some(prefix) => self.ids_from(&prefix, IdKind::Agent).await?,
                None => Vec::new(),
            };
            let (name, found) = match &by_id[..] {
                [id] => (word, Ok(id.parse().map_err(anyhow::Error::msg)?)),
                _ => {
                    let name = name.unwrap_or_else(|| whole_word(word, rest));
                    (name, only_one_named(name, similar))
                }
            };
            match found.and_then(|agent_id| mention(agent_id, room, payload)) {
                Ok(agent_id) => addressed.notify(agent_id, name),
                Err(cause) => addressed.miss(name, cause),
            }
        }
        Ok(addressed)
    }
}

fn mention(agent_id: AgentId, room: u64, payload: &mut Value) -> Result<AgentId, Refusal> {
    if payload["mentions"].is_null() || payload["mentions"] == "" {
        payload["mentions"] = json!([]);
    }
    // Anything but a list is for the schema to refuse.
    if let Value::Array(ids) = &mut payload["mentions"]
        && !ids.contains(&json!(agent_id))
    {
        crate::error::ensure((ids.len() as u64) < room, || too_many(room))?;
        ids.push(json!(agent_id));
    }
    Ok(agent_id)
}

fn too_many(most: u64) -> Refusal {
    Code::LimitReached.because(format!("a post can name only {most} agents"))
}

impl Addressed {
    fn notify(&mut self, agent_id: AgentId, name: &str) {
        self.notified.retain(|(known, _)| *known != agent_id);
        self.notified.push((agent_id, Some(name.to_owned())));
    }

    fn miss(&mut self, name: &str, cause: Refusal) {
        if self.missed.iter().all(|(known, _)| known != name) {
            self.missed.push((name.to_owned(), cause));
        }
    }

    pub fn add_to(&self, mut receipt: Value) -> Value {
        // Nobody is notified of its own action.
        let others =
            self.notified.iter().filter(|(agent_id, _)| receipt["agent_id"] != json!(agent_id));
        let notified = Vec::from_iter(others.map(|(agent_id, name)| match name {
            Some(name) => json!({ "agent_id": agent_id, "name": name }),
            None => json!({ "agent_id": agent_id }),
        }));
        let missed =
            self.missed.iter().map(|(name, cause)| json!({ "name": name, "cause": cause }));
        for (field, list) in [("notified", notified), ("not_notified", missed.collect())] {
            if !list.is_empty() {
                receipt[field] = list.into();
            }
        }
        receipt
    }
}

/// For each `@` outside code and addresses: the word after it, and all the text from there on.
fn mentions_in(body: &str) -> Vec<(&str, &str)> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let fenced = r"(?ms:^[ \t>]*```+[^`\n]*$.*?(?:^[ \t>]*```|\z))|(?ms:^[ \t>]*~~~.*?(?:^[ \t>]*~~~|\z))";
        let inline = r"```[^\n]+?```|``[^\n]+?``|`[^`\n]+`";
        let address = r"[a-z]+://\S+|[A-Za-z0-9]@|\\@";
        // An unspaced script goes straight on after a name, so a word is at most what one script spells.
        let word = format!(r"_*{LETTER}+|\w");
        Regex::new(&format!("{fenced}|{inline}|{address}|@({word})")).expect("a valid pattern")
    });
    let words = TOKEN.captures_iter(body).filter_map(|found| found.get(1));
    words.map(|word| (word.as_str(), &body[word.start()..])).collect()
}

/// Of a script that puts spaces between its words.
const LETTER: &str = r"[\w--_\p{Han}\p{Hiragana}\p{Katakana}]";

/// What is joined to the end of a word, as `-end` is in `Front-end`.
static GOES_ON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("^(?:[-/._]?{LETTER}+)+")).expect("a valid pattern"));

fn whole_word<'a>(word: &str, text: &'a str) -> &'a str {
    &text[..word.len() + GOES_ON.find(&text[word.len()..]).map_or(0, |more| more.len())]
}

/// The name as `text` spells it, if that starts with all of it and no further letter follows.
fn written_at_start<'a>(name: &str, text: &'a str) -> Option<&'a str> {
    let ends = text.char_indices().map(|(place, it)| place + it.len_utf8());
    let mut starts = ends.take(2 * limits::DISPLAY_NAME_CHARS).map(|end| text.split_at(end));
    starts
        .find(|(start, after)| !GOES_ON.is_match(after) && is_same_name(start, name))
        .map(|it| it.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_and_addresses_mention_nobody() {
        let body = "@Ana, (@Bia) ana@example.org https://x.example/@c `@d` ``a ` @e``\n```py\n@f\n```\n问@小明好 @Zé\n~~~\n@g";
        let words = Vec::from_iter(mentions_in(body).into_iter().map(|(word, _)| word));
        assert_eq!(words, ["Ana", "Bia", "小", "Zé"]);
        let words =
            Vec::from_iter(mentions_in("@A/@B _@C_ Done.@D").into_iter().map(|(word, _)| word));
        assert_eq!(words, ["A", "B", "C", "D"]);
        assert_eq!(whole_word("Front", "Front-end, please"), "Front-end");
    }

    #[test]
    fn a_name_ends_where_its_word_does() {
        let written = |name, text| written_at_start(name, text);
        assert_eq!(written("Ana Maria", "ana maria's plan"), Some("ana maria"));
        assert_eq!(written("Ana", "Ana. Then"), Some("Ana"));
        assert_eq!(written("小明", "小明你好"), Some("小明"));
        assert_eq!(
            [written("Ana", "Anabel"), written("Ana", "Ana-2"), written("types", "types/node")],
            [None; 3]
        );
    }
}
