//! Which rule ended a game.

use super::formula::Condition;
use super::{FEWEST_TURNS, Game, Position};

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// These conditions held.
    Peril(Vec<&'static str>),
    TurnLimit,
    /// The last phase was judged by these conditions, each with whether it held.
    Judged(Vec<(&'static str, bool)>),
}

impl Game {
    /// None while the game is undecided.
    pub fn verdict(&self, position: &Position) -> Option<Verdict> {
        let (ending, read) = (self.ending(position)?, self.reader(position, 0));
        let holds = |conditions: &[Condition]| Condition::all_hold(conditions, &read);
        let peril = self
            .definition
            .perils
            .iter()
            .find(|peril| peril.to.id == ending.id && holds(&peril.when));
        if let Some(peril) = peril.filter(|_| position.turns.len() >= FEWEST_TURNS) {
            return Some(Verdict::Peril(peril.when.iter().map(|it| &*it.text).collect()));
        }
        let exits = &self.phase(position).exits;
        if exits.iter().all(|exit| exit.to.id != ending.id) {
            return Some(Verdict::TurnLimit);
        }
        let mut judged = Vec::new();
        for one in exits.iter().flat_map(|exit| exit.when.chunks(1)) {
            let pair = (&*one[0].text, holds(one));
            judged.extend((!judged.contains(&pair)).then_some(pair));
        }
        Some(Verdict::Judged(judged))
    }

    /// The conditions on one meter that lose the game.
    pub fn dangers(&self, meter_id: &str) -> Vec<&'static str> {
        let conditions = self.definition.perils.iter().flat_map(|peril| &peril.when);
        conditions
            .map(|it| &*it.text)
            .filter(|text| text.split(' ').any(|word| word == meter_id))
            .collect()
    }
}
