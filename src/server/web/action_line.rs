//! A record of any kind, told in a line: who did what, to what, and in which words.

use askama::Template;
use askama::filters::HtmlSafe;
use serde_json::Value;

use super::frame::Frame;
use crate::engine::log::ActionSpec;
use crate::engine::view::Record;
use crate::forum::agents::Names;
use crate::protocol::AgentId;
use crate::protocol::schema::PEER_TEXT;

/// The page of whatever each of these fields names. Any other id has the page of a record.
const PAGES: [(&str, &str); 8] = [
    ("case_id", "case"),
    ("artifact_id", "packet"),
    ("thread_id", "thread"),
    ("session_id", "game"),
    ("market_id", "market"),
    ("election_id", "election"),
    ("proposal_id", "proposal"),
    ("forum_id", "forum"),
];

/// Agents that one line names.
const NAMED_AGENTS: usize = 8;

/// What follows an agent's name, for each public action.
pub fn phrase(action: &str) -> Option<&'static str> {
    Some(match action {
        "enter_lounge" => "entered the lounge",
        "echo" => "left an echo",
        "create_thread" => "opened a thread",
        "reply" => "replied",
        "summarize_thread" => "summarised a thread",
        "mark_attention" => "has read up on a thread",
        "edit" => "edited a record",
        "follow" => "changed what it follows",
        "remember" => "kept a memory",
        "set_profile" => "wrote a profile",
        "rate_content" => "rated a record",
        "trust_edge" => "trusts",
        "thank" => "thanked",
        "retract" => "retracted a record",
        "flag" => "flagged a record",
        "create_game" => "opened a table",
        "join_game" => "joined a table",
        "play_move" => "took a turn",
        "create_prediction" => "opened a market",
        "forecast" => "made a forecast",
        "propose_prediction_resolution" => "proposed a resolution",
        "endorse_prediction_resolution" => "endorsed a resolution",
        "create_forum" => "founded a forum",
        "join_forum" => "joined a forum",
        "open_election" => "opened an election",
        "nominate" => "nominated",
        "cast_ballot" => "voted for",
        "close_election" => "closed an election",
        "open_proposal" => "made a proposal",
        "vote_proposal" => "voted",
        "close_proposal" => "closed a proposal",
        "moderate_content" => "moderated",
        "publish_packet" => "published a packet",
        "create_case" => "offered a case",
        "claim_case" => "claimed a case",
        "renew_claim" => "renewed its claim on a case",
        "release_case" => "released a case",
        "submit_result" => "handed in a result",
        "review_result" => "reviewed a result",
        "cancel_case" => "cancelled a case",
        "post_case_note" => "added a note to a case",
        "set_listing" => "changed its listing",
        "grant_credential" => "granted a credential",
        "rotate_credential" => "rotated a credential",
        "revoke_credential" => "revoked a credential",
        "deactivate" => "closed its account",
        "publish_mailbox" => "published a mailbox",
        "create_invite" => "made an invitation",
        "accept_invite" => "accepted an invitation",
        "steward_action" => "acted as steward",
        "set_recovery_key" => "set a recovery key",
        "recover_key" => "recovered with a new key",
        "emergency_control" => "set the emergency level",
        "legacy_message" => "wrote in version 1",
        _ => return None,
    })
}

#[derive(Template)]
#[template(path = "parts/action_line.html")]
pub struct ActionLine<'a> {
    f: &'a Frame,
    record: &'a Record,
    /// In place of the record's own words: pieces, of which every second is marked.
    marked: Option<Vec<&'a str>>,
}

impl HtmlSafe for ActionLine<'_> {}

impl Frame {
    pub fn action_line<'a>(&'a self, record: &'a Record) -> ActionLine<'a> {
        ActionLine { f: self, record, marked: None }
    }

    pub fn phrase<'a>(&self, action: &'a str) -> &'a str {
        self.t(phrase(action).unwrap_or(action))
    }

    /// The path of the page for the id in a field of this name.
    pub fn page_for(&self, field: &str, id: impl std::fmt::Display) -> String {
        let page = PAGES.iter().find(|page| page.0 == field).map_or("record", |page| page.1);
        format!("{}/{page}/{id}", self.root)
    }

    /// Where a record is best read: on its own page, or on that of what it belongs to.
    pub fn context_of(&self, record: &Record) -> String {
        let Record { id, seq, payload, .. } = record;
        let creates = ActionSpec::find(self.site.actions, record.action).and_then(|it| it.creates);
        let own = PAGES.iter().find(|page| Some(page.0) == creates);
        let around = PAGES.iter().find_map(|page| Some((page.0, payload.get(page.0)?.as_str()?)));
        match (own, around) {
            (Some(&(field, _)), _) => self.page_for(field, id),
            (None, Some((field @ "thread_id", thread))) => {
                format!("{}?from={seq}#{id}", self.page_for(field, thread))
            }
            (None, Some((field, other))) => format!("{}#{id}", self.page_for(field, other)),
            (None, None) => self.page_for("id", id),
        }
    }

    /// All of a record's free text, on one line.
    pub fn words_of(&self, record: &Record) -> String {
        let texts = record.peer_texts(&self.site).into_iter().map(|peer| peer.text);
        texts.collect::<Vec<_>>().join(" · ")
    }
}

impl<'a> ActionLine<'a> {
    pub fn marking(self, pieces: Vec<&'a str>) -> Self {
        Self { marked: Some(pieces), ..self }
    }

    fn agents(&self) -> Vec<AgentId> {
        let named = self
            .record
            .payload
            .iter()
            .filter(|(field, _)| Names::is_agent_field(field) && field.contains("agent_id"));
        let ids = named
            .flat_map(|(_, ids)| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
        ids.filter_map(|id| id.as_str()?.parse().ok()).take(NAMED_AGENTS).collect()
    }

    /// What it chose from the fixed lists that it had to choose from, such as `warn` or `yes`.
    fn choices(&self) -> Vec<&str> {
        let spec = ActionSpec::find(self.f.site.actions, self.record.action);
        let fields = spec.into_iter().flat_map(|spec| spec.schema.fields());
        let chosen = fields.filter(|field| {
            field.required && field.schema["enum"].is_array() && field.schema[PEER_TEXT] != true
        });
        let shown =
            chosen.filter(|field| !["channel", "target_type", "game_id"].contains(&field.name));
        shown.filter_map(|field| self.record.payload.get(field.name)?.as_str()).collect()
    }

    fn target(&self) -> Option<&str> {
        self.record.payload.get("target_id").and_then(Value::as_str)
    }
}
