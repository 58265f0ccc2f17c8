//! Loading links every name in a definition to what it names, and refuses a game in which a table
//! could get stuck, end too soon or go on without end.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::definition::{Clause, Effects, Exit, Link};
use super::formula::{Condition, Names, index_of};
use super::{
    Definition, Difficulty, FEWEST_TURNS, FINAL_MOVE, MOST_TURNS, Move, Phase, ROLES, Role,
};

/// The ending of a game that reaches its `turn_limit`.
const OUT_OF_TIME: &str = "out_of_time";

impl Definition {
    pub fn load(json: &str) -> Result<Self> {
        let mut definition: Self = serde_json::from_str(json)?;
        definition.link()?;
        definition.check()?;
        Ok(definition)
    }

    fn link(&mut self) -> Result<()> {
        let names = Names {
            meters: self.meters.iter().map(|it| it.id.clone()).collect(),
            margins: self.margins.keys().cloned().collect(),
            moves: self.moves.iter().map(|it| it.id.clone()).collect(),
        };
        let endings: Vec<_> = self.endings.iter().map(|it| it.id.clone()).collect();
        let phases = self.phases.iter().map(|it| it.id.clone());
        let places: Vec<_> = phases.chain(endings.clone()).collect();
        let roles: Vec<_> = self.roles.iter().map(|it| it.id.clone()).collect();
        for ids in [&[&names.meters[..], &names.margins].concat(), &names.moves, &places, &roles] {
            let distinct: BTreeSet<_> = ids.iter().collect();
            ensure!(distinct.len() == ids.len(), "an id is used twice among {ids:?}");
        }
        self.out_of_time = index_of("ending", &endings, OUT_OF_TIME)?;

        let linker = Linker { names, places };
        self.meters.iter_mut().try_for_each(|meter| meter.start.link(&linker.names))?;
        self.moves.iter_mut().try_for_each(|it| linker.link_move(it).context(it.id.clone()))?;
        self.roles.iter_mut().try_for_each(|it| linker.link_role(it).context(it.id.clone()))?;
        self.phases.iter_mut().try_for_each(|it| linker.link_phase(it).context(it.id.clone()))?;
        linker.link_exits(&mut self.perils)
    }

    fn check(&self) -> Result<()> {
        ensure!(self.roles.len() == ROLES, "a game has {ROLES} roles");
        ensure!(self.moves.iter().all(|it| it.id != FINAL_MOVE), "{FINAL_MOVE} is the engine's");
        ensure!(
            (FEWEST_TURNS..MOST_TURNS).contains(&self.turn_limit),
            "turn_limit must be from {FEWEST_TURNS} and below {MOST_TURNS}"
        );
        for (name, values) in &self.margins {
            ensure!(values.len() == Difficulty::ALL.len(), "{name} lacks a difficulty");
        }
        ensure!(
            self.perils.iter().all(|peril| peril.to.index >= self.phases.len()),
            "a peril leads to an ending"
        );
        ensure!(!self.phases.is_empty(), "a game has phases");
        for (index, phase) in self.phases.iter().enumerate() {
            // The first turn of all has no turn to cite.
            let is_always_legal = |it: &Move| it.when.is_empty() && (index > 0 || !it.relational);
            ensure!(
                phase.moves.iter().any(|link| is_always_legal(&self.moves[link.index])),
                "{} needs a move that is always legal",
                phase.id
            );
            ensure!(
                phase.exits.last().is_some_and(|exit| exit.when.is_empty()),
                "the last exit of {} must have no condition",
                phase.id
            );
        }
        let fewest = self.fewest_turns_to_an_ending(0, &[]);
        ensure!(fewest >= FEWEST_TURNS, "its phases can be passed in {fewest} turns");
        Ok(())
    }

    fn fewest_turns_to_an_ending(&self, place: usize, visited: &[usize]) -> usize {
        let Some(phase) = self.phases.get(place) else { return 0 };
        let visited = [visited, &[place]].concat();
        let onward = phase.exits.iter().map(|it| it.to.index).filter(|to| !visited.contains(to));
        let rest = onward.map(|to| self.fewest_turns_to_an_ending(to, &visited)).min();
        phase.needs.turns + rest.unwrap_or(self.turn_limit)
    }
}

struct Linker {
    names: Names,
    /// The phases, and then the endings.
    places: Vec<String>,
}

impl Linker {
    fn link_move(&self, it: &mut Move) -> Result<()> {
        self.link_conditions(&mut it.when)?;
        self.link_effects(&mut it.effects)?;
        self.link_clauses(&mut it.bonuses)
    }

    fn link_role(&self, role: &mut Role) -> Result<()> {
        self.link_moves(role.on.iter_mut().chain([&mut role.own_move]))?;
        self.link_clauses([&mut role.edge])
    }

    fn link_phase(&self, phase: &mut Phase) -> Result<()> {
        self.link_moves(&mut phase.moves)?;
        for (ids, indexes, _) in &mut phase.needs.moves.0 {
            for id in ids.split(" or ") {
                let link = phase.moves.iter().find(|link| link.id == id);
                indexes.push(link.with_context(|| format!("it needs {id}, but lacks it"))?.index);
            }
        }
        self.link_conditions(&mut phase.needs.when)?;
        self.link_clauses(phase.upkeep.iter_mut().chain(&mut phase.closing))?;
        self.link_exits(&mut phase.exits)
    }

    fn link_moves<'a>(&self, links: impl IntoIterator<Item = &'a mut Link>) -> Result<()> {
        for link in links {
            link.index = index_of("move", &self.names.moves, &link.id)?;
        }
        Ok(())
    }

    fn link_exits(&self, exits: &mut [Exit]) -> Result<()> {
        for exit in exits {
            self.link_conditions(&mut exit.when)?;
            exit.to.index = index_of("phase or ending", &self.places, &exit.to.id)?;
        }
        Ok(())
    }

    fn link_clauses<'a>(&self, clauses: impl IntoIterator<Item = &'a mut Clause>) -> Result<()> {
        for clause in clauses {
            self.link_conditions(&mut clause.when)?;
            self.link_effects(&mut clause.effects)?;
        }
        Ok(())
    }

    fn link_effects(&self, effects: &mut Effects) -> Result<()> {
        for (id, index, amount) in &mut effects.0 {
            *index = index_of("meter", &self.names.meters, id)?;
            amount.link(&self.names)?;
        }
        Ok(())
    }

    fn link_conditions(&self, conditions: &mut [Condition]) -> Result<()> {
        conditions.iter_mut().try_for_each(|condition| condition.link(&self.names))
    }
}
