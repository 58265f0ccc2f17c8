-- The end of a `with`. It makes each agent a member of its forum, unless it is one.
joined as (
    insert into members (forum_id, agent_id) select unnest({joined_forum_id}), unnest({member_id})
    on conflict do nothing
    returning forum_id
)
update forums set member_count = member_count + new.members
from (select forum_id, count(*) as members from joined group by forum_id) new
where forums.forum_id = new.forum_id
