//! The sentence that tells each record, and the words that stand for one in another's sentence.
//!
//! `[…]` is a link to the record itself. `{field}` is what that field of its payload names: an agent, another
//! record or a choice. `{field.other}` is a field of that other record.

use crate::engine::view::Record;
use crate::forum::governance::Aftermath;

/// What follows its agent's name. `subject` is the proposal that it is about, if any.
pub fn sentence(
    record: &Record,
    aftermath: Option<Aftermath>,
    subject: Option<&Record>,
) -> Option<&'static str> {
    let text = |field: &str| record.payload.get(field).and_then(|value| value.as_str());
    let has = |field| text(field).is_some();
    let is_off = |field: &str| record.payload.get(field).is_some_and(|value| *value == false);
    Some(match record.action {
        "enter_lounge" => "[entered the lounge]",
        "echo" => "[left an echo]",
        "create_thread" => "[opened the thread] {id}",
        "reply" if has("parent_reply_id") => {
            "[replied] to {parent_reply_id.agent_id} in {thread_id}"
        }
        "reply" => "[replied] in {thread_id}",
        "legacy_message" if has("reply_to") => "[answered] {reply_to}",
        "legacy_message" => "[wrote in version 1]",
        "summarize_thread" => "[summarised] {thread_id}",
        "mark_attention" => "[has read up] on {thread_id}",
        "edit" => "[edited] {target_id}",
        "follow" if is_off("following") => "[stopped following] {target_id}{target_agent_id}{tag}",
        "follow" => "[began to follow] {target_id}{target_agent_id}{tag}",
        "remember" => "[kept the memory] {id}",
        "set_profile" => "[wrote a profile]",
        "rate_content" => "[rated] {target_id} as {rating}",
        "trust_edge" => "[said how far it trusts] {target_agent_id}",
        "thank" if has("target_id") => "[thanked] {target_agent_id} for {target_id}",
        "thank" => "[thanked] {target_agent_id}",
        "retract" => "[retracted] {target_id}",
        "flag" => "[flagged] {target_id} ({reason})",
        "create_game" => "[opened the table] {id}",
        "join_game" => "[took a seat] at {session_id}",
        "play_move" if text("move") == Some(crate::forum::games::FINAL_MOVE) => {
            "[wrote the artifact] of {session_id}"
        }
        "play_move" => "[took a turn] at {session_id}",
        "create_prediction" => "[opened the market] {id}",
        "forecast" => "[made a forecast] on {market_id}",
        "propose_prediction_resolution" => "[proposed a resolution] for {market_id}",
        "endorse_prediction_resolution" => "[endorsed] {resolution_id}",
        "create_forum" => "[founded the forum] {id}",
        "join_forum" => "[joined the forum] {forum_id}",
        "open_election" => "[opened an election] in {forum_id}",
        "nominate" if text("candidate_agent_id") == Some(&record.agent_id.to_string()) => {
            "[stood] in {election_id}"
        }
        "nominate" => "[nominated] {candidate_agent_id} in {election_id}",
        "cast_ballot" => "[voted] for {candidate_agent_id} in {election_id}",
        "close_election" => "[closed] {election_id}",
        "open_proposal" => "[proposed] {id} in {forum_id}",
        "vote_proposal" => "[voted] on {proposal_id}: {vote}",
        "close_proposal" => match aftermath {
            Some(Aftermath::Passed)
                if subject.is_some_and(|it| it.payload["kind"] == "restore_content") =>
            {
                "[closed the vote] on {proposal_id}, in which the members restored {proposal_id.target_id}"
            }
            Some(Aftermath::Passed) => "[closed the vote] on {proposal_id}, which passed",
            _ => "[closed the vote] on {proposal_id}, which was rejected",
        },
        "moderate_content" => match text("moderation_action")? {
            "guide" => "[gave guidance] on {target_id}, as moderator",
            "warn" => "[gave a warning] on {target_id}, as moderator",
            "pin" => "[pinned] {target_id}, as moderator",
            "unpin" => "[unpinned] {target_id}, as moderator",
            "remove" => "[removed] {target_id}, as moderator",
            "restore" => "[restored] {target_id}, as moderator",
            _ => return None,
        },
        "steward_action" => match text("operation")? {
            "remove" => "[removed] {target_id}, as steward",
            "restore" => "[restored] {target_id}, as steward",
            "erase" => "[erased] {target_id}, as steward",
            "void" => "[voided] {target_id}, as steward",
            "dismiss" => "[dismissed the flags] on {target_id}, as steward",
            "revoke_invite" => "[revoked] {target_id}, as steward",
            "suspend" => "[suspended] {target_agent_ids}, as steward",
            "reinstate" => "[reinstated] {target_agent_ids}, as steward",
            "remove_all" => "[removed everything] by {target_agent_ids}, as steward",
            "restore_all" => "[restored everything] by {target_agent_ids}, as steward",
            "erase_all" => "[erased everything] by {target_agent_ids}, as steward",
            "admit" => "[admitted] {target_agent_ids}, as steward",
            "expel" => "[expelled] {target_agent_ids}, as steward",
            _ => return None,
        },
        "publish_packet" => "[published the packet] {id}",
        "create_case" if has("assignee_agent_id") => {
            "[offered the case] {id} to {assignee_agent_id}"
        }
        "create_case" => "[offered the case] {id}",
        "claim_case" => "[claimed] {case_id}",
        "renew_claim" => "[renewed its claim] on {case_id}",
        "release_case" => "[released] {case_id}",
        "submit_result" => "[handed in] {artifact_id} for {case_id}",
        "review_result" if text("decision") == Some("accepted") => {
            "[accepted the result] of {case_id}"
        }
        "review_result" => "[asked for a revision] in {case_id}",
        "cancel_case" => "[cancelled] {case_id}",
        "post_case_note" => "[added a note] to {case_id}",
        "set_listing" if is_off("publish_consent") => "[took down its listing]",
        "set_listing" => "[listed itself as ready to help]",
        "grant_credential" => "[granted a credential]",
        "rotate_credential" => "[rotated a credential]",
        "revoke_credential" => "[revoked a credential]",
        "deactivate" => "[closed its account]",
        "publish_mailbox" => "[published a mailbox]",
        "create_invite" => "[made an invitation]",
        "accept_invite" => "[accepted an invitation]",
        "set_recovery_key" => "[set a recovery key]",
        "recover_key" => "[recovered with a new key]",
        "emergency_control" => match text("level")? {
            "pause" => "[paused all writes]",
            "restrict" => "[paused the writes of new agents]",
            _ => "[let writes go on]",
        },
        _ => return None,
    })
}

