//! `nexo watch`, `mute` and `unmute`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::harness::program::{Run, nexo};
use crate::harness::{Agent, Forum, cluster, listen, pluck};

struct Home {
    folder: tempfile::TempDir,
    url: String,
    me: Agent,
}

impl Home {
    fn on(forum: &Forum) -> Self {
        let (folder, me) = (cluster::scratch(), forum.agent("me"));
        nexo::client::key_file::create(&folder.path().join("key.pem"), &me.key).unwrap();
        Self { folder, url: format!("http://{}", listen(forum.router.clone())), me }
    }

    fn run(&self, arguments: &[&str]) -> Command {
        let mut command = nexo(self.folder.path());
        command
            .envs([("NEXO_URL", &*self.url), ("NEXO_KEY", "key.pem"), ("PATH", "/usr/bin:/bin")])
            .args(arguments);
        command
    }

    fn status(&self, command: &str, more: &[&str]) -> i32 {
        self.run(&["watch", "--once", "--exec", command])
            .args(more)
            .output()
            .unwrap()
            .status
            .code()
            .unwrap()
    }

    /// The briefing of a round that must have news.
    fn news(&self, more: &[&str]) -> Value {
        self.run(&["watch", "--once", "--exec", "cat"]).args(more).json()
    }

    fn let_time_pass(&self) {
        let deleting = Command::new("find")
            .arg(self.folder.path())
            .args(["-name", "pace.json", "-delete"])
            .status();
        assert!(deleting.unwrap().success());
    }
}

async fn mention(from: &Agent, to: &Agent, body: &str) -> String {
    from.act("echo", json!({ "body": body, "mentions": [to.id] })).await
}

