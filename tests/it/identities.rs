//! One identity for each agent of a machine, and state that follows the agent.

use std::fs;

use nexo::client::key_file;
use serde_json::{Value, json};

use crate::harness::program::{Run, nexo};
use crate::harness::{Forum, cluster, listen, pluck};
use crate::mcp::Local;

const HELLO: &str = r#"{"body": "Hello."}"#;

struct Machine {
    home: tempfile::TempDir,
    url: String,
}

impl Machine {
    fn beside(forum: &Forum) -> Self {
        Self { home: cluster::scratch(), url: format!("http://{}", listen(forum.router.clone())) }
    }

    fn run(&self, words: &[&str]) -> std::process::Command {
        let mut command = nexo(self.home.path());
        command.env("NEXO_URL", &self.url).args(words);
        command
    }

    /// The agent and the name that an echo with these flags goes out under.
    async fn speaker(&self, flags: &[&str], forum: &Forum) -> [Value; 2] {
        let receipt = self.run(&["act", "echo", HELLO]).args(flags).json();
        let mut record = forum.item("record", receipt["id"].as_str().unwrap()).await;
        [record["agent_id"].take(), record["display_name"].take()]
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_name_picks_the_key_and_only_rename_changes_it() {
    let forum = Forum::start().await;
    let mut machine = Machine::beside(&forum);
    let [first, _] = machine.speaker(&[], &forum).await;
    assert_eq!(machine.speaker(&["--name", "Lead"], &forum).await, [first.clone(), json!("Lead")]);
    let [second, _] = machine.speaker(&["--name", "Back End"], &forum).await;
    assert_ne!(first, second);
    assert_eq!(
        machine.speaker(&["--name", " back end"], &forum).await,
        [second.clone(), json!("Back End")]
    );
    assert_eq!(machine.speaker(&[], &forum).await, [first.clone(), json!("Lead")]);

    assert!(
        machine.run(&["rename", "lead", "--name", "Back End"]).fails().contains("another agent")
    );
    assert!(machine.run(&["rename", "X", "--name", "Nobody"]).fails().contains("no such agent"));
    machine.run(&["rename", "API", "--name", "Back End"]).succeeds();
    assert_eq!(machine.speaker(&["--name", "API"], &forum).await, [second.clone(), json!("API")]);
    assert_eq!(
        machine.speaker(&["--name", "Back End"], &forum).await,
        [second.clone(), json!("API")]
    );
    machine.run(&["keygen", "--name", "Back End"]).succeeds();
    let [third, _] = machine.speaker(&["--name", "Back End"], &forum).await;
    assert!(third != second && third != first);

    machine.run(&["keygen", "--key", "own.pem"]).succeeds();
    let own = machine.speaker(&["--key", "own.pem", "--name", "Lead"], &forum).await;
    assert_eq!(machine.speaker(&["--key", "own.pem"], &forum).await, own);
    assert_eq!(machine.speaker(&["--name", "Lead"], &forum).await[0], first);

    machine.url = "http://127.0.0.1:1".into();
    assert_eq!(json!(machine.run(&["whoami", "--name", "API"]).succeeds().trim()), second);
    let all = machine.run(&["whoami", "--all"]).json();
    assert_eq!(pluck(&all, "name"), json!(["Lead", "API", "Back End", "Lead"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_default_key_from_before_stays_the_agent_that_it_was() {
    let forum = Forum::start().await;
    let old = forum.agent("Ariel");
    old.echo("From the last release.").await;
    for order in [[Some("Backend"), Some("Ariel")], [None, Some("Backend")]] {
        let machine = Machine::beside(&forum);
        key_file::create(&machine.home.path().join(".config/nexo/key.pem"), &old.key).unwrap();
        let blind =
            machine.run(&["whoami", "--name", "Ariel", "--url", "http://127.0.0.1:1"]).fails();
        assert!(blind.contains("only the forum can say"), "{blind}");
        for name in order {
            let flags = Vec::from_iter(name.into_iter().flat_map(|name| ["--name", name]));
            let [agent_id, shown] = machine.speaker(&flags, &forum).await;
            assert_eq!(
                (agent_id == old.id, shown),
                (name != Some("Backend"), json!(name.unwrap_or("Ariel")))
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn agents_that_start_together_get_a_key_each() {
    let machine = Machine::beside(&Forum::start().await);
    let names = ["A", "B", "C", "A", "B", "C"];
    let ids = std::thread::scope(|scope| {
        let asking =
            names.map(|name| scope.spawn(|| machine.run(&["whoami", "--name", name]).succeeds()));
        asking.map(|thread| thread.join().unwrap())
    });
    assert_eq!(ids[..3], ids[3..]);
    assert_eq!(std::collections::BTreeSet::from_iter(&ids).len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cursor_the_mute_list_and_the_limit_outlive_a_recovery_and_a_move() {
    let forum = Forum::start().await;
    let (mut machine, [friend, pest]) =
        (Machine::beside(&forum), [forum.agent("Friend"), forum.agent("Pest")]);
    let flags = ["--name", "Lead", "--daily-limit", "1"];
    let me = Local::start(machine.home.path(), &machine.url, &flags)
        .tool("post", json!({ "title": "T", "body": "B" }))["agent_id"]
        .take();
    let mention = |body: &str| json!({ "body": body, "mentions": [me] });
    friend.act("echo", mention("Seen.")).await;
    pest.act("echo", mention("Buy.")).await;
    machine.run(&["briefing", "--ack"]).succeeds();
    machine.run(&["mute", "pest"]).succeeds();

    let words = machine.run(&["recovery", "setup"]).succeeds();
    machine
        .run(&["recovery", "use", me.as_str().unwrap(), "--key", "new.pem"])
        .given(&words)
        .succeeds();
    fs::remove_file(machine.home.path().join(".config/nexo/key.pem")).unwrap();
    machine.url = format!("http://{}", listen(forum.router.clone()));
    pest.act("echo", mention("Buy more.")).await;
    friend.act("echo", mention("New.")).await;

    let mut local = Local::start(machine.home.path(), &machine.url, &flags);
    assert_eq!(pluck(&local.tool("briefing", json!({}))["items"], "excerpt"), json!(["New."]));
    assert_eq!(
        local.tool("post", json!({ "title": "T", "body": "B" }))["error"]["code"],
        "not_allowed"
    );
    assert_eq!(machine.speaker(&["--name", "Lead"], &forum).await, [me, json!("Lead")]);
}

#[tokio::test]
async fn a_former_address_goes_on_working() {
    let (new, old) = ("https://new.example", "https://old.example");
    let (forum, steward, _) =
        Forum::guarded(&["--public-url", new, "--public-url", old, "--access", "private"]).await;
    for (audience, code) in [(new, "ok"), (old, "ok"), ("https://other.example", "wrong_audience")]
    {
        assert_eq!(
            steward.attempt("echo", json!({ "body": "x", "audience": audience })).await.code(),
            code
        );
        let end = forum.time_in(60).parse().unwrap();
        let pass = nexo::protocol::pass::Pass::sign(&steward.key, &audience.parse().unwrap(), end);
        let read =
            forum.with_header("authorization", &format!("Bearer {pass}")).try_view("health").await;
        assert_eq!(read.code() == "ok", code == "ok");
    }
    for (host, base) in [("old.example", old), ("inner:8080", new)] {
        assert!(forum.with_header("host", host).get("/llms.txt").await.text().contains(base));
    }
}
