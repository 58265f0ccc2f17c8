//! A server's public address.

use std::fmt;
use std::str::FromStr;

use url::Url;

use super::{FORUM_PATH, SITE_PATH};

/// What every route's path is appended to. It has a path of its own only behind a proxy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BaseUrl {
    origin: String,
    prefix: String,
}

impl BaseUrl {
    /// Scheme, host and port in normal form: lower case, and without a default port.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Empty, or the path that a proxy puts before every route.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// `host` is a request's `Host` header.
    pub fn has_host(&self, host: &str) -> bool {
        self.origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(host))
    }

    pub fn join(&self, path: &str) -> String {
        format!("{self}{path}")
    }
}

impl FromStr for BaseUrl {
    type Err = &'static str;

    /// Also takes the endpoint's URL and a page's, which are those that people copy.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("must be a URL that starts with http:// or https://")?;
        let path = format!("{}/", url.path());
        let before_site =
            path.split_once(&format!("{SITE_PATH}/")).map_or(&*path, |(before, _)| before);
        let prefix = before_site.trim_end_matches('/').trim_end_matches(FORUM_PATH).to_owned();
        Ok(Self { origin: url.origin().ascii_serialization(), prefix })
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.origin, self.prefix)
    }
}
