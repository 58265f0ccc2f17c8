//! Finds this machine's Postgres programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, anyhow, ensure};

use super::OLDEST_POSTGRES;

/// Folders in which systems keep one subfolder for each installed version.
const VERSIONED_FOLDERS: [(&str, &str); 5] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/usr/libexec", "postgresql"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

/// A folder that holds a working `postgres` and `initdb`.
#[derive(Debug, Clone)]
pub struct Binaries {
    folder: PathBuf,
    pub major: i32,
}

impl Binaries {
    pub fn at(folder: &Path) -> anyhow::Result<Self> {
        let missing = || anyhow!("{} holds no working postgres and initdb", folder.display());
        ensure!(folder.join("initdb").is_file(), missing());
        // The loader's own words name the library that is lacking.
        let asked = Command::new(folder.join("postgres"))
            .arg("--version")
            .output()
            .with_context(missing)?;
        ensure!(
            asked.status.success(),
            "{}: {}",
            missing(),
            String::from_utf8_lossy(&asked.stderr).trim()
        );
        let major = major_in(&String::from_utf8_lossy(&asked.stdout)).ok_or_else(missing)?;
        Ok(Self { folder: std::path::absolute(folder)?, major })
    }

    /// The first of the given version, or with none given, the first that is new enough.
    pub fn find(major: Option<i32>) -> Option<Self> {
        usual_folders()
            .filter_map(|folder| Self::at(&folder).ok())
            .find(|binaries| binaries.fits(major))
    }

    pub fn fits(&self, major: Option<i32>) -> bool {
        major.map_or(self.major >= OLDEST_POSTGRES, |major| self.major == major)
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}

pub fn version_of(program: &Path) -> Option<i32> {
    major_in(&output_of(Command::new(program).arg("--version"))?)
}

/// Of "postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)".
fn major_in(version: &str) -> Option<i32> {
    version.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

pub fn usual_folders() -> impl Iterator<Item = PathBuf> {
    let configured = output_of(Command::new("pg_config").arg("--bindir")).map(PathBuf::from);
    let on_path: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    configured.into_iter().chain(on_path).chain(versioned_folders())
}

/// Newest first.
fn versioned_folders() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for (parent, prefix) in VERSIONED_FOLDERS {
        let children = std::fs::read_dir(parent).into_iter().flatten().flatten();
        let versions =
            children.filter(|child| child.file_name().to_string_lossy().starts_with(prefix));
        folders.extend(versions.flat_map(|child| [child.path().join("bin"), child.path()]));
    }
    folders.sort_by(|a, b| b.cmp(a));
    folders
}

fn output_of(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The one command that installs Postgres on this system.
pub fn install_command() -> &'static str {
    const BY_PACKAGE_MANAGER: [(&str, &str); 5] = [
        ("/usr/bin/apt-get", "sudo apt-get install postgresql"),
        ("/usr/bin/dnf", "sudo dnf install postgresql-server"),
        ("/usr/bin/zypper", "sudo zypper install postgresql-server"),
        ("/usr/bin/pacman", "sudo pacman -S postgresql"),
        ("/sbin/apk", "sudo apk add postgresql"),
    ];
    let known = BY_PACKAGE_MANAGER.into_iter().find(|(manager, _)| Path::new(manager).exists());
    known.map_or("brew install postgresql@18", |(_, command)| command)
}
