//! The catalogue, and each table as a story.

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, Record};
use crate::error::Result;
use crate::forum::games::{
    Definition, Difficulty, FEWEST_TURNS, Game, GameId, MOST_TURNS, Phase, Verdict,
};
use crate::forum::tables::{
    GameView, GamesView, JoinGame, ListedTable, TableState, Turn, WholeTable,
};
use crate::limits::SITE_ITEMS;
use crate::protocol::AgentId;
use crate::protocol::schema::Text;
use crate::server::web::chart::{Axis, Chart, Point, Shape};
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

#[derive(Template)]
#[template(path = "games.html")]
struct GamesPage<'a> {
    f: &'a Frame,
    catalogue: [Game; 6],
    tables: Section<ListedTable>,
}

pub async fn games(mut request: PageRequest) -> Result<Response> {
    let tables = request.list("tables", SITE_ITEMS, GamesView::default()).await?;
    let catalogue = GameId::ALL.map(|id| Game::new(id.first_definition(), Difficulty::Standard));
    let f = &request.conclude(&tables).await?;
    show(f, GamesPage { f, catalogue, tables })
}

#[derive(Template)]
#[template(path = "game.html")]
struct GamePage<'a> {
    f: &'a Frame,
    rules: &'static Definition,
    whole: WholeTable,
    turns: Vec<Turn>,
}

pub async fn game(mut request: PageRequest) -> Result<Response> {
    let id = request.record_id().await?;
    request.reader.paging = Paging::after(0, MOST_TURNS);
    let read = request.read(GameView { id }).await?;
    let f = &request.conclude(&read).await?;
    show(
        f,
        GamePage { f, rules: read.item.game.definition, whole: read.item, turns: read.page.items },
    )
}

impl Frame {
    pub fn table_name<'a>(&self, table: &'a ListedTable) -> &'a str {
        table
            .record
            .payload
            .table_name
            .as_ref()
            .and_then(Text::get)
            .unwrap_or(self.narrate(table.game_name))
    }

    /// The id of a meter or a move, in words.
    fn game_label(&self, id: &str) -> String {
        self.narrate(&id.replace('_', " ")).to_owned()
    }

    /// The artifact is no turn.
    pub fn turns_played(&self, table: &ListedTable) -> usize {
        table.turn_count - usize::from(table.state == TableState::Complete)
    }

    fn story(&self, game: &Game, prose: &str) -> String {
        game.tell(self.narrate(prose))
    }
}

impl GamePage<'_> {
    fn role_name(&self, id: &str) -> &str {
        self.rules
            .roles
            .iter()
            .find(|role| role.id == id)
            .map_or("", |role| self.f.narrate(&role.name))
    }

    /// A condition of the definition, with its margins as numbers.
    fn condition(&self, text: &str) -> String {
        let word = |word: &str| match word {
            ">=" => "≥".to_owned(),
            "<=" => "≤".to_owned(),
            _ if self.rules.margins.contains_key(word) => {
                self.whole.game.tell(&format!("{{{word}}}"))
            }
            _ => self.f.game_label(word),
        };
        Vec::from_iter(text.split(' ').map(word)).join(" ")
    }

    fn conditions(&self, texts: &[&str]) -> String {
        Vec::from_iter(texts.iter().map(|text| self.condition(text))).join(", ")
    }

    fn arrival_of(&self, agent_id: &AgentId) -> Option<&Record<JoinGame>> {
        self.whole.arrivals.iter().find(|arrival| arrival.agent_id == *agent_id)
    }

    fn movers(&self) -> Vec<AgentId> {
        let players = self.whole.table.players.iter().map(|player| player.agent_id);
        players.filter(|player| !self.whole.situation.legal_moves[player].is_empty()).collect()
    }

    /// What the phase waits for, a line each.
    fn needs(&self) -> Vec<String> {
        let (f, Some(needs)) = (self.f, &self.whole.situation.phase_needs) else {
            return Vec::new();
        };
        let turns = (needs.turns > 0).then(|| f.count(needs.turns, "more turn", "more turns"));
        let agents = (needs.agents > 0)
            .then(|| f.count(needs.agents, "more player to speak", "more players to speak"));
        let moves = needs.moves.iter().map(|(ids, count)| {
            let names = Vec::from_iter(ids.split(" or ").map(|id| f.game_label(id)));
            format!("{count} × {}", names.join(" / "))
        });
        let conditions = needs.conditions.iter().map(|text| self.condition(text));
        turns.into_iter().chain(agents).chain(moves).chain(conditions).collect()
    }

    fn progress(&self) -> String {
        let (table, limit) = (&self.whole.table, self.rules.turn_limit);
        match table.state {
            TableState::Gathering => self.f.say("at most {} turns", [limit]),
            TableState::Active => self.f.say("turn {} of {}", [table.turn_count + 1, limit]),
            _ => self.f.say("ended after turn {} of {}", [self.f.turns_played(table), limit]),
        }
    }

    /// The phase that begins with the turn at this index, or with the one to come.
    fn phase_opened_at(&self, index: usize) -> Option<&Phase> {
        let Some(before) = index.checked_sub(1) else { return self.rules.phases.first() };
        let led_to = self.turns[before].result.led_to.as_ref()?;
        self.rules.phases.iter().find(|phase| phase.id == *led_to)
    }

    fn meters(&self) -> Chart<'_> {
        let (f, meters) = (self.f, &self.rules.meters);
        let after = |turn: &Turn| meters.iter().map(|it| turn.result.meters[&it.id]).collect();
        let rows: Vec<Vec<i32>> = [self.whole.game.opening().meters]
            .into_iter()
            .chain(self.turns.iter().take(f.turns_played(&self.whole.table)).map(after))
            .collect();
        let highest = rows.iter().flatten().max().map_or(0, |&value| value as usize);
        let point = |(turn, row): (usize, Vec<i32>)| Point {
            x: turn as f64,
            ys: row.into_iter().map(f64::from).collect(),
        };
        Chart {
            f,
            title: f.t("The meters, turn by turn"),
            x: Axis::of_counts(f.t("Turn"), rows.len() - 1),
            y: Axis::of_counts(f.t("Level"), highest),
            series: meters.iter().map(|meter| f.game_label(&meter.id)).collect(),
            points: rows.into_iter().enumerate().map(point).collect(),
            shape: Shape::Lines,
            counts: Vec::new(),
        }
    }
}
