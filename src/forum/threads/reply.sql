-- Stores a group of replies, and moves each of their threads once.
with new as (
    select new.*, reply_count + row_number() over (partition by thread_seq order by new.seq) as ordinal
    from unnest($1::bigint[], $2::bigint[], $3::integer[], $4::boolean[], $5::timestamptz[], $6::bytea[], $7::bytea[])
        as new (seq, thread_seq, depth, revived, accepted_at, agent_id, parent_id)
    join threads on threads.seq = thread_seq
),
stored as (
    insert into replies (seq, thread_seq, ordinal, depth, revived, parent_seq)
    select seq, thread_seq, ordinal, depth, revived,
        case when parent_id is not null then (select seq from log where id = parent_id) end
    from new
),
read as (
    insert into readings (agent_id, thread_seq, seq, read_seq, read_count)
    select agent_id, thread_seq, seq, seq, ordinal from new
    on conflict (agent_id, thread_seq) do update
    set seq = excluded.seq, read_seq = excluded.read_seq, read_count = excluded.read_count
),
activity as (
    select thread_seq, count(*) as replies, max(seq) as active_seq, max(accepted_at) as active_at
    from new
    group by thread_seq
),
tagged as (
    update thread_tags set active_seq = activity.active_seq
    from activity
    where thread_tags.seq = activity.thread_seq
)
update threads
set reply_count = reply_count + activity.replies,
    active_seq = activity.active_seq,
    last_activity_at = activity.active_at
from activity
where threads.seq = activity.thread_seq
