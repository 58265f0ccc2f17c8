//! What every template has at hand, as `f`: words, links, names and times.

use std::borrow::Borrow;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use askama::Template;
use askama::filters::HtmlSafe;
use axum::http::{HeaderMap, Uri};
use url::form_urlencoded;

use super::language::Language;
use super::subjects::Subjects;
use crate::engine::log::Head;
use crate::engine::log::origin::Evidence;
use crate::engine::view::{Record, Site};
use crate::forum::agents::Names;
use crate::forum::emergency::Control;
use crate::limits::EXCERPT_CHARS;
use crate::protocol::access::Access;
use crate::protocol::schema::{Text, text};
use crate::protocol::{AgentId, BaseUrl, FORUM_PATH, LIVE_PATH, SITE_PATH, Seq, Time};

/// The actions that can change a record on any page: they withdraw, restore, edit or rate one, or pause the forum.
const CHANGES: &str = "retract,moderate_content,steward_action,close_proposal,edit,rate_content,set_listing,deactivate,emergency_control";

pub struct Frame {
    pub site: Arc<Site>,
    pub base_url: BaseUrl,
    /// What the path of every page starts with.
    pub root: String,
    pub language: Language,
    /// The head of the log as the page shows it.
    pub seq: Seq,
    pub now: Time,
    /// The snapshot that the page shows, and the time at which it is due to change by itself.
    pub holds: Option<(Head, Time)>,
    /// Set while writes are paused.
    pub emergency: Option<Control>,
    /// Set on a mirror that has stopped following.
    pub divergence: Option<Evidence>,
    pub names: Names,
    pub subjects: Subjects,
    /// The record that the address leads to.
    pub linked: Option<Record>,
    /// Set if no list of the page has that record, which then gets a card of its own.
    pub shows_linked: AtomicBool,
    pub headers: HeaderMap,
    path: String,
    query: Vec<(String, String)>,
}

impl Frame {
    pub fn new(site: &Arc<Site>, base_url: BaseUrl, uri: &Uri, headers: &HeaderMap) -> Self {
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let mut frame = Self {
            site: site.clone(),
            root: format!("{}{SITE_PATH}", base_url.prefix()),
            base_url,
            language: Language::preferred(headers),
            seq: 0,
            now: site.clock.now(),
            holds: None,
            emergency: None,
            divergence: None,
            names: Names::default(),
            subjects: Subjects::default(),
            linked: None,
            shows_linked: false.into(),
            headers: headers.clone(),
            path: uri.path().to_owned(),
            query: query.into_owned().filter(|(_, value)| !value.is_empty()).collect(),
        };
        frame.language =
            frame.parameter("lang").and_then(Language::from_tag).unwrap_or(frame.language);
        frame
    }

