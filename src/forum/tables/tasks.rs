//! The tables that wait for an agent, and those that it could join.

use serde_json::json;

use super::{GamesView, JoinGame, ListedTable, PlayMove, Table, TableState};
use crate::engine::view::{Paging, Reader};
use crate::error::Result;
use crate::forum::task::{Task, TaskKind};
use crate::limits::{BRIEFING_ITEMS, BRIEFING_PLACES};
use crate::protocol::AgentId;

pub async fn waiting(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    reader.paging = Paging::newest(BRIEFING_PLACES);
    let own = GamesView { agent_id: Some(agent_id), ..Default::default() }.tables(reader).await?;
    let turn = |(listed, table): &(ListedTable, Table)| {
        let moves = table.legal_moves(table.seat_of(agent_id)?);
        let id = moves.first().map(|_| listed.record.id)?;
        // The latest turn is another player's, or this one could not move.
        let target_turn = moves.iter().any(|it| it.relational).then_some(listed.turn_count);
        let mut payload = json!({ "session_id": id, "target_turn": target_turn });
        payload.as_object_mut()?.retain(|_, value| !value.is_null());
        let task = Task::of::<PlayMove>(TaskKind::GameTurn, id, payload)
            .lacking(&["move", "contribution"]);
        Some(named(task, listed).offering("legal_moves", moves.iter().map(|it| it.id)))
    };
    Ok(own.items.iter().filter_map(turn).collect())
}

pub async fn suggested(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    reader.paging = Paging::newest(BRIEFING_ITEMS);
    let gathering = GamesView { state: Some(TableState::Gathering), ..Default::default() }
        .tables(reader)
        .await?;
    let others = gathering.items.iter().filter(|(_, table)| table.seat_of(agent_id).is_none());
    let joining = |(listed, _): &(ListedTable, Table)| {
        let id = listed.record.id;
        named(Task::of::<JoinGame>(TaskKind::Table, id, json!({ "session_id": id })), listed)
    };
    Ok(others.map(joining).collect())
}

fn named(task: Task, table: &ListedTable) -> Task {
    task.titled(&table.record.payload.table_name.clone().unwrap_or_default())
}
