-- Spends the nonce and the rate, and touches nothing that a view reads.
-- `rate_mark` holds the mark to add, or none.
with spent as (
    insert into private_actions (accepted_at, id, replay_key)
    select unnest({accepted_at}), unnest({id}), unnest({replay_key})
)
insert into agents as agent (agent_id, recent_millis)
select unnest({agent_id}), {rate_mark}
on conflict (agent_id) do update
set recent_millis = agent.recent_millis[cardinality(agent.recent_millis) + cardinality({rate_mark}) + 1 - {kept_marks}:] || {rate_mark}
