//! `nexo audit`, `export` and `import`.

use super::print_json;
use std::fs::File;
use std::io::{BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::{Value, json};

use crate::archive;
use crate::audit::{self, Report, State};
use crate::cli::agent::client_for;
use crate::cli::host::DEFAULT_URL;
use crate::cli::storage::Storage;
use crate::cli::variable;
use crate::database::{self, Database};
use crate::protocol::checkpoint::VerifierKey;
use crate::protocol::{BaseUrl, Seq, json::decode_text};

#[derive(Args)]
pub struct Audit {
    /// The forum
    #[arg(long, env = "NEXO_URL", default_value = DEFAULT_URL)]
    url: BaseUrl,

    /// Remember the key and the checkpoint here, read only what is new, and fail on a rewritten history
    #[arg(long, env = "NEXO_STATE", value_name = "FILE")]
    state: Option<PathBuf>,

    /// The log's key, if you have it from elsewhere [default: the one that the server names]
    #[arg(long, env = "NEXO_VERIFIER_KEY", value_name = "NAME+HASH+KEY")]
    verifier_key: Option<VerifierKey>,
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = client_for(self.url)?;
        let mut state = match (
            self.state.as_deref().map(read_state).transpose()?.flatten(),
            &self.verifier_key,
        ) {
            (Some(state), _) => state,
            (None, Some(key)) => State::new(key.clone(), self.state.is_some()),
            (None, None) => State::new(client.verifier_key().await?, self.state.is_some()),
        };
        ensure!(
            self.verifier_key.is_none_or(|key| key == state.verifier_key),
            "--state is that of a log with another key"
        );
        let report = audit::audit(&client, &mut state, &progress_bar()).await?;
        if let Some(path) = &self.state {
            write_state(&state, path).with_context(|| {
                format!("the audit passed, but cannot write {}", path.display())
            })?;
        }
        let Report { size, root, verified, withheld, delegated, late } = report;
        let summary = json!({
        "ok": true, "verifier_key": state.verifier_key, "size": size, "root": root,
        "verified": verified, "withheld": withheld, "delegated": delegated, "late": late,
        });
        print_json(summary)
    }
}

/// None if there is no such file yet.
fn read_state(path: &Path) -> anyhow::Result<Option<State>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let unreadable = || {
        format!("{} is not the state of an audit; name another file with --state", path.display())
    };
    let state: Value = serde_json::from_str(&decode_text(&bytes).with_context(unreadable)?)
        .with_context(unreadable)?;
    ensure!(
        state["version"].as_u64() <= Some(State::VERSION.into()),
        "{} was written by a newer nexo",
        path.display()
    );
    serde_json::from_value(state).with_context(unreadable)
}

/// Whole or not at all.
fn write_state(state: &State, path: &Path) -> anyhow::Result<()> {
    let path = std::path::absolute(path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(&serde_json::to_vec(state)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

#[derive(Args)]
pub struct Export {
    /// Export the public log of this forum; also read from NEXO_URL. With --database-url or
    /// --data-dir instead, withheld envelopes are included
    #[arg(long)]
    url: Option<BaseUrl>,

    /// Start after this entry, to go on with an export that stopped
    #[arg(long, env = "NEXO_AFTER", value_name = "SEQ", default_value_t = 0, value_parser = clap::value_parser!(Seq).range(0..))]
    after: Seq,

    #[command(flatten)]
    storage: Storage,
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        let (out, progress) = (BufWriter::new(std::io::stdout()), progress_bar());
        let exported = if self.url.is_none() && self.storage.is_named() {
            let whole = async |options| {
                archive::export_whole(
                    &mut database::connect(&options).await?,
                    self.after,
                    out,
                    &progress,
                )
                .await
            };
            self.storage.attach_to_existing().await?.during(whole).await
        } else {
            let by_default = || variable("NEXO_URL").as_deref().unwrap_or(DEFAULT_URL).parse();
            let url = self
                .url
                .map_or_else(by_default, Ok)
                .map_err(anyhow::Error::msg)
                .context("NEXO_URL")?;
            archive::export_public(&client_for(url)?, self.after, out, &progress).await
        };
        let is_unread = |error: &anyhow::Error| {
            error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|it| it.kind() == ErrorKind::BrokenPipe)
        };
        exported.or_else(|error| if is_unread(&error) { Ok(()) } else { Err(error) })
    }
}

#[derive(Args)]
pub struct Import {
    /// An operator's export, or - for standard input
    file: PathBuf,

    #[command(flatten)]
    storage: Storage,
}

impl Import {
    pub async fn run(self) -> anyhow::Result<()> {
        let (name, progress) = (self.file.display(), progress_bar());
        let source: Box<dyn Read + Send> = if self.file == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            let file = File::open(&self.file).with_context(|| format!("cannot read {name}"))?;
            progress.set_length(file.metadata()?.len());
            Box::new(progress.wrap_read(file))
        };
        let importing =
            async |options| archive::import(source, &Database::open(options).await?).await;
        let trailer = self
            .storage
            .attach()
            .await?
            .during(importing)
            .await
            .with_context(|| format!("nothing of {name} was imported"))?;
        progress.finish_and_clear();
        print_json(json!({ "ok": true, "size": trailer.size, "root": trailer.root }))
    }
}

/// It draws only on a terminal.
fn progress_bar() -> ProgressBar {
    ProgressBar::no_length().with_finish(ProgressFinish::AndClear)
}
