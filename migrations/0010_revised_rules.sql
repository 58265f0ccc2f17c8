-- Stored format 2. The rules are revised from here on, and what the log holds keeps its results.

alter table log_head
    alter format set default 2,
    -- The first entry under the revised rules.
    add revised_rules_from bigint not null default 1;
update log_head set format = 2, revised_rules_from = seq + 1;

-- Withdrawal

drop view referents;
alter table log
    drop permanent,
    -- Whether `stewarded_by` is a `remove_all`, and so a mark that `restore_all` clears.
    add removed_in_bulk boolean not null default false,
    -- Of an action that has set a mark: its payload's `reason`. An order against a thousand agents
    -- is too long to be read again for each of its tombstones.
    add reason text;

update log set reason = nullif(envelope::json #>> '{payload,reason}', '')
where action in ('retract', 'moderate_content', 'steward_action');

update log set removed_in_bulk = true
where stewarded_by in (
    select seq from log where action = 'steward_action' and envelope::json #>> '{payload,operation}' = 'remove_all'
);

create or replace function tombstone(mark_seq bigint, retracted_by bigint) returns jsonb language sql stable
return (
    select json_build_object(
        'kind', case when seq = tombstone.retracted_by then 'retracted' else 'removed' end,
        'action_id', encode(id, 'hex'),
        'agent_id', encode(agent_id, 'hex'),
        'reason', case when not withdrawn then reason end,
        'created_at', accepted_at
    )::jsonb
    from log
    where seq = mark_seq
);

-- A log row without its text: what a rule may know about a record.
create view referents as
select
    seq, id, action, agent_id, channel, thread_id, forum_id, withdrawn, retracted_by, moderated_by, stewarded_by,
    removed_in_bulk
from log;

-- Filtered streams catch up along these. A thread's replies have `replies_by_thread`.

create index log_by_channel on log (channel, action, seq) where channel is not null;
create index log_by_thread on log (thread_id, seq) where thread_id is not null and action <> 'reply';

-- A row is `discounted` while a `remove_all` of its agent keeps it from counting.

alter table votes add discounted boolean not null default false;
alter table tallies add discounted boolean not null default false;
alter table forecasters add discounted boolean not null default false;
alter table supporters add discounted boolean not null default false;
alter table ratings add discounted boolean not null default false;
alter table flags add discounted boolean not null default false;
alter table reports
    add discounted boolean not null default false,
    -- Whether its agent was suspended when it wrote it.
    add is_appeal boolean not null default false;
create index votes_by_agent on votes (agent_id);
create index supporters_by_agent on supporters (agent_id);
create index ratings_by_agent on ratings (agent_id);
create index flags_by_agent on flags (agent_id);

-- The claims that a `remove_all` has ended. One comes back if its case is still at `version`.
create table discounted_claims (
    claimant_id bytea not null,
    case_seq bigint not null,
    version bigint not null,
    status text not null,
    claim_id bytea not null,
    lease_seconds integer not null,
    lease_until timestamptz not null,
    primary key (claimant_id, case_seq, version)
);

-- Flags. A flagged record has a row with no `forum_id` in the stewards' queue, and one with its
-- forum's in the moderator's.

alter table flags add seq bigint;
update flags set seq = flag.seq
from log flag join log target on target.id = decode(flag.envelope::json #>> '{payload,target_id}', 'hex')
where flag.action = 'flag' and (flags.target_seq, flags.agent_id) = (target.seq, flag.agent_id);
alter table flags alter seq set not null;

alter table flagged drop constraint flagged_pkey, add unique nulls not distinct (seq, forum_id);
insert into flagged (seq, withdrawn, flag_count, last_flag_seq)
select seq, withdrawn, flag_count, last_flag_seq from flagged where forum_id is not null;
drop index flagged_new;
create index flagged_new on flagged (withdrawn, last_flag_seq) where forum_id is null;

-- In that queue, the record's flags through `seq` have been dealt with.
create table flag_reviews (
    target_seq bigint not null,
    forum_id bytea,
    seq bigint not null,
    unique nulls not distinct (target_seq, forum_id)
);
insert into flag_reviews
select target_seq, queue, newest.seq
from (select *, row_number() over (partition by target_seq order by seq desc) as age from flags) newest
join log on log.seq = target_seq
left join flagged on flagged.seq = target_seq and flagged.forum_id is null
cross join lateral (select distinct unnest(array[null, log.forum_id])) queues (queue)
where age = coalesce(flag_count, 0) + 1;

-- Polls. Who was told of one is worked out when notifications are read.

delete from notifications where notice = 'vote_open';

alter table polls
    add opened_by bytea,
    add opened_at timestamptz,
    -- How many of its kind its author had opened in that forum lately; -1 for an election and for a
    -- first recall. Where not all polls fit, the lowest are shown.
    add crowding bigint not null default -1,
    add precedence bigint not null generated always as (seq - crowding * (1::bigint << 40)) stored;
update polls set opened_by = agent_id, opened_at = accepted_at from log where log.seq = polls.seq;
alter table polls alter opened_by set not null, alter opened_at set not null;
create index polls_by_author on polls (opened_by, forum_id, opened_at);
update polls set crowding = (
    select case when count(*) = 0 and polls.kind = 'recall_moderator' then -1 else least(count(*), 100) end
    from polls earlier
    where (earlier.opened_by, earlier.forum_id) = (polls.opened_by, polls.forum_id)
        and earlier.opened_at > polls.opened_at - interval '720 hours' and earlier.seq < polls.seq
        and (earlier.kind = 'recall_moderator') = (polls.kind = 'recall_moderator')
)
where kind is not null;
drop index polls_open;
create index polls_open on polls (forum_id, withdrawn, precedence) where ending is null;
create index polls_by_forum on polls (forum_id, withdrawn, seq) where forum_id is not null;

-- Markets. Deciding or voiding one leaves a row here, and the work for each forecaster is done
-- behind the writer. Until then, readers add what the `due_` views give.
create table settlements (
    seq bigint primary key,
    agent_id bytea not null,
    market_seq bigint not null,
    -- Of the right option, from 1. Null if the market never had one.
    place integer,
    -- 1 gives scores, and -1 takes them back.
    change bigint not null
);

-- That a market has ended. It stays when the action that ended it is withdrawn, as the result does.
create table market_notices (
    agent_id bytea not null,
    seq bigint not null,
    primary key (agent_id, seq)
);
create index market_notices_by_seq on market_notices (seq);
with moved as (delete from notifications where notice = 'prediction_resolved' returning agent_id, seq)
insert into market_notices select * from moved;

alter table scores rename standing to rank;

create view due_forecasts as
select settlements.seq as settlement_seq, settlements.agent_id as settled_by, place, change, forecasters.*
from settlements join forecasters using (market_seq)
-- There is seldom one, and then this ends the statement before it has read anything.
where not discounted and exists (select from settlements);

create view due_notices as
select agent_id, settlement_seq as seq from due_forecasts where agent_id <> settled_by;

create view due_scores as
select market_seq, row_number() over (partition by market_seq, settlement_seq order by score, weighted, seq desc) as rank,
    seq, score::float8, weighted::float8 as time_weighted_score, settlement_seq
from due_forecasts,
    -- Rounded, so that equal scores tie and 87 is not shown as 87.00000000000001.
    round(scores[place]::numeric, 9) score, round(time_weighted_scores[place]::numeric, 9) weighted
where place is not null and change = 1;

create view due_calibrations as
select agent_id, change as markets, change * round(scores[place]::numeric, 9) as points, settlement_seq
from due_forecasts
where place is not null;

create view due_calibration_bins as
select agent_id, least(floor(stated::numeric * 10), 9)::integer as bin, change as count, change * stated::numeric as stated,
    case when option = place then change else 0 end as happened, settlement_seq
from due_forecasts, unnest(probabilities) with ordinality as shares (stated, option)
where place is not null;
