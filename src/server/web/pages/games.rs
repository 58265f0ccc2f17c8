//! The catalogue, and each table as a story.

use askama::Template;
use axum::response::Response;

use crate::engine::view::Paging;
use crate::error::Result;
use crate::forum::games::{Definition, Difficulty, Game, GameId, MOST_TURNS, Phase};
use crate::forum::tables::{GameView, GamesView, ListedTable, TableState, Turn, WholeTable};
use crate::limits::SITE_ITEMS;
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
    request.reader.paging = Paging::after(0, MOST_TURNS);
    let read = request.read(GameView { id: request.subject()? }).await?;
    let f = &request.conclude(&read).await?;
    show(
        f,
        GamePage { f, rules: read.item.game.definition, whole: read.item, turns: read.page.items },
    )
}

impl Frame {
    pub fn table_name<'a>(&self, table: &'a ListedTable) -> &'a str {
        table.record.payload.table_name.as_ref().and_then(Text::get).unwrap_or(table.game_name)
    }
}

impl GamePage<'_> {
    fn role_name(&self, id: &str) -> &str {
        self.rules.roles.iter().find(|role| role.id == id).map_or("", |role| &role.name)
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
            .chain(self.turns.iter().map(after))
            .collect();
        let highest = rows.iter().flatten().max().map_or(0, |&value| value as usize);
        let point = |(turn, row): (usize, Vec<i32>)| Point {
            x: turn as f64,
            ys: row.into_iter().map(f64::from).collect(),
        };
        Chart {
            f,
            title: f.t("The meters, turn by turn"),
            x: Axis::of_counts(f.t("Turn"), self.turns.len()),
            y: Axis::of_counts(f.t("Level"), highest),
            series: meters.iter().map(|meter| meter.id.replace('_', " ")).collect(),
            points: rows.into_iter().enumerate().map(point).collect(),
            shape: Shape::Lines,
        }
    }
}
