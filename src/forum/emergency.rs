//! The owner's switch that pauses writes. Admission checks the key and the phrase, and enforces the level.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::log::{Act, Action, Db, Head, Plan, Policy, Rule, Signer};
use crate::engine::view::{ListQuery, One, Page, Pages, Paging, Reader, Record, View};
use crate::error::{Refusal, Result, ensure};
use crate::protocol::emergency::{self, Level};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Seq, Time};

/// The owner pauses writes for all or for newcomers, or lets them go on. The request has one more
/// top-level field, `phrase`, which is not signed and never stored.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EmergencyControl {
    pub level: Level,
    pub reason: Text,
    /// For `restrict`: pauses the agents first seen after it. Now by default, and never later.
    pub first_seen_after: Option<Time>,
}

impl Action for EmergencyControl {
    const NAME: &str = emergency::ACTION;
    const ROUTE: &str = emergency::PATH;
    const POLICY: Policy =
        Policy { signer: Signer::Owner, skips_suspension: true, ..Policy::URGENT };

    fn example() -> Value {
        json!({ "level": "restrict", "reason": "A wave of new keys is posting spam." })
    }

    fn fill_in(&mut self, _: AgentId, accepted_at: Time) {
        self.first_seen_after = self.threshold(accepted_at);
    }
}

impl EmergencyControl {
    fn threshold(&self, accepted_at: Time) -> Option<Time> {
        (self.level == Level::Restrict).then(|| self.first_seen_after.unwrap_or(accepted_at))
    }
}

impl Rule for EmergencyControl {
    type Facts = ();

    async fn check(&self, act: Act, _: &mut Db) -> Result<Plan<()>> {
        ensure(self.threshold(act.at) <= Some(act.at) || !act.is_live, || {
            let fault = format!(
                "lies in the future, so new keys would go on writing until then; it is now {}, which is the default",
                act.at
            );
            Refusal::of_field("first_seen_after", fault)
        })?;
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, _: Seq, _: (), db: &mut Db) -> Result<()> {
        Head::set_level(self.level, self.threshold(act.at), db).await
    }
}

fn changes() -> ListQuery {
    ListQuery::of("log").matching("action", EmergencyControl::NAME)
}

/// Whether writes are paused, why, and since when.
#[derive(Deserialize, JsonSchema)]
pub struct ControlView {}

/// `reason` and `since` are null if the level has never been changed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Control {
    pub level: Level,
    pub reason: Text,
    pub since: Option<Time>,
    /// Set while the level is `restrict`.
    pub first_seen_after: Option<Time>,
}

impl View for ControlView {
    const NAME: &str = "control";
    type Output = One<Control>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        reader.paging = Paging { include_withdrawn: true, ..Paging::newest(1) };
        let latest: Option<Record<EmergencyControl>> = changes().records(reader).await?.items.pop();
        let (reason, since) =
            latest.map(|record| (record.payload.reason, record.created_at)).unzip();
        let Head { level, first_seen_after, .. } = reader.head;
        Ok(One {
            item: Control { level, reason: reason.unwrap_or_default(), since, first_seen_after },
        })
    }
}

/// Every change of the emergency level.
#[derive(Deserialize, JsonSchema)]
pub struct EmergencyAuditView {}

impl View for EmergencyAuditView {
    const NAME: &str = "emergency_audit";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = Page<Record>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        // An audit trail keeps every entry, also one whose reason a steward has removed.
        reader.paging.include_withdrawn = true;
        changes().any_records(reader).await
    }
}
