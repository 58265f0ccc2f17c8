-- The newest posts of one `source` before $3, but for those of the follower $1. One branch runs, along one index.
-- While $5 says that a sweep runs, a row's own `withdrawn` may be out of date.
select seq from (
    (
        select seq from log
        where source.kind = 'agent' and short_id(agent_id) = any(array[short_id(source.subject)]) and agent_id = source.subject
            and not withdrawn and is_post(action) is true and seq > {after} and seq < $3 and not ($5 and is_withdrawn(seq))
        order by short_id(agent_id) desc, seq desc limit {limit}
    ) union all (
        select seq from log
        where source.kind = 'forum' and short_id(forum_id) = any(array[short_id(source.subject)]) and seq > {after} and seq < $3
            and not withdrawn and action in ('create_thread', 'reply') and forum_id is not null
            and agent_id <> $1 and not ($5 and is_withdrawn(seq))
        order by short_id(forum_id) desc, seq desc limit {limit}
    ) union all (
        select seq from replies
        where source.kind = 'thread' and thread_seq = any(array[source.thread_seq]) and seq > {after} and seq < $3
            and (select not withdrawn and agent_id <> $1 from referents where referents.seq = replies.seq)
        order by thread_seq desc, seq desc limit {limit}
    ) union all
    select seq from unnest(array[source.subject, source.alias]) spelling, lateral (
        select seq from thread_tags
        where tag = any(array[spelling]) and not withdrawn and seq > {after} and seq < $3
            and agent_id <> $1 and not ($5 and is_withdrawn(seq))
        order by tag desc, seq desc limit {limit}
    ) tagged
    where source.kind = 'tag'
) own
order by seq desc limit {limit}