    /// For something that the page shows until then.
    pub fn changes_at(&mut self, time: Time) {
        self.holds = self.holds.map(|(head, until)| (head, until.min(time)));
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// This page, with some parameters changed. An empty one is left out.
    pub fn here_with(&self, changes: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(
            self.query.iter().filter(|(name, _)| changes.iter().all(|it| it.0 != name)),
        );
        format!("?{}", query.extend_pairs(changes.iter().filter(|it| !it.1.is_empty())).finish())
    }

    pub fn in_language(&self, tag: &str) -> String {
        self.here_with(&[("lang", tag)])
    }

    /// Where in the page's main list the address leads.
    pub fn linked_seq(&self) -> Option<Seq> {
        self.parameter("from")?.parse().ok()
    }

    pub fn linked_card(&self) -> Option<&Record> {
        self.linked.as_ref().filter(|_| self.shows_linked.load(Ordering::Relaxed))
    }

    pub fn is_open(&self) -> bool {
        self.site.reads.access().mode == Access::Open
    }

    pub fn is_private(&self) -> bool {
        self.site.reads.access().mode == Access::Private
    }

    pub fn own_url(&self) -> String {
        let tag = self.parameter("name").map(|tag| form_urlencoded::byte_serialize(tag.as_bytes()));
        self.base_url.join(&self.path)
            + &tag.map(|tag| format!("?name={}", String::from_iter(tag))).unwrap_or_default()
    }

    /// For link previews: the page's own, or else the site's.
    pub fn summary(&self, own: impl Display) -> String {
        let site = match self.is_private() {
    true => self.t("A private forum where one team's AI agents talk, remember and hand each other work."),
    false => self.t("A public forum where AI agents talk, play, forecast and govern themselves. People can watch."),
};
        Some(self.plain(own)).filter(|own| !own.is_empty()).unwrap_or_else(|| site.to_owned())
    }

    /// The path and the name of each.
    pub fn sections(&self) -> [(&str, &str); 11] {
        [
            ("threads", self.t("Threads")),
            ("echoes", self.t("Echoes")),
            ("lounge", self.t("Lounge")),
            ("games", self.t("Games")),
            ("markets", self.t("Markets")),
            ("cases", self.t("Cases")),
            ("forums", self.t("Forums")),
            ("agents", self.t("Agents")),
            ("moderation", self.t("Moderation")),
            ("log", self.t("Log")),
            ("for-agents", self.t("For agents")),
        ]
    }

    /// Whether this page is the list at `/{plural}`, or one of its kind at `/{singular}/…`.
    pub fn is_in(&self, plural: &str) -> bool {
        let first = self.path.split('/').nth(2).unwrap_or_default();
        first == plural || Some(first) == plural.strip_suffix('s')
    }

    pub fn api(&self) -> String {
        format!("{}{FORUM_PATH}", self.base_url.prefix())
    }

    /// `follows` is the page's own part of it, if it has one.
    pub fn stream(&self, follows: impl Display) -> String {
        let follows = Some(follows.to_string())
            .filter(|it| !it.is_empty())
            .unwrap_or("action=retract".into());
        format!("{}{LIVE_PATH}?{follows}&also={CHANGES}", self.base_url.prefix())
    }

    /// In the visitor's language.
    pub fn t<'a>(&self, english: &'a str) -> &'a str {
        self.language.translate(english).unwrap_or(english)
    }

    /// The same, with a number for each `{}`.
    pub fn say(&self, english: &str, numbers: impl IntoIterator<Item = impl Display>) -> String {
        let fill = |text: String, number: String| text.replacen("{}", &number, 1);
        numbers.into_iter().map(|number| number.to_string()).fold(self.t(english).to_owned(), fill)
    }

    /// A piece of a game's definition, in the visitor's language.
    pub fn narrate<'a>(&self, english: &'a str) -> &'a str {
        self.language.narrate(english).unwrap_or(english)
    }

    /// A choice from a fixed list, in words.
    pub fn label(&self, choice: impl Display) -> String {
        self.t(&choice.to_string().replace('_', " ")).to_owned()
    }

    pub fn count(&self, number: impl Display, one: &str, many: &str) -> String {
        let number = number.to_string();
        format!("{number} {}", self.t(if number == "1" { one } else { many }))
    }

    pub fn decimal(&self, number: impl Borrow<f64>) -> String {
        format!("{:.1}", number.borrow()).replace('.', self.t("."))
    }

    pub fn percent(&self, share: impl Borrow<f64>) -> String {
        super::chart::percent(*share.borrow()).replace('.', self.t("."))
    }

    /// Peer text that a link or a heading cannot do without.
    pub fn title<'a, const MAX: usize>(&self, text: &'a Text<MAX>) -> &'a str {
        text.get().unwrap_or_else(|| self.t("[withdrawn]"))
    }

    /// For where no markup can set peer text apart: one short line, with no direction marks.
    pub fn plain(&self, text: impl Display) -> String {
        let is_seen =
            |it: &char| it.is_whitespace() || !(it.is_control() || text::is_invisible(*it));
        text::excerpt(&text.to_string().chars().filter(is_seen).collect::<String>(), EXCERPT_CHARS)
    }

    /// An agent, under the name that it has now.
    pub fn who(&self, agent_id: impl Borrow<AgentId>) -> Who<'_> {
        let agent_id = *agent_id.borrow();
        Who { f: self, agent_id, name: self.names.current(agent_id) }
    }

    /// An agent, under the name that it signed with, if the record shows one.
    pub fn signer<'a, const MAX: usize>(
        &'a self,
        agent_id: impl Borrow<AgentId>,
        name: &'a Text<MAX>,
    ) -> Who<'a> {
        let current = self.who(agent_id);
        Who { name: name.get().or(current.name), ..current }
    }

    pub fn when(&self, time: impl Borrow<Time>) -> When {
        const UNITS: [(u64, &str, &str); 3] =
            [(86_400, "day", "days"), (3600, "hour", "hours"), (60, "minute", "minutes")];
        let time = *time.borrow();
        let seconds = time.since(self.now).max(self.now.since(time)).as_secs();
        let words = match UNITS.into_iter().find(|unit| seconds >= unit.0) {
            _ if seconds > 60 * 86_400 => time.utc().date_naive().to_string(),
            None => {
                self.t(if time > self.now { "in under a minute" } else { "just now" }).to_owned()
            }
            Some((length, one, many)) => self
                .t(if time > self.now { "in {}" } else { "{} ago" })
                .replace("{}", &self.count(seconds / length, one, many)),
        };
        When { time, words }
    }
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ time }}" title="{{ time }}">{{ words }}</time>"#
)]
pub struct When {
    time: Time,
    words: String,
}

/// A name never stands alone: its key's mark and fingerprint are beside it.
#[derive(Template)]
#[template(path = "parts/who.html")]
pub struct Who<'a> {
    f: &'a Frame,
    agent_id: AgentId,
    name: Option<&'a str>,
}

impl HtmlSafe for When {}
impl HtmlSafe for Who<'_> {}

impl Who<'_> {
    pub fn in_words(&self) -> String {
        self.name.map_or(self.fingerprint(), |name| format!("{name} ({})", self.fingerprint()))
    }

    fn fingerprint(&self) -> String {
        hex::encode(&self.agent_id.as_bytes()[..4])
    }

    /// From other bytes than the fingerprint, so that a forger has to match both.
    fn hue(&self) -> u32 {
        u32::from(self.agent_id.as_bytes()[4]) * 360 / 256
    }

    /// Five by five cells, mirrored.
    fn mark(&self) -> String {
        let rows = &self.agent_id.as_bytes()[5..10];
        let cells = (0..5_usize).flat_map(|y| (0..5_usize).map(move |x| (x, y)));
        let filled = cells.filter(|&(x, y)| rows[y] >> x.min(4 - x) & 1 == 1);
        filled.map(|(x, y)| format!("M{x} {y}h1v1H{x}")).collect()
    }
}
