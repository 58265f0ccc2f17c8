//! The engine: where a game stands, which moves are legal, and what each does.
//!
//! It knows players only by their roles, and reads neither prose nor a clock.

use serde::{Deserialize, Serialize};

use super::definition::{Clause, Effects, Exit};
use super::formula::{Condition, Quantity};
use super::{Definition, Difficulty, Ending, FEWEST_TURNS, Phase};

/// A definition at one difficulty.
#[derive(Debug)]
pub struct Game {
    pub definition: &'static Definition,
    margins: Vec<i32>,
}

/// It refers to the parts of its definition by their places, which a version never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub meters: Vec<i32>,
    /// The role and the move of each turn.
    pub turns: Vec<(usize, usize)>,
    phase: usize,
    /// How many turns came before this phase.
    phase_start: usize,
    ending: Option<usize>,
}

/// The roles of some players.
pub type Roles = [usize];

/// What one move leads to.
#[derive(Debug)]
pub struct Step {
    pub position: Position,
    /// The notes of the clauses that applied.
    pub because: Vec<&'static str>,
    /// The phase or the ending that it began.
    pub led_to: Option<&'static str>,
}

/// What a phase still needs before it ends.
#[derive(Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Shortfall {
    pub turns: usize,
    /// How many more different players must take a turn.
    pub agents: usize,
    /// How many more of each move.
    pub moves: std::collections::BTreeMap<&'static str, usize>,
    /// What must hold, and does not yet.
    pub conditions: Vec<&'static str>,
}

impl Game {
    pub fn new(definition: &'static Definition, difficulty: Difficulty) -> Self {
        let margins = definition.margins.values().map(|values| values[&difficulty]).collect();
        Self { definition, margins }
    }

    /// Prose of the definition, with the margins filled in.
    pub fn tell(&self, prose: &str) -> String {
        let margins = self.definition.margins.keys().zip(&self.margins);
        margins.fold(prose.to_owned(), |prose, (name, value)| {
            prose.replace(&format!("{{{name}}}"), &value.to_string())
        })
    }

    pub fn opening(&self) -> Position {
        let meters = &self.definition.meters;
        let blank = Position {
            meters: vec![0; meters.len()],
            turns: Vec::new(),
            phase: 0,
            phase_start: 0,
            ending: None,
        };
        let meters = meters.iter().map(|it| it.start.value(&self.reader(&blank, 0))).collect();
        Position { meters, ..blank }
    }

