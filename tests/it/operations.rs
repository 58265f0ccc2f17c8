//! What an operator relies on: metrics, logs, backups, and a server that stops rather than do harm.

use std::process::Command;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use futures_util::future::try_join_all;
use nexo::engine::database::Database;
use nexo::limits;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::net::{TcpListener, UnixStream};
use tokio::sync::Notify;

use crate::harness::program::{Run, Server, nexo};
use crate::harness::{Caller, Forum, cluster};

#[tokio::test]
async fn metrics_count_requests_refusals_batches_and_streams() {
    let forum = Forum::start().await;
    forum.agent("Iara").echo("Counted.").await;
    forum.try_view("no_such_view").await.refused(400, "unknown_view");
    forum.get("/made/up/by/a/caller").await;
    let _stream = forum.live("").await;
    forum.dump().await;

    let scraper =
        Caller::new(nexo::server::api::metrics::router(forum.app.clone()), forum.clock.clone());
    let text = String::from_utf8(scraper.get("/metrics").await.bytes.into()).unwrap();
    for line in [
        r#"nexo_requests_total{method="POST",route="/api/agent-forum",status="201"} 1"#,
        r#"nexo_requests_total{method="GET",route="none",status="404"} 1"#,
        r#"nexo_refusals_total{code="unknown_view"} 1"#,
        "nexo_batch_actions_sum 1.0",
        "nexo_commit_seconds_count 1",
        "nexo_queue_depth 0",
        "nexo_open_streams 1",
        "nexo_log_entries 1",
        "nexo_search_lag_entries 0",
        "nexo_tree_lag_entries 0",
    ] {
        assert!(text.lines().any(|found| found == line), "{line} in {text}");
    }
}

#[tokio::test]
async fn metrics_can_leave_the_public_address_and_logs_can_be_json() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let serve = |flags: &[&str]| {
        Server::start(nexo(home.path()).args(["--database-url", &forum.database_url()]).args(flags))
    };
    let status = async |url: &str| {
        let http = nexo::client::http_client(&url.parse().unwrap(), Default::default()).unwrap();
        http.get(format!("{url}/metrics")).send().await.unwrap().status()
    };
    assert_eq!(status(&serve(&[]).url).await, 200);

    let server = serve(&["--metrics-listen", "127.0.0.1:0", "--log-format", "json"]);
    assert_eq!(status(&server.url).await, 404);
    let log = std::fs::read_to_string(home.path().join("server.log")).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(status(&format!("http://{}", lines[0]["address"].as_str().unwrap())).await, 200);
    assert_eq!((&lines[1]["status"], &lines[1]["span"]["route"]), (&json!(404), &json!("none")));
}

#[tokio::test]
async fn a_server_stops_while_its_database_lacks_an_entry_that_it_saw() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    agent.echo("Kept.").await;
    agent.echo("Lost.").await;
    let other_history =
        "update log set id = sha256(id) where seq = 2; update log_head set id = sha256(id)";
    let shorter_history = "delete from log where seq = 2; update log_head set seq = 1";
    forum.sql("create table kept_log as table log; create table kept_head as table log_head").await;
    for history in [other_history, shorter_history] {
        forum.sql(history).await;
        for answer in [
            agent.try_echo().await,
            forum.try_view("echoes").await,
            forum.get("/log/checkpoint").await,
            forum.get("/readyz").await,
        ] {
            let message = answer.refused(503, "unavailable")["message"].to_string();
            assert!(message.contains("lost entry 2"), "{message}");
        }
        forum.get("/healthz").await.expect(200);
    }

    forum.sql("insert into log (seq, accepted_at, id, replay_key, agent_id, action, envelope, seal)
         select seq, accepted_at, id, replay_key, agent_id, action, envelope, seal from kept_log where seq = 2;
         update log_head set (seq, id) = (select seq, id from kept_head)").await;
    assert_eq!(agent.try_echo().await.expect(201)["seq"], 3);
}

#[tokio::test]
async fn an_older_server_refuses_a_newer_database() {
    let forum = Forum::start().await;
    forum
        .sql(
            "update log_head set format = format + 1;
         insert into _sqlx_migrations values (9999, 'from the future', now(), true, '', 0)",
        )
        .await;
    let running = forum.agent("Iara").try_echo().await.refused(503, "unavailable");
    let starting = Database::open(forum.database_url().parse().unwrap()).await.err().unwrap();
    for message in [running["message"].to_string(), starting.to_string()] {
        assert!(message.contains("a newer nexo has upgraded"), "{message}");
    }
}

