-- Spends the nonce and the rate, and touches nothing that a view reads.
-- $1 is the rate mark to add, $2 how many marks to keep.
with spent as (
    insert into private_actions (accepted_at, id, replay_key)
    select * from unnest($3::timestamptz[], $4::bytea[], $5::bytea[])
)
insert into agents as agent (agent_id, recent_millis)
select unnest($6::bytea[]), $1
on conflict (agent_id) do update
set recent_millis = agent.recent_millis[cardinality(agent.recent_millis) + cardinality($1) + 1 - $2:] || $1
