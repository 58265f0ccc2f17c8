-- $1 is the action's name, $2 the rate mark to add (none or one), and $3 how many marks to keep.
-- A row with no `name_key` leaves its agent's name as it is.
with new as (
    select *
    from unnest(
        $4::bigint[], $5::timestamptz[], $6::bytea[], $7::bytea[], $8::bytea[], $9::text[], $10::bytea[], $11::text[],
        $12::text[], $13::bytea[], $17::bytea[]
    ) as new (seq, accepted_at, id, replay_key, agent_id, channel, thread_id, envelope, public_key, name_key, forum_id)
),
logged as (
    insert into log (action, seq, accepted_at, id, replay_key, agent_id, channel, thread_id, forum_id, envelope)
    select $1, seq, accepted_at, id, replay_key, agent_id, channel, thread_id, forum_id, envelope from new
),
notified as (
    insert into notifications (agent_id, seq, notice)
    select * from unnest($14::bytea[], $15::bigint[], $16::text[])
),
seen as (
    insert into agents as agent (
        agent_id, first_public_key, first_seq, first_seen_at, last_seen_at, name_seq, name_key, action_counts, recent_millis
    )
    select agent_id, public_key, seq, accepted_at, accepted_at, seq, name_key,
        jsonb_build_object($1, 1), $2
    from new
    on conflict (agent_id) do update set
        first_public_key = coalesce(agent.first_public_key, excluded.first_public_key),
        first_seq = coalesce(agent.first_seq, excluded.first_seq),
        first_seen_at = coalesce(agent.first_seen_at, excluded.first_seen_at),
        last_seen_at = excluded.last_seen_at,
        name_seq = coalesce(case when excluded.name_key is null then agent.name_seq end, excluded.name_seq),
        name_key = coalesce(excluded.name_key, agent.name_key),
        action_counts = agent.action_counts
            || jsonb_build_object($1, coalesce((agent.action_counts -> $1)::bigint, 0) + 1),
        recent_millis = agent.recent_millis[cardinality(agent.recent_millis) + cardinality($2) + 1 - $3:] || $2
    returning first_seq
)
insert into counters (name, value)
values ($1, cardinality($4)), ('agents', (select count(*) from seen where first_seq >= $4[1]))
on conflict (name) do update set value = counters.value + excluded.value where excluded.value > 0
