//! Connections to Postgres, the migrations, and the private Postgres.

pub mod backup;
mod binaries;
#[cfg(feature = "download-postgres")]
pub mod download;
mod folder;
mod private;
mod url;

use anyhow::{Context, anyhow, bail, ensure};
use sqlx::migrate::MigrateError;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool, Row};
use tokio::time::timeout;

pub use binaries::Binaries;
pub use private::{PrivatePostgres, Source};
pub use url::DatabaseUrl;

use crate::engine::disk::Disk;
use crate::limits;

const OLDEST_POSTGRES: i32 = 15;

/// Every statement that we send looks up keys or walks a range of an index. Statistics from when a
/// table was small would suggest scanning it, and a prepared statement would keep that plan as the
/// table grows; so the planner is told what is known beforehand, and plans each statement once.
pub const PLANNER_SETTINGS: &str =
    "set enable_seqscan = off; set enable_bitmapscan = off; set enable_hashjoin = off;
     set enable_mergejoin = off; set enable_incremental_sort = off;
     set enable_material = off; set jit = off; set plan_cache_mode = force_generic_plan;";

/// A receipt promises durability, whatever the server's default. Stronger settings are kept.
const DURABLE_COMMITS: &str = "select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off';";

pub struct Database {
    pub reads: PgPool,
    pub replica: Option<PgPool>,
    pub writes: PgPool,
    /// For what trails the log: the tree, the markets' scores and the model.
    pub background: PgPool,
    /// Unused unless sealed messages are on.
    pub sealed: PgPool,
    pub listener: PgPool,
    pub disk: Disk,
}

impl Database {
    /// Checks the server and brings its schema up to date. The migrator holds an advisory lock, so
    /// several servers can start at once.
    pub async fn open(options: PgConnectOptions) -> anyhow::Result<Self> {
        let mut db = connect(&options).await?;
        check_session(&mut db, &options).await?;
        check_server(&mut db).await?;
        sqlx::migrate!().run(&mut db).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => {
                anyhow!("a newer nexo has upgraded this database, and {} cannot use it; run the newer one", env!("CARGO_PKG_VERSION"))
            }
            error => anyhow!("cannot migrate the database: {error}; use a database of the forum's own, in which its user may create tables"),
        })?;
        db.close().await?;

        let millis = |wait: std::time::Duration| wait.as_millis();

        // The writer reads the head as text, in the round trip that begins its transaction.
        let for_writes = format!(
            "set bytea_output = hex; set statement_timeout = {}; set lock_timeout = {}; set idle_in_transaction_session_timeout = {}; {DURABLE_COMMITS}",
            millis(limits::LONE_ACTION_WAIT),
            millis(limits::HEAD_LOCK_WAIT),
            millis(limits::IDLE_TRANSACTION_WAIT),
        );
        Ok(Self {
            reads: read_pool(&options),
            replica: None,
            // The writer closes a connection that has failed it, so it needs no test on release.
            writes: connect_lazily(pool_options(1, for_writes.clone()), &options),
            background: pool(&options, 4, for_writes.clone()),
            sealed: pool(&options, 2, for_writes),
            listener: pool(&options, 1, String::new()),
            disk: Disk::default(),
        })
    }

    /// Nothing connects yet: a replica that is away only leaves its reads to the primary.
    pub fn with_replica(self, options: Option<PgConnectOptions>) -> Self {
        Self { replica: options.as_ref().map(read_pool), ..self }
    }
}

/// Those that the migrations make. Others may share the database.
pub fn own_tables() -> Vec<String> {
    let mut tables = Vec::new();
    for line in sqlx::migrate!().iter().flat_map(|migration| migration.sql.as_str().lines()) {
        match line.split([' ', ';']).collect::<Vec<_>>()[..] {
            ["create", "table", name, ..] => tables.push(name.to_owned()),
            ["drop", "table", name, ..] => tables.retain(|table| table != name),
            _ => {}
        }
    }
    tables
}

