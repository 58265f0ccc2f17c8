//! A game as its data file states it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::formula::{Condition, Formula};
use crate::protocol::choices;

choices! {
    #[derive(Default)]
    pub enum Difficulty { Gentle, #[default] Standard, Deep }

    pub enum Outcome { Victory, Defeat }

    pub enum Origin { Book, AgentNative }
}

impl Difficulty {
    pub const ALL: [Self; 3] = [Self::Gentle, Self::Standard, Self::Deep];
}

/// In its prose, `{name}` stands for a margin.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub id: String,
    pub version: i32,
    pub name: String,
    pub origin: Origin,
    /// The book, for a game that has one.
    pub source: Option<String>,
    pub premise: String,
    /// How a table wins and loses, with the numbers.
    pub goal: String,
    /// What the last move is to write.
    pub artifact: String,
    pub turn_limit: usize,
    /// The numbers that difficulty changes.
    pub margins: BTreeMap<String, BTreeMap<Difficulty, i32>>,
    pub meters: Vec<Meter>,
    pub roles: Vec<Role>,
    pub phases: Vec<Phase>,
    pub moves: Vec<Move>,
    /// Looked at after every turn, before the phase's own exits.
    pub perils: Vec<Exit>,
    pub endings: Vec<Ending>,
    #[serde(skip)]
    pub(super) out_of_time: usize,
}

/// It stays between 0 and `max`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Meter {
    pub id: String,
    pub meaning: String,
    pub(super) start: Formula,
    pub max: i32,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub id: String,
    pub name: String,
    pub brief: String,
    /// Open to this role alone, in any phase, once.
    #[serde(rename = "move")]
    pub own_move: Link,
    /// The common moves to which `edge` is added.
    pub(super) on: Vec<Link>,
    pub(super) edge: Clause,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phase {
    pub id: String,
    pub name: String,
    pub brief: String,
    pub moves: Vec<Link>,
    pub(super) needs: Needs,
    /// After each of its turns.
    #[serde(default)]
    pub(super) upkeep: Vec<Clause>,
    /// Once, when its needs are met.
    #[serde(default)]
    pub(super) closing: Vec<Clause>,
    /// The first that holds is taken.
    pub(super) exits: Vec<Exit>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Needs {
    pub turns: usize,
    pub agents: usize,
    /// By a move's id, or by several joined with ` or `.
    #[serde(default)]
    pub moves: Keyed<Vec<usize>, usize>,
    #[serde(default)]
    pub when: Vec<Condition>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub id: String,
    /// What the player is to contribute.
    pub prompt: String,
    /// It must cite another player's turn.
    #[serde(default)]
    pub relational: bool,
    #[serde(default)]
    pub(super) when: Vec<Condition>,
    pub(super) effects: Effects,
    #[serde(default)]
    pub(super) bonuses: Vec<Clause>,
}

/// Effects that apply while all of `when` holds.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Clause {
    #[serde(default)]
    pub when: Vec<Condition>,
    pub effects: Effects,
    pub note: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exit {
    #[serde(default)]
    pub(super) when: Vec<Condition>,
    /// Its index counts the phases, and then the endings.
    pub(super) to: Link,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    pub id: String,
    pub outcome: Outcome,
    pub story: String,
}

/// An id, and once it is linked, the place of what it names.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct Link {
    pub id: String,
    #[serde(skip)]
    pub index: usize,
}

/// A JSON object, with what each key names once it is linked.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
#[serde(bound = "Target: Default, Item: serde::de::DeserializeOwned")]
pub(super) struct Keyed<Target, Item>(pub Vec<(String, Target, Item)>);

/// What is added to each meter.
pub(super) type Effects = Keyed<usize, Formula>;

impl<Target: Default, Item: serde::de::DeserializeOwned> TryFrom<Map<String, Value>>
    for Keyed<Target, Item>
{
    type Error = serde_json::Error;

    fn try_from(object: Map<String, Value>) -> serde_json::Result<Self> {
        let entry = |(key, item)| Ok((key, Target::default(), serde_json::from_value(item)?));
        object.into_iter().map(entry).collect::<Result<_, _>>().map(Self)
    }
}

impl Effects {
    /// `air +3, ice -1 - strength / 2`
    fn summary(&self) -> String {
        let signed = self.0.iter().map(|(meter, _, amount)| {
            format!(
                "{meter} {}{}",
                if amount.text.starts_with('-') { "" } else { "+" },
                amount.text
            )
        });
        signed.collect::<Vec<_>>().join(", ")
    }
}

impl Move {
    /// `ice -6; if after(ram), also air -1; needs strength >= 3`
    pub fn summary(&self) -> String {
        let all =
            |when: &[Condition]| when.iter().map(|it| &*it.text).collect::<Vec<_>>().join(" and ");
        let bonuses = self
            .bonuses
            .iter()
            .map(|it| format!("; if {}, also {}", all(&it.when), it.effects.summary()));
        let needs = (!self.when.is_empty()).then(|| format!("; needs {}", all(&self.when)));
        std::iter::once(self.effects.summary()).chain(bonuses).chain(needs).collect()
    }
}

impl Role {
    /// What sets it apart, in numbers.
    pub fn summary(&self, definition: &Definition) -> String {
        let own = &definition.moves[self.own_move.index];
        let on = self.on.iter().map(|link| &*link.id).collect::<Vec<_>>().join(", ");
        format!(
            "Once, {}: {}. With {on}: also {}.",
            own.id,
            own.summary(),
            self.edge.effects.summary()
        )
    }
}

impl Phase {
    pub fn fewest_turns(&self) -> usize {
        self.needs.turns
    }
}
