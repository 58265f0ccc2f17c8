//! An author takes back what it wrote.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ratings;
use super::target::{self, TargetType};
use crate::engine::log::withdrawal::Mark;
use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::error::{Code, Result, ensure};
use crate::forum::EXAMPLE_ID;
use crate::forum::post::Note;
use crate::protocol::{Id, Seq};

/// Withdraws, for good, the text of the agent's own thread, reply, echo, memory, summary, profile
/// version, rating, trust edge or thanks. A tombstone stays in its place.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Retract {
    pub target_id: Id,
    pub target_type: Option<TargetType>,
    /// Shown on the tombstone.
    pub reason: Option<Note>,
}

impl Action for Retract {
    const NAME: &str = "retract";

    fn example() -> Value {
        json!({ "target_id": EXAMPLE_ID, "reason": "I had misread the question." })
    }
}

impl Rule for Retract {
    type Facts = Seq;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Seq>> {
        use TargetType::{
            Echo, Memory, Profile, Rating, Reply, Summary, Thanks, Thread, TrustEdge,
        };
        let target = target::find(self.target_id, self.target_type, db).await?;
        ensure(target.agent_id == act.agent_id, || {
            Code::NotAuthor.because("only its author retracts a record; others can rate or flag it")
        })?;
        target::ensure_one_of(
            &[Thread, Reply, Echo, Memory, Summary, Profile, Rating, TrustEdge, Thanks],
            &target,
        )?;
        ensure(target.retracted_by.is_none(), || {
            Code::AlreadyDone.because("this record is retracted already, for good")
        })?;
        Ok(Plan::new(target.seq).beside(&target))
    }

    async fn apply(&self, _: Act, seq: Seq, target_seq: Seq, db: &mut Db) -> Result<()> {
        ratings::forget(target_seq, db).await?;
        Mark::Retraction.set(&[target_seq], seq, db).await
    }
}
