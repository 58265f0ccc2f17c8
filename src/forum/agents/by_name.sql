(
    -- The first 1,000 whose name has a word that starts with the text. In the alphabet an exact word comes before a
    -- longer one, and a whole name before the end of one.
    select shown.seq, agents.*, closeness
    from (
        select agent_id, max(closeness) as closeness
        from (
            select agent_id, 1001 - row_number() over (order by ending, place, agent_id) as closeness
            from (
                select agent_id, ending, place from name_endings
                where ending >= nullif(array_to_string(plain_words(?), ' '), '')
                    and ending < array_to_string(plain_words(?), ' ') || chr(1114111)
                order by ending, place, agent_id limit 1000
            ) first
        ) ranked
        group by agent_id
    ) found
    cross join lateral (select * from agents where agent_id = found.agent_id limit 1) agents
    cross join lateral (select shown_name_seq(agents.agent_id, name_seq) as seq offset 0) shown
    -- To find an agent by a withdrawn name would confirm a guess of it.
    where not is_withdrawn(shown.seq)
        and (shown.seq = name_seq or (select envelope::json ->> 'display_name' from log where seq = shown.seq) = name)
) agents
