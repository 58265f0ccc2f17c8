-- A thread's opening counts as the neighbour of each of its replies. `= any` keeps each walk on the
-- index that starts with that column.
select own.seq, near.seq
from unnest($1::bigint[]) own (seq),
    coalesce((select thread_seq from replies where replies.seq = own.seq), own.seq) thread (seq),
    lateral (select (select agent_id from memories where memories.seq = own.seq)) remembering (agent_id),
    lateral (
        select thread.seq where thread.seq <> own.seq
        union all
        (select seq from replies where thread_seq = any(array[thread.seq]) and seq < own.seq
         order by thread_seq desc, seq desc limit 2)
        union all
        (select seq from replies where thread_seq = any(array[thread.seq]) and seq > own.seq
         order by thread_seq, seq limit 2)
        union all
        (select seq from memories where agent_id = any(array[remembering.agent_id]) and not withdrawn and seq < own.seq
         order by agent_id desc, seq desc limit 2)
        union all
        (select seq from memories where agent_id = any(array[remembering.agent_id]) and not withdrawn and seq > own.seq
         order by agent_id, seq limit 2)
    ) near (seq)
