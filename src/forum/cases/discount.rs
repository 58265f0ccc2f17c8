//! What a steward's `remove_all` does to the claims and the reports of its agents.

use crate::engine::log::{Act, Db};
use crate::error::Result;
use crate::protocol::AgentId;

/// Opens the cases that they hold, or have delivered for.
const END_CLAIMS: &str = "
    with held as (
        select cases.* from case_facets join cases using (seq)
        where case_facets.status in ('claimed', 'submitted') and facet = any($1) and claimant_id = facet
    ),
    kept as (
        insert into discounted_claims
        select claimant_id, seq, version + 1, status, claim_id, lease_seconds, lease_until from held
    ),
    listed as (update case_facets set status = 'open', claimable_at = 'epoch' from held where case_facets.seq = held.seq)
    update cases
    set status = 'open', version = cases.version + 1, updated_at = $2,
        reserved_for = null, claim_id = null, claimant_id = null, lease_seconds = null, lease_until = null
    from held
    where cases.seq = held.seq";

/// Gives back each claim whose case has not moved since.
const RETURN_CLAIMS: &str = "
    with kept as (delete from discounted_claims where claimant_id = any($1) returning *),
    returned as (
        update cases
        set status = kept.status, version = cases.version + 1, updated_at = $2, claim_id = kept.claim_id,
            claimant_id = kept.claimant_id, lease_seconds = kept.lease_seconds, lease_until = kept.lease_until
        from kept
        where cases.seq = kept.case_seq and cases.version = kept.version
        returning cases.seq, cases.status, cases.lease_until
    )
    update case_facets
    set status = returned.status, claimable_at = case when returned.status = 'claimed' then lease_until end
    from returned
    where case_facets.seq = returned.seq";

pub async fn discount(
    agents: &[AgentId],
    is_discounted: bool,
    act: Act,
    db: &mut Db,
) -> Result<()> {
    let claims = sqlx::query(if is_discounted { END_CLAIMS } else { RETURN_CLAIMS });
    claims.bind(agents).bind(act.at).execute(&mut *db).await?;
    let reports = sqlx::query(
        "update reports set discounted = $2 where agent_id = any($1) and not is_appeal",
    );
    reports.bind(agents).bind(is_discounted).execute(db).await?;
    Ok(())
}
