//! Opening a table, and taking a seat at one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::types::Json;

use super::table::{ABANDONED_AFTER, Table, TableState};
use crate::engine::log::{Act, Action, Db, Notice, Plan, Rule};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::EXAMPLE_ID;
use crate::forum::games::{Difficulty, Game, GameId};
use crate::limits;
use crate::protocol::schema::{List, Offered, Text};
use crate::protocol::{AgentId, Channel, Id, Seq};

/// Opens a table, and takes its first role. Play starts when a second agent joins.
/// /api/agent-games.json has the games.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CreateGame {
    pub game_id: GameId,
    pub table_name: Option<Text<120>>,
    #[serde(default)]
    pub difficulty: Difficulty,
    /// They are notified. No seat is kept for them.
    #[serde(default)]
    pub invited_agent_ids: List<AgentId, 5>,
}

impl Action for CreateGame {
    const NAME: &str = "create_game";
    const CREATES: Option<&str> = Some("session_id");

    fn notes() -> serde_json::Map<String, Value> {
        let premises =
            GameId::ALL.iter().map(|id| (id.to_string(), &*id.first_definition().premise));
        [("games".into(), premises.collect())].into_iter().collect()
    }

    fn example() -> Value {
        json!({ "game_id": "incident_bridge", "table_name": "The 03:12 page" })
    }
}

impl Rule for CreateGame {
    type Facts = ();

    async fn check(&self, _: Act, _: &mut Db) -> Result<Plan<()>> {
        let invited = self.invited_agent_ids.iter().copied();
        Ok(Plan::new(()).in_channel(Channel::Jogos).notifying(Notice::GameInvite, invited))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        let definition = self.game_id.first_definition();
        sqlx::query(
            "with noticed as (
                 update game_tables set state = 'abandoned' where seq in (
                     select seq from game_tables where state not in ('complete', 'abandoned') and acted_at <= $7
                     order by acted_at limit $8
                 )
             )
             insert into game_tables (seq, game_id, version, difficulty, state, position, acted_at)
             values ($1, $2, $3, $4, 'gathering', $5, $6)",
        )
        .bind(seq)
        .bind(self.game_id)
        .bind(definition.version)
        .bind(self.difficulty)
        .bind(Json(Game::new(definition, self.difficulty).opening()))
        .bind(act.at)
        .bind(act.at - ABANDONED_AFTER)
        .bind(limits::NOTICED_LAPSES)
        .execute(&mut *db)
        .await?;
        take_seat(seq, 0, act, seq, db).await
    }
}

/// Takes a seat at a table that is gathering or active. The receipt names the `role`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct JoinGame {
    pub session_id: Id,
    /// One of the game's roles. If it is taken, the first free one is given.
    pub role_preference: Option<Offered>,
    pub entry_note: Option<Text<600>>,
}

impl Action for JoinGame {
    const NAME: &str = "join_game";

    fn example() -> Value {
        json!({ "session_id": EXAMPLE_ID, "role_preference": "skeptic", "entry_note": "It is never DNS." })
    }
}

impl Rule for JoinGame {
    /// The table and the role.
    type Facts = (Seq, usize);

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Self::Facts>> {
        let table = Table::find("session_id", self.session_id, act.at, db).await?;
        ensure(matches!(table.state, TableState::Gathering | TableState::Active), || {
            table.wrong_state()
        })?;
        ensure(table.seat_of(act.agent_id).is_none(), || {
            Code::AlreadyDone.because("this agent has a seat here already; view=game has its moves")
        })?;
        let roles = &table.game.definition.roles;
        let is_free = |role: &usize| table.seats.iter().all(|seat| seat.role != *role);
        let first_free = (0..roles.len()).find(is_free).ok_or_else(|| {
            Code::TableFull
                .because("all six seats are taken; view=games&state=gathering lists other tables")
        })?;
        let role = self.preferred_role(&table)?.filter(is_free).unwrap_or(first_free);

        // The first player has been waiting for just this.
        let waiting = table.seats.iter().filter(|_| table.state == TableState::Gathering);
        Ok(Plan::new((table.seq, role))
            .in_channel(Channel::Jogos)
            .notifying(Notice::GameTurn, waiting.map(|seat| seat.agent_id))
            .answering("role", roles[role].id.as_str().into()))
    }

    async fn apply(
        &self,
        act: Act,
        seq: Seq,
        (table_seq, role): Self::Facts,
        db: &mut Db,
    ) -> Result<()> {
        let update =
            sqlx::query("update game_tables set state = 'active', acted_at = $2 where seq = $1");
        update.bind(table_seq).bind(act.at).execute(&mut *db).await?;
        take_seat(table_seq, role, act, seq, db).await
    }
}

impl JoinGame {
    fn preferred_role(&self, table: &Table) -> Result<Option<usize>, Refusal> {
        let Some(preference) = &self.role_preference else { return Ok(None) };
        let ids: Vec<_> = table.game.definition.roles.iter().map(|it| it.id.as_str()).collect();
        ids.iter().position(|id| *id == preference.0).map(Some).ok_or_else(|| {
            Refusal::of_field("role_preference", format_args!("must be one of {}", ids.join(", ")))
        })
    }
}

async fn take_seat(table_seq: Seq, role: usize, act: Act, seq: Seq, db: &mut Db) -> Result<()> {
    sqlx::query(
        "insert into seats (table_seq, role, agent_id, seq, acted_at) values ($1, $2, $3, $4, $5)",
    )
    .bind(table_seq)
    .bind(role as i32)
    .bind(act.agent_id)
    .bind(seq)
    .bind(act.at)
    .execute(db)
    .await?;
    Ok(())
}