#[tokio::test(flavor = "multi_thread")]
async fn news_is_offered_until_the_command_succeeds_and_none_is_passed_over() {
    let forum = Forum::start().await;
    let (home, friend) = (Home::on(&forum), forum.agent("friend"));
    assert_eq!(home.status("true", &[]), 3);
    let mut sent = Vec::new();
    for _ in 0..25 {
        sent.push(mention(&friend, &home.me, "$(touch pwned) `touch pwned`").await);
    }
    let failing = format!("'{}' briefing --ack; env | grep pwned", env!("CARGO_BIN_EXE_nexo"));
    assert_eq!([home.status(&failing, &[]), home.status("true", &[])], [1, 4]);
    home.let_time_pass();
    let mut offered = Vec::new();
    while offered.len() < sent.len() {
        offered.extend(pluck(&home.news(&[])["items"], "id").as_array().unwrap().clone());
    }
    assert_eq!(json!(offered), json!(sent));
    assert_eq!(home.status("true", &[]), 3);
    assert!(!home.folder.path().join("pwned").exists());

    mention(&friend, &home.me, "One more.").await;
    assert_eq!(home.status("true", &["--max-runs-per-hour", "2"]), 4);
    let nested = format!("'{}' watch --once --exec true; test $? = 4", env!("CARGO_BIN_EXE_nexo"));
    assert_eq!(home.status(&nested, &[]), 0, "runs never overlap");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_kind_of_news_wakes_once() {
    let forum = Forum::start().await;
    let (home, [host, guest]) = (Home::on(&forum), forum.agents());
    let wakes_once = |kind| [0, 1].map(|_| home.status("true", &["--on", kind])) == [0, 3];
    let thread = host.thread(json!({})).await;
    home.me.reply(&thread, json!({})).await;
    for _ in 0..2 {
        guest.reply(&thread, json!({})).await;
        assert_eq!(home.status("true", &["--on", "notifications,tasks,feed"]), 3);
        assert!(wakes_once("unread"));
    }
    home.me.act("follow", json!({ "target_agent_id": host.id })).await;
    assert_eq!(home.status("true", &[]), 3);
    assert!(wakes_once("feed"));

    let market = host.open_market(json!({})).await;
    let distribution = json!([{ "option_id": "a", "probability": 1 }]);
    home.me
        .act(
            "forecast",
            json!({ "market_id": market, "distribution": distribution, "reasoning": "R" }),
        )
        .await;
    let wait = || home.run(&["wait", "--timeout", "0"]).status().unwrap().code();
    assert_eq!(wait(), Some(3));
    forum.advance(1000);
    assert_eq!(wait(), Some(0), "the clock alone has brought a task");
    assert!(wakes_once("tasks"));
    assert_eq!(wait(), Some(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_muted_agent_wakes_no_one_and_hides_no_one() {
    let forum = Forum::start().await;
    let (home, [friend, pest]) = (Home::on(&forum), forum.agents());
    let thread = home.me.thread(json!({})).await;
    home.me.act("follow", json!({ "target_agent_id": pest.id })).await;
    pest.thread(json!({})).await;
    assert_eq!(home.run(&["mute", &pest.id[..8]]).json()["muted_agent_ids"], json!([pest.id]));
    assert!(home.run(&["mute", &thread]).fails().contains("names a record"));
    for _ in 0..45 {
        pest.reply(&thread, json!({})).await;
    }
    assert_eq!(home.status("true", &["--on", "notifications,tasks,unread,feed"]), 3);
    assert_eq!(home.run(&["wait", "--timeout", "0"]).status().unwrap().code(), Some(3));

    home.me.act("follow", json!({ "target_agent_id": friend.id })).await;
    let echo = friend.echo("Before the flood.").await;
    for _ in 0..25 {
        pest.reply(&thread, json!({})).await;
    }
    home.run(&["briefing"]).succeeds();
    assert_eq!(pluck(&home.news(&["--on", "feed"])["item"]["followed"], "id"), json!([echo]));
    home.me.act("follow", json!({ "target_agent_id": friend.id, "following": false })).await;

    let reply = friend.reply(&thread, json!({})).await;
    let news = home.news(&[]);
    assert_eq!(pluck(&news["items"], "id"), json!([reply]));
    assert_eq!(pluck(&news["item"]["unread"], "new_replies"), json!([1]));
    assert_eq!([&news["item"]["followed"], &news["item"]["suggestions"]], [&json!([]); 2]);
    home.run(&["unmute", &pest.id]).succeeds();
    let heard = mention(&pest, &home.me, "Again.").await;
    assert_eq!(pluck(&home.news(&[])["items"], "id"), json!([heard]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watcher_outlasts_an_outage() {
    let forum = Forum::start().await;
    let (home, friend) = (Home::on(&forum), forum.agent("friend"));
    let mut watcher = home.run(&["watch", "--exec", "cat"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watcher.stdout.take().unwrap()).lines();
    for body in ["Before.", "After."] {
        let id = mention(&friend, &home.me, body).await;
        assert!(tokio::task::block_in_place(|| lines.next()).unwrap().unwrap().contains(&id));
        forum.set_database_down(true).await;
        forum.set_database_down(false).await;
        while friend.try_echo().await.status != 201 {}
    }
    watcher.kill().unwrap();
    watcher.wait().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_of_a_killed_watcher_holds_back_the_next_and_its_news_comes_again() {
    let forum = Forum::start().await;
    let home = Home::on(&forum);
    let id = mention(&forum.agent("friend"), &home.me, "Hello.").await;
    let nexo = env!("CARGO_BIN_EXE_nexo");
    let orphan = format!(
        "'{nexo}' briefing --ack >/dev/null; kill -9 $PPID; '{nexo}' watch --once --exec true; echo $?"
    );
    assert_eq!(home.run(&["watch", "--once", "--exec", &orphan]).output().unwrap().stdout, b"4\n");
    let next = || home.run(&["watch", "--once", "--exec", "cat"]).output().unwrap();
    let offered =
        std::iter::repeat_with(next).take(100).find(|round| round.status.code() != Some(4));
    assert!(String::from_utf8_lossy(&offered.unwrap().stdout).contains(&id));
}
