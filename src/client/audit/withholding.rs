//! Matches each withheld entry with the public action that withdrew it.

use std::collections::{BTreeMap, HashMap};

use super::{Effect, Fault};
use crate::protocol::{AgentId, Id, LogEntry, Seq};

pub struct Withholding {
    /// Before this entry, a `restore_all` also undid single removals.
    revised_rules_from: Seq,
    /// By the action that they name, which comes later in the log.
    unexplained: HashMap<Id, BTreeMap<AgentId, Claim>>,
    /// Removals that an entry relies on, by the action that could lift them.
    relied_on: HashMap<Lifting, Claim>,
}

/// The entries of one agent that name one action. A spammer's million take no more room than one.
#[derive(Clone, Copy)]
struct Claim {
    first_seq: Seq,
    /// Of the record that the first is, or is an edit of.
    first_id: Id,
    /// The first that is neither that record nor an edit of it.
    second_seq: Option<Seq>,
    count: u64,
    /// The first that is no listing.
    other_seq: Option<Seq>,
    /// A size that the log had before the first was read.
    as_of: Seq,
}

#[derive(PartialEq, Eq, Hash)]
enum Lifting {
    Moderator(Id),
    Steward(Id),
    StewardOfAll(AgentId),
    /// Of any one record of this agent.
    StewardOfOne(AgentId),
}

impl Withholding {
    pub fn new(revised_rules_from: Seq) -> Self {
        Self { revised_rules_from, unexplained: HashMap::new(), relied_on: HashMap::new() }
    }
    pub fn expect(&mut self, entry: &LogEntry, effect: &Effect, as_of: Seq) -> Result<(), Fault> {
        let by = entry.withheld_by.ok_or_else(|| {
            Fault::at(entry.seq, "it is withheld, and names no action that withdrew it")
        })?;
        let other_seq = (entry.action != "set_listing").then_some(entry.seq);
        let record_id = effect.target_id.filter(|_| entry.action == "edit").unwrap_or(entry.id);
        let first = Claim {
            first_seq: entry.seq,
            first_id: record_id,
            second_seq: None,
            count: 1,
            other_seq,
            as_of,
        };
        let claims = self.unexplained.entry(by).or_default();
        claims
            .entry(entry.agent_id)
            .and_modify(|claim| {
                claim.second_seq =
                    claim.second_seq.or((record_id != claim.first_id).then_some(entry.seq));
                claim.count += 1;
                claim.other_seq = claim.other_seq.or(other_seq);
            })
            .or_insert(first);
        Ok(())
    }

    /// Settles the entries that name this one, and those whose removal it undoes. Says how many it has erased.
    pub fn explain(&mut self, entry: &LogEntry, effect: &Effect) -> Result<u64, Fault> {
        let (what, mut erased) = ((entry.action.as_str(), effect.operation.as_deref()), 0);
        let mut claims = Vec::from_iter(self.unexplained.remove(&entry.id).unwrap_or_default());
        claims.sort_by_key(|(_, claim)| claim.first_seq);
        for (place, (agent_id, claim)) in claims.into_iter().enumerate() {
            // A record's edits come after it, and are by its own agent.
            let is_target = effect.target_id == Some(claim.first_id) && place == 0;
            let (liftings, unnamed) = match what {
                ("steward_action", Some("remove_all"))
                    if effect.target_agent_ids.contains(&agent_id) =>
                {
                    (vec![Lifting::StewardOfAll(agent_id), Lifting::Steward(claim.first_id)], None)
                }
                ("steward_action", Some("remove")) if is_target => (
                    vec![Lifting::StewardOfOne(agent_id), Lifting::Steward(claim.first_id)],
                    claim.second_seq,
                ),
                ("steward_action", Some("erase_all"))
                    if effect.target_agent_ids.contains(&agent_id) =>
                {
                    erased += claim.count;
                    (Vec::new(), None)
                }
                ("steward_action", Some("erase")) if is_target => {
                    erased += claim.count;
                    (Vec::new(), claim.second_seq)
                }
                ("moderate_content", Some("remove")) if is_target => {
                    (vec![Lifting::Moderator(claim.first_id)], claim.second_seq)
                }
                ("retract", _) if is_target && agent_id == entry.agent_id => {
                    (Vec::new(), claim.second_seq)
                }
                ("set_listing", Some("withdraw")) | ("deactivate", _)
                    if agent_id == entry.agent_id =>
                {
                    (Vec::new(), claim.other_seq)
                }
                _ => (Vec::new(), Some(claim.first_seq)),
            };
            if let Some(seq) = unnamed {
                return Err(Fault::at(
                    seq,
                    &format!(
                        "it is withheld in the name of seq {}, which did not withdraw it",
                        entry.seq
                    ),
                ));
            }
            self.relied_on.extend(liftings.into_iter().map(|lifting| (lifting, claim)));
        }
        let lifted: Vec<_> = match what {
            ("steward_action", Some("restore_all")) => {
                let agents = effect.target_agent_ids.iter().copied();
                let singly = agents.clone().filter(|_| entry.seq < self.revised_rules_from);
                agents.map(Lifting::StewardOfAll).chain(singly.map(Lifting::StewardOfOne)).collect()
            }
            ("steward_action", Some("restore")) => {
                effect.target_id.map(Lifting::Steward).into_iter().collect()
            }
            ("moderate_content", Some("restore")) => {
                effect.target_id.map(Lifting::Moderator).into_iter().collect()
            }
            _ => Vec::new(),
        };
        // A restoration that came while we were reading is no fault.
        let stale = lifted
            .iter()
            .filter_map(|lifting| self.relied_on.remove(lifting))
            .filter(|claim| entry.seq <= claim.as_of);
        let fault = |seq| {
            Fault::at(seq, &format!("it is still withheld, though seq {} restored it", entry.seq))
        };
        stale.map(|claim| claim.first_seq).min().map(fault).map_or(Ok(erased), Err)
    }

    pub fn first_unexplained(&self) -> Option<Fault> {
        let seq = self
            .unexplained
            .values()
            .flat_map(BTreeMap::values)
            .map(|claim| claim.first_seq)
            .min()?;
        Some(Fault::at(seq, "it is withheld, and no public action withdrew it"))
    }
}
