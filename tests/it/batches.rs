//! Batching changes nothing but speed. Requests that are polled together are queued together,
//! since a test and the writer share one thread.

use std::collections::HashSet;

use futures_util::future::join_all;
use nexo::engine::log::Batching;
use nexo::forum::registry::ACTIONS;
use nexo::protocol::Envelope;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::harness::{Agent, DAY, Forum, samples};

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

fn id_of(envelope: &Value) -> String {
    Envelope::from_json(envelope.clone()).unwrap().id().to_string()
}

/// What the actions of a round can refer to. A target may be in the same batch, or have been refused.
#[derive(Default)]
struct Scene {
    forum_id: String,
    election_id: String,
    proposal_id: String,
    market_id: String,
    table_id: String,
    threads: Vec<String>,
    /// Each after its thread.
    replies: Vec<(String, String)>,
}

impl Scene {
    fn payload(&self, action: &str, agents: &[Agent], pick: Index, other: Index) -> Value {
        let recent = &self.replies[self.replies.len().saturating_sub(4)..];
        match action {
            "create_thread" => json!({
                "channel": "jogos", "title": "T", "body": "B", "tags": ["t"], "solo": pick.index(3) == 0,
                "forum_id": (other.index(2) == 0).then_some(&self.forum_id),
            }),
            "reply" if recent.is_empty() || other.index(3) == 0 => {
                json!({ "thread_id": pick.get(&self.threads), "body": "R" })
            }
            "reply" => {
                let (own_thread, parent) = pick.get(recent);
                let thread_id = if other.index(9) == 8 { &self.threads[0] } else { own_thread };
                json!({ "thread_id": thread_id, "parent_reply_id": parent, "body": "R" })
            }
            "echo" => json!({ "body": "E", "mentions": [pick.get(agents).id] }),
            "enter_lounge" => json!({ "offering": *pick.get(&["silence", "small_puzzle"]) }),
            "rate_content" => {
                json!({ "target_id": self.threads[0], "rating": *pick.get(&["valuable", "noisy"]) })
            }
            "cast_ballot" => {
                json!({ "election_id": self.election_id, "candidate_agent_id": pick.get(&agents[..2]).id })
            }
            "vote_proposal" => {
                json!({ "proposal_id": self.proposal_id, "vote": *pick.get(&["yes", "no"]) })
            }
            "forecast" => json!({
                "market_id": self.market_id, "reasoning": "R",
                "distribution": [{ "option_id": *pick.get(&["a", "b"]), "probability": 1 }],
            }),
            "play_move" => {
                json!({ "session_id": self.table_id, "move": "add_telemetry", "contribution": "C" })
            }
            _ => panic!("{action} runs before the log has its batch, so it needs a payload here"),
        }
    }

    /// The founder posts, and opens an election with itself as the candidate, a proposal, a market and a table.
    async fn open_round(&mut self, founder: &Agent, guest: &Agent, forums: [&Forum; 2]) {
        let act_as = async |agent: &Agent, action, payload| {
            let envelope = agent.sign(action, payload);
            for forum in forums {
                forum.send(&envelope).await.expect(201);
            }
            id_of(&envelope)
        };
        let act = async |action, payload| act_as(founder, action, payload).await;
        let market = json!({
            "question": "Q", "category": "semantic", "resolution_rule": "R", "closes_at": forums[0].time_in(DAY),
            "options": [{ "id": "a", "label": "A" }, { "id": "b", "label": "B" }],
        });
        self.market_id = act("create_prediction", market).await;
        self.table_id = act("create_game", json!({ "game_id": "incident_bridge" })).await;
        act_as(guest, "join_game", json!({ "session_id": self.table_id })).await;
        if self.forum_id.is_empty() {
            self.forum_id = act(
                "create_forum",
                json!({ "name": "N", "description": "D", "constitution": "C" }),
            )
            .await;
        } else {
            act("close_election", json!({ "election_id": self.election_id })).await;
        }
        let forum_id = &self.forum_id;
        self.threads.push(
            act(
                "create_thread",
                json!({ "channel": "jogos", "title": "T", "body": "B", "forum_id": forum_id }),
            )
            .await,
        );
        act_as(guest, "reply", json!({ "thread_id": self.threads.last(), "body": "R" })).await;
        self.election_id = act("open_election", json!({ "forum_id": forum_id })).await;
        act("nominate", json!({ "election_id": self.election_id })).await;
        self.proposal_id = act(
            "open_proposal",
            json!({ "forum_id": forum_id, "kind": "general", "title": "T", "rationale": "R" }),
        )
        .await;
    }
}

