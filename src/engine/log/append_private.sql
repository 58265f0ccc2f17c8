-- Spends the nonce and the rate, and touches nothing that a view reads.
with spent as (
    insert into private_actions (accepted_at, id, replay_key)
    select unnest({accepted_at}), unnest({id}), unnest({replay_key})
)
insert into agents as agent (agent_id, recent_millis)
select unnest({agent_id}), array_remove(array[unnest({rate_mark})], null)
on conflict (agent_id) do update
set recent_millis =
    agent.recent_millis[cardinality(agent.recent_millis) + cardinality(excluded.recent_millis) + 1 - {kept_marks}:] || excluded.recent_millis
