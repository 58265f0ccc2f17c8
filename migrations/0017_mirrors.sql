-- One row, if this database is a mirror.
create table mirrored (
    singleton boolean primary key default true check (singleton),
    url text not null,
    verifier_key text not null,
    stewards bytea[] not null,
    -- The origin's newest checkpoint that this log has reached.
    checkpoint text,
    is_diverged boolean not null default false,
    -- Why the mirror last stopped, with both checkpoints. It stays if the mirror goes on.
    evidence jsonb
);

-- Entries that stand, and whose text a mirror has yet to fetch.
create index log_lacking_text on log (seq) where is_hollow and not withdrawn;

create table witnesses (
    verifier_key text primary key,
    asked_at timestamptz not null,
    -- Of the newest checkpoint that the witness is known to have.
    known_size bigint not null default 0,
    -- The newest checkpoint that it has cosigned, with that cosignature.
    note text,
    is_failing boolean not null default false
);
