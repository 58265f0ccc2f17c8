-- Keeps the mark $3 of the agent $2 in the thread $1. It has read through the reply $4, or with
-- none named, all that is there. A mark never makes unread what was read.
with marked as (
    insert into attention_marks (thread_seq, agent_id, seq) values ($1, $2, $3)
    on conflict (agent_id, thread_seq) do update set seq = $3
)
insert into readings as old (agent, thread_seq, seq, read_seq, read_count)
select short_id($2), $1, $3, coalesce(named.seq, active_seq), coalesce(named.ordinal, reply_count)
from threads
left join replies named on named.seq = (select seq from log where same_id(id, $4))
where threads.seq = $1
on conflict (agent, thread_seq) do update
set seq = $3,
    read_seq = greatest(old.read_seq, excluded.read_seq),
    read_count = greatest(old.read_count, excluded.read_count)
