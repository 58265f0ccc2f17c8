//! The whole database in one file, by way of `pg_dump` and `pg_restore`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use sqlx::postgres::PgConnectOptions;

use super::binaries::{usual_folders, version_of};
use super::{DatabaseUrl, connect};

/// A database, and the Postgres programs of its own major version.
pub struct Tools {
    folder: PathBuf,
    /// In libpq's form, with no password: other users can read a command's arguments.
    url: url::Url,
    password: Option<String>,
    has_forum: bool,
}

impl Tools {
    /// `options` and `url` lead to the same database.
    pub async fn find(
        options: &PgConnectOptions,
        url: &DatabaseUrl,
        first: Option<PathBuf>,
    ) -> anyhow::Result<Self> {
        let about = sqlx::query_as(
            "select current_setting('server_version_num')::integer / 10000, to_regclass('log_head') is not null",
        );
        let (major, has_forum): (i32, bool) = about.fetch_one(&mut connect(options).await?).await?;
        // A newer pg_dump writes settings that this server would not take back.
        let fits = |folder: &PathBuf| version_of(&folder.join("pg_dump")) == Some(major);
        let folder = first.into_iter().chain(usual_folders()).find(fits).with_context(|| {
            format!("cannot find pg_dump {major}, the database's version; install it, or name its folder with --postgres-bin")
        })?;

        let (url, password) = url.for_libpq();
        Ok(Self { folder, url, password, has_forum })
    }

    /// One snapshot, taken while servers go on writing.
    pub fn dump(&self, out: impl Into<Stdio>) -> anyhow::Result<()> {
        ensure!(self.has_forum, "there is no forum in this database");
        run(self.connected("pg_dump").args(["--format=custom", "--no-comments"]).stdout(out))
            .map(drop)
    }

    /// All of it or nothing.
    pub fn restore(&self, backup: &Path) -> anyhow::Result<()> {
        ensure!(
            !self.has_forum,
            "this database holds a forum already, if only an empty one; restore into a new database, or a new --data-dir"
        );
        let contents = run(Command::new(self.folder.join("pg_restore"))
            .arg("--list")
            .stdin(File::open(backup)?));
        let contents = contents
            .context("it is no file of `nexo backup`, was cut short, or is from a newer Postgres than this one")?;
        ensure!(
            contents.contains(" log_head "),
            "it is the dump of a database with no forum in it"
        );
        let flags = ["--single-transaction", "--no-owner", "--no-privileges", "--no-tablespaces"];
        run(self.connected("pg_restore").args(flags).stdin(File::open(backup)?)).map(drop)
    }

    fn connected(&self, program: &str) -> Command {
        let mut command = Command::new(self.folder.join(program));
        command.args(["--no-password", "--dbname", self.url.as_str()]);
        // The URL has what these said, in a form that every version knows.
        command.env_remove("PGSSLMODE").env_remove("PGSSLROOTCERT");
        command.envs(self.password.iter().map(|password| ("PGPASSWORD", password)));
        command
    }
}

fn run(command: &mut Command) -> anyhow::Result<String> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
