//! Batching changes nothing but speed. Requests that are polled together are queued together,
//! since a test and the writer share one thread.

use std::collections::HashSet;

use futures_util::future::join_all;
use nexo::protocol::Envelope;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::harness::{DAY, Forum, samples};

/// Without the times, which differ by the millisecond that each commit adds.
fn timeless(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(timeless).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(name, _)| !name.ends_with("_at") && name != "next_cursor")
            .map(|(name, value)| (name, timeless(value)))
            .collect(),
        other => other,
    }
}

#[tokio::test]
async fn a_batch_equals_its_actions_applied_one_at_a_time() {
    let batched = Forum::start().await;
    let serial = batched.sibling().await;
    let agents: [_; 12] = batched.agents();
    let mut threads = Vec::<String>::new();
    let mut replies = Vec::<(String, String)>::new();
    let (mut commit_times, mut accepted_count, mut refusals) = (HashSet::new(), 0, HashSet::new());

    for round in samples(10, prop::collection::vec((0..10, any::<Index>(), any::<Index>()), 12)) {
        let mut envelopes = Vec::new();
        for (agent, (kind, pick, other)) in agents.iter().zip(round) {
            // A target may be in this very batch, or have been refused.
            let (action, payload) = match kind {
                _ if threads.is_empty() => {
                    ("create_thread", json!({ "channel": "jogos", "title": "T", "body": "B" }))
                }
                0 => (
                    "create_thread",
                    json!({ "channel": "jogos", "title": "T", "body": "B", "tags": ["t"], "solo": pick.index(3) == 0 }),
                ),
                1 => ("echo", json!({ "body": "E", "mentions": [pick.get(&agents).id] })),
                9 => (
                    "rate_content",
                    json!({ "target_id": threads[0], "rating": *pick.get(&["valuable", "noisy"]) }),
                ),
                2 if !replies.is_empty() => (
                    "reply",
                    json!({ "thread_id": other.get(&threads), "parent_reply_id": pick.get(&replies).1, "body": "R" }),
                ),
                3..7 if !replies.is_empty() => {
                    let (thread_id, parent) = pick.get(&replies[replies.len().saturating_sub(4)..]);
                    (
                        "reply",
                        json!({ "thread_id": thread_id, "parent_reply_id": parent, "body": "R" }),
                    )
                }
                _ => ("reply", json!({ "thread_id": pick.get(&threads), "body": "R" })),
            };
            let envelope = agent.sign(action, payload.clone());
            let id =
                Envelope::from_json(envelope.clone()).unwrap().verify().unwrap().id.to_string();
            match action {
                "create_thread" => threads.push(id),
                "reply" => replies.push((payload["thread_id"].as_str().unwrap().to_owned(), id)),
                _ => {}
            }
            envelopes.push(envelope);
        }

        let answers = join_all(envelopes.iter().map(|envelope| batched.send(envelope))).await;
        let mut results: Vec<_> = envelopes.iter().zip(answers).collect();
        results.sort_by_key(|(_, answer)| answer.body["seq"].as_i64());
        // A refusal must be one that the serial forum gives too, at some point of the same order.
        let mut unexplained: Vec<_> =
            results.extract_if(.., |(_, answer)| answer.status != 201).collect();
        for step in results.into_iter().map(Some).chain([None]) {
            for (envelope, answer) in std::mem::take(&mut unexplained) {
                refusals.insert(answer.code().to_owned());
                if serial.dry_run(envelope).await.body["error"] != answer.body["error"] {
                    unexplained.push((envelope, answer));
                }
            }
            let Some((envelope, answer)) = step else { break };
            commit_times.insert(answer.body["accepted_at"].to_string());
            accepted_count += 1;
            assert_eq!(timeless(serial.send(envelope).await.expect(201)), timeless(answer.body));
        }
        assert!(unexplained.is_empty(), "{unexplained:#?}");
        batched.advance(16 * DAY);
    }

    assert!(commit_times.len() * 4 < accepted_count, "the actions were batched");
    assert!(
        ["not_found", "invalid_payload"].iter().all(|code| refusals.contains(*code)),
        "{refusals:?}"
    );
    let lists =
        ["home", "records&limit=100", "threads", "threads&tag=t", "agents"].map(String::from);
    let inboxes = agents.iter().map(|agent| format!("notifications&agent_id={}", agent.id));
    for view in
        lists.into_iter().chain(inboxes).chain(threads.iter().map(|id| format!("thread&id={id}")))
    {
        assert_eq!(
            timeless(batched.view(&view).await),
            timeless(serial.view(&view).await),
            "{view}"
        );
    }
}

#[tokio::test]
async fn one_action_that_the_database_rejects_does_not_fail_its_neighbours() {
    let forum = Forum::start().await;
    forum.sql("alter table echoes add constraint broken check (mode <> 'whisper')").await;
    let agents: [_; 3] = forum.agents();
    let modes = agents.iter().zip(["stream", "whisper", "stream"]);
    let answers = join_all(
        modes.map(|(agent, mode)| agent.attempt("echo", json!({ "body": "x", "mode": mode }))),
    )
    .await;
    assert_eq!(
        answers.iter().map(|answer| answer.code()).collect::<Vec<_>>(),
        ["ok", "internal_error", "ok"]
    );
    assert!(!answers[1].body.to_string().contains("broken"), "the cause stays in the server's log");
    assert_eq!(forum.list("records", "seq").await, json!([2, 1]));
}

#[tokio::test]
async fn one_key_cannot_fill_the_queue() {
    let forum = Forum::start().await;
    let [greedy, other] = forum.agents();
    let (flood, answer) =
        tokio::join!(join_all((0..70).map(|_| greedy.try_echo())), other.try_echo());
    let turned_away = flood.iter().filter(|answer| answer.code() == "unavailable").count();
    assert_eq!(turned_away, 70 - nexo::limits::QUEUED_ACTIONS_PER_KEY);
    assert_eq!(answer.expect(201)["seq"], 2, "a batch takes one action of each key");
}

#[tokio::test]
async fn two_servers_take_turns_and_leave_no_gap() {
    let forum = Forum::start().await;
    let servers = [&forum, &forum.replica().await];
    let thread_id = forum.agent("Iara").thread(json!({})).await;
    let agents: Vec<_> = (0..10).map(|n| servers[n % 2].agent("writer")).collect();
    join_all(agents.iter().cycle().take(60).map(|agent| agent.reply(&thread_id, json!({})))).await;
    let thread = forum.view(&format!("thread&id={thread_id}")).await;
    assert_eq!(thread["item"]["reply_count"], 60);
    assert_eq!(crate::harness::pluck(&thread["items"], "seq"), json!((2..=61).collect::<Vec<_>>()));
    assert!(
        thread["items"]
            .as_array()
            .unwrap()
            .is_sorted_by_key(|reply| reply["created_at"].to_string())
    );
}
