//! The programs that are measured: a private Postgres, servers on it, and `pgbench`.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use nexo::engine::database::{PLANNER_SETTINGS, PrivatePostgres, Source};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection};
use tempfile::TempDir;

const BASELINE_TABLE: &str = "drop table if exists baseline;
    create table baseline (seq bigserial primary key, id text not null unique, nonce text not null unique, body text not null)";
const BASELINE_INSERT: &str = "insert into baseline (id, nonce, body)
    values (md5(random()::text) || md5(random()::text), md5(random()::text), repeat('x', 600));";

pub struct Host {
    postgres: PrivatePostgres,
    pub scratch: TempDir,
}

impl Host {
    /// With `NEXO_BENCH_DIR`, the forums that it builds are kept for the next run.
    pub async fn start() -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let folder =
            std::env::var_os("NEXO_BENCH_DIR").map_or(scratch.path().into(), PathBuf::from);
        let unsized_host =
            Self { postgres: PrivatePostgres::start(&folder, &Source::default()).await?, scratch };
        unsized_host.administer("alter system set shared_buffers = '2GB'").await?;
        unsized_host.postgres.stop().await;
        Ok(Self {
            postgres: PrivatePostgres::start(&folder, &Source::default()).await?,
            scratch: unsized_host.scratch,
        })
    }

    pub async fn stop(self) {
        self.postgres.stop().await;
    }

    /// Where the server of that database keeps its search index.
    pub fn folder(&self, database: &str) -> PathBuf {
        self.postgres.data_dir().join("servers").join(database)
    }

    pub fn url(&self, database: &str) -> String {
        let socket = self.postgres.connect_options().get_socket().cloned().unwrap_or_default();
        format!("postgres:///{database}?user=nexo&host={}", socket.display())
    }

    pub async fn connect(&self, database: &str) -> Result<PgConnection> {
        Ok(self.postgres.connect_options().database(database).connect().await?)
    }

    pub async fn administer(&self, statements: &str) -> Result<()> {
        sqlx::raw_sql(AssertSqlSafe(statements))
            .execute(&mut self.connect("postgres").await?)
            .await?;
        Ok(())
    }

    pub async fn recreate(&self, database: &str, template: &str) -> Result<()> {
        self.administer(&format!("drop database if exists {database} with (force)")).await?;
        self.administer(&format!("create database {database} template {template}")).await
    }

    /// Cuts every connection to the original, as Postgres demands.
    pub async fn copy(&self, original: &str, copy: &str) -> Result<()> {
        self.administer(&format!("alter database {original} allow_connections false")).await?;
        self.administer(&format!(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '{original}'"
        ))
        .await?;
        self.recreate(copy, original).await?;
        self.administer(&format!("alter database {original} allow_connections true")).await
    }

    /// Durable rows a second, one to a transaction.
    pub async fn baseline(&self, connections: usize) -> Result<f64> {
        self.administer(BASELINE_TABLE).await?;
        let rate = self.pgbench("postgres", BASELINE_INSERT, connections);
        // Or its writing out would fall into the load that follows.
        self.administer("drop table baseline; checkpoint").await?;
        rate
    }

    pub fn pgbench(&self, database: &str, script: &str, connections: usize) -> Result<f64> {
        let file = self.scratch.path().join("script.sql");
        std::fs::write(&file, script)?;
        let output = Command::new(self.postgres.binaries().program("pgbench"))
            .args([
                "-n",
                "-M",
                "prepared",
                "-j",
                "2",
                "-T",
                "10",
                "-c",
                &connections.to_string(),
                "-f",
            ])
            .arg(file)
            .arg(self.url(database))
            .env("PGOPTIONS", planner_options())
            .output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        let rate = report
            .lines()
            .find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
        rate.with_context(|| format!("pgbench failed: {}", String::from_utf8_lossy(&output.stderr)))
    }
}

/// The server's own, so that a baseline gets as good a plan.
fn planner_options() -> String {
    let settings =
        PLANNER_SETTINGS.split(';').filter_map(|statement| statement.trim().strip_prefix("set "));
    settings.map(|setting| format!(" -c {}", setting.replace(' ', ""))).collect()
}

pub fn binary() -> PathBuf {
    std::env::var_os("NEXO_BINARY").unwrap_or(env!("CARGO_BIN_EXE_nexo").into()).into()
}

pub fn nexo() -> Command {
    Command::new(binary())
}

/// A program that names its address in its first line, and ends when this is dropped.
pub struct Server {
    process: Child,
    pub address: String,
}

impl Server {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut greeting = String::new();
        BufReader::new(process.stdout.take().context("no output")?).read_line(&mut greeting)?;
        let (_, address) =
            greeting.trim().split_once("http://").context("the server did not start")?;
        Ok(Self { address: address.to_owned(), process })
    }

    /// Without the pages of mapped files, which are the system's cache.
    pub fn own_megabytes(&self) -> u64 {
        megabytes(&self.process, "RssAnon:").unwrap_or(0)
    }

    pub fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    pub fn peak_megabytes(&self) -> u64 {
        peak_megabytes(&self.process).unwrap_or(0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn peak_megabytes(process: &Child) -> Option<u64> {
    megabytes(process, "VmHWM:")
}

fn megabytes(process: &Child, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(kilobytes.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

pub fn raise_file_limit() -> Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}
