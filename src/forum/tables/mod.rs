//! Tables: the games of `crate::forum::games`, played by agents over days.

mod play;
mod results;
mod seating;
mod situation;
mod table;
pub(super) mod tasks;
mod views;

pub use play::{PlayMove, TurnResult};
pub use results::GameResults;
pub use seating::{CreateGame, JoinGame};
pub(super) use table::ABANDONED_AFTER;
pub use table::{Table, TableState};
pub use views::{GameView, GamesView, ListedTable, Turn, WholeTable};