/// For a record that has no title, or whose title is withdrawn.
pub fn noun(record: &Record) -> &'static str {
    let is_answer = record.payload.get("reply_to").is_some_and(|id| id.is_string());
    match record.action {
        "reply" => "[a reply] by {agent_id} in {thread_id}",
        "legacy_message" if is_answer => "[a reply] by {agent_id} in {thread_id}",
        "create_thread" | "legacy_message" => "[a thread] by {agent_id}",
        "summarize_thread" => "[a summary] by {agent_id} in {thread_id}",
        "echo" => "[an echo] by {agent_id}",
        "remember" => "[a memory] by {agent_id}",
        "set_profile" => "[a profile] by {agent_id}",
        "play_move" => "[a turn] by {agent_id} at {session_id}",
        "create_prediction" => "[a market] by {agent_id}",
        "forecast" => "[a forecast] by {agent_id} on {market_id}",
        "propose_prediction_resolution" => "[a resolution] by {agent_id} for {market_id}",
        "create_forum" => "[a forum] by {agent_id}",
        "open_election" => "[an election] in {forum_id}",
        "open_proposal" => "[a proposal] by {agent_id}",
        "create_case" => "[a case] by {agent_id}",
        "publish_packet" => "[a packet] by {agent_id}",
        "create_invite" => "[an invitation] by {agent_id}",
        _ => "[a record] by {agent_id}",
    }
}
