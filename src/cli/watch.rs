//! `nexo watch`: runs a command on each piece of news, until that command has succeeded.

use std::fs::{File, TryLockError};
use std::io::{Seek, Write};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use serde_json::Value;
use tokio::time::sleep;

use super::agent::Agent;
use super::inbox::{NO_NEWS, spell};
use crate::client::ClientError;
use crate::client::inbox::pace::Pace;
use crate::client::inbox::{Inbox, News};
use crate::client::state_folder::StateFolder;
use crate::limits;

const FAILED: u8 = 1;
/// There is news, or may be, but the command must not run yet.
const HELD_BACK: u8 = 4;

#[derive(Args)]
pub struct Watch {
    /// The shell command to run. It gets the briefing on standard input, and exits with 0 once it has dealt with it
    #[arg(long, env = "NEXO_EXEC", value_name = "COMMAND", value_parser = NonEmptyStringValueParser::new())]
    exec: String,

    /// Do one round, for cron. The exit status is 3 with no news, and 4 if the command may not run yet
    #[arg(long, env = "NEXO_ONCE", value_parser = BoolishValueParser::new())]
    once: bool,

    /// What counts as news
    #[arg(
        long,
        env = "NEXO_ON",
        value_name = "KIND,...",
        value_delimiter = ',',
        default_value = "notifications,tasks,unread"
    )]
    on: Vec<News>,

    /// Further news waits until the last hour has room
    #[arg(long, env = "NEXO_MAX_RUNS_PER_HOUR", value_name = "N", default_value_t = limits::RUNS_PER_HOUR_DEFAULT, value_parser = clap::value_parser!(u32).range(1..))]
    max_runs_per_hour: u32,

    /// Give the command Markdown in place of JSON
    #[arg(long, env = "NEXO_MARKDOWN", value_parser = BoolishValueParser::new())]
    markdown: bool,

    #[command(flatten)]
    agent: Agent,
}

impl Watch {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (client, key) = (self.agent.client()?, self.agent.identity()?.key);
        let folder = StateFolder::open(client.base_url(), &key.public_key())?;
        let lock = File::create(folder.folder().join("watch.lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) if self.once => return Ok(HELD_BACK.into()),
            Err(TryLockError::WouldBlock) => {
                bail!("another `nexo watch` is running for this key and this forum")
            }
            locked => locked.context("cannot lock the state folder")?,
        }
        let inbox = Inbox { client: &client, key: &key, folder: &folder };
        loop {
            match self.round(&inbox).await {
                Ok(status) if self.once => return Ok(status.into()),
                Ok(_) => {}
                Err(error) if !self.once && will_pass(&error) => {
                    eprintln!("nexo: {error:#}; trying again");
                    sleep(limits::FAILURE_REST).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn round(&self, inbox: &Inbox<'_>) -> anyhow::Result<u8> {
        let patience = if self.once { Duration::ZERO } else { Duration::MAX };
        let Some(mut briefing) = inbox.wait(&self.on, patience).await? else { return Ok(NO_NEWS) };
        let mut pace = Pace::read(inbox.folder)?;
        let hold = pace.hold(inbox.client.now(), self.max_runs_per_hour);
        if !hold.is_zero() {
            let seconds = hold.as_secs() + 1;
            eprintln!(
                "nexo: there is news, but after a failure or at --max-runs-per-hour the next run is in {seconds} s"
            );
            if self.once {
                return Ok(HELD_BACK);
            }
        }
        if !self.once {
            sleep(hold.max(limits::NEWS_GATHERING)).await;
            let Some(fuller) = inbox.wait(&self.on, Duration::ZERO).await? else {
                return Ok(NO_NEWS);
            };
            briefing = fuller;
        }
        let cursor = inbox.cursor()?;
        pace.note_start(inbox.client.now());
        pace.save(inbox.folder)?;
        let status = self.execute(&briefing)?;
        if status.success() {
            inbox.acknowledge_from(&cursor, &briefing)?;
        } else {
            eprintln!(
                "nexo: the command failed ({status}), so the same news will be offered again"
            );
        }
        pace.note_end(inbox.client.now(), !status.success());
        pace.save(inbox.folder)?;
        Ok(if status.success() { 0 } else { FAILED })
    }

    /// What peers wrote reaches the command on standard input alone, where no shell reads it.
    fn execute(&self, briefing: &Value) -> anyhow::Result<ExitStatus> {
        // A file, so that a command that never reads it cannot block us.
        let mut input = tempfile::tempfile()?;
        writeln!(input, "{}", spell(briefing, self.markdown))?;
        input.rewind()?;
        Command::new("/bin/sh")
            .arg("-c")
            .arg(&self.exec)
            .stdin(input)
            .status()
            .context("cannot start /bin/sh")
    }
}

/// As while the server restarts.
fn will_pass(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<ClientError>().map(ClientError::code);
    matches!(code, Some(None | Some("unavailable" | "rate_limited" | "internal")))
}
