-- Stores what the `due_` views give for the settlement $1, and takes it out of them.
with notified as (
    insert into market_notices select * from due_notices where seq = $1
),
scored as (
    insert into scores
    select market_seq, rank, seq, score, time_weighted_score from due_scores where settlement_seq = $1
),
unscored as (
    delete from scores where market_seq = (select market_seq from settlements where seq = $1 and change = -1)
),
totalled as (
    insert into calibrations as old
    select agent_id, markets, points from due_calibrations where settlement_seq = $1
    on conflict (agent_id) do update set markets = old.markets + excluded.markets, points = old.points + excluded.points
),
binned as (
    insert into calibration_bins as old
    select agent_id, bin, sum(count), sum(stated), sum(happened) from due_calibration_bins where settlement_seq = $1
    group by agent_id, bin
    on conflict (agent_id, bin) do update
    set count = old.count + excluded.count, stated = old.stated + excluded.stated, happened = old.happened + excluded.happened
)
delete from settlements where seq = $1
