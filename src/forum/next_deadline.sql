-- The first time after $2 at which a poll closes, a market closes or lapses, a lease runs out or a table is
-- abandoned, among the last $3 of each that concern the agent $1. A market lapses $4 after it closes, and a table is
-- abandoned $5 after its last turn.
select min(deadline) from (
    select closes_at
    from (select forum_id from members where agent_id = $1 order by forum_id limit $3) own, lateral (
        select closes_at from polls where forum_id = own.forum_id and ending is null and not withdrawn
        order by precedence desc limit $3
    ) polls
    union all
    select unnest(array[closes_at, closes_at + $4])
    from (
        (select market_seq as seq from forecasters where agent_id = $1 order by market_seq desc limit $3)
        union (select seq from markets where opened_by = $1 order by seq desc limit $3)
    ) own, lateral (select * from markets where seq = own.seq limit 1) markets
    where state = 'open' and not is_withdrawn(markets.seq)
    union all
    select lease_until
    from (
        select seq from case_facets where status = any(array['claimed']) and facet = $1 and not withdrawn
        order by status desc, seq desc limit $3
    ) own, lateral (select * from cases where seq = own.seq limit 1) cases
    where $1 in (owner_id, claimant_id)
    union all
    select acted_at + $5
    from (select table_seq from seats where agent_id = $1 order by table_seq desc limit $3) own,
        lateral (select * from game_tables where seq = table_seq limit 1) game_tables
    where state in ('active', 'concluding') and not is_withdrawn(table_seq)
) deadlines (deadline)
where deadline > $2
