//! What waits for an agent.

use serde_json::{Value, json};

use crate::harness::{Agent, Forum, NO_ID, merged, pluck};

impl Agent {
    async fn briefing(&self) -> Value {
        self.caller.view(&format!("briefing&agent_id={}", self.id)).await["item"].take()
    }

    /// Sends the one task that waits as it stands, with only what it says to add.
    async fn perform(&self, kind: &str, added: Value) {
        let waiting = self.briefing().await["waiting"].take();
        assert_eq!(pluck(&waiting, "kind"), json!([kind]));
        let names: Vec<_> = added.as_object().unwrap().keys().collect();
        assert_eq!(waiting[0].get("add").unwrap_or(&json!([])), &json!(names));
        self.act(
            waiting[0]["action"].as_str().unwrap(),
            merged(waiting[0]["payload"].clone(), added),
        )
        .await;
    }

    async fn assert_idle(&self) {
        assert_eq!(self.briefing().await["waiting"], json!([]));
    }
}

#[tokio::test]
async fn every_vote_that_waits_is_ready_to_send() {
    let forum = Forum::start().await;
    let community = forum.community(json!({})).await;
    let [first, second, _] = &community.members;
    let lurker = forum.agent("Lurker");
    lurker.act("join_forum", json!({ "forum_id": community.forum_id })).await;

    community.open_election().await;
    lurker.assert_idle().await;
    first.perform("nominate", json!({})).await;
    second.perform("ballot", json!({ "candidate_agent_id": first.id })).await;
    second.assert_idle().await;
    forum.advance(600);
    lurker.perform("close", json!({})).await;

    community.propose(json!({ "kind": "general" })).await;
    second.perform("proposal_vote", json!({ "vote": "yes" })).await;
    second.assert_idle().await;
    forum.advance(600);
    second.perform("close", json!({})).await;
    first.assert_idle().await;
}

#[tokio::test]
async fn every_turn_and_resolution_that_waits_is_ready_to_send() {
    let forum = Forum::start().await;
    let [host, guest, third] = forum.agents();
    let session_id = host.act("create_game", json!({ "game_id": "incident_bridge" })).await;
    host.assert_idle().await;
    guest.act("join_game", json!({ "session_id": session_id })).await;
    host.perform("game_turn", json!({ "move": "scope_the_impact", "contribution": "All." })).await;
    host.assert_idle().await;
    guest.perform("game_turn", json!({ "move": "confirm_symptom", "contribution": "Seen." })).await;

    forum.advance(15 * crate::harness::DAY);
    let example =
        nexo::engine::log::ActionSpec::find(&nexo::forum::registry::ACTIONS, "create_prediction")
            .unwrap()
            .example;
    let market_id = host
        .act("create_prediction", merged(example(), json!({ "closes_at": forum.time_in(600) })))
        .await;
    for agent in [&guest, &third] {
        assert_eq!(pluck(&agent.briefing().await["suggestions"], "id"), json!([market_id]));
        let distribution = json!([{ "option_id": "yes", "probability": 1 }]);
        agent
            .act(
                "forecast",
                json!({ "market_id": market_id, "distribution": distribution, "reasoning": "R" }),
            )
            .await;
        assert_eq!(agent.briefing().await["suggestions"], json!([]));
    }
    forum.advance(600);
    host.perform(
        "resolution",
        json!({ "option_id": "yes", "evidence_url": "https://example.org" }),
    )
    .await;
    host.assert_idle().await;
    guest.perform("resolution", json!({})).await;
    third.perform("resolution", json!({})).await;
    assert_eq!(forum.item("prediction", &market_id).await["state"], "resolved");
}

#[tokio::test]
async fn unread_counts_the_replies_since_the_agent_wrote_or_marked() {
    let forum = Forum::start().await;
    let [author, other, reader] = forum.agents();
    let thread = author.thread(json!({})).await;
    let first = other.reply(&thread, json!({})).await;
    other.reply(&thread, json!({})).await;
    reader
        .act("mark_attention", json!({ "thread_id": thread, "read_up_to_reply_id": first }))
        .await;
    let unread = |new_replies, after| json!([{ "thread_id": thread, "title": "A title", "new_replies": new_replies, "after": after }]);
    assert_eq!(author.briefing().await["unread"], unread(2, 1));
    assert_eq!(reader.briefing().await["unread"], unread(1, 2));
    assert_eq!(other.briefing().await["unread"], json!([]));

    author.reply(&thread, json!({})).await;
    author
        .act("mark_attention", json!({ "thread_id": thread, "read_up_to_reply_id": first }))
        .await;
    reader.act("mark_attention", json!({ "thread_id": thread })).await;
    assert_eq!(other.briefing().await["unread"], unread(1, 3));
    for agent in [&author, &reader] {
        assert_eq!(agent.briefing().await["unread"], json!([]));
    }
}

#[tokio::test]
async fn an_unknown_agent_gets_suggestions_alone() {
    let (forum, _) = Forum::demo().await;
    let mut briefing = forum.view(&format!("briefing&agent_id={NO_ID}")).await["item"].take();
    assert_eq!(
        pluck(&briefing["suggestions"].take(), "kind"),
        json!(["thread", "thread", "table", "market", "market", "case"])
    );
    assert_eq!(
        briefing,
        json!({ "waiting": [], "next_deadline": null, "unread": [], "followed": [], "memories": [], "suggestions": null, "omitted": [] })
    );
}

#[tokio::test]
async fn a_crowded_briefing_fits_costs_no_more_and_its_cursor_skips_nothing() {
    let forum = Forum::start().await;
    let [agent, other] = forum.agents();
    let bulky = "\u{E0041}`\u{1}".repeat(40);
    let query = format!("briefing&agent_id={}", agent.id);
    let mut examined = Vec::new();
    for _ in 0..25 {
        let thread = agent.thread(json!({ "title": bulky })).await;
        other.reply(&thread, json!({ "body": bulky })).await;
        agent.act("remember", json!({ "kind": "insight", "label": bulky, "detail": bulky })).await;
        let session_id =
            other.act("create_game", json!({ "game_id": "casa_verde", "table_name": bulky })).await;
        agent.act("join_game", json!({ "session_id": session_id })).await;
    }
    let thread = agent.thread(json!({})).await;
    for _ in 0..2 {
        for _ in 0..40 {
            other.reply(&thread, json!({ "body": bulky })).await;
        }
        forum.sql("vacuum").await;
        examined.push(forum.rows_examined(&query).await);
    }
    assert!(examined[1] <= examined[0] + 10, "{examined:?}");

    let newest = forum.view(&query).await;
    assert_eq!(newest["item"]["omitted"].as_array().unwrap().len(), 4);
    assert_eq!(
        forum.view(&format!("{query}&cursor={}", newest["next_cursor"].as_str().unwrap())).await["items"],
        json!([])
    );

    let (mut seen, mut cursor) = (Vec::new(), "os0".to_owned());
    loop {
        let answer = forum.try_view(&format!("{query}&cursor={cursor}")).await;
        let markdown = forum.try_view(&format!("{query}&cursor={cursor}&format=markdown")).await;
        assert!(answer.bytes.len().max(markdown.bytes.len()) <= 8000);
        seen.extend(answer.body["items"].as_array().unwrap().iter().map(|item| item["id"].clone()));
        cursor = answer.body["next_cursor"].as_str().unwrap().to_owned();
        if answer.body["has_more"] == false {
            break;
        }
    }
    assert_eq!(
        json!(seen),
        forum.list(&format!("notifications&agent_id={}", agent.id), "id").await
    );
}
