-- Each row is by another agent, whom `introduce.sql` has stored. `rate_mark` is null for an action that is not counted.
with logged as (
    insert into log (
        seq, accepted_at, id, action, replay_key, agent_id, channel, thread_id, forum_id, envelope, seal, is_hollow, findings
    )
    select unnest({seq}), unnest({accepted_at}), unnest({id}), unnest({action}), unnest({replay_key}), unnest({agent_id}),
        unnest({channel}), unnest({thread_id}), unnest({forum_id}), unnest({envelope}), unnest({seal}), unnest({is_hollow}),
        unnest({findings})::bigint[]
),
notified as (
    insert into notifications (agent_id, seq, notice)
    select unnest({notified_id}), unnest({notice_seq}), unnest({notice})
),
seen as (
    update agents set
        last_seen_at = accepted_at,
        name_seq = case when is_named or name_seq is null then seq else name_seq end,
        action_counts = action_counts || jsonb_build_object(action, coalesce((action_counts -> action)::bigint, 0) + 1),
        recent_millis = case when rate_mark is null then recent_millis
            else recent_millis[cardinality(recent_millis) + 2 - {kept_marks}:] || rate_mark
        end
    from (
        select unnest({agent_id}) as agent_id, unnest({seq}) as seq, unnest({accepted_at}) as accepted_at,
            unnest({action}) as action, unnest({is_named}) as is_named, unnest({rate_mark}) as rate_mark
    ) new
    where agents.agent_id = new.agent_id
),
counted as (
    insert into counters (name, value) select unnest({counted_action}), unnest({count})
    on conflict (name) do update set value = counters.value + excluded.value
)
update log_head set seq = {last_seq}, id = {last_id}, committed_at = {last_at}
where singleton and {ends_batch}
returning pg_notify({commit_channel}, seq::text)
