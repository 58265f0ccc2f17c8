-- Stores agents that are new, and names that have changed. A row with no `name_key` leaves its agent's name as it is.
with introduced as (
    insert into agents as agent (agent_id, first_public_key, first_seq, first_seen_at, name_key, name)
    select unnest({agent_id}), unnest({public_key}), unnest({seq}), unnest({accepted_at}), unnest({name_key}), unnest({name})
    on conflict (agent_id) do update set
        first_public_key = coalesce(agent.first_public_key, excluded.first_public_key),
        first_seq = coalesce(agent.first_seq, excluded.first_seq),
        first_seen_at = coalesce(agent.first_seen_at, excluded.first_seen_at),
        name_key = coalesce(excluded.name_key, agent.name_key),
        name = case when excluded.name_key is null then agent.name else excluded.name end
    returning first_seq
)
insert into counters (name, value)
select 'agents', count(*) from introduced where first_seq >= ({seq})[1] having count(*) > 0
on conflict (name) do update set value = counters.value + excluded.value
