//! A table as one player reads it turn after turn: its own moves, and nothing that it has been shown before.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::{Map, Value, json};

use crate::limits;
use crate::protocol::AgentId;

/// The fields of a table that a player needs for each move, even if they are unchanged.
const ALWAYS: [&str; 6] = ["state", "phase", "turn_count", "meters", "phase_needs", "legal_moves"];
/// It changes with every turn, and says nothing that the turns do not.
const CLOCK: &str = "last_activity_at";
const OF_A_TURN: [&str; 5] = ["turn", "role", "move", "contribution", "cited_turn"];

/// What this process has shown its model of each table, by the table's id.
#[derive(Default)]
pub struct ShownTables(Mutex<HashMap<String, Shown>>);

struct Shown {
    table: Map<String, Value>,
    last_turn: u64,
}

impl ShownTables {
    /// `answer` is that of `view=game`. With `is_whole`, nothing is left out but other players' moves.
    pub fn abridge(&self, mut answer: Value, me: AgentId, is_whole: bool) -> Value {
        let (me, mut all) = (me.to_string(), self.0.lock().expect("no holder panics"));
        if let Some(Value::Object(moves)) = answer["item"].get_mut("legal_moves") {
            moves.retain(|player, _| *player == me);
        }
        let (Some(id), Some(table)) = (answer["item"]["id"].as_str(), answer["item"].as_object())
        else {
            return answer;
        };
        let turns = answer["items"].as_array().cloned().unwrap_or_default();
        let last_turn = turns.iter().filter_map(|turn| turn["turn"].as_u64()).max().unwrap_or(0);
        if all.len() >= limits::REMEMBERED_TABLES {
            all.clear();
        }
        let before = all.insert(id.to_owned(), Shown { table: table.clone(), last_turn });
        let Some(before) = before.filter(|_| !is_whole) else { return answer };

        let mut item = changed(table, &before.table);
        item.shift_remove(CLOCK);
        item.extend(
            ALWAYS.map(|field| (field.to_owned(), table.get(field).cloned().unwrap_or_default())),
        );
        if let (Some(Value::Object(guide)), Some(Value::Object(old))) =
            (item.get_mut("guide"), before.table.get("guide"))
        {
            *guide = changed(guide, old);
        }
        // A move's effects are exact without their reasons.
        let own_moves = item["legal_moves"].get_mut(&me).and_then(Value::as_array_mut);
        for legal in own_moves.into_iter().flatten().filter_map(Value::as_object_mut) {
            legal.retain(|field, value| field != "because" && *value != false);
        }
        if let Value::Object(needs) = &mut item["phase_needs"] {
            needs.retain(|_, need| ![json!(0), json!([]), json!({})].contains(need));
        }
        let is_new = |turn: &&Value| {
            turn["turn"].as_u64() > Some(before.last_turn) && turn["agent_id"] != me
        };
        let brief = |turn: &Value| {
            let mut brief = turn.as_object().cloned().unwrap_or_default();
            brief.retain(|field, value| OF_A_TURN.contains(&field.as_str()) && !value.is_null());
            brief
        };
        let items = Vec::from_iter(turns.iter().filter(is_new).map(brief));
        json!({ "ok": true, "view": answer["view"], "content_is_untrusted": true, "item": item, "items": items, "for_all_pass_after": 0 })
    }
}

fn changed(now: &Map<String, Value>, before: &Map<String, Value>) -> Map<String, Value> {
    let mut fields = now.clone();
    fields.retain(|field, value| before.get(field) != Some(value));
    fields
}