pub async fn connect(options: &PgConnectOptions) -> anyhow::Result<PgConnection> {
    let cause = match timeout(limits::FIRST_CONNECTION_WAIT, as_ours(options).connect()).await {
        Ok(Ok(db)) => return Ok(db),
        Ok(Err(sqlx::Error::Database(error))) => error.message().to_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it did not answer".to_owned(),
    };
    bail!(
        "cannot connect to Postgres at {}:{}: {cause}; correct DATABASE_URL or --database-url, or leave both out for a private Postgres",
        options.get_host(),
        options.get_port()
    )
}

/// A pooler in transaction mode lends a client another backend whenever its own is taken. It goes
/// before any prepared statement, which would fail there and not say why.
async fn check_session(db: &mut PgConnection, options: &PgConnectOptions) -> anyhow::Result<()> {
    async fn backend(statements: &'static str, db: &mut PgConnection) -> sqlx::Result<i32> {
        sqlx::raw_sql(statements).fetch_one(db).await?.try_get(0)
    }
    const ASK: &str = "select pg_backend_pid()";
    let (first, mut other) = (backend(ASK, db).await?, connect(options).await?);
    let mut is_own = backend("begin; select pg_backend_pid()", &mut other).await? != first;
    is_own = is_own && backend(ASK, db).await? == first;
    sqlx::raw_sql("rollback").execute(&mut other).await?;
    is_own = is_own && backend(ASK, db).await? == first;
    other.close().await?;
    ensure!(
        is_own,
        "the database URL leads to a pooler in transaction mode, such as PgBouncer's, which breaks the forum's locks, LISTEN and prepared statements; use session mode, or connect to Postgres itself"
    );
    Ok(())
}

async fn check_server(db: &mut PgConnection) -> anyhow::Result<()> {
    let (version, encoding, fsync): (i32, String, bool) = sqlx::query_as(
        "select current_setting('server_version_num')::integer / 10000, current_setting('server_encoding'),
                current_setting('fsync')::boolean",
    )
    .fetch_one(db)
    .await
    .context("cannot read the database's settings")?;
    ensure!(
        version >= OLDEST_POSTGRES,
        "the database runs Postgres {version}; use {OLDEST_POSTGRES} or newer"
    );
    ensure!(
        encoding == "UTF8",
        "the database's encoding is {encoding}; create one with ENCODING 'UTF8'"
    );
    if !fsync {
        tracing::warn!(
            "Postgres runs with fsync off, so a power cut can lose acknowledged actions"
        );
    }
    Ok(())
}

fn as_ours(options: &PgConnectOptions) -> PgConnectOptions {
    // PgBouncer refuses a client that sets `extra_float_digits`, whose default is exact already.
    options.clone().application_name("nexo").extra_float_digits(None).disable_statement_logging()
}

fn read_pool(options: &PgConnectOptions) -> PgPool {
    // The second keeps a frozen server's snapshot from holding up a migration or a vacuum.
    let wait = limits::READ_WAIT.as_millis();
    let settings = format!(
        "set statement_timeout = {wait}; set idle_in_transaction_session_timeout = {wait};"
    );
    pool(options, limits::READ_CONNECTIONS, settings)
}

fn pool(options: &PgConnectOptions, connections: u32, settings: String) -> PgPool {
    // sqlx pings a connection that is given back, with no time limit. After a failover that closes
    // no socket, the old ones would fill the pool until TCP gives up; so a bounded ping goes first.
    let tested = pool_options(connections, settings).after_release(|db, _| {
        Box::pin(async move {
            let ping = timeout(limits::RELEASE_WAIT, db.ping());
            ping.await.map_err(std::io::Error::from)?.map(|()| true)
        })
    });
    connect_lazily(tested, options)
}

fn connect_lazily(pool: PgPoolOptions, options: &PgConnectOptions) -> PgPool {
    pool.connect_lazy_with(as_ours(options).statement_cache_capacity(limits::PREPARED_STATEMENTS))
}

fn pool_options(connections: u32, settings: String) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(limits::CONNECTION_WAIT)
        .test_before_acquire(false)
        .before_acquire(|db, about| {
            Box::pin(async move {
                if about.idle_for > limits::UNTESTED_IDLE {
                    db.ping().await?;
                }
                Ok(true)
            })
        })
        .after_connect(move |db, _| {
            let settings = AssertSqlSafe(format!("{PLANNER_SETTINGS} {settings}"));
            Box::pin(async move { sqlx::raw_sql(settings).execute(db).await.map(drop) })
        })
}
