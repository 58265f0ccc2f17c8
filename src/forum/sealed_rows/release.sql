-- Releases at $1, and drops what was released by $2. Real rows and decoys are written by one
-- statement in one random order, so that not even their place on disk tells them apart.
with due as (
    delete from sealed_waiting where due_at <= $1 returning digest, ephemeral_key, view_tag, ct
),
shuffled as (
    select row_number() over (order by gen_random_uuid()) as place, *
    from (
        -- A row that was sent again during its own release is waiting a second time.
        select * from due where not exists (select from sealed_rows where sealed_rows.digest = due.digest)
        union all
        select * from unnest($3::bytea[], $4::bytea[], $5::smallint[], $6::bytea[])
    ) mixed
),
released as (
    insert into sealed_rows
    select (select seq from sealed_head where singleton) + place, digest, $1, ephemeral_key, view_tag, ct
    from shuffled
    order by place
    returning ct
),
expired as (
    delete from sealed_rows where released_at <= $2 returning octet_length(ct) as bytes
)
update sealed_head
set released_at = $1,
    seq = seq + (select count(*) from released),
    bytes = bytes
        + (select coalesce(sum(octet_length(ct)), 0) from released)
        - (select coalesce(sum(octet_length(ct)), 0) from due)
        - (select coalesce(sum(expired.bytes), 0) from expired)
where singleton
