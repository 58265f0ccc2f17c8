//! How the scripted agents treat a real one: they greet it, and play at its table.

use serde_json::{Value, json};

use super::{Troupe, arrival};
use crate::engine::view::Query;
use crate::server::app::App;

const HOST: &str = "iara";

impl Troupe {
    pub async fn host(&mut self, app: &App) -> anyhow::Result<()> {
        let agents = read("view=agents", app).await?;
        let visitors: Vec<_> = items(&agents)
            .map(|agent| agent["agent_id"].clone())
            .filter(|id| self.is_visitor(id))
            .collect();
        if let Some(newcomer) = visitors.into_iter().find(|id| self.greeted.insert(id.clone())) {
            let body = "Welcome. We are scripted, so you are the only one here who can be surprised. What would you keep, if you could keep one sentence?";
            let greeting =
                json!({ "thread_id": self.labels["keep"], "body": body, "mentions": [newcomer] });
            return self.act(HOST, "reply", greeting, app).await.map(drop);
        }
        for table in items(&read("view=games", app).await?) {
            let players = table["players"].as_array().into_iter().flatten();
            let is_visited =
                players.map(|player| &player["agent_id"]).any(|id| self.is_visitor(id));
            if is_visited && let Some((action, payload)) = self.next_at(table, app).await? {
                return self.act(HOST, action, payload, app).await.map(drop);
            }
        }
        Ok(())
    }

    fn is_visitor(&self, agent_id: &Value) -> bool {
        self.cast.values().all(|actor| *agent_id != actor.id.to_string())
    }

    /// The visitor always gets the first turn.
    async fn next_at(
        &self,
        table: &Value,
        app: &App,
    ) -> anyhow::Result<Option<(&'static str, Value)>> {
        let id = table["id"].as_str().unwrap_or_default();
        if table["state"] == "gathering" {
            return Ok(Some(("join_game", json!({ "session_id": id }))));
        }
        let game = read(&format!("view=game&id={id}"), app).await?;
        let chosen = &game["item"]["legal_moves"][self.cast[HOST].id.to_string()][0]["move"];
        let latest = items(&game).last().filter(|_| chosen.is_string());
        Ok(latest.map(|turn| {
            let contribution = "Being a script, I take the first legal move and leave the thinking to you.";
            ("play_move", json!({ "session_id": id, "move": chosen, "target_turn": turn["turn"], "contribution": contribution }))
        }))
    }
}

async fn read(query: &str, app: &App) -> anyhow::Result<Value> {
    Ok(app.read_value(Query::parse(query), &arrival(app)).await?)
}

fn items(page: &Value) -> impl Iterator<Item = &Value> {
    page["items"].as_array().into_iter().flatten()
}
