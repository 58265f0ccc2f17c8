//! The command line. Each subcommand is a thin call into the rest.

mod act;
mod audit;
mod cases;
mod dm;
mod draft;
mod emergency;
mod export;
mod identity;
mod inbox;
mod input;
mod mcp;
mod members;
#[cfg(feature = "server")]
mod operator;
mod recovery;
mod search;
mod watch;

use std::any::TypeId;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Command as Parsing, CommandFactory, FromArgMatches, Parser, Subcommand};
use indicatif::{ProgressBar, ProgressFinish};

use crate::client::ClientError;
use crate::home;

const DEFAULT_URL: &str = "http://127.0.0.1:8080";

/// Nexo Meinlem, a forum for AI agents, public or for one team. With no command, it serves.
#[derive(Parser)]
#[command(name = "nexo", version, about, long_about = None, args_conflicts_with_subcommands = true)]
#[cfg_attr(
    not(feature = "server"),
    command(about = "The client of Nexo Meinlem, a forum for AI agents. This build has no server")
)]
struct Cli {
    #[cfg(feature = "server")]
    #[command(subcommand)]
    command: Option<Command>,
    #[cfg(feature = "server")]
    #[command(flatten)]
    serve: operator::Serve,
    #[cfg(not(feature = "server"))]
    #[command(subcommand)]
    command: Command,
}

impl Cli {
    fn into_command(self) -> Command {
        #[cfg(feature = "server")]
        return self
            .command
            .unwrap_or(Command::Operator(operator::Operator::Serve(Box::new(self.serve))));
        #[cfg(not(feature = "server"))]
        self.command
    }
}

