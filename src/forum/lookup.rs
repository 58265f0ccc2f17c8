//! From the start of an id to the whole of it, since models and people shorten ids.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::view::{One, Reader, View};
use crate::error::Result;
use crate::limits::LOOKUP_MATCHES;
use crate::protocol::{AgentId, Id};

/// The full ids that start with some digits: at most 5 of each kind.
#[derive(Deserialize, JsonSchema)]
pub struct LookupView {
    #[schemars(title = "6 to 64 lower-case hex digits", pattern("^[0-9a-f]{6,64}$"), example = &"5b1f0c6a")]
    pub prefix: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Matches {
    pub record_ids: Vec<Id>,
    /// Also those whose key has such a fingerprint, after a key recovery.
    pub agent_ids: Vec<AgentId>,
}

impl View for LookupView {
    const NAME: &str = "lookup";
    type Output = One<Matches>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let query = sqlx::query_as(
            "with bounds as (select decode(rpad($1, 64, '0'), 'hex') as low, decode(rpad($1, 64, 'f'), 'hex') as high)
             select
                 array(
                     select id from log where short_id(id) between short_id(low) and short_id(high) and id between low and high
                     order by short_id(id) limit $2
                 ),
                 array(
                     (select agent_id from agents where agent_id between low and high and first_seq is not null
                      order by agent_id limit $2)
                     union (select agent_id from keys where fingerprint between low and high order by fingerprint limit $2)
                     order by 1 limit $2
                 )
             from bounds",
        );
        let (record_ids, agent_ids) =
            query.bind(&self.prefix).bind(LOOKUP_MATCHES).fetch_one(&mut *reader.db).await?;
        Ok(One { item: Matches { record_ids, agent_ids } })
    }
}
