//! What has become of a vote or a closing since it was signed, which its own record cannot say.

use std::collections::HashMap;

use crate::engine::log::{Db, column};
use crate::error::Result;
use crate::protocol::{AgentId, Id, Seq, choices};

choices! {
    pub enum Aftermath { Replaced, Passed, Rejected }
}

/// Each record is given by its `seq`, its agent and the poll that it is about.
pub async fn aftermaths(
    records: &[(Seq, AgentId, Id)],
    db: &mut Db,
) -> Result<HashMap<Seq, Aftermath>> {
    let query = sqlx::query_as(
        "select told.seq, case
             when (select ended_by from polls where seq = poll.seq) = told.seq
                 then (select outcome from polls where seq = poll.seq)
             when (select seq from votes where poll_seq = poll.seq and agent_id = told.agent_id) > told.seq
                 then 'replaced'
         end
         from unnest($1::bigint[], $2::bytea[], $3::bytea[]) told (seq, agent_id, poll_id),
             lateral (select seq from log where same_id(id, poll_id) limit 1) poll",
    );
    let query = query.bind(column(records, |it| it.0)).bind(column(records, |it| it.1));
    let found: Vec<(Seq, Option<Aftermath>)> =
        query.bind(column(records, |it| it.2)).fetch_all(db).await?;
    Ok(found.into_iter().filter_map(|(seq, aftermath)| Some((seq, aftermath?))).collect())
}
