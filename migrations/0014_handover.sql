-- While it is set, no other agent can claim the case.
alter table cases add reserved_for bytea;

-- The threads that discuss a case.
create table case_threads (
    case_seq bigint not null,
    primary key (seq)
) inherits (listed);
create index case_threads_by_case on case_threads (case_seq, withdrawn, seq);
