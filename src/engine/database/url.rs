//! A database URL, with its TLS settings spelt out so that sqlx and `pg_dump` both do what libpq would.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sqlx::postgres::PgConnectOptions;
use url::Url;

use crate::home;

const FORM: &str =
    "write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded";

/// No error repeats the URL, which may hold a password.
pub struct DatabaseUrl {
    /// With no query.
    base: Url,
    parameters: Vec<(String, String)>,
}

impl DatabaseUrl {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let text = text.trim();
        ensure!(
            text.starts_with("postgres://") || text.starts_with("postgresql://"),
            "the database URL is not for Postgres; {FORM}"
        );
        let mut base = Url::parse(text).map_err(unreadable)?;
        let parameters = base.query_pairs().into_owned().collect();
        base.set_query(None);
        let mut url = Self { base, parameters };
        url.settle_tls()?;
        Ok(url)
    }

    pub fn options(&self) -> anyhow::Result<PgConnectOptions> {
        self.written_without(&[]).as_str().parse().map_err(unreadable)
    }

    /// For a command's arguments, which other users can read: the URL without its password, and the password.
    pub(super) fn for_libpq(&self) -> (Url, Option<String>) {
        let mut url = self.written_without(&["password", "statement-cache-capacity"]);
        let in_query = self
            .parameters
            .iter()
            .rfind(|(name, _)| name == "password")
            .map(|(_, value)| value.clone());
        let password = in_query
            .or_else(|| Some(percent_decode_str(url.password()?).decode_utf8_lossy().into_owned()));
        // It fails only for a URL with no host, which has no place for a password either.
        let _ = url.set_password(None);
        (url, password)
    }

    /// libpq does not take `+` for a space, so this is not a form's encoding.
    fn written_without(&self, left_out: &[&str]) -> Url {
        let kept = self.parameters.iter().filter(|(name, _)| !left_out.contains(&name.as_str()));
        let pairs: Vec<_> = kept
            .map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)))
            .collect();
        let mut url = self.base.clone();
        url.set_query(Some(&*pairs.join("&")).filter(|query| !query.is_empty()));
        url
    }

    fn settle_tls(&mut self) -> anyhow::Result<()> {
        let mode = self.take(&["sslmode", "ssl-mode"], "PGSSLMODE").map(|mode| mode.to_lowercase());
        let named = self.take(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT");
        let usual = || home::expand("~/.postgresql/root.crt").ok().filter(|file| file.exists());
        let (mode, roots) = match (mode.as_deref(), named.as_deref()) {
            (None | Some("verify-full"), Some("system")) => ("verify-full", Some(system_roots()?)),
            (Some(weak), Some("system")) => {
                bail!(
                    "with sslrootcert=system, sslmode={weak} would accept any public certificate; use verify-full"
                )
            }
            (mode, Some(file)) => (mode.unwrap_or("prefer"), Some(home::expand(file)?)),
            (mode, None) => (mode.unwrap_or("prefer"), usual()),
        };
        let (mode, roots) = match (mode, roots) {
            ("require" | "verify-ca", Some(file)) => ("verify-ca", Some(file)),
            ("verify-ca", None) => {
                bail!("sslmode=verify-ca needs the authority's certificate; add sslrootcert=FILE")
            }
            // libpq refuses this. It is how a hosted database is usually reached, and it is safe.
            ("verify-full", None) => ("verify-full", Some(system_roots()?)),
            other => other,
        };
        if let Some(file) = roots.filter(|_| mode.starts_with("verify")) {
            ensure!(file.is_file(), "sslrootcert names {}, which is no file", file.display());
            self.parameters.push(("sslrootcert".into(), file.to_string_lossy().into_owned()));
        }
        self.parameters.push(("sslmode".into(), mode.into()));
        Ok(())
    }

    /// The last value under any of these names, or else the variable's.
    fn take(&mut self, names: &[&str], variable: &str) -> Option<String> {
        let given =
            self.parameters.extract_if(.., |(name, _)| names.contains(&name.as_str())).last();
        given
            .map(|(_, value)| value)
            .or_else(|| std::env::var(variable).ok())
            .filter(|value| !value.is_empty())
    }
}

/// As a file, since libpq knows `system` only from version 16.
fn system_roots() -> anyhow::Result<PathBuf> {
    let bundle = openssl_probe::probe().cert_file;
    bundle.context("this machine has no root certificates to verify the database with; install them, or add sslrootcert=FILE")
}

fn unreadable(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the database URL cannot be read ({error}); {FORM}")
}