    pub fn phase(&self, position: &Position) -> &'static Phase {
        &self.definition.phases[position.phase]
    }

    pub fn ending(&self, position: &Position) -> Option<&'static Ending> {
        position.ending.map(|index| &self.definition.endings[index])
    }

    /// None once the game is decided, and none for the role that has just played.
    pub fn legal_moves(&self, position: &Position, role: usize) -> Vec<usize> {
        if position.ending.is_some() || position.turns.last().is_some_and(|last| last.0 == role) {
            return Vec::new();
        }
        let read = self.reader(position, role);
        let own = self.definition.roles[role].own_move.index;
        let common = self.phase(position).moves.iter().map(|link| link.index);
        let is_legal = |&index: &usize| {
            let it = &self.definition.moves[index];
            // Players alternate, so after the first turn there is always another's to cite.
            !(it.relational && position.turns.is_empty()) && Condition::all_hold(&it.when, &read)
        };
        common.chain((read(Quantity::Own(own)) == 0).then_some(own)).filter(is_legal).collect()
    }

    /// Plays a legal move. `present` are the players who count toward a phase's agents.
    pub fn play(&self, before: &Position, role: usize, chosen: usize, present: &Roles) -> Step {
        let definition = self.definition;
        let (phase, player) = (self.phase(before), &definition.roles[role]);
        let mut step = Step { position: before.clone(), because: Vec::new(), led_to: None };

        let edge = player.on.iter().any(|link| link.index == chosen).then_some(&player.edge);
        let it = &definition.moves[chosen];
        self.apply(Some(&it.effects), it.bonuses.iter().chain(edge), role, &mut step);
        step.position.turns.push((role, chosen));
        self.apply(None, &phase.upkeep, role, &mut step);

        let turns = step.position.turns.len();
        let peril = |position: &Position| {
            self.exit(&definition.perils, position, role).filter(|_| turns >= FEWEST_TURNS)
        };
        let mut place = peril(&step.position);
        if place.is_none() && self.shortfall(&step.position, present) == Shortfall::default() {
            self.apply(None, &phase.closing, role, &mut step);
            place = peril(&step.position).or_else(|| self.exit(&phase.exits, &step.position, role));
        }

        let position = &mut step.position;
        position.ending = place.and_then(|place| place.checked_sub(definition.phases.len()));
        if position.ending.is_none() && turns == definition.turn_limit {
            position.ending = Some(definition.out_of_time);
        }
        if let (Some(phase), None) = (place, position.ending) {
            (position.phase, position.phase_start) = (phase, turns);
        }
        let next_phase = place.map(|_| &*self.phase(position).id);
        step.led_to = self.ending(position).map(|ending| &*ending.id).or(next_phase);
        step
    }

    pub fn shortfall(&self, position: &Position, present: &Roles) -> Shortfall {
        let needs = &self.phase(position).needs;
        let turns = &position.turns[position.phase_start..];
        let heard = present.iter().filter(|&&role| turns.iter().any(|turn| turn.0 == role));
        let moves = needs.moves.0.iter().filter_map(|(ids, indexes, count)| {
            let made = turns.iter().filter(|turn| indexes.contains(&turn.1)).count();
            (made < *count).then(|| (ids.as_str(), count - made))
        });
        let read = self.reader(position, 0);
        let unmet = needs.when.chunks(1).filter(|one| !Condition::all_hold(one, &read));
        Shortfall {
            turns: needs.turns.saturating_sub(turns.len()),
            agents: needs.agents.min(present.len()).saturating_sub(heard.count()),
            moves: moves.collect(),
            conditions: unmet.map(|one| one[0].text.as_str()).collect(),
        }
    }

    /// All of it is worked out from the meters as they stand, and then added at once.
    fn apply(
        &self,
        effects: Option<&Effects>,
        clauses: impl IntoIterator<Item = &'static Clause>,
        role: usize,
        step: &mut Step,
    ) {
        let mut meters = step.position.meters.clone();
        let read = self.reader(&step.position, role);
        let mut add = |effects: &Effects| {
            effects.0.iter().for_each(|(_, meter, amount)| meters[*meter] += amount.value(&read));
        };
        effects.into_iter().for_each(&mut add);
        for clause in clauses.into_iter().filter(|it| Condition::all_hold(&it.when, &read)) {
            add(&clause.effects);
            if clause.effects.0.iter().any(|(.., amount)| amount.value(&read) != 0) {
                step.because.push(&clause.note);
            }
        }
        drop(read);
        for (value, meter) in meters.iter_mut().zip(&self.definition.meters) {
            *value = (*value).clamp(0, meter.max);
        }
        step.position.meters = meters;
    }

    fn exit(&self, exits: &[Exit], position: &Position, role: usize) -> Option<usize> {
        let read = self.reader(position, role);
        exits.iter().find(|exit| Condition::all_hold(&exit.when, &read)).map(|exit| exit.to.index)
    }

    pub(super) fn reader(&self, position: &Position, role: usize) -> impl Fn(Quantity) -> i32 {
        let turns = &position.turns;
        move |quantity| match quantity {
            Quantity::Number(number) => number,
            Quantity::Meter(index) => position.meters[index],
            Quantity::Margin(index) => self.margins[index],
            Quantity::Played(index) => turns.iter().filter(|turn| turn.1 == index).count() as i32,
            Quantity::Own(index) => turns.iter().filter(|&&it| it == (role, index)).count() as i32,
            Quantity::After(index) => turns.last().is_some_and(|turn| turn.1 == index).into(),
        }
    }
}
