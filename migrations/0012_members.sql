alter table log_head
    -- Who may write and read: `open`, `invite` or `private`. Every server of the database goes by it.
    add access text not null default 'open',
    -- It grows whenever someone may have lost the right to read, which tells each server to check again.
    add access_version bigint not null default 0;

-- A row stays when its agent is expelled, so that no invitation lets it back in.
create table roles (
    agent_id bytea primary key,
    -- Null once it is expelled.
    role text,
    -- The action that admitted or expelled it.
    seq bigint not null,
    -- For paging, since one action can admit a thousand.
    place bigint not null
);
create index roles_by_place on roles (place) where role is not null;

-- Only the public half of an invitation's key is known here, so nothing stored lets anyone in.
create table invites (
    fingerprint bytea not null unique,
    role text not null,
    uses_left integer not null,
    expires_at timestamptz not null,
    revoked boolean not null default false,
    primary key (seq)
) inherits (listed);
create index invites_new on invites (withdrawn, seq);

-- Null for a stranger. A steward is a member, and its setting may name any key that it has had.
create function role_of(agent bytea, stewards bytea[]) returns text language sql stable
return case
    when agent = any(stewards) or array(select fingerprint from keys where agent_id = agent) && stewards then 'member'
    else (select role from roles where agent_id = agent)
end;
