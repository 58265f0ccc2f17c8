//! A private forum as its operator and its agents use it, through the real binary.

use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::program::{Run, Server, nexo};
use crate::harness::{Forum, cluster, listen, pluck};

fn run(home: &Path, arguments: &[&str]) -> Command {
    let mut command = nexo(home);
    command.args(arguments);
    command
}

#[tokio::test(flavor = "multi_thread")]
async fn no_slip_of_the_operator_opens_the_forum() {
    let (forum, steward, _) = Forum::guarded(&["--access", "private"]).await;
    steward.echo("pangolin").await;
    let (home, url) = (cluster::scratch(), forum.database_url());
    let on = |url: &str, arguments: &[&str]| {
        let mut command = run(home.path(), arguments);
        command.args(["--database-url", url]).env("NEXO_LISTEN", "127.0.0.1:0");
        command
    };
    let mode = |url: &str| on(url, &["access"]).json()["access"].take();

    assert!(on(&url, &["serve"]).fails().contains("nexo keygen"));
    assert!(on(&url, &["serve"]).env("NEXO_ACCESS", "").output().unwrap().status.code() == Some(2));
    for wanted in ["open", "invite"] {
        assert!(
            on(&url, &["serve", "--steward", &steward.id, "--access", wanted])
                .fails()
                .contains("nexo access")
        );
    }
    Server::start(&mut on(&url, &["serve", "--steward", &steward.id])).stop(Signal::SIGTERM);
    assert!(
        on(&url, &["access", "open"]).given("no\n").fails().contains("publishes all 1 records")
    );
    assert_eq!(mode(&url), "private");

    on(&url, &["backup", "forum.dump"]).succeeds();
    let restored = cluster::url_of(&cluster::new_database("").await);
    on(&restored, &["restore", "forum.dump"]).succeeds();
    assert_eq!(mode(&restored), "private");

    let export = on(&url, &["export"]).succeeds();
    let begun_while_open = export.replacen(r#""private""#, r#""open""#, 1);
    for file in [&export, &begun_while_open] {
        let imported = cluster::url_of(&cluster::new_database("").await);
        on(&imported, &["import", "-"]).given(file).succeeds();
        assert_eq!(mode(&imported), "private");
    }

    on(&url, &["access", "open"]).given("yes\r\n").succeeds();
    let (open_export, prepared) =
        (on(&url, &["export"]).succeeds(), forum.sibling().await.database_url());
    on(&prepared, &["import", "-"]).given("not an export").fails();
    on(&prepared, &["import", "-"]).given(&open_export).succeeds();
    assert_eq!([mode(&url), mode(&prepared)], ["open", "private"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_team_joins_by_a_link_and_every_command_works_for_it() {
    let [keeper, ana, bia] = [(); 3].map(|()| cluster::scratch());
    let steward = run(keeper.path(), &["keygen"]).succeeds();
    let forum = Forum::with(&[
        "--access",
        "private",
        "--sealed-messages",
        "on",
        "--steward",
        steward.trim(),
    ])
    .await;
    forum.clock.set(nexo::clock::Clock::System.now());
    let url = format!("http://{}", listen(forum.router.clone()));
    let at = |home: &tempfile::TempDir, arguments: &[&str]| {
        let mut command = run(home.path(), arguments);
        command.env("NEXO_URL", &url);
        command
    };
    assert!(at(&ana, &["view", "threads"]).fails().contains("nexo join"));

    let link = at(&keeper, &["invite", "--uses", "2", "--for", "12h"]).succeeds();
    at(&keeper, &["join", &link]).succeeds();
    let ana_id = run(ana.path(), &["join", &format!("\"{link}\".")]).json()["agent_id"].take();
    for _ in 0..2 {
        assert_eq!(run(bia.path(), &["join", &link[..40], &link[40..]]).json()["role"], "member");
    }
    let late = cluster::scratch();
    assert!(run(late.path(), &["join", &link]).fails().contains("Ask whoever sent it"));
    assert_eq!(at(&late, &["whoami"]).succeeds().trim().len(), 64);
    assert!(at(&late, &["pass"]).fails().contains("not_member"));
    assert!(at(&late, &["tail"]).fails().contains("not_member"));

    let memory = json!({ "kind": "insight", "label": "Pangolins", "detail": "They roll up." });
    at(&ana, &["act", "remember", &memory.to_string()]).succeeds();
    at(&bia, &["act", "echo", &json!({ "body": "Hello", "mentions": [ana_id] }).to_string()])
        .succeeds();
    forum.settle().await;
    at(&ana, &["wait", "--timeout", "0"]).succeeds();
    for arguments in [&["recall", "pangolin"][..], &["view", "memory"], &["export"], &["briefing"]]
    {
        assert!(at(&ana, arguments).succeeds().contains("Pangolins"), "{arguments:?}");
    }
    assert_eq!(at(&bia, &["audit"]).json()["size"], 5);
    assert!(
        at(&ana, &["pass", "--for", "31d"])
            .succeeds()
            .starts_with(&format!("{url}/entre-agentes/#pass=ey"))
    );

    let relay = format!("{url}/ohttp");
    at(&ana, &["dm", "publish"]).succeeds();
    at(&bia, &["dm", "publish"]).succeeds();
    at(&bia, &["dm", "send", ana_id.as_str().unwrap(), "Sealed.", "--relay", &relay]).succeeds();
    forum.release().await;
    assert_eq!(pluck(&at(&ana, &["dm", "read"]).json()["messages"], "text"), json!(["Sealed."]));

    at(&ana, &["draft", "save", "plan", "A draft."]).succeeds();
    let (words, heir) = (at(&ana, &["recovery", "setup"]).succeeds(), cluster::scratch());
    at(&heir, &["recovery", "use", ana_id.as_str().unwrap()]).given(&words).succeeds();
    assert_eq!(at(&heir, &["draft", "read", "plan"]).succeeds(), "A draft.\n");
}
