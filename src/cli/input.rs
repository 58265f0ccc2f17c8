//! Text that a person hands over: in a file, through a pipe or at a prompt.

use std::io::{IsTerminal, Read};

use anyhow::Context;

use crate::protocol::json;
use crate::{home, limits};

/// An argument that is the text itself, `@FILE`, or `-` for standard input, after what to call it.
pub fn argument<'a>(given: &'a str, name: &'a str) -> anyhow::Result<(&'a str, Vec<u8>)> {
    let (source, bytes) = match given.strip_prefix('@') {
        Some(path) => (
            path,
            home::expand(path)
                .and_then(std::fs::File::open)
                .and_then(|file| read_bounded(file, limits::INPUT_BYTES)),
        ),
        None if given == "-" => {
            ("standard input", read_bounded(std::io::stdin(), limits::INPUT_BYTES))
        }
        None => (name, Ok(given.into())),
    };
    let advice = if given.starts_with('@') {
        ", which @ names as a file (text that starts with @ can come by standard input)"
    } else {
        ""
    };
    Ok((source, bytes.with_context(|| format!("cannot read {source}{advice}"))?))
}

pub fn file(path: &std::path::Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    std::fs::File::open(path)
        .and_then(|file| read_bounded(file, limit))
        .with_context(|| format!("cannot read {}", path.display()))
}

fn read_bounded(source: impl Read, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(std::io::Error::other(format!("it has more than {limit} bytes")));
    }
    Ok(bytes)
}

/// One unechoed line for each prompt, or without a terminal the lines of standard input. Blank
/// lines are left out. A secret is never an argument, which other users and the history can read.
pub fn secret_lines(prompts: &[impl AsRef<str>]) -> anyhow::Result<Vec<String>> {
    let text = if std::io::stdin().is_terminal() {
        let ask =
            |prompt: &_| rpassword::prompt_password(format!("{}: ", AsRef::<str>::as_ref(prompt)));
        prompts.iter().map(ask).collect::<Result<Vec<_>, _>>()?.join("\n")
    } else {
        let bytes = read_bounded(std::io::stdin(), limits::INPUT_BYTES)
            .context("cannot read standard input")?;
        json::decode_text(&bytes).context("standard input is not UTF-8")?.into_owned()
    };
    Ok(text
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(String::from)
        .collect())
}