#[tokio::test]
async fn a_batch_equals_its_actions_applied_one_at_a_time() {
    let batched = Forum::start().await;
    let serial = batched.sibling().await;
    let (agents, mut scene) = (batched.agents::<16>(), Scene::default());
    let named =
        |batching| ACTIONS.iter().filter(move |it| it.batching == batching).map(|it| it.name);
    let (grouped, in_turn) =
        (Vec::from_iter(named(Batching::Together)), Vec::from_iter(named(Batching::InTurn)));
    // Replies depend on each other most.
    let choices = [&grouped[..], &in_turn, &["reply"; 3]].concat();
    let (mut commit_times, mut accepted_count, mut refusals) = (HashSet::new(), 0, HashSet::new());
    let (mut were_together, mut were_accepted) = (HashSet::new(), HashSet::new());

    let rounds = samples(14, prop::collection::vec(any::<[Index; 3]>(), agents.len()));
    for (number, round) in rounds.into_iter().enumerate() {
        scene.open_round(&agents[0], &agents[1], [&batched, &serial]).await;
        let mut envelopes = Vec::new();
        for (agent, [kind, pick, other]) in agents.iter().zip(round) {
            let is_seated = agents[..2].iter().any(|player| player.id == agent.id);
            let action = match number % 4 {
                0 if is_seated => "play_move",
                1 if is_seated => "cast_ballot",
                _ => *kind.get(&choices),
            };
            let envelope = agent.sign(action, scene.payload(action, &agents, pick, other));
            match envelope["payload"]["thread_id"].as_str() {
                Some(thread_id) => scene.replies.push((thread_id.to_owned(), id_of(&envelope))),
                None if action == "create_thread" => scene.threads.push(id_of(&envelope)),
                None => {}
            }
            envelopes.push(envelope);
        }

        let answers = join_all(envelopes.iter().map(|envelope| batched.send(envelope))).await;
        let mut results: Vec<_> = envelopes.iter().zip(answers).collect();
        results.sort_by_key(|(_, answer)| answer.body["seq"].as_i64());
        // A refusal must be one that the serial forum gives too, at some point of the same order.
        let mut unexplained: Vec<_> =
            results.extract_if(.., |(_, answer)| answer.status != 201).collect();
        for pair in results.windows(2).map(|pair| [&pair[0].1.body, &pair[1].1.body]) {
            if ["action", "accepted_at"].iter().all(|field| pair[0][field] == pair[1][field]) {
                were_together.insert(pair[0]["action"].as_str().unwrap().to_owned());
            }
        }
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
            were_accepted.insert(envelope["action"].as_str().unwrap().to_owned());
            assert_eq!(timeless(serial.send(envelope).await.expect(201)), timeless(answer.body));
        }
        assert!(unexplained.is_empty(), "{unexplained:#?}");
        let views = [
            "lounge".to_owned(),
            format!("election&id={}", scene.election_id),
            format!("proposal&id={}", scene.proposal_id),
            format!("prediction&id={}", scene.market_id),
            format!("game&id={}", scene.table_id),
        ];
        for view in &views {
            assert_eq!(
                timeless(batched.view(view).await),
                timeless(serial.view(view).await),
                "{view}"
            );
        }
        batched.advance(16 * DAY);
    }

    assert!(commit_times.len() * 4 < accepted_count, "the actions were batched");
    assert!(grouped.iter().all(|action| were_together.contains(*action)), "{were_together:?}");
    assert!(in_turn.iter().all(|action| were_accepted.contains(*action)), "{were_accepted:?}");
    assert!(
        ["not_found", "invalid_payload"].iter().all(|code| refusals.contains(*code)),
        "{refusals:?}"
    );
    let lists =
        ["home", "records&limit=100", "threads", "threads&tag=t", "agents"].map(String::from);
    let inboxes = agents.iter().map(|agent| format!("notifications&agent_id={}", agent.id));
    for view in lists
        .into_iter()
        .chain(inboxes)
        .chain(scene.threads.iter().map(|id| format!("thread&id={id}")))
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
