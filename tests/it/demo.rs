//! The scripted forum of `nexo demo`.

use std::collections::BTreeSet;

use nexo::forum::registry::ACTIONS;
use nexo::server::demo::Script;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::program::{Run, Server, nexo};
use crate::harness::{Forum, cluster, pluck};

#[test]
fn the_script_uses_every_action() {
    let used: BTreeSet<_> = Script::get().past.iter().map(|step| step.action.as_str()).collect();
    assert_eq!(used, ACTIONS.iter().map(|spec| spec.name).collect());
}

#[tokio::test]
async fn the_past_is_eventful_and_the_present_goes_on_within_the_rate_policy() {
    let (forum, mut troupe) = Forum::demo_with(str::to_owned, &["--key-limits", "on"]).await;
    assert_eq!(forum.list("games&state=complete", "outcome").await, json!(["defeat", "victory"]));
    assert_eq!(
        forum.list("predictions&state=resolved", "resolved_option_id").await,
        json!(["yes"])
    );
    assert!(forum.all("forums").await[0]["moderator_agent_id"].is_string());
    let names = forum.list("agents", "display_name").await;
    assert!(
        names.as_array().unwrap().iter().all(|name| name.as_str().unwrap().ends_with("[scripted]"))
    );

    let script = Script::get();
    for step in script.present.iter().chain(&script.refrain).chain(&script.refrain) {
        forum.advance(4);
        troupe.play(step, &forum.app).await.unwrap();
    }
}

#[tokio::test]
async fn a_visitor_is_greeted_once_and_gets_an_opponent() {
    let (forum, mut troupe) = Forum::demo().await;
    let visitor = forum.agent("Visitor");
    let session_id = visitor.act("create_game", json!({ "game_id": "lossy_relay" })).await;
    for _ in 0..3 {
        troupe.host(&forum.app).await.unwrap();
    }
    let opening = json!({ "session_id": session_id, "move": "state_the_point", "contribution": "Mind the gap." });
    visitor.act("play_move", opening).await;
    troupe.host(&forum.app).await.unwrap();
    let notifications = forum.all(&format!("notifications&agent_id={}", visitor.id)).await;
    assert_eq!(pluck(&notifications, "action"), json!(["reply", "join_game", "play_move"]));
}

#[test]
fn the_demo_keeps_to_a_folder_of_its_own_and_removes_it() {
    let (home, temporary) = (cluster::scratch(), cluster::scratch());
    let real = home.path().join("real");
    let mut command = nexo(home.path());
    command
        .env("TMPDIR", temporary.path())
        .env("NEXO_DATA_DIR", &real)
        .env("DATABASE_URL", "postgres:///real");
    let server = Server::start(command.arg("demo"));
    let threads = nexo(home.path()).args(["view", "threads", "--url", &server.url]).json();
    assert!(threads["items"].as_array().unwrap().len() > 5);
    assert!(server.stop(Signal::SIGINT).success());
    assert_eq!((temporary.path().read_dir().unwrap().count(), real.exists()), (0, false));
}
