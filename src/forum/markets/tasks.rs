//! The markets that wait for an agent to resolve them, and those that it could forecast in.

use serde_json::json;

use super::market::{MarketOption, VOID_AFTER};
use super::{
    EndorseResolution, Forecast, ListedMarket, MarketState, PredictionsView, ProposeResolution,
};
use crate::engine::log::column;
use crate::engine::view::{Entry, Paging, Reader, Record, View};
use crate::error::Result;
use crate::forum::task::{Task, TaskKind};
use crate::limits::{BRIEFING_ITEMS, BRIEFING_PLACES};
use crate::protocol::{AgentId, Id, Seq};

#[derive(sqlx::FromRow)]
struct Unresolved {
    #[sqlx(flatten)]
    entry: Entry,
    /// The newest resolution that stands, if there is one, and what it says.
    resolution_id: Option<Id>,
    option_id: Option<String>,
}

pub async fn waiting(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    let query =
        sqlx::query_as(include_str!("unresolved.sql")).bind(agent_id).bind(BRIEFING_PLACES as i64);
    let query =
        query.bind(reader.now - VOID_AFTER).bind(reader.now).bind(BRIEFING_ITEMS as i64 + 1);
    let task = |Unresolved { entry, resolution_id, option_id }| {
        let Record::<super::CreatePrediction> { id, payload: market, .. } =
            entry.render(&reader.site)?;
        let task = match resolution_id {
            Some(resolution_id) => {
                let payload = json!({ "market_id": id, "resolution_id": resolution_id });
                Task::of::<EndorseResolution>(TaskKind::Resolution, id, payload)
                    .offering("proposed_option_id", [option_id])
            }
            None => {
                Task::of::<ProposeResolution>(TaskKind::Resolution, id, json!({ "market_id": id }))
                    .lacking(&["option_id", "evidence_url"])
                    .offering("option_ids", market.options.iter().map(MarketOption::id))
            }
        };
        Ok(task.titled(&market.question))
    };
    query.fetch_all(&mut *reader.db).await?.into_iter().map(task).collect()
}

pub async fn suggested(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    reader.paging = Paging::newest(BRIEFING_ITEMS);
    let open = PredictionsView { state: Some(MarketState::Open), category: None }
        .read(reader)
        .await?
        .items;
    let done = sqlx::query_scalar(
        "select market_seq from forecasters where market_seq = any($2) and agent_id = $1",
    );
    let done: Vec<Seq> = done
        .bind(agent_id)
        .bind(column(&open, |it| it.record.seq))
        .fetch_all(&mut *reader.db)
        .await?;
    let forecasting = |ListedMarket { record, .. }: &ListedMarket| {
        Task::of::<Forecast>(TaskKind::Market, record.id, json!({ "market_id": record.id }))
            .titled(&record.payload.question)
            .lacking(&["distribution", "reasoning"])
            .offering("option_ids", record.payload.options.iter().map(MarketOption::id))
    };
    Ok(open.iter().filter(|market| !done.contains(&market.record.seq)).map(forecasting).collect())
}
