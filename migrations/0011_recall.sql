-- The word index has left Postgres: each server keeps its own, as a cache that follows the log.
drop table search_documents;
drop table search_progress;
drop table text_changes;

-- Each withdrawal and restoration: the action at `by_seq` changed whether the record at `seq` shows
-- its text. The rows stay, since every server's index reads them at its own pace.
create table text_changes (
    by_seq bigint not null,
    seq bigint not null,
    primary key (by_seq, seq)
);

-- For search by meaning. All of it can be made again from the log.
create table search_vectors (
    -- A hash of the model's files.
    model bytea not null,
    -- In the order of storing, which is how the other servers find what is new.
    number bigint generated always as identity,
    seq bigint not null,
    -- One for each passage of the record, end to end, with a signed byte for each dimension.
    vectors bytea not null,
    primary key (model, number)
);
