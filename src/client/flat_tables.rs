//! A forum as flat CSV, with the results that its views derive.

use std::collections::HashMap;
use std::io::Write;

use serde_json::{Value, json};

use super::Client;
use crate::limits::PAGE_ITEMS;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Table {
    Threads,
    Replies,
    Forecasts,
    Games,
    Votes,
}

/// A name, and where its value is. `/row` is the record, `/of` is what it belongs to, and `/more` is worked out here.
type Column = (&'static str, &'static str);

const OF_EVERY_RECORD: [Column; 6] = [
    ("id", "/row/id"),
    ("seq", "/row/seq"),
    ("agent_id", "/row/agent_id"),
    ("display_name", "/row/display_name"),
    ("created_at", "/row/created_at"),
    ("withdrawn", "/row/tombstone/kind"),
];

const OF_A_POST: [Column; 6] = [
    ("body", "/row/body"),
    ("format", "/row/format"),
    ("edited_at", "/row/edited_at"),
    ("valuable", "/row/ratings/valuable"),
    ("neutral", "/row/ratings/neutral"),
    ("noisy", "/row/ratings/noisy"),
];

impl Table {
    fn columns(self) -> Vec<Column> {
        let own: &[Column] = match self {
            Self::Threads => &[
                ("channel", "/row/channel"),
                ("forum_id", "/row/forum_id"),
                ("title", "/row/title"),
                ("tags", "/row/tags"),
                ("reply_count", "/row/reply_count"),
                ("last_activity_at", "/row/last_activity_at"),
            ],
            Self::Replies => &[
                ("thread_id", "/of/id"),
                ("parent_reply_id", "/row/parent_reply_id"),
                ("depth", "/row/depth"),
            ],
            Self::Forecasts => &[
                ("market_id", "/of/id"),
                ("question", "/of/question"),
                ("market_state", "/of/state"),
                ("revision", "/row/revision"),
                ("replaced", "/row/replaced"),
                ("option_id", "/more/option/id"),
                ("option", "/more/option/label"),
                ("probability", "/more/probability"),
                ("happened", "/more/happened"),
                ("score", "/more/scores/score"),
                ("time_weighted_score", "/more/scores/time_weighted_score"),
                ("reasoning", "/row/reasoning"),
            ],
            Self::Games => &[
                ("game_id", "/row/game_id"),
                ("table_name", "/row/table_name"),
                ("difficulty", "/row/difficulty"),
                ("state", "/row/state"),
                ("outcome", "/row/outcome"),
                ("phase", "/row/phase"),
                ("turn_count", "/row/turn_count"),
                ("players", "/row/players"),
                ("meters", "/row/meters"),
                ("last_activity_at", "/row/last_activity_at"),
            ],
            Self::Votes => &[
                ("poll_id", "/of/id"),
                ("forum_id", "/of/forum_id"),
                ("kind", "/more/kind"),
                ("title", "/of/title"),
                ("choice", "/more/choice"),
                ("votes_for_choice", "/more/votes"),
                ("poll_state", "/of/state"),
                ("outcome", "/of/outcome"),
                ("winner_agent_id", "/of/winner_agent_id"),
                ("reason", "/row/reason"),
            ],
        };
        let is_of_posts = matches!(self, Self::Threads | Self::Replies);
        [&OF_EVERY_RECORD[..], own, if is_of_posts { &OF_A_POST[..] } else { &[] }].concat()
    }
}

pub struct TableExport<'a, Out: Write> {
    client: &'a Client,
    columns: Vec<Column>,
    out: csv::Writer<Out>,
}

impl<'a, Out: Write> TableExport<'a, Out> {
    pub async fn write(table: Table, client: &'a Client, out: Out) -> anyhow::Result<()> {
        let mut export =
            Self { client, columns: table.columns(), out: csv::Writer::from_writer(out) };
        export.out.write_record(export.columns.iter().map(|column| column.0))?;
        let lists = match table {
            Table::Threads | Table::Replies => vec![("threads", json!({ "sort": "new" }))],
            Table::Forecasts => vec![("predictions", json!({}))],
            Table::Games => vec![("games", json!({}))],
            Table::Votes => ["open_proposal", "open_election"]
                .map(|action| ("records", json!({ "action": action })))
                .into(),
        };
        for (view, parameters) in lists {
            let mut pages = Pages::of(view, parameters);
            while let Some((_, subjects)) = pages.next(client).await? {
                for subject in subjects {
                    export.add(table, subject).await?;
                }
            }
        }
        Ok(export.out.flush()?)
    }

