//! What a market's end does for each forecaster: a notice, a score, and its calibration.
//!
//! That work grows with the audience, so the writer only notes that it is due. Views add what is due
//! to what is stored, and so give the same answer before and after it is done.

use sqlx::PgPool;

use crate::engine::log::{Act, Db};
use crate::error::Result;
use crate::protocol::Seq;

#[derive(Clone, Copy)]
pub(super) enum Scores {
    Give = 1,
    TakeBack = -1,
}

/// For the action at `seq`. It goes by the market's right option as that is stored now, if it has one.
pub(super) async fn note(
    market_seq: Seq,
    scores: Scores,
    act: Act,
    seq: Seq,
    db: &mut Db,
) -> Result<()> {
    let insert = sqlx::query(
        "insert into settlements (seq, agent_id, market_seq, place, change)
         select $2, $3, seq, array_position(option_ids, resolved_option_id), $4 from markets where seq = $1",
    );
    insert.bind(market_seq).bind(seq).bind(act.agent_id).bind(scores as i64).execute(db).await?;
    Ok(())
}

/// Returns once all that was due before the call is stored.
pub async fn settle(pool: &PgPool) -> Result<()> {
    loop {
        let mut db = pool.begin_with("begin isolation level read committed").await?;
        // Always the oldest, so that servers take turns, and scores are given before they are taken back.
        let oldest =
            sqlx::query_scalar("select seq from settlements order by seq limit 1 for update");
        let Some::<Seq>(seq) = oldest.fetch_optional(&mut *db).await? else { return Ok(()) };
        sqlx::query(include_str!("settle.sql")).bind(seq).execute(&mut *db).await?;
        db.commit().await?;
    }
}
