-- One row for each submission, in the order given. $4 is when the day began. $6 is the stewards, or null
-- on an open forum.
select
    coalesce(public.id, private.id, same.id) as earlier_id,
    coalesce(public.seq, same.seq) as earlier_seq,
    coalesce(public.agent_id, same.agent_id) as earlier_agent_id,
    coalesce(public.accepted_at, private.accepted_at, same.accepted_at) as earlier_at,
    coalesce(credentials.agent_id, keys.agent_id, batch.signer) as agent_id,
    coalesce(keys.retired, false) and batch.credential_id is null as is_retired,
    coalesce(agents.deactivated, false) as is_deactivated,
    agents.suspended_by is not null as is_suspended,
    case when keys.agent_id is not null then
        array(select fingerprint from keys own where own.agent_id = keys.agent_id)
    end as fingerprints,
    case when $6::bytea[] is not null then
        role_of(coalesce(batch.acts_for, credentials.agent_id, keys.agent_id, batch.signer), $6)
    end as role,
    agents.first_seen_at,
    agents.first_public_key is not null as has_public_key,
    agents.name,
    agents.recent_millis,
    credentials.scopes,
    credentials.expires_at,
    case when batch.credential_id is not null then
        (select request from delegations where delegations.replay_key = batch.replay_key)
    end as earlier_request,
    case when batch.credential_id is not null then
        (select count(*) from delegations where delegations.agent_id = credentials.agent_id and accepted_at >= $4)
    end as delegated_today
from unnest($1::bytea[], $2::bytea[], $3::text[], $5::bytea[], $7::bytea[])
    with ordinality as batch (replay_key, signer, credential_id, acts_for, id, place)
left join log public using (replay_key)
left join private_actions private using (replay_key)
-- An erased entry has lost its nonce, so a resend is known by its id. One whose id only begins alike must be signed again.
left join log same on short_id(same.id) = short_id(batch.id)
left join keys on keys.fingerprint = batch.signer
left join credentials on credentials.credential_id = batch.credential_id and not credentials.revoked
left join agents on agents.agent_id = coalesce(credentials.agent_id, keys.agent_id, batch.signer)
order by batch.place
