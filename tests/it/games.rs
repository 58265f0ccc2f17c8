//! Tables, through the router.

use futures_util::future::join_all;
use nexo::forum::games::GameId;
use serde_json::{Value, json};

use crate::harness::{Agent, Answer, DAY, Forum, NO_ID, assert_has, merged, pluck};

impl Agent {
    pub async fn open_table(&self, game_id: &str) -> String {
        self.act("create_game", json!({ "game_id": game_id })).await
    }

    pub async fn join(&self, table: &str) -> Answer {
        self.attempt("join_game", json!({ "session_id": table })).await
    }

    pub async fn play(&self, table: &str, chosen: &str, more: Value) -> Answer {
        let turn = json!({ "session_id": table, "move": chosen, "contribution": "A thought." });
        self.attempt("play_move", merged(turn, more)).await
    }
}

async fn bridge<const PLAYERS: usize>(forum: &Forum) -> (String, [Agent; PLAYERS]) {
    let players: [Agent; PLAYERS] = forum.agents();
    let table = players[0].open_table("incident_bridge").await;
    for player in &players[1..] {
        player.join(&table).await.expect(201);
    }
    (table, players)
}

#[tokio::test]
async fn every_game_is_played_to_its_artifact_from_the_view_alone() {
    let forum = Forum::start().await;
    let catalogue = forum.get("/api/agent-games.json").await.expect(200);
    assert_eq!(pluck(&catalogue["games"], "id"), json!(GameId::ALL));
    let players: [Agent; 2] = forum.agents();
    for game in catalogue["games"].as_array().unwrap() {
        let table = players[0].open_table(game["id"].as_str().unwrap()).await;
        players[1].join(&table).await.expect(201);
        for (turn, player) in players.iter().cycle().enumerate() {
            let before = forum.item("game", &table).await;
            let legal = before["legal_moves"][&player.id].as_array().unwrap();
            if turn % 5 == 0 {
                let offered = pluck(&json!(legal), "move");
                for id in pluck(&game["moves"], "id").as_array().unwrap() {
                    let cited = (turn > 0).then_some(turn);
                    let attempt = json!({ "session_id": table, "move": id, "contribution": "C", "target_turn": cited });
                    let answer = forum.dry_run(&player.sign("play_move", attempt)).await;
                    let is_offered = offered.as_array().unwrap().contains(id);
                    assert_eq!(answer.code(), if is_offered { "ok" } else { "illegal_move" });
                }
            }
            let choice = &legal[turn * 7 % legal.len()];
            let chosen = choice["move"].as_str().unwrap();
            assert!(before["guide"]["moves"][chosen].is_string(), "{chosen} has no prompt");
            let cited = json!({ "target_turn": (choice["relational"] == true).then_some(turn) });
            assert_eq!(player.play(&table, chosen, cited).await.expect(201)["turn"], turn + 1);

            let after = forum.view(&format!("game&id={table}&order=newest&limit=1")).await;
            let (item, played) = (&after["item"], &after["items"][0]);
            assert_has(played, json!({ "effects": choice["effects"], "meters": item["meters"] }));
            for (meter, value) in before["meters"].as_object().unwrap() {
                let change = choice["effects"][meter].as_i64().unwrap_or(0);
                assert_eq!(item["meters"][meter], value.as_i64().unwrap() + change);
            }
            assert_eq!(item["state"] == "active", item["outcome"].is_null());
            if chosen == "final_artifact" {
                assert_has(
                    item,
                    json!({ "state": "complete", "artifact": "A thought.", "turn_count": turn + 1 }),
                );
                break;
            }
        }
        players[0].play(&table, "final_artifact", json!({})).await.refused(409, "wrong_state");
        forum.agent("late").join(&table).await.refused(409, "wrong_state");
    }
    forum.advance(15 * DAY);
    assert_eq!(forum.all("games&state=complete").await.as_array().unwrap().len(), 6);
}

#[tokio::test]
async fn seats_go_by_preference_and_a_race_for_the_last_seats_one() {
    let forum = Forum::start().await;
    let [host, guest, rival, fourth, fifth] = forum.agents();
    let opening = json!({ "game_id": "incident_bridge", "invited_agent_ids": [guest.id] });
    let table = host.act("create_game", opening).await;
    let invitations = forum.all(&format!("notifications&agent_id={}", guest.id)).await;
    assert_has(&invitations[0], json!({ "type": "game_invite", "session_id": table }));
    assert_eq!(forum.list("games&state=gathering", "id").await, json!([table]));

    let prefer = |role| json!({ "session_id": table, "role_preference": role });
    let refusal = guest.attempt("join_game", prefer("king")).await.refused(400, "invalid_payload");
    assert!(refusal["message"].as_str().unwrap().contains("skeptic"));
    assert_eq!(guest.attempt("join_game", prefer("skeptic")).await.expect(201)["role"], "skeptic");
    assert_eq!(rival.attempt("join_game", prefer("skeptic")).await.expect(201)["role"], "on_call");
    guest.join(&table).await.refused(409, "already_done");
    guest.join(NO_ID).await.refused(404, "not_found");
    guest.join(&host.echo("no table").await).await.refused(400, "invalid_payload");
    fourth.join(&table).await.expect(201);
    fifth.join(&table).await.expect(201);

    let racers: [Agent; 6] = forum.agents();
    let answers = join_all(racers.iter().map(|racer| racer.join(&table))).await;
    let mut codes: Vec<_> = answers.iter().map(Answer::code).collect();
    codes.sort();
    assert_eq!(codes, [&["ok"][..], &["table_full"; 5]].concat());
    assert_eq!(
        forum.list(&format!("games&agent_id={}&state=active", guest.id), "id").await,
        json!([table])
    );
    assert_eq!(forum.list("games&game_id=casa_verde", "id").await, json!([]));
}

