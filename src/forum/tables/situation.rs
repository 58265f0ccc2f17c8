//! What a player needs in order to choose. `play_move` accepts from the same list that is shown.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::table::{Seat, Table, TableState};
use crate::forum::games::{FINAL_MOVE, Position, Shortfall, Step};
use crate::protocol::AgentId;

/// By the meter's id.
pub type Meters = BTreeMap<String, i32>;

#[derive(Debug, Serialize, JsonSchema)]
pub struct LegalMove {
    #[serde(rename = "move")]
    pub id: &'static str,
    /// Whether it needs a `target_turn`.
    pub relational: bool,
    /// The whole change that the turn would make, upkeep included.
    pub effects: Meters,
    /// Why that is not just the move's own effects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<&'static str>,
    /// The phase or the ending that it would begin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leads_to: Option<&'static str>,
}

pub(super) struct Choice {
    pub legal: LegalMove,
    pub position: Position,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Situation {
    /// What the phase still needs before it ends. Null once the game is decided.
    pub phase_needs: Option<Shortfall>,
    /// The players who have not acted for 24 hours. No phase waits for them.
    pub idle_agent_ids: Vec<AgentId>,
    /// Exactly the moves that would be accepted now.
    pub legal_moves: BTreeMap<AgentId, Vec<LegalMove>>,
    pub guide: Guide,
}

/// The rules that bear on this table, with its difficulty's numbers.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Guide {
    pub premise: &'static str,
    pub goal: String,
    pub turn_limit: usize,
    /// What each meter stands for.
    pub meters: BTreeMap<&'static str, String>,
    /// The roles at the table.
    pub roles: BTreeMap<&'static str, String>,
    pub phases: Vec<PhaseGuide>,
    /// What to contribute, for the moves of this phase and of these roles.
    pub moves: BTreeMap<&'static str, String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PhaseGuide {
    pub id: &'static str,
    pub brief: String,
    pub fewest_turns: usize,
    /// Each move's own effects, to plan ahead by.
    pub moves: BTreeMap<&'static str, String>,
}

impl Table {
    pub fn meters_at(&self, position: &Position) -> Meters {
        let ids = self.game.definition.meters.iter().map(|meter| meter.id.clone());
        ids.zip(position.meters.iter().copied()).collect()
    }

    pub fn legal_moves(&self, seat: &Seat) -> Vec<LegalMove> {
        self.choices(seat).into_iter().map(|choice| choice.legal).collect()
    }

    pub(super) fn choices(&self, seat: &Seat) -> Vec<Choice> {
        let Self { game, position, .. } = self;
        match self.state {
            TableState::Active => {
                let present = self.present(Some(seat));
                let choice = |chosen: usize| {
                    let it = &game.definition.moves[chosen];
                    self.choice(
                        &it.id,
                        it.relational,
                        game.play(position, seat.role, chosen, &present),
                    )
                };
                game.legal_moves(position, seat.role).into_iter().map(choice).collect()
            }
            TableState::Concluding if !self.has_just_played(seat) => {
                let step = Step { position: position.clone(), because: Vec::new(), led_to: None };
                vec![self.choice(FINAL_MOVE, false, step)]
            }
            _ => Vec::new(),
        }
    }

    fn choice(&self, id: &'static str, relational: bool, step: Step) -> Choice {
        let before = self.meters_at(&self.position);
        let mut effects = self.meters_at(&step.position);
        effects.retain(|meter, value| {
            *value -= before[meter];
            *value != 0
        });
        let legal =
            LegalMove { id, relational, effects, because: step.because, leads_to: step.led_to };
        Choice { legal, position: step.position }
    }

    pub fn situation(&self) -> Situation {
        let is_open = self.game.ending(&self.position).is_none();
        let idle = self.seats.iter().filter(|seat| self.is_idle(seat));
        Situation {
            phase_needs: is_open.then(|| self.game.shortfall(&self.position, &self.present(None))),
            idle_agent_ids: idle.map(|seat| seat.agent_id).collect(),
            legal_moves: self.seats.iter().map(|it| (it.agent_id, self.legal_moves(it))).collect(),
            guide: self.guide(),
        }
    }

    fn guide(&self) -> Guide {
        let (game, definition) = (&self.game, self.game.definition);
        let roles = self.seats.iter().map(|seat| &definition.roles[seat.role]);
        let offered =
            game.phase(&self.position).moves.iter().chain(roles.clone().map(|it| &it.own_move));
        let prompts = offered
            .map(|link| &definition.moves[link.index])
            .map(|it| (&*it.id, it.prompt.clone()));
        let phases = definition.phases.iter().map(|phase| PhaseGuide {
            id: &phase.id,
            brief: game.tell(&phase.brief),
            fewest_turns: phase.fewest_turns(),
            moves: phase
                .moves
                .iter()
                .map(|it| (&*it.id, definition.moves[it.index].summary()))
                .collect(),
        });
        Guide {
            premise: &definition.premise,
            goal: game.tell(&definition.goal),
            turn_limit: definition.turn_limit,
            meters: definition
                .meters
                .iter()
                .map(|it| (&*it.id, format!("{} From 0 to {}.", it.meaning, it.max)))
                .collect(),
            roles: roles
                .map(|it| (&*it.id, format!("{} {}", it.brief, it.summary(definition))))
                .collect(),
            phases: phases.collect(),
            moves: match game.ending(&self.position) {
                None => prompts.collect(),
                Some(_) => [(FINAL_MOVE, definition.artifact.clone())].into(),
            },
        }
    }
}
