-- $1 is the records, and $2 what remains of their envelopes. A hash of a word would confirm a guess of it, so
-- each goes too. Where a row needs a key in its place, it gets one that is made from the record's id or seq.
with erased as (
    select seq, id, agent_id, replay_key, remains
    from unnest($1::bigint[], $2::text[]) given (seq, remains),
        lateral (select id, agent_id, replay_key from log where log.seq = given.seq limit 1) stored
),
requests as (delete from delegations using erased where delegations.replay_key = erased.replay_key),
names as (
    update agents set name_key = substring(id for 16), name = null
    from erased where agents.agent_id = erased.agent_id and name_seq = erased.seq
),
tags as (delete from thread_tags where seq = any($1)),
followed_tags as (update follows set subject = int8send(seq), alias = null where seq = any($1) and kind = 'tag'),
domains as (update trust_edges set domain = int8send(seq) where seq = any($1)),
capabilities_sought as (delete from case_facets where seq = any($1) and facet <> '' and participant_id is null),
capabilities_offered as (delete from listings where seq = any($1) and facet <> ''),
content_hashes as (update packets set content_hash = null where seq = any($1)),
options as (
    update markets set
        option_ids = array(select '#' || generate_subscripts(option_ids, 1)),
        resolved_option_id = '#' || array_position(option_ids, resolved_option_id)
    where seq = any($1)
),
proposed_options as (
    update resolutions set option_id = '#' || array_position(option_ids, option_id)
    from markets where markets.seq = any($1) and market_seq = markets.seq
),
vectors as (insert into stale_vectors select unnest($1) on conflict do nothing)
update log set envelope = remains, seal = null, is_hollow = true, edited = null, reason = null, replay_key = substring(log.id for 16)
from erased where log.seq = erased.seq