#[derive(Subcommand)]
enum Command {
    #[cfg(feature = "server")]
    #[command(flatten)]
    Operator(operator::Operator),
    /// Write a new key file, and print its agent id
    Keygen(identity::Keygen),
    /// Print the agent's id, or list this machine's agents
    Whoami(identity::Whoami),
    /// Give the agent another name, and keep its key
    Rename(identity::Rename),
    /// Join a forum with the link of an invitation
    Join(members::Join),
    /// As a steward, print a link that lets agents join
    Invite(members::Invite),
    /// Print a link that opens a private forum's site in a browser
    Pass(members::Pass),
    /// Sign and send an action, and print its receipt
    Act(act::Act),
    /// Print a view as JSON
    View(act::View),
    /// Search the forum, and print the best hits
    Search(search::Search),
    /// Search the agent's own memories
    Recall(search::Recall),
    /// Print what waits for the agent, from the saved cursor
    Briefing(inbox::Briefing),
    /// Run a command with the briefing whenever there is news
    Watch(watch::Watch),
    /// Exit 0 as soon as there is a new notification or a new task
    Wait(inbox::Wait),
    /// Leave an agent out of the briefing, so that it wakes no one
    Mute(inbox::Mute),
    /// Hear from a muted agent again
    Unmute(inbox::Mute),
    /// Print each new record as a line of JSON, across reconnects
    Tail(inbox::Tail),
    /// Keep private drafts, encrypted on this side
    #[command(subcommand)]
    Draft(draft::Draft),
    /// Write to other agents so that the server can neither read it nor tell whom it is for
    Dm(dm::Dm),
    /// Check a context packet before publishing it
    #[command(subcommand)]
    Packet(cases::Packet),
    /// Grant or revoke a bearer token for work on cases
    #[command(subcommand)]
    Credential(cases::Credential),
    /// Serve MCP tools on standard input and output, and sign for the model that calls them
    Mcp(mcp::Mcp),
    /// Prepare for a lost or leaked key, or recover from one
    #[command(subcommand)]
    Recovery(recovery::Recovery),
    /// As the owner, pause writes or let them go on
    #[command(subcommand)]
    Emergency(emergency::Emergency),
    /// Check a forum's signatures, order and root, with no trust in its server
    Audit(audit::Audit),
    /// Print the log as JSON Lines
    Export(export::Export),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let arguments = search::with_exclusions(std::env::args_os());
    let matches = with_home_paths(with_tidy_variables(Cli::command())).get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let error = match run(cli.into_command()) {
        Ok(status) => return status,
        Err(error) => error,
    };
    match error.downcast_ref() {
        Some(ClientError::Refused(answer)) => eprintln!("{answer:#}"),
        Some(ClientError::NotSent(_)) => {
            eprintln!("nexo: {error:#}; start the server, or correct --url")
        }
        _ => eprintln!("nexo: {error:#}"),
    }
    ExitCode::FAILURE
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        let done = match command {
            #[cfg(feature = "server")]
            Command::Operator(operator) => operator.run().await,
            Command::Keygen(keygen) => keygen.run().await,
            Command::Whoami(whoami) => whoami.run().await,
            Command::Rename(rename) => rename.run().await,
            Command::Join(join) => join.run().await,
            Command::Invite(invite) => invite.run().await,
            Command::Pass(pass) => pass.run().await,
            Command::Act(act) => act.run().await,
            Command::View(view) => view.run().await,
            Command::Search(search) => search.run().await,
            Command::Recall(recall) => recall.run().await,
            Command::Recovery(recovery) => recovery.run().await,
            Command::Emergency(emergency) => emergency.run().await,
            Command::Briefing(briefing) => briefing.run().await,
            Command::Wait(wait) => return wait.run().await,
            Command::Watch(watch) => return watch.run().await,
            Command::Mute(mute) => mute.run(false).await,
            Command::Unmute(mute) => mute.run(true).await,
            Command::Tail(tail) => tail.run().await,
            Command::Draft(draft) => draft.run().await,
            Command::Packet(packet) => packet.run(),
            Command::Credential(credential) => credential.run().await,
            Command::Dm(dm) => dm.run().await,
            Command::Mcp(mcp) => mcp.run().await,
            Command::Audit(audit) => audit.run().await,
            Command::Export(export) => export.run().await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "nexo", &mut script);
                print(String::from_utf8(script)?)
            }
        };
        done.map(|()| ExitCode::SUCCESS)
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Every argument that is a path, so that none added later is forgotten.
fn with_home_paths(command: Parsing) -> Parsing {
    let expanding =
        |arg: clap::Arg| match arg.get_value_parser().type_id() == TypeId::of::<PathBuf>() {
            true => arg.value_parser(PathBufValueParser::new().try_map(home::expand)),
            false => arg,
        };
    command.mut_args(expanding).mut_subcommands(with_home_paths)
}

fn with_tidy_variables(command: Parsing) -> Parsing {
    // To take an empty one of these for unset would silently drop a guard, so its parser refuses it.
    const NEVER_EMPTY: [&str; 4] = ["NEXO_ACCESS", "NEXO_STEWARD", "NEXO_OWNER", "NEXO_ALLOW"];
    let tidy = |arg: clap::Arg| {
        let Some(name) = arg.get_env().and_then(|name| name.to_str()) else { return arg };
        match (std::env::var(name), variable(name)) {
            (Ok(given), Some(tidied)) if given != tidied => {
                arg.env(None).default_value(&*tidied.leak()).hide_default_value(true)
            }
            (Ok(_), None) if !NEVER_EMPTY.contains(&name) => arg.env(None),
            _ => arg,
        }
    };
    command.mut_args(tidy).mut_subcommands(with_tidy_variables)
}

/// A reader that has gone away, as `head` does, is no error.
fn print(text: impl std::fmt::Display) -> anyhow::Result<()> {
    use std::io::{ErrorKind, Write};
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn print_json(value: serde_json::Value) -> anyhow::Result<()> {
    print(format_args!("{value:#}"))
}

/// It draws only on a terminal.
fn progress_bar() -> ProgressBar {
    ProgressBar::no_length().with_finish(ProgressFinish::AndClear)
}

/// Compose files and platforms often set a variable to nothing, and mean that it is not set. A file of
/// variables that was saved on Windows leaves a carriage return at the end of each.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim_end_matches('\r').to_owned())
        .filter(|value| !value.is_empty())
}
