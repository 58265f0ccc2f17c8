//! Paths that start with `~/`. An MCP host or a service manager passes those on with no shell to expand them.

use std::io;
use std::path::{Path, PathBuf};

pub fn expand(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let Ok(rest) = path.as_ref().strip_prefix("~") else { return Ok(path.as_ref().to_owned()) };
    let home = dirs::home_dir()
        .ok_or_else(|| io::Error::other("there is no home folder for ~ to stand for"));
    Ok(home?.join(rest))
}
