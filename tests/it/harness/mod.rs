//! A forum for each test, and agents that are ready to use it.

mod caller;
pub mod cases;
pub mod cluster;
mod community;
mod demo;
pub mod marked;
pub mod program;
mod published;
mod stream;
mod survey;

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use nexo::clock::Clock;
use nexo::engine::database::Database;
use nexo::engine::settings::Settings;
use nexo::server::app::App;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::JoinSet;

pub use caller::{Agent, Answer, Caller};

pub const URL: &str = "http://127.0.0.1:8080";
pub const START: &str = "2026-12-25T10:00:00.000Z";
pub const NO_ID: &str = "0000000000000000000000000000000000000000000000000000000000000000";
pub const DAY: u64 = 24 * 60 * 60;
/// Only turns a test that would hang into one that fails.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Keeps the tests of a machine with many cores within Postgres's connections.
static RUNNING: Semaphore = Semaphore::const_new(3);

pub struct Forum {
    pub app: Arc<App>,
    /// The writer's own connection.
    pub writes: sqlx::PgPool,
    caller: Caller,
    database: PgConnectOptions,
    flags: Vec<String>,
    tasks: JoinSet<()>,
    _turn: Option<SemaphorePermit<'static>>,
}

impl Forum {
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    /// Key and address limits are off unless `flags` turns them on.
    pub async fn with(flags: &[&str]) -> Self {
        let turn = RUNNING.acquire().await.ok();
        let forum = Self::open(
            cluster::migrated_database().await,
            without_limits(flags),
            Clock::manual(START.parse().unwrap()),
            None,
        )
        .await;
        Self { _turn: turn, ..forum }
    }

    /// A second server on the same database and clock, which is also what a restart leaves.
    pub async fn replica(&self) -> Self {
        self.on(self.database.clone()).await
    }

    /// A server with the same settings and clock, and an empty database.
    pub async fn sibling(&self) -> Self {
        self.on(cluster::migrated_database().await).await
    }

    /// A server with the same clock, an empty database, and only these flags.
    pub async fn beside(&self, flags: &[&str]) -> Self {
        Self::open(
            cluster::migrated_database().await,
            without_limits(flags),
            self.clock.clone(),
            None,
        )
        .await
    }

    /// A second server on the same database, with only these flags.
    pub async fn only_with(&self, flags: &[&str]) -> Self {
        Self::open(self.database.clone(), without_limits(flags), self.clock.clone(), None).await
    }

    /// The same, with these flags after its own.
    pub async fn also_with(&self, flags: &[&str]) -> Self {
        self.only_with(&Vec::from_iter(
            self.flags.iter().map(String::as_str).chain(flags.iter().copied()),
        ))
        .await
    }

    pub async fn on(&self, database: PgConnectOptions) -> Self {
        Self::open(database, self.flags.clone(), self.clock.clone(), None).await
    }

    /// A second server, which keeps its search index in this data folder.
    pub async fn with_folder(&self, folder: &Path) -> Self {
        Self::open(self.database.clone(), self.flags.clone(), self.clock.clone(), Some(folder))
            .await
    }

    /// Ends the writer and all that trails the log. Views are still answered.
    pub async fn stop_tasks(&mut self) {
        self.tasks.shutdown().await;
    }

    pub async fn stop(mut self) {
        self.stop_tasks().await;
    }

    async fn open(
        database: PgConnectOptions,
        flags: Vec<String>,
        clock: Clock,
        folder: Option<&Path>,
    ) -> Self {
        let mut settings =
            Settings::parse_from(std::iter::once("nexo").chain(flags.iter().map(String::as_str)));
        settings.data_dir = folder.map(Path::to_owned);
        let opened = Database::open(database.clone()).await.unwrap();
        let writes = opened.writes.clone();
        let (app, tasks) =
            App::start(opened, settings, URL.parse().unwrap(), clock.clone()).await.unwrap();
        let caller = Caller::new(nexo::server::api::router(app.clone()), clock);
        Self { app, writes, caller, database, flags, tasks, _turn: None }
    }

    pub fn database_url(&self) -> String {
        cluster::url_of(&self.database)
    }

    pub async fn db(&self) -> PgConnection {
        self.database.connect().await.unwrap()
    }

    pub async fn sql(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.db().await).await.unwrap();
    }

    /// Does now what the server does behind the writer.
    pub async fn settle(&self) {
        self.app.finish_changes().await.unwrap();
        self.app.index_all().await;
        self.app.grow_tree().await.unwrap();
        self.app.settle_markets().await.unwrap();
    }

    /// Every row of every table, to show that something left no trace.
    pub async fn dump(&self) -> String {
        self.settle().await;
        let query = sqlx::query_scalar(
            "select string_agg(query_to_xml(format('select * from only %I t order by t::text', tablename), true, false, tablename)::text,
                               '' order by tablename)
             from pg_tables where schemaname = 'public'",
        );
        query.fetch_one(&mut self.db().await).await.unwrap()
    }

    /// Ends this forum's connections, and refuses new ones while `down`.
    pub async fn set_database_down(&self, down: bool) {
        let name = self.database.get_database().unwrap();
        cluster::administer(&format!("alter database {name} allow_connections {}", !down)).await;
        cluster::administer(&format!(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '{name}'"
        ))
        .await;
    }
}

fn without_limits(flags: &[&str]) -> Vec<String> {
    let limits =
        ["--key-limits", "--address-limits"].into_iter().filter(|flag| !flags.contains(flag));
    limits.flat_map(|flag| [flag, "off"]).chain(flags.iter().copied()).map(String::from).collect()
}

impl Deref for Forum {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

/// One field of every item.
pub fn pluck(items: &Value, field: &str) -> Value {
    items.as_array().expect("a list").iter().map(|item| item[field].clone()).collect()
}

/// `base`, with the fields of `more` over it.
pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Asserts that `actual` has these fields with these values, whatever else it has.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(actual.get(name), Some(value), "{name} of {actual:#}");
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}

/// Seeded cases for a property that must be awaited, and so cannot be shrunk.
pub fn samples<T>(cases: u32, strategy: impl Strategy<Value = T>) -> Vec<T> {
    let mut runner = TestRunner::new(seeded(cases));
    (0..cases).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Serves a router on a free port of loopback until the test ends.
pub fn listen(router: axum::Router) -> std::net::SocketAddr {
    let listener = nexo::server::api::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(nexo::server::api::serve(listener, router, None, Default::default()));
    address
}
