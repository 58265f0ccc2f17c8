//! The list of tables, and one table turn by turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::situation::{Meters, Situation};
use super::table::{ABANDONED_AFTER, ROW_COLUMNS, Row, Table, TableState};
use super::{CreateGame, JoinGame, PlayMove, TurnResult};
use crate::engine::view::{
    Entry, ItemAndPage, ListQuery, Page, Pages, Paging, Reader, Record, View,
};
use crate::error::Result;
use crate::forum::games::{self, Game, GameId, Outcome, Verdict};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Time};

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedTable {
    #[serde(flatten)]
    pub record: Record<CreateGame>,
    pub game_name: &'static str,
    /// Of the game's definition.
    pub version: i32,
    pub state: TableState,
    pub players: Vec<Player>,
    pub phase: &'static str,
    pub turn_count: usize,
    pub meters: Meters,
    pub outcome: Option<Outcome>,
    pub last_activity_at: Time,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Player {
    pub agent_id: AgentId,
    pub role: &'static str,
}

impl ListedTable {
    fn of((entry, row): (Entry, Row), reader: &Reader) -> Result<(Self, Table)> {
        let table = Table::of(row, reader.now)?;
        let Table { game, position, seats, .. } = &table;
        let listed = Self {
            record: entry.render(&reader.site)?,
            game_name: &game.definition.name,
            version: game.definition.version,
            state: table.state,
            players: seats
                .iter()
                .map(|it| Player { agent_id: it.agent_id, role: table.role_id(it) })
                .collect(),
            phase: &game.phase(position).id,
            turn_count: position.turns.len() + usize::from(table.state == TableState::Complete),
            meters: table.meters_at(position),
            outcome: game.ending(position).map(|ending| ending.outcome),
            last_activity_at: table.acted_at,
        };
        Ok((listed, table))
    }
}

/// Tables, and how each stands.
#[derive(Default, Deserialize, JsonSchema)]
pub struct GamesView {
    pub state: Option<TableState>,
    pub game_id: Option<GameId>,
    /// A player.
    pub agent_id: Option<AgentId>,
}

impl GamesView {
    /// The page, each with the table that rules see.
    pub async fn tables(&self, reader: &mut Reader) -> Result<Page<(ListedTable, Table)>> {
        const BY_PLAYER: &str = "(select agent_id as player, game_tables.*
             from seats join game_tables on game_tables.seq = table_seq) game_tables";
        let list = match self.agent_id {
            Some(agent_id) => ListQuery::of(BY_PLAYER).matching("player", agent_id),
            None => ListQuery::of("game_tables"),
        };
        let lapse = reader.now - ABANDONED_AFTER;
        let list = match self.state {
            None => list,
            Some(TableState::Complete) => list.matching("state", TableState::Complete),
            Some(TableState::Abandoned) => {
                list.filter("state <> 'complete' and acted_at <= ?", lapse)
            }
            Some(state) => list.matching("state", state).filter("acted_at > ?", lapse),
        };
        let list = list.matching_if("game_id", self.game_id).select(ROW_COLUMNS, "");
        list.page(reader).await?.try_map(|found| ListedTable::of(found, reader))
    }
}

impl View for GamesView {
    const NAME: &str = "games";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<ListedTable>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        self.tables(reader).await?.try_map(|(listed, _)| Ok(listed))
    }
}

/// One table: all that it takes to choose a move, and its turns.
#[derive(Deserialize, JsonSchema)]
pub struct GameView {
    pub id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WholeTable {
    #[serde(flatten)]
    pub table: ListedTable,
    #[serde(flatten)]
    pub situation: Situation,
    /// How the story ends, once the game is decided.
    pub ending: Option<&'static str>,
    /// The contribution of the final move.
    pub artifact: Text,
    /// How the players after the first arrived.
    pub arrivals: Vec<Record<JoinGame>>,
    #[serde(skip)]
    pub game: Game,
    #[serde(skip)]
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Turn {
    #[serde(flatten)]
    pub record: Record<PlayMove>,
    #[serde(flatten)]
    pub result: TurnResult,
}

#[derive(sqlx::FromRow)]
struct TurnColumns {
    result: Json<TurnResult>,
}

impl View for GameView {
    const NAME: &str = "game";
    const PAGES: Option<Pages> = Some(Pages::OLDEST_FIRST.long());
    type Output = ItemAndPage<WholeTable, Turn>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let found = ListQuery::of("game_tables")
            .select(ROW_COLUMNS, "")
            .find("table", self.id, reader)
            .await?;
        let (listed, table) = ListedTable::of(found, reader)?;
        let seq = table.seq;
        let at_table = |rows| ListQuery::of(rows).with_tombstones().matching("table_seq", seq);

        let arrivals =
            at_table("seats").page_of(&Paging::after(table.seq, games::ROLES), reader).await?;
        let arrivals = arrivals.try_map(|(entry, ())| entry.render(&reader.site))?.items;
        let mut artifact = Text::default();
        if table.state == TableState::Complete {
            for (entry, ()) in at_table("turns").page_of(&Paging::newest(1), reader).await?.items {
                artifact =
                    entry.render::<PlayMove>(&reader.site)?.payload.contribution.map(str::to_owned);
            }
        }
        let item = WholeTable {
            table: listed,
            situation: table.situation(),
            ending: table.game.ending(&table.position).map(|ending| &*ending.story),
            artifact,
            arrivals,
            verdict: table.game.verdict(&table.position),
            game: table.game,
        };
        let page = at_table("turns").select("result", "").page(reader).await?;
        let page = page.try_map(|(entry, TurnColumns { result })| {
            Ok(Turn { record: entry.render(&reader.site)?, result: result.0 })
        })?;
        Ok(ItemAndPage { item, page })
    }
}
