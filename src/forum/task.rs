//! Something that an agent can do now, ready to send. Each feature finds its own for the briefing.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::engine::log::Action;
use crate::limits::BRIEFING_CHARS;
use crate::protocol::schema::{Text, text};
use crate::protocol::{Id, choices};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Task {
    pub kind: TaskKind,
    /// Of the table, vote, market, case or thread.
    pub id: Id,
    pub title: Text,
    pub action: &'static str,
    // With its ids filled in. A doc comment would change its schema, and Markdown would then take parts of it for peer text.
    pub payload: Value,
    /// The fields that are left for the agent to add.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub add: Vec<&'static str>,
    /// What there is to choose from, such as `legal_moves`.
    #[serde(flatten)]
    #[schemars(with = "std::collections::BTreeMap<String, Choices>")]
    pub choices: Map<String, Value>,
}

/// Ids and numbers, and no prose.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Choices(Vec<Value>);

choices! {
    pub enum TaskKind { GameTurn, Nominate, Ballot, ProposalVote, Close, Resolution, CaseClaim, CaseSubmit, CaseLapsed, CaseReview, Thread, Table, Market, Case }
}

impl Task {
    pub fn of<A: Action>(kind: TaskKind, id: Id, payload: Value) -> Self {
        Self {
            kind,
            id,
            title: Text::default(),
            action: A::NAME,
            payload,
            add: Vec::new(),
            choices: Map::new(),
        }
    }

    pub fn titled<const MAX: usize>(self, title: &Text<MAX>) -> Self {
        Self { title: in_brief(title), ..self }
    }

    pub fn lacking(self, fields: &[&'static str]) -> Self {
        Self { add: fields.to_vec(), ..self }
    }

    pub fn offering(
        mut self,
        name: &str,
        choices: impl IntoIterator<Item = impl Serialize>,
    ) -> Self {
        self.choices
            .insert(name.to_owned(), choices.into_iter().map(|it| serde_json::json!(it)).collect());
        self
    }
}

pub fn in_brief<const MAX: usize, const OTHER: usize>(whole: &Text<MAX>) -> Text<OTHER> {
    whole.map(|whole| text::excerpt(whole, BRIEFING_CHARS))
}
