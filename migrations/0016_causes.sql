-- What it takes to say why a thread, a vote, a market or a case stands as it does.

create function pg_temp.named_seq(naming text, field text) returns bigint language sql stable
    return (
        select seq from log
        where id = decode(coalesce(naming::json -> 'payload', naming::json) ->> field, 'hex')
    );

-- The reply that this one answers.
alter table replies add parent_seq bigint;
update replies
set parent_seq = pg_temp.named_seq(envelope, case action when 'reply' then 'parent_reply_id' else 'reply_to' end)
from log where log.seq = replies.seq and depth > 0;
create index replies_by_parent on replies (parent_seq, seq) where parent_seq is not null;

-- The action that closed or voided it.
alter table polls add ended_by bigint;
-- The steward's action that voided it.
alter table markets add voided_by bigint;
with endings as (
    select seq, pg_temp.named_seq(envelope, case action
        when 'close_election' then 'election_id' when 'close_proposal' then 'proposal_id' else 'target_id'
    end) as subject_seq
    from log
    where action in ('close_election', 'close_proposal')
        or action = 'steward_action' and envelope::json #>> '{payload,operation}' = 'void'
),
of_polls as (update polls set ended_by = endings.seq from endings where polls.seq = subject_seq)
update markets set voided_by = endings.seq from endings where markets.seq = subject_seq;
create index restorations_by_vote on polls (ended_by) where kind = 'restore_content' and outcome = 'passed';

create index calibrations_by_mean on calibrations ((points / markets), markets) where markets > 0;

create index case_steps on member_events (case_id, seq) where is_own and case_id is not null;

-- The cases that a packet is an input or a result of.
create table packet_uses (
    packet_id bytea not null,
    seq bigint not null,
    primary key (packet_id, seq)
);
insert into packet_uses
select decode(json_array_elements_text(inputs), 'hex'), seq
from (select seq, envelope::json #> '{payload,input_artifact_ids}' as inputs from log where action = 'create_case') offers
where json_typeof(inputs) = 'array'
union
select decode(envelope::json #>> '{payload,artifact_id}', 'hex'), pg_temp.named_seq(envelope, 'case_id')
from log where action = 'submit_result';

drop function pg_temp.named_seq;
