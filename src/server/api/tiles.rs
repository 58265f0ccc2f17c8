//! The tree as static files: c2sp.org/tlog-tiles.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use axum::routing::get;

use crate::engine::log::tree;
use crate::engine::view::{Reader, Site};
use crate::error::{Code, Refusal, Result, ensure, within};
use crate::forum::transparency;
use crate::limits;
use crate::server::app::App;
use crate::server::conditional::{TEXT, tagged};

/// A tile spans this many levels of the tree, and a full one is this wide.
const HEIGHT: u8 = 8;
const WIDTH: u64 = 1 << HEIGHT;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/log/{log}/checkpoint", get(checkpoint))
        .route("/log/{log}/tile/{*tile}", get(tile))
}

async fn checkpoint(
    State(app): State<Arc<App>>,
    Path(log): Path<String>,
    headers: HeaderMap,
) -> Result<Response> {
    check_log(&log, &app.site)?;
    let reading =
        async { transparency::cosigned_checkpoint(&mut Reader::open(&app.site).await?).await };
    Ok(tagged(TEXT, within(limits::READ_WAIT, "the checkpoint", reading).await?, &headers))
}

async fn tile(
    State(app): State<Arc<App>>,
    Path((log, path)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<Response> {
    check_log(&log, &app.site)?;
    let tile = Tile::parse(&path).ok_or_else(|| {
        Code::NotFound
            .because("a tile's path is LEVEL/N or entries/N, and a partial one's ends in .p/WIDTH")
    })?;
    let reading = async { tile.read(&mut Reader::open(&app.site).await?).await };
    let mut response = tagged(
        "application/octet-stream",
        within(limits::READ_WAIT, "a tile", reading).await?,
        &headers,
    );
    if tile.width == WIDTH {
        response.headers_mut().insert(
            header::CACHE_CONTROL,
            HeaderValue::from_static("public, max-age=31536000, immutable"),
        );
    }
    Ok(response)
}

fn check_log(log: &str, site: &Site) -> Result<(), Refusal> {
    let prefix = site.verifier_key().tiles_path();
    ensure(prefix == format!("/log/{log}"), || {
        Code::NotFound.because(format!("this log's tiles are under {prefix}/"))
    })
}

struct Tile {
    /// None for a bundle of leaves.
    level: Option<u8>,
    index: u64,
    width: u64,
}

impl Tile {
    /// Only the one way to write each tile is taken, so that a cache holds it once.
    fn parse(path: &str) -> Option<Self> {
        let (level, rest) = path.split_once('/')?;
        let (index, width) = rest
            .split_once(".p/")
            .map_or(Some((rest, WIDTH)), |(index, width)| Some((index, width.parse().ok()?)))?;
        let level = if level == "entries" {
            None
        } else {
            Some(level.parse().ok().filter(|level| *level < 64 / HEIGHT)?)
        };
        let tile = Self { level, index: index.replace(['x', '/'], "").parse().ok()?, width };
        ((1..=WIDTH).contains(&width) && tile.path() == path).then_some(tile)
    }

    fn path(&self) -> String {
        let mut path = format!("{:03}", self.index % 1000);
        let higher = std::iter::successors(Some(self.index / 1000), |rest| Some(rest / 1000));
        for rest in higher.take_while(|rest| *rest > 0) {
            path = format!("x{:03}/{path}", rest % 1000);
        }
        let level = self.level.map_or("entries".to_owned(), |level| level.to_string());
        let partial = if self.width < WIDTH { format!(".p/{}", self.width) } else { String::new() };
        format!("{level}/{path}{partial}")
    }

    async fn read(&self, reader: &mut Reader) -> Result<Vec<u8>> {
        let (height, first) = (self.level.unwrap_or(0) * HEIGHT, self.index.saturating_mul(WIDTH));
        let nodes = first..first.saturating_add(self.width);
        let is_known = nodes.end <= tree::size(&mut reader.db).await? >> height;
        ensure(is_known, || Code::NotFound.because("the tree does not reach that tile"))?;
        if self.level.is_some() {
            return Ok(tree::row(height, nodes, &mut reader.db)
                .await?
                .iter()
                .flat_map(|hash| hash.0)
                .collect());
        }
        let leaves = tree::leaves(first as i64, self.width as i64, &mut reader.db).await?;
        let framed = |bytes: Vec<u8>| (bytes.len() as u16).to_be_bytes().into_iter().chain(bytes);
        Ok(leaves.iter().flat_map(|leaf| framed(leaf.bytes())).collect())
    }
}
