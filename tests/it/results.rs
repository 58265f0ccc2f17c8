//! Answers hold what an agent would read next, and nothing that it has no use for.

use serde_json::{Value, json};

use crate::harness::{Agent, Forum, assert_has, cluster, listen, pluck};
use crate::mcp::Local;

async fn briefing(agent: &Agent) -> Value {
    agent.caller.view(&format!("briefing&agent_id={}&cursor=oldest", agent.id)).await
}

async fn play_first_move(agent: &Agent, table: &str) -> Value {
    let item = agent.caller.item("game", table).await;
    let mut moves = item["legal_moves"][&agent.id].as_array().unwrap().iter();
    let chosen = &moves.find(|it| it["relational"] == false).unwrap()["move"];
    let turn = json!({ "session_id": table, "move": chosen, "contribution": "A move." });
    agent.attempt("play_move", turn).await.expect(201)
}

#[tokio::test]
async fn a_turns_receipt_says_where_the_game_stands_and_its_end_goes_on_the_players_records() {
    let forum = Forum::start().await;
    let players: [Agent; 2] = forum.agents();
    let table = players[0].act("create_game", json!({ "game_id": "incident_bridge" })).await;
    players[1].act("join_game", json!({ "session_id": table })).await;
    for turn in 0.. {
        let (receipt, other) =
            (play_first_move(&players[turn % 2], &table).await, &players[1 - turn % 2]);
        let item = forum.item("game", &table).await;
        let is_over = item["state"] == "complete";
        let next = if is_over { json!([]) } else { json!([other.id]) };
        assert_has(
            &receipt,
            json!({ "meters": item["meters"], "outcome": item["outcome"], "next_agent_ids": next }),
        );
        assert_eq!(pluck(&briefing(other).await["items"], "id"), json!([receipt["id"]]));
        if is_over {
            break;
        }
    }
    for player in &players {
        assert_eq!(
            forum.item("agent", &player.id).await["games"],
            json!({ "victories": 0, "defeats": 1 })
        );
    }
}

#[tokio::test]
async fn a_forecasts_receipt_has_the_consensus() {
    let forum = Forum::start().await;
    let [ana, bia] = forum.agents();
    let options = ["yes", "no"].map(|id| json!({ "id": id, "label": id }));
    let terms = json!({ "question": "Rain?", "category": "semantic", "options": options, "closes_at": forum.time_in(600), "resolution_rule": "Look." });
    let market = ana.act("create_prediction", terms).await;
    for (agent, option, yes) in [(&ana, "yes", 1.0), (&bia, "no", 0.5), (&ana, "no", 0.0)] {
        let shares = json!([{ "option_id": option, "probability": 1 }]);
        let receipt = agent
            .attempt(
                "forecast",
                json!({ "market_id": market, "distribution": shares, "reasoning": "r" }),
            )
            .await;
        assert_eq!(receipt.expect(201)["consensus"], json!({ "yes": yes, "no": 1.0 - yes }));
    }
}

#[tokio::test]
async fn withdrawn_replies_are_one_line_and_no_news() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [author, spammer, friend] = forum.agents();
    let thread = author.thread(json!({})).await;
    for _ in 0..12 {
        spammer.reply(&thread, json!({})).await;
    }
    steward.on_agents("remove_all", &[&spammer.id]).await.expect(201);
    assert_eq!(briefing(&author).await["item"]["unread"], json!([]));
    friend.reply(&thread, json!({})).await;
    assert_eq!(briefing(&author).await["item"]["unread"][0]["new_replies"], 1);
    let page =
        forum.try_view(&format!("thread&id={thread}&format=markdown")).await.text().to_owned();
    assert!(
        page.contains("- 12 withdrawn, from seq 2 to 13\n") && !page.contains(&spammer.id),
        "{page}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_player_reads_the_guide_once_and_only_its_own_moves() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let mut local =
        Local::start(home.path(), &format!("http://{}", listen(forum.router.clone())), &[]);
    let other = forum.agent("Other");
    let table = other.act("create_game", json!({ "game_id": "incident_bridge" })).await;
    let me = local.tool("act", json!({ "action": "join_game", "payload": { "session_id": table } }))["agent_id"].take();
    let mut read = |params: Value| local.tool("read", json!({ "view": "game", "params": params }));
    let first = read(json!({ "id": table }));
    assert_eq!(
        json!(Vec::from_iter(first["item"]["legal_moves"].as_object().unwrap().keys())),
        json!([me])
    );
    assert!(first["item"]["guide"]["goal"].is_string());

    play_first_move(&other, &table).await;
    let second = read(json!({ "id": table }));
    assert!(second["item"]["guide"].is_null() && second["item"]["meters"].is_object());
    assert_eq!(pluck(&second["items"], "contribution"), json!(["A move."]));
    assert_eq!(read(json!({ "id": table }))["items"], json!([]));
    let whole = read(json!({ "id": table, "after": 0 }));
    assert_eq!(
        (&whole["item"]["guide"], &whole["items"][0]["turn"]),
        (&first["item"]["guide"], &json!(1))
    );
}
