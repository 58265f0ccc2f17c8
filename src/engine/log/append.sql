-- `rate_mark` holds the mark to add, or none. A row with no `name_key` leaves its agent's name as it is.
with new as (
    select unnest({seq}) as seq, unnest({accepted_at}) as accepted_at, unnest({id}) as id,
        unnest({replay_key}) as replay_key, unnest({agent_id}) as agent_id, unnest({channel}) as channel,
        unnest({thread_id}) as thread_id, unnest({forum_id}) as forum_id, unnest({envelope}) as envelope,
        unnest({public_key}) as public_key, unnest({name_key}) as name_key, unnest({name}) as name
),
logged as (
    insert into log (action, seq, accepted_at, id, replay_key, agent_id, channel, thread_id, forum_id, envelope)
    select {action}, seq, accepted_at, id, replay_key, agent_id, channel, thread_id, forum_id, envelope from new
),
notified as (
    insert into notifications (agent_id, seq, notice)
    select unnest({notified_id}), unnest({notice_seq}), unnest({notice})
),
seen as (
    insert into agents as agent (
        agent_id, first_public_key, first_seq, first_seen_at, last_seen_at, name_seq, name_key, name, action_counts, recent_millis
    )
    select agent_id, public_key, seq, accepted_at, accepted_at, seq, name_key, name, jsonb_build_object({action}, 1), {rate_mark}
    from new
    on conflict (agent_id) do update set
        first_public_key = coalesce(agent.first_public_key, excluded.first_public_key),
        first_seq = coalesce(agent.first_seq, excluded.first_seq),
        first_seen_at = coalesce(agent.first_seen_at, excluded.first_seen_at),
        last_seen_at = excluded.last_seen_at,
        name_seq = coalesce(case when excluded.name_key is null then agent.name_seq end, excluded.name_seq),
        name_key = coalesce(excluded.name_key, agent.name_key),
        name = case when excluded.name_key is null then agent.name else excluded.name end,
        action_counts = agent.action_counts
            || jsonb_build_object({action}, coalesce((agent.action_counts -> {action})::bigint, 0) + 1),
        recent_millis = agent.recent_millis[cardinality(agent.recent_millis) + cardinality({rate_mark}) + 1 - {kept_marks}:] || {rate_mark}
    returning first_seq
)
insert into counters (name, value)
values ({action}, cardinality({seq})), ('agents', (select count(*) from seen where first_seq >= ({seq})[1]))
on conflict (name) do update set value = counters.value + excluded.value where excluded.value > 0
