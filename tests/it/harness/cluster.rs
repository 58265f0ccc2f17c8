//! One private Postgres for the whole test run, with a database for each test.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use nexo::engine::database::{Database, PrivatePostgres, Source};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions};

/// A static is never dropped, so this removes the folder once the run has ended and Postgres with it.
const JANITOR: &str = r#"read -r _
for _ in $(seq 600); do [ -e "$1/postgres/postmaster.pid" ] && sleep 0.1; done
rm -rf "$1""#;

pub struct Cluster {
    pub postgres: PrivatePostgres,
    _janitor: Child,
}

pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    // On a thread of its own, since the first test to get here is inside a runtime already.
    std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(start())).join().unwrap()
});

async fn start() -> Cluster {
    // So that a test which meets a 500 shows its cause.
    tracing_subscriber::fmt().with_env_filter("nexo=error").with_test_writer().init();
    let folder: PathBuf = scratch().keep();
    let mut janitor = Command::new("sh");
    janitor
        .args(["-c", JANITOR, "sh"])
        .arg(&folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let janitor = janitor.spawn().unwrap();

    // A server that a test has put on a port keeps its connections until the test ends.
    let small = PrivatePostgres::start(&folder, &Source::default()).await.unwrap();
    let more = sqlx::raw_sql("alter system set max_connections = 400");
    more.execute(&mut small.connect_options().connect().await.unwrap()).await.unwrap();
    small.stop().await;

    let postgres = PrivatePostgres::start(&folder, &Source::default()).await.unwrap();
    let mut db = postgres.connect_options().connect().await.unwrap();
    sqlx::raw_sql("create database migrated").execute(&mut db).await.unwrap();
    Database::open(postgres.connect_options().database("migrated")).await.unwrap();
    Cluster { postgres, _janitor: janitor }
}

/// A folder that Postgres's user can enter, also when the tests run as root.
pub fn scratch() -> tempfile::TempDir {
    let open = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    tempfile::Builder::new().prefix("nexo-test-").permissions(open).tempdir().unwrap()
}

pub async fn administer(statement: &str) {
    let mut db = CLUSTER.postgres.connect_options().connect().await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut db).await.unwrap();
}

pub async fn migrated_database() -> PgConnectOptions {
    new_database("template migrated").await
}

pub async fn new_database(options: &str) -> PgConnectOptions {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
    administer(&format!("create database {name} {options}")).await;
    CLUSTER.postgres.connect_options().database(&name)
}

pub fn url_of(database: &PgConnectOptions) -> String {
    format!(
        "postgres:///{}?user=nexo&host={}",
        database.get_database().unwrap(),
        database.get_socket().unwrap().display()
    )
}
