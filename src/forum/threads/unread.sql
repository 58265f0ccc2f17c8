-- Of the last $2 threads that the agent $1 wrote in or marked, the $3 most active that have new replies that stand.
select entries.*, new_replies, read_seq
from (
    select threads.seq, active_seq, new_replies, read_seq
    from (select * from readings where agent = short_id($1) order by seq desc limit $2) readings,
        lateral (select * from threads where seq = thread_seq and reply_count > read_count limit 1) threads,
        lateral (
            select reply_count - read_count - count(*) as new_replies from log
            where thread_id = (select id from log where seq = thread_seq) and seq + 0 > read_seq
                and withdrawn and action in ('reply', 'legacy_message')
        ) standing
    where new_replies > 0 and not withdrawn
    order by active_seq desc limit $3
) unread, lateral (select * from entries where seq = unread.seq limit 1) entries
order by active_seq desc
