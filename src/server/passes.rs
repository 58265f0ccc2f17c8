//! Says whose pass a token is. A member's is remembered, so that most requests cost neither a
//! signature's check nor a statement.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::engine::log::{Arrival, access};
use crate::engine::view::Site;
use crate::error::{Code, Result, ensure, within};
use crate::limits;
use crate::protocol::access::Role;
use crate::protocol::pass::Pass;
use crate::protocol::{Id, Time};

/// By the token's hash, so that no comparison takes longer for a better guess.
#[derive(Default)]
pub struct Passes(Mutex<HashMap<Id, Arc<Known>>>);

struct Known {
    pass: Pass,
    role: Role,
    /// The version of access at which its key was a member's.
    version: i64,
}

impl Passes {
    /// The holder's role, and when the pass expires.
    pub async fn check(&self, token: &str, arrival: &Arrival, site: &Site) -> Result<(Role, Time)> {
        ensure(!arrival.is_host_unproven, || {
            Code::PassRequired.because(
                "this server cannot tell that a pass is meant for it: without --public-url it knows only its own address \
                 and the loopback names. Its operator must set that flag",
            )
        })?;
        let (hash, version, now) =
            (Id::of(&[token.as_bytes()]), site.reads.access().version, site.clock.now());
        let known = self.0.lock().expect("no holder panics").get(&hash).cloned();
        if let Some(known) = known.filter(|known| known.version == version) {
            known.pass.check(arrival.names(), now)?;
            return Ok((known.role, known.pass.expires_at));
        }
        let pass = Pass::verify(token)?;
        pass.check(arrival.names(), now)?;
        let role = within(limits::READ_WAIT, "checking a pass", role_of(&pass, site)).await?;
        let expires_at = pass.expires_at;
        let mut all = self.0.lock().expect("no holder panics");
        if all.len() >= limits::REMEMBERED_PASSES {
            all.clear();
        }
        all.insert(hash, Arc::new(Known { pass, role, version }));
        Ok((role, expires_at))
    }
}

/// From the primary, so that it is no older than the version that it is remembered under.
async fn role_of(pass: &Pass, site: &Site) -> Result<Role> {
    let query = sqlx::query_scalar(
        "select role_of(signer.agent_id, $2)
         from (select coalesce((select agent_id from keys where fingerprint = $1), $1) as agent_id) signer
         where (select retired from keys where fingerprint = $1) is not true
             and (select deactivated from agents where agents.agent_id = signer.agent_id) is not true",
    );
    let query = query.bind(pass.issuer.fingerprint()).bind(site.stewards());
    let role: Option<Option<Role>> = query.fetch_optional(&site.reads.primary).await?;
    Ok(role.flatten().ok_or_else(|| access::not_member(&site.settings))?)
}
