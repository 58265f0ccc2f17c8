//! Who moderates each forum, by its elections and recalls.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Effect;
use crate::protocol::json::field;
use crate::protocol::{AgentId, Id, LogEntry};

/// The fewest votes, abstentions included, with which a proposal passes.
const QUORUM: usize = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct Moderators {
    /// By forum.
    seated: BTreeMap<Id, AgentId>,
    /// The elections and recalls that have not ended.
    open: BTreeMap<Id, Poll>,
}

#[derive(Serialize, Deserialize)]
struct Poll {
    forum_id: Id,
    /// Each voter's latest choice: a candidate's id, or a vote.
    choices: BTreeMap<AgentId, String>,
    /// Those whose vote, and those whose candidacy, a `remove_all` has taken out.
    discounted_voters: BTreeSet<AgentId>,
    discounted_candidates: BTreeSet<String>,
}

impl Moderators {
    /// `payload` may be only what was kept of one. Under the first rules, `remove_all` left votes as they were.
    pub fn follow(
        &mut self,
        entry: &LogEntry,
        payload: &Value,
        effect: &Effect,
        has_revised_rules: bool,
    ) -> Result<(), String> {
        let (agent_id, forum_id) = (entry.agent_id, field::<Id>(payload, "forum_id"));
        let poll_id = field(payload, "election_id").or_else(|| field::<Id>(payload, "proposal_id"));
        let poll = poll_id.and_then(|id| self.open.get_mut(&id));
        match (entry.action.as_str(), effect.operation.as_deref(), poll) {
            ("moderate_content", ..)
                if forum_id.and_then(|id| self.seated.get(&id)) != Some(&agent_id) =>
            {
                return Err("its agent was not that forum's moderator at the time".into());
            }
            ("open_election", ..) => self.begin(entry.id, forum_id),
            ("open_proposal", ..) if payload["kind"] == "recall_moderator" => {
                self.begin(entry.id, forum_id)
            }
            ("nominate", _, Some(poll)) => {
                let candidate = field(payload, "candidate_agent_id").unwrap_or(agent_id);
                poll.discounted_candidates.remove(&candidate.to_string());
            }
            ("cast_ballot" | "vote_proposal", _, Some(poll)) => {
                let choice =
                    field(payload, "candidate_agent_id").or_else(|| field(payload, "vote"));
                poll.choices.insert(agent_id, choice.unwrap_or_default());
                poll.discounted_voters.remove(&agent_id);
            }
            ("close_election", _, Some(poll)) => {
                self.seated.extend(poll.winner().map(|winner| (poll.forum_id, winner)))
            }
            ("close_proposal", _, Some(poll)) if poll.has_passed() => {
                self.seated.remove(&poll.forum_id);
            }
            ("steward_action", Some("void"), _) => {
                self.open.retain(|id, _| Some(*id) != effect.target_id)
            }
            ("steward_action", Some(order @ ("remove_all" | "restore_all")), _)
                if has_revised_rules =>
            {
                self.open.values_mut().for_each(|poll| {
                    poll.discount(&effect.target_agent_ids, order == "remove_all")
                });
            }
            _ => {}
        }
        if let ("close_election" | "close_proposal", Some(id)) = (entry.action.as_str(), poll_id) {
            self.open.remove(&id);
        }
        Ok(())
    }

    fn begin(&mut self, id: Id, forum_id: Option<Id>) {
        let (choices, discounted_voters, discounted_candidates) = Default::default();
        let poll = forum_id.map(|forum_id| Poll {
            forum_id,
            choices,
            discounted_voters,
            discounted_candidates,
        });
        self.open.extend(poll.map(|poll| (id, poll)));
    }
}

impl Poll {
    fn discount(&mut self, agents: &[AgentId], is_discounted: bool) {
        for agent_id in agents {
            if is_discounted {
                self.discounted_voters.insert(*agent_id);
                self.discounted_candidates.insert(agent_id.to_string());
            } else {
                self.discounted_voters.remove(agent_id);
                self.discounted_candidates.remove(&agent_id.to_string());
            }
        }
    }

    fn tally(&self) -> BTreeMap<&str, usize> {
        let mut tally = BTreeMap::new();
        for (voter, choice) in &self.choices {
            if !self.discounted_voters.contains(voter)
                && !self.discounted_candidates.contains(choice)
            {
                *tally.entry(choice.as_str()).or_default() += 1;
            }
        }
        tally
    }

    fn winner(&self) -> Option<AgentId> {
        let tally = self.tally();
        let most = tally.values().max()?;
        match Vec::from_iter(tally.iter().filter(|(_, ballots)| *ballots == most))[..] {
            [(only, _)] => only.parse().ok(),
            _ => None,
        }
    }

    fn has_passed(&self) -> bool {
        let tally = self.tally();
        tally.get("yes") > tally.get("no") && tally.values().sum::<usize>() >= QUORUM
    }
}
