alter table log
    -- The fields of the payload that edits have replaced, as a JSON object, and when the last one came.
    add edited text,
    add edited_at timestamptz,
    -- Whether `stewarded_by` is an erasure, and so a mark that nothing clears.
    add is_erased boolean not null default false,
    -- Whether `envelope` has only what is kept of it: it was erased, or imported from a public log.
    add is_hollow boolean not null default false,
    -- What its rule worked out from text. With these the rule can be applied again without that text.
    add findings bigint[];
alter table log alter edited set statistics 0, alter reason set statistics 0, alter findings set statistics 0;

-- A hollow entry has lost its nonce, so a resend is known by its id.
create index log_hollow on log (id) where is_hollow;

alter table log_head
    -- The newest action that erased text.
    add erasure_seq bigint not null default 0,
    -- Whether `sweeps` has a row.
    add is_sweeping boolean not null default false;

update log set findings = array(
    select coalesce(array_position(option_ids, named), ltrim(named, '#')::integer)
    from (
        select share ->> 'option_id', place
        from json_array_elements(envelope::json #> '{payload,distribution}') with ordinality shares (share, place)
    ) shares (named, place)
    order by place
)
from forecasts join markets on markets.seq = forecasts.market_seq
where log.seq = forecasts.seq;

update log set findings = array[array_position(option_ids, option_id)]
from resolutions join markets on markets.seq = resolutions.market_seq
where log.seq = resolutions.seq and option_id is not null;

update log set findings = array[replaced]
from (
    select seq, lag(seq) over (
        partition by agent_id, payload ->> 'target_agent_id', lower(btrim(payload ->> 'domain')) order by seq
    ) as replaced
    from (select seq, agent_id, envelope::json -> 'payload' as payload from log where action = 'trust_edge') edges
) edges
where log.seq = edges.seq and replaced is not null;

-- Edits

create table edits (
    target_seq bigint not null,
    seq bigint not null,
    primary key (target_seq, seq)
);

create function with_edits(records bigint[]) returns bigint[] language sql stable
return records || array(select seq from edits where target_seq = any(records));

-- Orders against whole agents

-- A `remove_all`, `restore_all` or `erase_all` that has yet to reach an agent's records before `below`.
create table sweeps (
    agent_id bytea primary key,
    by_seq bigint not null,
    operation text not null,
    below bigint not null
);

-- Like `text_changes`, for all that the agent had written before `by_seq`.
create table bulk_changes (
    by_seq bigint not null,
    agent_id bytea not null,
    primary key (by_seq, agent_id)
);

-- A sweep finds ratings by their `seq`.
drop index ratings_by_agent;

drop view entries;
drop view referents;
drop function tombstone;

-- The log with the marks that each row will have once its agent's sweep has reached it.
create view marked as
select *, coalesce(retracted_by, moderated_by, stewarded_by) is not null as withdrawn
from (
    select
        seq, id, action, log.agent_id, accepted_at, channel, thread_id, forum_id,
        envelope, reason, edited, edited_at, findings, is_hollow, retracted_by, moderated_by,
        case when operation is null then stewarded_by when operation <> 'restore_all' then by_seq end as stewarded_by,
        coalesce(operation = 'remove_all', removed_in_bulk) as removed_in_bulk,
        coalesce(operation = 'erase_all', is_erased) as is_erased
    from log left join sweeps on sweeps.agent_id = log.agent_id and seq + 0 < below and case operation
        when 'remove_all' then stewarded_by is null
        when 'restore_all' then removed_in_bulk
        else not is_erased
    end
) swept;

create function is_withdrawn(record bigint) returns boolean language sql stable
return (select withdrawn from marked where seq = record);

-- What the action at `mark_seq` leaves in place of a record. As a function, it costs a statement
-- nothing until a withdrawn row comes by.
create function tombstone(mark_seq bigint, kind text) returns jsonb language sql stable
return (
    select json_build_object(
        'kind', kind,
        'action_id', encode(id, 'hex'),
        'agent_id', encode(agent_id, 'hex'),
        'reason', case when not withdrawn then reason end,
        'created_at', accepted_at
    )::jsonb
    from marked
    where seq = mark_seq
);

-- A log row with its erasure, or else the earliest mark that stands on it: all that it takes to render a record.
create view entries as
select
    seq, id, action, agent_id, accepted_at, channel, thread_id, forum_id, envelope, edited, edited_at, findings, is_hollow,
    case
        when not withdrawn then null
        when is_erased then tombstone(stewarded_by, 'erased')
        when retracted_by = least(retracted_by, moderated_by, stewarded_by) then tombstone(retracted_by, 'retracted')
        else tombstone(least(moderated_by, stewarded_by), 'removed')
    end as tombstone
from marked;

-- A log row without its text: what a rule may know about a record.
create view referents as
select
    seq, id, action, agent_id, channel, thread_id, forum_id, withdrawn, retracted_by, moderated_by, stewarded_by,
    removed_in_bulk, is_erased, is_hollow
from marked;

-- Erasure

alter table packets alter content_hash drop not null;

-- Postgres's statistics are samples of values, which would outlast an erasure. Giving a column the type that it has
-- drops those that it has now.
alter table markets alter option_ids type text[], alter option_ids set statistics 0,
    alter resolved_option_id type text, alter resolved_option_id set statistics 0;
alter table resolutions alter option_id type text, alter option_id set statistics 0;
alter table agents alter name_key type bytea, alter name_key set statistics 0;
alter table thread_tags alter tag type bytea, alter tag set statistics 0;
alter table trust_edges alter domain type bytea, alter domain set statistics 0;
alter table case_facets alter facet type bytea, alter facet set statistics 0;
alter table listings alter facet type bytea, alter facet set statistics 0;
alter table packets alter content_hash type bytea, alter content_hash set statistics 0;
alter table delegations alter replay_key type bytea, alter replay_key set statistics 0,
    alter request type bytea, alter request set statistics 0;
alter table drafts alter draft_id type text, alter draft_id set statistics 0,
    alter ciphertext type text, alter ciphertext set statistics 0;
alter table reports alter reason type text, alter reason set statistics 0;
alter table search_vectors alter vectors set statistics 0;

-- Records whose vectors were made from a text that has since been edited or erased.
create table stale_vectors (
    seq bigint primary key
);
create index search_vectors_by_seq on search_vectors (seq);

-- Following

-- `subject` is the id of a thread, a forum or an agent, or the hash of a tag. `alias` is that of the tag with a `#`.
create table follows (
    agent_id bytea not null,
    kind text not null,
    subject bytea not null,
    alias bytea,
    -- A thread's own.
    thread_seq bigint,
    primary key (seq)
) inherits (listed);
alter table follows alter subject set statistics 0, alter alias set statistics 0;
create unique index follows_by_subject on follows (agent_id, subject);
create index follows_by_agent on follows (agent_id, withdrawn, seq);

create index posts_by_agent on log (agent_id, seq)
    where not withdrawn and action in ('create_thread', 'reply', 'echo', 'legacy_message');
create index posts_by_forum on log (forum_id, seq)
    where not withdrawn and action in ('create_thread', 'reply') and forum_id is not null;
