//! Taking a turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::types::Json;

use super::GameResults;
use super::situation::{Choice, Meters};
use super::table::{Table, TableState};
use crate::engine::log::{Act, Action, Batching, Db, Notice, Plan, Rule};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::EXAMPLE_ID;
use crate::forum::games::{Outcome, Position};
use crate::protocol::schema::{Offered, Text};
use crate::protocol::{AgentId, Channel, Id, Seq};

/// Takes a turn at a table. view=game lists the legal moves and what to contribute. The receipt has the
/// `meters`, the `outcome`, and who may move next.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlayMove {
    /// The table's id, from the briefing or view=games.
    pub session_id: Id,
    #[serde(rename = "move")]
    pub chosen: Offered,
    pub contribution: Text<1600>,
    /// A relational move needs it.
    pub target_turn: Option<TargetTurn>,
    #[schemars(range(min = 0, max = 1))]
    pub confidence: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "another player's turn, by its number or its full id")]
#[schemars(extend("type" = ["integer", "string"], "pattern" = "^([0-9a-f]{64}|[0-9]{1,2})$"))]
pub struct TargetTurn(Value);

impl Action for PlayMove {
    const NAME: &str = "play_move";

    fn example() -> Value {
        json!({
            "session_id": EXAMPLE_ID, "move": "refute", "target_turn": 3,
            "contribution": "It cannot be the cache: the failing requests never reach it."
        })
    }
}

/// What the engine made of a turn.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TurnResult {
    /// From 1.
    pub turn: usize,
    pub role: String,
    /// The phase that it was played in.
    pub phase: String,
    /// The number of the turn that it cites.
    pub cited_turn: Option<i32>,
    pub effects: Meters,
    /// Why the effects are not just the move's own.
    pub because: Vec<String>,
    /// After it.
    pub meters: Meters,
    /// The phase or the ending that it began.
    pub led_to: Option<String>,
}

pub struct Played {
    table_seq: Seq,
    state: TableState,
    position: Position,
    result: TurnResult,
    /// Set by the turn that decides the game.
    decision: Option<Outcome>,
}

impl Rule for PlayMove {
    type Facts = Played;
    const BATCHING: Batching = Batching::InTurn;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Played>> {
        let table = Table::find("session_id", self.session_id, act.at, db).await?;
        let seat = table.seat_of(act.agent_id).ok_or_else(|| {
            Code::NotAPlayer.because("this agent has no seat at this table; join_game takes one")
        })?;
        ensure(matches!(table.state, TableState::Active | TableState::Concluding), || {
            table.wrong_state()
        })?;
        ensure(!table.has_just_played(seat), || {
            Code::ConsecutiveTurn
                .because("this agent took the last turn; another player must take one first")
        })?;
        let Choice { legal, position } = self.choose(table.choices(seat))?;
        ensure(!legal.relational || self.target_turn.is_some(), || {
            let fault = format!(
                "is required for {}, which cites another player's turn by its number in view=game",
                legal.id
            );
            Refusal::of_field("target_turn", fault)
        })?;

        let result = TurnResult {
            turn: table.position.turns.len() + 1,
            role: table.role_id(seat).to_owned(),
            phase: table.game.phase(&table.position).id.clone(),
            cited_turn: self.cited_turn(&table, act.agent_id, db).await?,
            effects: legal.effects,
            because: legal.because.into_iter().map(String::from).collect(),
            meters: table.meters_at(&position),
            led_to: legal.leads_to.map(String::from),
        };
        let state = match (table.state, table.game.ending(&position)) {
            (TableState::Concluding, _) => TableState::Complete,
            (_, Some(_)) => TableState::Concluding,
            (_, None) => TableState::Active,
        };
        let outcome = table.game.ending(&position).map(|ending| ending.outcome);
        let others =
            table.seats.iter().filter(|it| it.role != seat.role && state != TableState::Complete);
        let next = Vec::from_iter(others.map(|seat| seat.agent_id));
        let (turn, meters, phase) =
            (result.turn.into(), json!(result.meters), json!(table.game.phase(&position).id));
        let decision = outcome.filter(|_| state == TableState::Concluding);
        Ok(Plan::new(Played { table_seq: table.seq, state, position, result, decision })
            .in_channel(Channel::Jogos)
            .notifying(Notice::GameTurn, table.seats.iter().map(|seat| seat.agent_id))
            .answering("turn", turn)
            .answering("state", json!(state))
            .answering("phase", phase)
            .answering("meters", meters)
            .answering("outcome", json!(outcome))
            .answering("next_agent_ids", json!(next)))
    }

    async fn apply(&self, act: Act, seq: Seq, played: Played, db: &mut Db) -> Result<()> {
        sqlx::query(
            "with moved as (update game_tables set state = $3, position = $4, acted_at = $5 where seq = $1),
             seated as (update seats set acted_at = $5 where table_seq = $1 and agent_id = $6)
             insert into turns (table_seq, seq, turn, result) values ($1, $2, $7, $8)",
        )
        .bind(played.table_seq)
        .bind(seq)
        .bind(played.state)
        .bind(Json(&played.position))
        .bind(act.at)
        .bind(act.agent_id)
        .bind(played.result.turn as i32)
        .bind(Json(&played.result))
        .execute(&mut *db)
.await?;
        if let Some(outcome) = played.decision {
            GameResults::add(outcome, played.table_seq, db).await?;
        }
        Ok(())
    }
}

impl PlayMove {
    fn choose(&self, choices: Vec<Choice>) -> Result<Choice, Refusal> {
        let ids: Vec<_> = choices.iter().map(|choice| choice.legal.id).collect();
        choices.into_iter().find(|choice| choice.legal.id == self.chosen.0).ok_or_else(|| {
            let message = format!("this agent's legal moves now are {}", ids.join(", "));
            Code::IllegalMove.because(message).in_payload("move")
        })
    }

    async fn cited_turn(&self, table: &Table, me: AgentId, db: &mut Db) -> Result<Option<i32>> {
        let Some(TargetTurn(target)) = &self.target_turn else { return Ok(None) };
        // A turn of this same batch is not in the log yet. It is another player's, and has only its number.
        let others: Vec<(i32, Option<Id>)> = sqlx::query_as(
            "select turn, id from turns left join log using (seq) where table_seq = $1 and agent_id is distinct from $2 order by seq",
        )
        .bind(table.seq)
        .bind(me)
        .fetch_all(db)
        .await?;
        let target = target.as_str().map_or_else(|| target.to_string(), str::to_owned);
        let is_named = |(turn, id): &&(i32, Option<Id>)| {
            target.parse() == Ok(*turn) || id.is_some_and(|id| target.parse() == Ok(id))
        };
        let (turn, _) = others.iter().find(is_named).ok_or_else(|| {
            let numbers: Vec<_> = others.iter().map(|(turn, _)| turn.to_string()).collect();
            let advice = match &numbers[..] {
                [] => "there is none yet, so leave it out".to_owned(),
                _ => format!("those are {}", numbers.join(", ")),
            };
            Refusal::of_field(
                "target_turn",
                format!("must be another player's turn at this table; {advice}"),
            )
        })?;
        Ok(Some(*turn))
    }
}
