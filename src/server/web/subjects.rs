//! The records that a page speaks of without listing them, such as the thread that a reply is in.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use crate::engine::log::{Action, column};
use crate::engine::view::{Reader, Record};
use crate::error::Result;
use crate::forum::games::GameId;
use crate::forum::governance::{
    self, Aftermath, CastBallot, CloseProposal, OpenProposal, VoteProposal,
};
use crate::forum::records;
use crate::protocol::schema::text::excerpt;
use crate::protocol::{Id, Seq};

/// The fields by which a sentence names other records.
const REFERENCES: [&str; 12] = [
    "artifact_id",
    "case_id",
    "election_id",
    "forum_id",
    "market_id",
    "parent_reply_id",
    "proposal_id",
    "reply_to",
    "resolution_id",
    "session_id",
    "target_id",
    "thread_id",
];
const TITLES: [&str; 5] = ["title", "name", "question", "table_name", "label"];
/// A closing names a proposal, which names a reply, which is in a thread.
const ROUNDS: usize = 3;
/// Of the title that a version 1 thread gets from its opening words.
const TITLE_CHARS: usize = 80;

#[derive(Default)]
pub struct Subjects {
    records: HashMap<Id, Record>,
    aftermaths: HashMap<Seq, Aftermath>,
}

impl Subjects {
    pub fn get(&self, id: &Id) -> Option<&Record> {
        self.records.get(id)
    }

    /// The one that a field of `record` names.
    pub fn named_by(&self, record: &Record, field: &str) -> Option<&Record> {
        self.get(&id_in(record, field)?)
    }

    pub fn aftermath(&self, record: &Record) -> Option<Aftermath> {
        self.aftermaths.get(&record.seq).copied()
    }

    pub fn all(&self) -> Vec<&Record> {
        self.records.values().collect()
    }

    /// With all that it takes to name each of them.
    pub async fn look_up(&mut self, mut ids: Vec<Id>, reader: &mut Reader) -> Result<()> {
        for _ in 0..ROUNDS {
            ids.sort_unstable();
            ids.dedup();
            ids.retain(|id| !self.records.contains_key(id));
            if ids.is_empty() {
                break;
            }
            let found = records::with_ids(&ids, reader).await?;
            let needs_more =
                |record: &&Record| title(record).is_none() || record.action == OpenProposal::NAME;
            ids = found.iter().filter(needs_more).flat_map(references).collect();
            self.records.extend(found.into_iter().map(|record| (record.id, record)));
        }
        Ok(())
    }

    /// Looks up all that the sentences of these records say.
    pub async fn prepare(&mut self, told: &[&Record], reader: &mut Reader) -> Result<()> {
        self.look_up(
            column(told, |record| references(record)).into_iter().flatten().collect(),
            reader,
        )
        .await?;
        let in_poll = |record: &&Record| {
            let field = match record.action {
                CastBallot::NAME => "election_id",
                VoteProposal::NAME | CloseProposal::NAME => "proposal_id",
                _ => return None,
            };
            Some((record.seq, record.agent_id, id_in(record, field)?))
        };
        let in_polls = Vec::from_iter(told.iter().filter_map(in_poll));
        if !in_polls.is_empty() {
            self.aftermaths.extend(governance::aftermaths(&in_polls, &mut reader.db).await?);
        }
        Ok(())
    }
}

pub fn id_in(record: &Record, field: &str) -> Option<Id> {
    Id::deserialize(record.payload.get(field)?).ok()
}

fn references(record: &Record) -> Vec<Id> {
    REFERENCES.iter().filter_map(|field| id_in(record, field)).collect()
}

/// What a record is called, if it has a name of its own.
pub fn title(record: &Record) -> Option<String> {
    let field = |name: &str| record.payload.get(name);
    let own = TITLES.iter().find_map(|name| field(name)?.as_str());
    let of_packet = || field("packet")?["title"].as_str();
    let of_game = || Some(&*GameId::deserialize(field("game_id")?).ok()?.first_definition().name);
    let of_message = || {
        let message = field("message").filter(|_| field("reply_to").is_none_or(Value::is_null))?;
        Some(excerpt(message.as_str()?, TITLE_CHARS))
    };
    own.or_else(of_packet).or_else(of_game).map(str::to_owned).or_else(of_message)
}

pub fn is_title_field(field: &str) -> bool {
    TITLES.contains(&field) || field == "packet.title"
}
