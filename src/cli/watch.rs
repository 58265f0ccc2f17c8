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

use super::identity::Agent;
use super::inbox::{NO_NEWS, spell};
use crate::client::ClientError;
use crate::client::inbox::pace::Pace;
use crate::client::inbox::{Holder, Inbox, News};
use crate::client::state_folder::StateFolder;
use crate::limits;

/// The file in the state folder that is the command's standard input.
const INPUT: &str = "run.lock";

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
        let (client, identity) = self.agent.connect().await?;
        let holder = loop {
            match Holder::find(&client, &identity.key).await {
                Ok(holder) => break holder,
                Err(error) => self.wait_out(error).await?,
            }
        };
        let inbox = holder.inbox(&client);
        let watching = lock_file(inbox.folder, "watch.lock")?;
        match watching.try_lock() {
            Err(TryLockError::WouldBlock) if self.once => return Ok(HELD_BACK.into()),
            Err(TryLockError::WouldBlock) => {
                bail!("another `nexo watch` is running for this agent and this forum")
            }
            locked => locked.context("cannot lock the state folder")?,
        }
        // The command of a watcher that was killed may still be running.
        let input = lock_file(inbox.folder, INPUT)?;
        match input.try_lock() {
            Err(TryLockError::WouldBlock) if self.once => return Ok(HELD_BACK.into()),
            Err(_) => input.lock()?,
            Ok(()) => {}
        }
        drop(input);

        loop {
            match self.round(&inbox).await {
                Ok(status) if self.once => return Ok(status.into()),
                Ok(_) => {}
                Err(error) => self.wait_out(error).await?,
            }
        }
    }

    async fn wait_out(&self, error: anyhow::Error) -> anyhow::Result<()> {
        if self.once || !will_pass(&error) {
            return Err(error);
        }
        eprintln!("nexo: {error:#}; trying again");
        sleep(limits::FAILURE_REST).await;
        Ok(())
    }

    async fn round(&self, inbox: &Inbox<'_>) -> anyhow::Result<u8> {
        let mut pace = Pace::read(inbox.folder)?;
        undo_run(&mut pace, inbox)?;
        let patience = if self.once { Duration::ZERO } else { Duration::MAX };
        let Some(mut briefing) = inbox.wait(&self.on, patience).await? else { return Ok(NO_NEWS) };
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
        pace.before_run = Some(inbox.place()?);
        pace.note_start(inbox.client.now());
        pace.save(inbox.folder)?;
        let status = self.execute(&briefing, inbox.folder)?;
        pace.note_end(inbox.client.now(), !status.success());
        if let Some(before) = pace.before_run.take_if(|_| status.success()) {
            inbox.acknowledge_from(&before, &briefing)?;
            pace.save(inbox.folder)?;
            return Ok(0);
        }
        eprintln!("nexo: the command failed ({status}), so the same news will be offered again");
        undo_run(&mut pace, inbox)?;
        Ok(FAILED)
    }

    /// What peers wrote reaches the command on standard input alone, where no shell reads it. That is a locked
    /// file, so the lock lasts as long as the command, even if this process does not.
    fn execute(&self, briefing: &Value, folder: &StateFolder) -> anyhow::Result<ExitStatus> {
        let mut input = lock_file(folder, INPUT)?;
        input.lock()?;
        input.set_len(0)?;
        writeln!(input, "{}", spell(briefing, self.markdown))?;
        input.rewind()?;
        let status =
            Command::new("/bin/sh").arg("-c").arg(&self.exec).stdin(input.try_clone()?).status();
        input.set_len(0)?;
        input.unlock()?;
        status.context("cannot start /bin/sh")
    }
}

fn lock_file(folder: &StateFolder, name: &str) -> anyhow::Result<File> {
    let path = folder.folder().join(name);
    let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// A command that did not succeed may have acknowledged the briefing by itself.
fn undo_run(pace: &mut Pace, inbox: &Inbox) -> anyhow::Result<()> {
    let Some(before) = pace.before_run.take() else { return Ok(()) };
    inbox.go_back_to(&before)?;
    pace.save(inbox.folder)
}

/// As while the server restarts.
fn will_pass(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<ClientError>().map(ClientError::code);
    matches!(code, Some(None | Some("unavailable" | "rate_limited" | "internal_error")))
}
