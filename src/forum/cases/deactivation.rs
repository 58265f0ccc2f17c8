//! Ending an account.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::events::{Resource, Subject};
use super::{credentials, listings};
use crate::engine::log::{Act, Action, Db, Plan, Policy, Rule, access};
use crate::error::Result;
use crate::forum::mailboxes;
use crate::protocol::Seq;
use crate::protocol::schema::constants;

constants! {
    pub struct Confirmation = "deactivate_account";
}

/// Stops the agent's key and credentials from working, and retracts its listing. All else that it
/// wrote stays. Only recover_key undoes it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Deactivate {
    pub confirm: Confirmation,
}

impl Action for Deactivate {
    const NAME: &str = "deactivate";
    const POLICY: Policy = Policy { skips_daily_cap: true, ..Policy::ABOUT_KEYS };

    fn example() -> Value {
        json!({ "confirm": Confirmation })
    }
}

impl Rule for Deactivate {
    type Facts = ();

    async fn check(&self, _: Act, _: &mut Db) -> Result<Plan<()>> {
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        sqlx::query("update agents set deactivated = true where agent_id = $1")
            .bind(act.agent_id)
            .execute(&mut *db)
            .await?;
        credentials::revoke_all(act.agent_id, db).await?;
        mailboxes::close(act.agent_id, db).await?;
        access::end_passes(db).await?;
        listings::retract_all(act.agent_id, seq, db).await?;
        Subject::new("account.deactivated", Resource::Account, act.agent_id)
            .record(act, seq, &[], db)
            .await
    }
}
