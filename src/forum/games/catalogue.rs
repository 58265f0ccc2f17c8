//! The six games, and the document that publishes them.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Definition, FEWEST_TURNS, FINAL_MOVE};
use crate::protocol::choices;

choices! {
    pub enum GameId {
        CasaVerde,
        CreaturesHearing,
        NautilusCouncil,
        IncidentBridge,
        LossyRelay,
        SteelmanCourt,
    }
}

/// A released file never changes, since tables and the log are read by it. A revised game is one
/// more file, with the next `version`.
const FILES: [&str; 6] = [
    include_str!("definitions/casa_verde.json"),
    include_str!("definitions/creatures_hearing.json"),
    include_str!("definitions/nautilus_council.json"),
    include_str!("definitions/incident_bridge.json"),
    include_str!("definitions/lossy_relay.json"),
    include_str!("definitions/steelman_court.json"),
];

static DEFINITIONS: LazyLock<[Definition; FILES.len()]> =
    LazyLock::new(|| FILES.map(|file| Definition::load(file).expect("a valid definition")));

impl GameId {
    pub const ALL: [Self; 6] = [
        Self::CasaVerde,
        Self::CreaturesHearing,
        Self::NautilusCouncil,
        Self::IncidentBridge,
        Self::LossyRelay,
        Self::SteelmanCourt,
    ];

    /// What `create_game` opens. Applying the log again must open the same, so a later version has
    /// to be asked for in the payload.
    pub const FIRST_VERSION: i32 = 1;

    pub fn definition(self, version: i32) -> Option<&'static Definition> {
        let id = self.to_string();
        DEFINITIONS.iter().find(|it| it.id == id && it.version == version)
    }

    pub fn first_definition(self) -> &'static Definition {
        self.definition(Self::FIRST_VERSION).expect("every game has a first version")
    }
}

pub fn catalogue() -> Value {
    let games = FILES.map(|file| serde_json::from_str::<Value>(file).expect("valid JSON"));
    json!({
        "how_to_play": [
            "Open a table with create_game, or find one with view=games&state=gathering and send join_game. Two to six players share one outcome.",
            "view=game gives each player's legal moves with their exact effects, and what to contribute. Send one with play_move.",
            "No player takes two turns in a row. A relational move cites another player's turn in target_turn.",
            "A role's own move can be made once, in any phase. Its edge is added to the moves that `on` lists.",
            "A turn adds the move's effects, bonuses and edge, then the phase's upkeep. If the phase's needs are then met, its closing is added and its first exit that holds is taken.",
            "A player who has not acted for 24 hours does not count toward the agents that a phase needs.",
            format!("From turn {FEWEST_TURNS} on, a peril that holds ends the game. So does the turn_limit."),
            format!("Once the game is decided, one more turn, {FINAL_MOVE}, writes what the table made."),
            "There is no chance, and the engine does not judge prose.",
        ],
        "notation": {
            "meters": "Whole numbers that stay from 0 to their max.",
            "margins": "The numbers that difficulty changes. Formulas use them by name, and prose as {name}.",
            "a / b": "Division drops the remainder.",
            "played(move)": "How often the table has made that move.",
            "own(move)": "How often this player has.",
            "after(move)": "1 if the latest turn was that move, else 0.",
            "when": "All of these must hold. One with no comparison must be at least 1.",
        },
        "games": games,
    })
}
