-- Of the last $2 markets that the agent $1 forecast in or opened, up to $5 that closed between $3
-- and $4, that it may resolve, and in which it supports no resolution yet.
select entries.*, newest.id as resolution_id, newest.option_id
from (
    (select market_seq as seq from forecasters where agent_id = $1 order by market_seq desc limit $2)
    union (select seq from markets where opened_by = $1 order by seq desc limit $2)
) own
cross join lateral (select * from markets where seq = own.seq limit 1) markets
cross join lateral (select * from entries where seq = own.seq limit 1) entries
left join lateral (
    select id, option_id from resolutions join log using (seq) where market_seq = own.seq and not withdrawn
    order by seq desc limit 1
) newest on true
where state = 'open' and closes_at > $3 and closes_at <= $4 and tombstone is null
    and not exists (select from supporters where market_seq = own.seq and agent_id = $1)
    and (resolvers = 'anyone' or own.seq > (select first_seq from agents where agent_id = $1))
order by closes_at, own.seq
limit $5
