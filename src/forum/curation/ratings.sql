-- Stores a group of ratings, each by another agent and in place of its earlier one, and counts them.
with new as (
    select unnest($1::bigint[]) as target_seq, unnest($2::bytea[]) as agent_id, unnest($3::bigint[]) as seq,
        unnest($4::text[]) as rating
),
stored as (
    insert into ratings (target_seq, agent_id, seq, rating) select * from new
    on conflict (target_seq, agent_id) do update set seq = excluded.seq, rating = excluded.rating, discounted = false
),
changes as (
    select target_seq, rating, 1 as change from new
    union all
    select target_seq, earlier.rating, -1
    from new, lateral (
        select rating from ratings where target_seq = new.target_seq and agent_id = new.agent_id and not discounted limit 1
    ) earlier
)
insert into rating_counts as counts (seq, valuable, neutral, noisy)
select target_seq, sum(change * (rating = 'valuable')::integer), sum(change * (rating = 'neutral')::integer),
    sum(change * (rating = 'noisy')::integer)
from changes
group by target_seq
on conflict (seq) do update
set valuable = counts.valuable + excluded.valuable, neutral = counts.neutral + excluded.neutral, noisy = counts.noisy + excluded.noisy
