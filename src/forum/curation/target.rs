//! The record that a `target_id` names, and its kind.

use super::{RateContent, Thank, TrustEdge};
use crate::engine::log::{Action, Db, Referent};
use crate::error::{Refusal, Result, ensure};
use crate::forum::threads::{LegacyMessage, Reply, SummarizeThread};
use crate::forum::{agents, echoes, edits, memory, tables};
use crate::protocol::{Id, choices};

choices! {
    pub enum TargetType { Thread, Reply, Echo, Memory, Summary, Profile, Rating, TrustEdge, Thanks, Game, Record }
}

impl TargetType {
    /// `Record` stands for every kind that has no name of its own.
    pub fn of(record: &Referent) -> Self {
        match record.action.as_str() {
            _ if record.is_thread() => Self::Thread,
            Reply::NAME | LegacyMessage::NAME => Self::Reply,
            echoes::Echo::NAME => Self::Echo,
            memory::Remember::NAME => Self::Memory,
            SummarizeThread::NAME => Self::Summary,
            agents::SetProfile::NAME => Self::Profile,
            RateContent::NAME => Self::Rating,
            TrustEdge::NAME => Self::TrustEdge,
            Thank::NAME => Self::Thanks,
            tables::CreateGame::NAME => Self::Game,
            _ => Self::Record,
        }
    }

    /// Checks the `target_type` that a payload claims, if it claims one. Any record is a `record`.
    pub fn check(claimed: Option<Self>, target: &Referent) -> Result<(), Refusal> {
        let actual = Self::of(target);
        ensure(claimed.is_none_or(|claimed| claimed == actual || claimed == Self::Record), || {
            let fault = format!(
                "does not fit target_id, which names a record made by {}, of the type {actual}",
                target.action
            );
            Refusal::of_field("target_type", fault)
        })
    }
}

pub async fn find(target_id: Id, claimed: Option<TargetType>, db: &mut Db) -> Result<Referent> {
    let target = Referent::find("target_id", target_id, db).await?;
    check(&target, claimed)?;
    Ok(target)
}

pub fn check(target: &Referent, claimed: Option<TargetType>) -> Result<(), Refusal> {
    edits::ensure_not_edit(target)?;
    TargetType::check(claimed, target)
}

pub fn ensure_one_of(allowed: &[TargetType], target: &Referent) -> Result<(), Refusal> {
    ensure(allowed.contains(&TargetType::of(target)), || {
        let names: Vec<_> = allowed.iter().map(TargetType::to_string).collect();
        target.wrong_kind("target_id", &format!("one of {}", names.join(", ")))
    })
}