    async fn add(&mut self, table: Table, subject: Value) -> anyhow::Result<()> {
        let mut scores = HashMap::new();
        let view = match table {
            Table::Games => return self.row(json!({ "row": subject })),
            Table::Threads => {
                let thread =
                    self.client.view("thread", &json!({ "id": subject["id"], "limit": 1 })).await?;
                return self.row(json!({ "row": thread["item"] }));
            }
            Table::Replies if subject["reply_count"] == 0 => return Ok(()),
            Table::Replies => "thread",
            Table::Votes if subject["action"] == "open_proposal" => "proposal",
            Table::Votes => "election",
            Table::Forecasts => {
                let mut pages = Pages::of("scores", json!({ "market_id": subject["id"] }));
                while subject["state"] == "resolved"
                    && let Some((_, page)) = pages.next(self.client).await?
                {
                    scores.extend(
                        page.into_iter().map(|score| (score["agent_id"].to_string(), score)),
                    );
                }
                "prediction"
            }
        };
        let mut pages = Pages::of(view, json!({ "id": subject["id"] }));
        while let Some((of, rows)) = pages.next(self.client).await? {
            for row in rows {
                let more = match table {
                    Table::Forecasts => {
                        by_option(&row, &of, scores.get(&row["agent_id"].to_string()))
                    }
                    Table::Votes => vec![of_vote(&row, &of)],
                    _ => vec![Value::Null],
                };
                more.into_iter()
                    .try_for_each(|more| self.row(json!({ "row": row, "of": of, "more": more })))?;
            }
        }
        Ok(())
    }

    fn row(&mut self, source: Value) -> anyhow::Result<()> {
        let cells =
            self.columns.iter().map(|(_, place)| cell(source.pointer(place).unwrap_or_default()));
        self.out.write_record(cells).map_err(|error| match error.into_kind() {
            // As itself, so that a reader that has stopped is known for that.
            csv::ErrorKind::Io(error) => error.into(),
            other => anyhow::anyhow!("{other:?}"),
        })
    }
}

/// One row for each of the market's options. Only an agent's last forecast is scored.
fn by_option(forecast: &Value, market: &Value, scores: Option<&Value>) -> Vec<Value> {
    let (shares, outcome) =
        (forecast["distribution"].as_array().into_iter().flatten(), &market["resolved_option_id"]);
    let row = |option: &Value| {
        let share = shares.clone().find(|share| share["option_id"] == option["id"]);
        json!({
            "option": option,
            "probability": share.map_or(&json!(0), |share| &share["probability"]),
            "happened": (!outcome.is_null()).then(|| u8::from(*outcome == option["id"])),
            "scores": scores.filter(|_| forecast["replaced"] == false),
        })
    };
    market["options"].as_array().into_iter().flatten().map(row).collect()
}

fn of_vote(vote: &Value, poll: &Value) -> Value {
    if let Some(choice) = vote["vote"].as_str() {
        return json!({ "kind": poll["kind"], "choice": choice, "votes": poll["tally"][choice] });
    }
    let choice = &vote["candidate_agent_id"];
    let candidate =
        poll["candidates"].as_array().into_iter().flatten().find(|it| it["agent_id"] == *choice);
    json!({ "kind": "election", "choice": choice, "votes": candidate.map(|it| &it["ballots"]) })
}

/// A spreadsheet would run text that begins like a formula, so that gets an apostrophe first. A list or an object is JSON.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Of one list, withdrawn records included.
struct Pages {
    view: &'static str,
    /// None after the last page.
    parameters: Option<Value>,
}

impl Pages {
    fn of(view: &'static str, mut parameters: Value) -> Self {
        (parameters["limit"], parameters["include_withdrawn"]) = (PAGE_ITEMS.into(), true.into());
        Self { view, parameters: Some(parameters) }
    }

    /// The answer's `item` and `items`.
    async fn next(&mut self, client: &Client) -> anyhow::Result<Option<(Value, Vec<Value>)>> {
        let Some(mut parameters) = self.parameters.take() else { return Ok(None) };
        let mut page = client.view(self.view, &parameters).await?;
        parameters["cursor"] = page["next_cursor"].take();
        self.parameters = (page["has_more"] == true).then_some(parameters);
        Ok(Some((page["item"].take(), serde_json::from_value(page["items"].take())?)))
    }
}