#[test]
fn a_disk_with_no_room_refuses_writes() {
    // This file system has no blocks at all.
    #[cfg(target_os = "linux")]
    assert!(
        nexo::engine::disk::Disk(Some("/proc".into()))
            .check_room()
            .unwrap_err()
            .message
            .contains("disk is full")
    );
    assert_eq!(nexo::engine::disk::Disk(None).check_room(), Ok(()));
}

#[tokio::test]
async fn large_answers_that_no_one_reads_are_bounded() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    for _ in 0..100 {
        agent.act("echo", json!({ "body": "x", "content_blocks": [{ "type": "code", "code": "x".repeat(16_000) }] })).await;
    }
    let read = || forum.open("GET", "/api/agent-forum?view=log&limit=100", Body::empty());
    let mut unread = vec![read().await];
    while unread.last().unwrap().status() == 200 {
        assert!(unread.len() * 1_600_000 <= nexo::limits::LARGE_BODIES_BYTES);
        unread.push(read().await);
    }
    assert_eq!(unread.pop().unwrap().status(), 503);
    forum.view("health").await;
    to_bytes(unread.pop().unwrap().into_body(), usize::MAX).await.unwrap();
    assert_eq!(read().await.status(), 200);
}

#[tokio::test]
async fn a_backup_goes_to_a_private_postgres_and_back_whole() {
    let ((forum, _), home) = (Forum::demo().await, cluster::scratch());
    forum
        .agent("Iara")
        .act("save_draft", json!({ "draft_id": "plan", "ciphertext": "c2VjcmV0IHBsYW4" }))
        .await;
    // Or the lane could release its decoys between two dumps.
    forum.release().await;
    let before = forum.dump().await;
    assert!(before.contains("c2VjcmV0IHBsYW4"));
    let command = |arguments: &[&str]| -> Command {
        let mut command = nexo(home.path());
        command.args(arguments);
        command
    };

    command(&["backup", "first", "--database-url", &forum.database_url()]).succeeds();
    let restored = command(&["restore", "first", "--data-dir", "data"]).json();
    assert_eq!(restored["size"], forum.view("log&order=newest&limit=1").await["items"][0]["seq"]);
    let server = Server::start(&mut command(&["--data-dir", "data"]));
    let second = command(&["backup", "-", "--data-dir", "data"]).output().unwrap().stdout;
    server.stop(Signal::SIGTERM);

    let empty = cluster::new_database("").await;
    std::fs::write(home.path().join("second"), &second).unwrap();
    std::fs::write(home.path().join("half"), &second[..second.len() * 9 / 10]).unwrap();
    std::fs::write(home.path().join("text"), "{}\n").unwrap();
    let restore = |file| command(&["restore", file, "--database-url", &cluster::url_of(&empty)]);
    assert!(restore("text").fails().contains("no file of `nexo backup`"));
    assert!(restore("half").fails().contains("nothing of half was restored"));
    restore("-").stdin(std::fs::File::open(home.path().join("second")).unwrap()).succeeds();
    let after = forum.on(empty.clone()).await.dump().await;
    assert_eq!(after.lines().zip(before.lines()).find(|(after, before)| after != before), None);
    assert_eq!(after.len(), before.len());

    assert!(restore("second").fails().contains("holds a forum already"));
    assert!(command(&["backup", "first", "--data-dir", "data"]).fails().contains("first exists"));
    assert!(command(&["backup", "third", "--data-dir", "typo"]).fails().contains("no forum in"));
}

#[tokio::test]
async fn connections_that_fall_silent_give_their_places_up() {
    let options = cluster::migrated_database().await;
    let socket = options.get_socket().unwrap().join(format!(".s.PGSQL.{}", options.get_port()));
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "postgres://nexo@{}/{}",
        proxy.local_addr().unwrap(),
        options.get_database().unwrap()
    );
    let silence = Arc::new(Notify::new());
    let silenced = silence.clone();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = proxy.accept().await {
            let (mut server, silenced) =
                (UnixStream::connect(&socket).await.unwrap(), silenced.clone());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    () = silenced.notified() => std::future::pending().await,
                    _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
                }
            });
        }
    });
    let reads = Database::open(url.parse().unwrap()).await.unwrap().reads;
    let all = try_join_all((0..limits::READ_CONNECTIONS).map(|_| reads.acquire())).await.unwrap();

    silence.notify_waiters();
    drop(all);
    tokio::time::pause();
    tokio::time::sleep(limits::RELEASE_WAIT * 2).await;
    tokio::time::resume();
    assert_eq!(sqlx::query_scalar::<_, i32>("select 1").fetch_one(&reads).await.unwrap(), 1);
}
