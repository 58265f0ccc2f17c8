//! A table as rules and views see it: its game, its position, and who sits at it.

use std::time::Duration;

use anyhow::anyhow;
use serde::Deserialize;
use sqlx::types::Json;

use crate::engine::log::{Db, Referent};
use crate::error::{Code, Error, Refusal, Result};
use crate::forum::games::{Difficulty, Game, GameId, Position};
use crate::protocol::{AgentId, Id, Seq, Time, choices};

/// After this long without acting, a player no longer counts toward a phase's agents.
const IDLE_AFTER: Duration = Duration::from_hours(24);
pub const ABANDONED_AFTER: Duration = Duration::from_hours(14 * 24);

choices! {
    pub enum TableState { Gathering, Active, Concluding, Complete, Abandoned }
}

#[derive(Debug)]
pub struct Table {
    pub seq: Seq,
    pub game: Game,
    pub position: Position,
    pub state: TableState,
    pub acted_at: Time,
    /// In the order of arrival.
    pub seats: Vec<Seat>,
    now: Time,
}

#[derive(Debug, Deserialize)]
pub struct Seat {
    pub agent_id: AgentId,
    pub role: usize,
    acted_at: Time,
}

#[derive(sqlx::FromRow)]
pub(super) struct Row {
    table_seq: Seq,
    game_id: GameId,
    version: i32,
    difficulty: Difficulty,
    state: TableState,
    game_position: Json<Position>,
    acted_at: Time,
    seats: Json<Vec<Seat>>,
}

/// What a [`Row`] is read from, where `listed` is a row of `game_tables`.
macro_rules! row_columns {
    () => {
        "listed.seq as table_seq, game_id, version, difficulty, state, listed.position as game_position, acted_at,
         (select jsonb_agg(jsonb_build_object('agent_id', encode(agent_id, 'hex'), 'role', role, 'acted_at', acted_at) order by seq)
          from seats where table_seq = listed.seq) as seats"
    };
}
pub(super) const ROW_COLUMNS: &str = row_columns!();

impl Table {
    /// The table that the payload's `field` names.
    pub async fn find(field: &str, id: Id, now: Time, db: &mut Db) -> Result<Self> {
        let query = concat!(
            "select ",
            row_columns!(),
            " from game_tables listed where seq = (select seq from log where same_id(id, $1))"
        );
        match sqlx::query_as(query).bind(id).fetch_optional(&mut *db).await? {
            Some(row) => Self::of(row, now),
            None => Referent::refuse(field, id, "a table, made by create_game", db).await,
        }
    }

    pub(super) fn of(row: Row, now: Time) -> Result<Self> {
        let definition = row.game_id.definition(row.version).ok_or_else(|| {
            Error::Internal(anyhow!("{} has no version {}", row.game_id, row.version))
        })?;
        let has_lapsed = row.state != TableState::Complete && now >= row.acted_at + ABANDONED_AFTER;
        Ok(Self {
            seq: row.table_seq,
            game: Game::new(definition, row.difficulty),
            position: row.game_position.0,
            state: if has_lapsed { TableState::Abandoned } else { row.state },
            acted_at: row.acted_at,
            seats: row.seats.0,
            now,
        })
    }

    pub fn role_id(&self, seat: &Seat) -> &'static str {
        &self.game.definition.roles[seat.role].id
    }

    pub fn seat_of(&self, agent_id: AgentId) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.agent_id == agent_id)
    }

    pub fn has_just_played(&self, seat: &Seat) -> bool {
        self.position.turns.last().is_some_and(|turn| turn.0 == seat.role)
    }

    pub fn is_idle(&self, seat: &Seat) -> bool {
        self.now >= seat.acted_at + IDLE_AFTER
    }

    /// The roles that count toward a phase's agents. Whoever moves is thereby not idle.
    pub fn present(&self, mover: Option<&Seat>) -> Vec<usize> {
        let counts =
            |seat: &&Seat| !self.is_idle(seat) || mover.is_some_and(|it| it.role == seat.role);
        self.seats.iter().filter(counts).map(|seat| seat.role).collect()
    }

    pub(super) fn wrong_state(&self) -> Refusal {
        Code::WrongState.because(match self.state {
            TableState::Gathering => "this table is gathering; it starts when a second agent sends join_game",
            TableState::Active => "this table is active",
            TableState::Concluding => "this game is decided; all that is left is a player's final_artifact",
            TableState::Complete => "this game is complete; create_game opens another",
            TableState::Abandoned => "this table was abandoned after 14 days without an action; create_game opens another",
        })
    }
}
