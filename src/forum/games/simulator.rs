//! Seeded players, to measure a game's balance. All of them are always present.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

use super::{Game, Outcome, Position, Roles};

pub struct Simulator<'a> {
    game: &'a Game,
    roles: &'a Roles,
    chance: Xoshiro256PlusPlus,
}

impl<'a> Simulator<'a> {
    pub fn new(game: &'a Game, roles: &'a Roles, seed: u64) -> Self {
        Self { game, roles, chance: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    pub fn is_won(&self, position: &Position) -> bool {
        self.game.ending(position).is_some_and(|ending| ending.outcome == Outcome::Victory)
    }

    /// To the end: any player but the last takes the turn, and makes any of its legal moves.
    pub fn play_at_random(&mut self, from: &Position) -> Position {
        self.play_by(from, |legal, chance| legal.choose(chance).copied())
    }

    /// To the end, with this move wherever it is legal, and elsewhere the first that is.
    pub fn play_repeating(&mut self, from: &Position, favourite: usize) -> Position {
        self.play_by(from, |legal, _| {
            legal.iter().find(|&&it| it == favourite).or(legal.first()).copied()
        })
    }

    /// To the end. Before each turn it imagines some futures, and it follows the first that wins.
    pub fn play_planning(&mut self, from: &Position, futures: usize) -> Position {
        let mut position = from.clone();
        loop {
            let mut future = self.play_at_random(&position);
            for _ in 1..futures {
                if !self.is_won(&future) {
                    future = self.play_at_random(&position);
                }
            }
            match future.turns.get(position.turns.len()) {
                Some(&(role, chosen)) if !self.is_won(&future) => {
                    position = self.game.play(&position, role, chosen, self.roles).position;
                }
                _ => return future,
            }
        }
    }

    fn play_by(
        &mut self,
        from: &Position,
        choose: impl Fn(&[usize], &mut Xoshiro256PlusPlus) -> Option<usize>,
    ) -> Position {
        let mut position = from.clone();
        while self.game.ending(&position).is_none() {
            let last = position.turns.last().map(|turn| turn.0);
            let waiting: Vec<_> = self.roles.iter().filter(|&&role| Some(role) != last).collect();
            let role = **waiting.choose(&mut self.chance).expect("a table has two players");
            let chosen = choose(&self.game.legal_moves(&position, role), &mut self.chance);
            let chosen = chosen.expect("every phase has a move that is always legal");
            position = self.game.play(&position, role, chosen, self.roles).position;
        }
        position
    }
}
