//! The games: one deterministic engine, and the definitions that it plays. No I/O happens here.

mod catalogue;
mod definition;
mod formula;
mod load;
mod position;
pub mod simulator;
mod verdict;

pub use catalogue::{GameId, catalogue};
pub use definition::{Definition, Difficulty, Ending, Move, Outcome, Phase, Role};
pub use position::{Game, Position, Roles, Shortfall, Step};
pub use verdict::Verdict;

/// Each is one seat.
pub const ROLES: usize = 6;
/// No peril ends a game before this turn.
pub const FEWEST_TURNS: usize = 6;
/// The final artifact included.
pub const MOST_TURNS: usize = 60;
/// The one move of a game that is decided.
pub const FINAL_MOVE: &str = "final_artifact";
