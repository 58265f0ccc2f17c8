-- Stores a group of replies, and moves each of their threads once, to the latest of them. `joining.sql` ends it.
with stored as (
    insert into replies (seq, thread_seq, ordinal, depth, revived, parent_seq)
    select unnest({seq}), unnest({thread_seq}), unnest({ordinal}), unnest({depth}), unnest({revived}), unnest({parent_seq})
),
read as (
    insert into readings (agent, thread_seq, seq, read_seq, read_count)
    select short_id(unnest({agent_id})), unnest({thread_seq}), unnest({seq}), unnest({seq}), unnest({ordinal})
    on conflict (agent, thread_seq) do update
    set seq = excluded.seq, read_seq = excluded.read_seq, read_count = excluded.read_count
),
latest as (
    select unnest({moved_thread_seq}) as thread_seq, unnest({latest_seq}) as seq, unnest({latest_ordinal}) as ordinal,
        unnest({latest_at}) as accepted_at
),
tagged as (update thread_tags set active_seq = latest.seq from latest where thread_tags.seq = thread_seq),
moved as (
    update threads set reply_count = ordinal, active_seq = latest.seq, last_activity_at = accepted_at
    from latest where threads.seq = thread_seq
),
