-- In up to $2 forums of the agent $1, up to $3 polls that are not closed: those that it has not voted
-- in, and those whose time is up at $4. The soonest deadline comes first, but one
-- member's many proposals come after the few of others.
select entries.*, withdrawn, kind, target_seq, pending.governance_model, electorate, closes_at, ending
from (
    select polls.*
    from (select forum_id from members where agent_id = $1 order by forum_id limit $2) own,
    lateral (
        (select * from polls where forum_id = own.forum_id and ending is null and not withdrawn order by precedence desc limit $3)
            -- An election goes on when its opening is removed.
            union all (select * from polls where forum_id = own.forum_id and kind is null and ending is null and withdrawn limit 1)
    ) polls
    where closes_at <= $4 or (select true from votes where poll_seq = polls.seq and agent_id = $1) is null
    order by closes_at <= $4, greatest(crowding, 0), closes_at, seq
    limit $3
) pending
cross join lateral (select electorate from forums where forum_id = pending.forum_id limit 1) forums
cross join lateral (select * from entries where seq = pending.seq limit 1) entries
order by closes_at <= $4, greatest(crowding, 0), closes_at, pending.seq
