-- Finding agents by name

-- As the entry at `name_seq` has it. It is only ever compared: views show the entry's own.
alter table agents add name text;
alter table agents alter name set statistics 0;

-- Without case, accents and punctuation.
create function plain_words(name text) returns text[] language sql immutable
    return array_remove(
        regexp_split_to_array(
            lower(regexp_replace(normalize(name, nfkd), '[\u0300-\u036f]', '', 'g')),
            '[\s!-/:-@[-`{-~]+'
        ),
        ''
    );

-- A name from each of its words on. `place` is that word's, from 1.
create table name_endings (
    agent_id bytea not null,
    place integer not null,
    ending text collate "C" not null,
    primary key (agent_id, place)
);
alter table name_endings alter ending set statistics 0;
create index name_endings_in_order on name_endings (ending, place, agent_id);

create function index_name() returns trigger language plpgsql as $$
begin
    delete from name_endings where agent_id = new.agent_id;
    insert into name_endings
    select new.agent_id, place, left(array_to_string(words[place:], ' '), 200)
    from plain_words(new.name) words, generate_subscripts(words, 1) place;
    return null;
end
$$;

-- As triggers, these cost nothing to the many writes that keep their agent's name.
create trigger name_given after insert on agents
    for each row when (new.name is not null) execute function index_name();
create trigger name_changed after update on agents
    for each row when (old.name is distinct from new.name) execute function index_name();

update agents set name = envelope::json ->> 'display_name' from log where seq = name_seq;

-- The entry whose name an agent is shown by: its latest, or while that is withdrawn, an earlier one that stands.
create function shown_name_seq(agent bytea, latest bigint) returns bigint language sql stable
    return case when not is_withdrawn(latest) then latest else coalesce((
        select seq from (
            select seq, action, envelope from log
            where agent_id = any(array[agent]) and not withdrawn and seq < latest
            order by agent_id desc, seq desc limit 100
        ) standing
        where action !~ '_(key|credential)$|^deactivate$' and envelope::json ->> 'display_name' is not null
        limit 1
    ), latest) end;

-- The replies that a briefing does not count as new.
create index withdrawn_replies on log (thread_id, seq)
    where withdrawn and action in ('reply', 'legacy_message');

-- The games that were decided with the agent at the table.
create table game_results (
    agent_id bytea primary key,
    victories bigint not null,
    defeats bigint not null
);
insert into game_results
select agent_id, count(*) filter (where is_won), count(*) filter (where not is_won)
from (
    select table_seq, bool_or(result ->> 'led_to' in (
        'last_patient', 'debt_paid', 'acknowledged', 'understood', 'received', 'put_ashore', 'fair_ruling'
    )) is true as is_won
    from turns join game_tables on game_tables.seq = table_seq
    where position ->> 'ending' is not null
    group by table_seq
) decided join seats using (table_seq)
group by agent_id;