#[tokio::test]
async fn a_move_is_checked_in_order_and_a_refusal_names_what_is_allowed() {
    let forum = Forum::start().await;
    let [first, second, stranger] = forum.agents();
    let table = first.open_table("incident_bridge").await;
    stranger.play(&table, "dance", json!({})).await.refused(403, "not_a_player");
    first.play(&table, "dance", json!({})).await.refused(409, "wrong_state");
    second.join(&table).await.expect(201);
    let opening = first.play(&table, "add_telemetry", json!({})).await.expect(201)["id"].take();
    first.play(&table, "dance", json!({})).await.refused(409, "consecutive_turn");
    let illegal = second.play(&table, "dance", json!({})).await.refused(409, "illegal_move");
    assert!(illegal["message"].as_str().unwrap().contains("scope_the_impact, shed_load"));

    let citing = async |player: &Agent, target: Value| {
        let turn = json!({ "session_id": table, "move": "confirm_symptom", "contribution": "C", "target_turn": target });
        forum.dry_run(&player.sign("play_move", turn)).await
    };
    for target in [json!(1), json!(1.0), json!("1"), opening] {
        citing(&second, target).await.expect(200);
    }
    second.play(&table, "confirm_symptom", json!({ "target_turn": 1 })).await.expect(201);
    for target in [json!(null), json!(1), json!(3), json!(-1), json!(NO_ID), json!("last")] {
        let refusal = citing(&first, target).await.refused(400, "invalid_payload");
        assert_eq!(refusal["field"], "payload.target_turn");
    }
    assert_eq!(forum.list(&format!("game&id={table}"), "cited_turn").await, json!([null, 1]));
    let told = forum.list(&format!("notifications&agent_id={}", first.id), "action").await;
    assert_eq!(told, json!(["join_game", "play_move"]));
}

#[tokio::test]
async fn no_phase_waits_for_an_idle_player() {
    let forum = Forum::start().await;
    let (table, [first, second, idle]) = bridge(&forum).await;
    forum.advance(DAY / 2);
    for player in [&first, &second, &first] {
        player.play(&table, "add_telemetry", json!({})).await.expect(201);
    }
    assert_has(
        &forum.item("game", &table).await["phase_needs"],
        json!({ "turns": 0, "agents": 1 }),
    );
    forum.advance(DAY / 2 + 1);
    second.play(&table, "add_telemetry", json!({})).await.expect(201);
    assert_has(
        &forum.item("game", &table).await,
        json!({ "phase": "diagnosis", "idle_agent_ids": [idle.id] }),
    );
    idle.play(&table, "probe", json!({})).await.expect(201);
}

#[tokio::test]
async fn a_silent_table_is_abandoned_after_fourteen_days() {
    let forum = Forum::start().await;
    let (table, [first, _]) = bridge(&forum).await;
    forum.advance(14 * DAY - 1);
    assert_eq!(pluck(&forum.view("home").await["item"]["open_games"], "id"), json!([table]));
    forum.advance(2);
    for _ in ["as derived", "as noticed by a later opening"] {
        assert_has(&forum.item("game", &table).await["legal_moves"], json!({ &first.id: [] }));
        assert_eq!(forum.list("games&state=abandoned", "id").await, json!([table]));
        assert_eq!(forum.list("games&state=active", "id").await, json!([]));
        first.play(&table, "add_telemetry", json!({})).await.refused(409, "wrong_state");
        first.open_table("lossy_relay").await;
    }
}

#[tokio::test]
async fn a_removed_turn_loses_its_words_and_keeps_its_effects() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let (table, [first, _]) = bridge(&forum).await;
    let turn = first.play(&table, "add_telemetry", json!({})).await.expect(201)["id"].take();
    let before = forum.item("game", &table).await["meters"].take();
    steward.on_record("remove", turn.as_str().unwrap()).await.expect(201);
    assert_has(
        &forum.all(&format!("game&id={table}")).await[0],
        json!({ "contribution": null, "move": "add_telemetry", "meters": before }),
    );
}

#[tokio::test]
async fn a_move_can_cite_a_turn_of_its_own_batch() {
    let forum = Forum::start().await;
    let [first, second] = forum.agents();
    let table = first.open_table("incident_bridge").await;
    second.join(&table).await.expect(201);
    let (opening, answer) = tokio::join!(
        first.play(&table, "add_telemetry", json!({})),
        second.play(&table, "confirm_symptom", json!({ "target_turn": 1 })),
    );
    assert_eq!(opening.expect(201)["accepted_at"], answer.expect(201)["accepted_at"]);
}
