-- Fewer and narrower indexes. Most of what a write costs is finding its pages in them.

-- What an index holds of an id. With its length and two flags it takes 16 bytes.
create function short_id(id bytea) returns bytea language sql immutable
    return substring(id for 13);

-- `=`, in the form that such an index serves.
create function same_id(stored bytea, wanted bytea) returns boolean language sql immutable
    return short_id(stored) = short_id(wanted) and stored = wanted;

-- What a follower's feed shows. Ask with `is true` or `is false`, since the index cannot serve a `not`.
create function is_post(action text) returns boolean language sql immutable
    return action in ('create_thread', 'reply', 'echo', 'legacy_message');

alter table log drop constraint log_id_key;
drop index log_hollow, log_by_agent, posts_by_agent, posts_by_forum;
create unique index log_by_id on log (short_id(id));
create index log_by_agent on log (short_id(agent_id), withdrawn, is_post(action), seq);
create index posts_by_forum on log (short_id(forum_id), seq)
    where not withdrawn and action in ('create_thread', 'reply') and forum_id is not null;

-- The threads and replies in each forum, which are what makes an agent eligible there.
drop table contributions;
-- As one key, so that the planner cannot walk all of the agent's records instead.
create function member_key(forum_id bytea, agent_id bytea) returns bytea language sql immutable
    return short_id(forum_id) || short_id(agent_id);
create index posts_by_member on log (member_key(forum_id, agent_id), accepted_at)
    where action in ('create_thread', 'reply') and forum_id is not null;
create view contributions as
select member_key(forum_id, agent_id) as member, accepted_at, seq, retracted_by, stewarded_by
from log where action in ('create_thread', 'reply') and forum_id is not null;

alter table readings alter agent_id type bytea using short_id(agent_id);
alter table readings rename agent_id to agent;

create or replace function shown_name_seq(agent bytea, latest bigint) returns bigint language sql stable
    return case when not is_withdrawn(latest) then latest else coalesce((
        select seq from (
            select own.* from unnest(array[false, true]) posts, lateral (
                select seq, action, envelope from log
                where short_id(agent_id) = any(array[short_id(agent)]) and agent_id = agent
                    and not withdrawn and is_post(action) = posts and seq < latest
                order by short_id(agent_id) desc, seq desc limit 100
            ) own
            order by seq desc limit 100
        ) standing
        where action !~ '_(key|credential)$|^deactivate$' and envelope::json ->> 'display_name' is not null
        limit 1
    ), latest) end;

-- Set if `envelope` has only the name and the payload. `engine/log/stored.rs` says how this holds the rest.
alter table log add seal bytea, alter seal set statistics 0;

create or replace view marked as
select
    seq, id, action, agent_id, accepted_at, channel, thread_id, forum_id,
    envelope, reason, edited, edited_at, findings, is_hollow, retracted_by, moderated_by, stewarded_by, removed_in_bulk, is_erased,
    coalesce(retracted_by, moderated_by, stewarded_by) is not null as withdrawn, seal
from (
    select
        seq, id, action, log.agent_id, accepted_at, channel, thread_id, forum_id,
        envelope, seal, reason, edited, edited_at, findings, is_hollow, retracted_by, moderated_by,
        case when operation is null then stewarded_by when operation <> 'restore_all' then by_seq end as stewarded_by,
        coalesce(operation = 'remove_all', removed_in_bulk) as removed_in_bulk,
        coalesce(operation = 'erase_all', is_erased) as is_erased
    from log left join sweeps on sweeps.agent_id = log.agent_id and seq + 0 < below and case operation
        when 'remove_all' then stewarded_by is null
        when 'restore_all' then removed_in_bulk
        else not is_erased
    end
) swept;

create or replace view entries as
select
    seq, id, action, agent_id, accepted_at, channel, thread_id, forum_id, envelope, edited, edited_at, findings, is_hollow,
    case
        when not withdrawn then null
        when is_erased then tombstone(stewarded_by, 'erased')
        when retracted_by = least(retracted_by, moderated_by, stewarded_by) then tombstone(retracted_by, 'retracted')
        else tombstone(least(moderated_by, stewarded_by), 'removed')
    end as tombstone,
    seal
from marked;

drop trigger name_changed on agents;
create trigger name_changed after update of name on agents
    for each row when (old.name is distinct from new.name) execute function index_name();

-- No plan waits for fresh statistics of these, and each `analyze` makes the writer plan its statements again.
alter table log set (autovacuum_analyze_scale_factor = 2);
alter table replies set (autovacuum_analyze_scale_factor = 2);
alter table readings set (autovacuum_analyze_scale_factor = 2);
alter table notifications set (autovacuum_analyze_scale_factor = 2);
alter table members set (autovacuum_analyze_scale_factor = 2);
alter table thread_tags set (autovacuum_analyze_scale_factor = 2);
