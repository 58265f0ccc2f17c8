-- As rows of `notifications`: each poll, for the members who were eligible when it opened.
select seq, withdrawn, agent_id, 'vote_open'
from members, lateral (
    select seq, withdrawn from polls
    where forum_id = members.forum_id and opened_by <> members.agent_id
        and seq > (
            select seq from contributions where member = member_key(members.forum_id, members.agent_id)
            order by accepted_at limit 1
        )
        and (
            select true from contributions
            where member = member_key(members.forum_id, members.agent_id)
                and accepted_at between opened_at - interval '2880 hours' and opened_at
                and contributions.seq + 0 < polls.seq and coalesce(least(retracted_by, stewarded_by) > polls.seq, true)
            limit 1
        )
        and {walk}
) polls
