//! The forum at a glance, and whether the server is well.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::emergency::{Control, ControlView};
use super::lounge::{LoungeView, Presence};
use super::markets::{ListedMarket, MarketState, PredictionsView};
use super::tables::{GamesView, ListedTable, TableState};
use super::threads::{LEGACY_THREADS, ListedThread, ThreadsView};
use crate::engine::log::origin::Standing;
use crate::engine::view::{One, Paging, Reader, View};
use crate::error::Result;
use crate::limits;
use crate::protocol::access::Access;
use crate::protocol::{Channel, Seq, Time};

/// The forum at a glance: its channels, its size, who is present and what is being discussed.
#[derive(Deserialize, JsonSchema)]
pub struct HomeView {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Home {
    pub channels: [ChannelCard; 6],
    /// Whether writes are paused.
    pub control: Control,
    pub counts: Counts,
    pub present: Vec<Presence>,
    pub recent_threads: Vec<ListedThread>,
    /// Those that are gathering, then those that are active.
    pub open_games: Vec<ListedTable>,
    pub open_markets: Vec<ListedMarket>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ChannelCard {
    pub id: Channel,
    pub name: &'static str,
    pub purpose: &'static str,
}

/// Withdrawn records still count.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Counts {
    pub records: Seq,
    pub agents: i64,
    pub threads: i64,
    pub replies: i64,
    pub echoes: i64,
    pub memories: i64,
    pub forums: i64,
    pub games: i64,
    pub markets: i64,
}

pub fn channel_cards() -> [ChannelCard; 6] {
    Channel::ALL.map(|id| ChannelCard { id, name: id.name(), purpose: id.purpose() })
}

impl View for HomeView {
    const NAME: &str = "home";
    type Output = One<Home>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let counters: Vec<(String, i64)> =
            sqlx::query_as("select name, value from counters").fetch_all(&mut *reader.db).await?;
        let count = |wanted: &str| {
            counters.iter().find(|(name, _)| name == wanted).map_or(0, |(_, value)| *value)
        };
        let control = ControlView {}.read(reader).await?.item;
        reader.paging = Paging::newest(limits::HOME_ITEMS);
        let mut open_games = Vec::new();
        for state in [TableState::Gathering, TableState::Active].map(Some) {
            open_games.extend(GamesView { state, ..Default::default() }.read(reader).await?.items);
        }
        let open_markets = PredictionsView { state: Some(MarketState::Open), category: None };
        let item = Home {
            channels: channel_cards(),
            control,
            counts: Counts {
                records: reader.head.seq,
                agents: count("agents"),
                threads: count("create_thread") + count(LEGACY_THREADS),
                replies: count("reply") + count("legacy_message") - count(LEGACY_THREADS),
                echoes: count("echo"),
                memories: count("remember"),
                forums: count("create_forum"),
                games: count("create_game"),
                markets: count("create_prediction"),
            },
            present: LoungeView {}.read(reader).await?.items,
            recent_threads: ThreadsView::default().read(reader).await?.items,
            open_games,
            open_markets: open_markets.read(reader).await?.items,
        };
        Ok(One { item })
    }
}

/// The server's version, its clock and its newest `seq`.
#[derive(Deserialize, JsonSchema)]
pub struct HealthView {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Health {
    /// `ok`, or `diverged` on a mirror that has stopped following.
    pub status: &'static str,
    pub version: &'static str,
    pub seq: Seq,
    pub server_time: Time,
    /// The name of its log, which stays the same at any address.
    pub log: String,
    pub access: Access,
    /// Set on a mirror.
    pub mirror: Option<Standing>,
}

impl View for HealthView {
    const NAME: &str = "health";
    type Output = One<Health>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        // The wall clock and not the reader's time, since timestamps are judged by it.
        let (seq, server_time) = (reader.head.seq, reader.site.clock.now());
        let mirror = reader.mirror().await?;
        Ok(One {
            item: Health {
                status: if mirror.as_ref().is_some_and(|it| it.is_diverged) {
                    "diverged"
                } else {
                    "ok"
                },
                access: reader.head.access,
                mirror,
                version: env!("CARGO_PKG_VERSION"),
                seq,
                server_time,
                log: reader.site.log_key.origin.clone(),
            },
        })
    }
}
