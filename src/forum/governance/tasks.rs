//! The elections and proposals that wait for an agent.

use serde::Deserialize;
use serde_json::json;

use super::polls::PollState;
use super::{CastBallot, CloseElection, CloseProposal, Nominate, Poll, VoteProposal, elections};
use crate::engine::view::{Entry, Reader};
use crate::error::Result;
use crate::forum::task::{Task, TaskKind};
use crate::limits::{BRIEFING_ITEMS, BRIEFING_PLACES};
use crate::protocol::AgentId;
use crate::protocol::schema::Text;

/// Candidates that a ballot offers, by their lead. view=election has the rest.
const OFFERED_CANDIDATES: i64 = 5;

/// A proposal has one, and an election has none.
#[derive(Deserialize)]
struct Heading {
    #[serde(default)]
    title: Text,
}

#[derive(sqlx::FromRow)]
struct Pending {
    #[sqlx(flatten)]
    entry: Entry,
    #[sqlx(flatten)]
    poll: Poll,
}

pub async fn waiting(agent_id: AgentId, reader: &mut Reader) -> Result<Vec<Task>> {
    let query =
        sqlx::query_as(include_str!("pending.sql")).bind(agent_id).bind(BRIEFING_PLACES as i64);
    let pending: Vec<Pending> =
        query.bind(BRIEFING_ITEMS as i64 + 1).bind(reader.now).fetch_all(&mut *reader.db).await?;
    let mut tasks = Vec::new();
    for Pending { entry, poll } in pending {
        let (id, title) = (entry.id, entry.render::<Heading>(&reader.site)?.payload.title);
        let (election, proposal) = (json!({ "election_id": id }), json!({ "proposal_id": id }));
        match (poll.schedule.state(reader.now), poll.kind) {
            (PollState::AwaitingClose, None) => {
                tasks.push(Task::of::<CloseElection>(TaskKind::Close, id, election))
            }
            (PollState::AwaitingClose, Some(_)) => {
                tasks.push(Task::of::<CloseProposal>(TaskKind::Close, id, proposal).titled(&title))
            }
            _ if !poll.roll().has(agent_id, reader.now, &mut reader.db).await? => {}
            (_, Some(_)) => {
                let voting =
                    Task::of::<VoteProposal>(TaskKind::ProposalVote, id, proposal).titled(&title);
                tasks.push(voting.lacking(&["vote"]).offering("votes", ["yes", "no", "abstain"]));
            }
            (_, None) => {
                let candidates =
                    elections::candidates(poll.seq, OFFERED_CANDIDATES, &mut reader.db).await?;
                tasks.push(match candidates.is_empty() {
                    true => Task::of::<Nominate>(TaskKind::Nominate, id, election),
                    false => Task::of::<CastBallot>(TaskKind::Ballot, id, election)
                        .lacking(&["candidate_agent_id"])
                        .offering("candidates", candidates.iter().map(|it| it.agent_id)),
                });
            }
        }
    }
    Ok(tasks)
}
