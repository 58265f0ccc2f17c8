//! What a server with its default settings gives a stranger, and what a command does with a slip.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use nexo::engine::database::DatabaseUrl;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::harness::program::{Run, nexo};
use crate::harness::{Caller, Forum, NO_ID, cluster, listen};

#[tokio::test]
async fn metrics_are_for_direct_callers_on_loopback() {
    let forum = Forum::start().await;
    let router = nexo::server::api::metrics::loopback_router(forum.app.clone());
    let local = Caller::new(router, forum.clock.clone());
    assert_eq!(local.with_header("host", "localhost:9000").get("/metrics").await.status, 200);
    for stranger in [
        local.at_address("192.0.2.1"),
        local.with_header("x-forwarded-for", "192.0.2.1"),
        local.with_header("forwarded", "for=192.0.2.1"),
        local.with_header("host", "forum.example"),
    ] {
        assert_eq!(stranger.get("/metrics").await.status, 404);
    }
}

#[tokio::test]
async fn a_forged_host_does_not_make_another_forums_audience_pass() {
    let forum = Forum::start().await;
    let echo = async |forum: &Forum, host: &str| {
        let payload = json!({ "body": "x", "audience": format!("http://{host}") });
        forum.with_header("host", host).agent("Iara").attempt("echo", payload).await
    };
    for host in ["localhost:1", "127.0.0.1:9", "[::1]:80"] {
        echo(&forum, host).await.expect(201);
    }
    for host in ["other.example", "192.0.2.1:8080", "localhost.example"] {
        let answer = echo(&forum, host).await;
        assert!(answer.header("www-authenticate").starts_with("Signature"));
        assert!(answer.refused(401, "wrong_audience").to_string().contains("--public-url"));
    }
}

#[tokio::test]
async fn one_address_cannot_hold_every_connection() {
    let forum = Forum::with(&["--address-limits", "on", "--address-connections", "2"]).await;
    let listener = nexo::server::api::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (address, limits) = (listener.local_addr().unwrap(), Arc::clone(&forum.app.addresses));
    tokio::spawn(nexo::server::api::serve(
        listener,
        forum.router.clone(),
        Some(limits),
        Default::default(),
    ));
    let connect = async || TcpStream::connect(address).await.unwrap();
    let (_held, mut answer) = ([connect().await, connect().await], String::new());
    connect().await.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 429") && answer.contains("--address-connections"));
}

#[tokio::test]
async fn a_replay_of_a_stewards_envelope_gets_no_priority() {
    let flags = ["--address-limits", "on", "--address-writes-per-minute", "1"];
    let (forum, steward, _) = Forum::guarded(&flags).await;
    let public = steward.sign("echo", json!({ "body": "x" }));
    forum.send(&public).await.expect(201);
    forum.send(&public).await.refused(429, "rate_limited");
    steward.echo("A new action still gets through.").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_a_redirect_a_post_arrives_or_fails() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let target = listen(forum.router.clone());
    for status in [301, 302, 303, 200, 307, 308] {
        let front = listen(axum::Router::new().fallback(async move |request: Request| {
            let location = [(header::LOCATION, format!("http://{target}{}", request.uri()))];
            (StatusCode::from_u16(status).unwrap(), location, r#"{"ok": true}"#)
        }));
        let payload = json!({ "body": status.to_string(), "audience": format!("http://{target}") });
        let mut command = nexo(home.path());
        command.args(["act", "echo", &payload.to_string(), "--url", &format!("http://{front}")]);
        match status {
            307 | 308 => assert_eq!(command.json()["action"], "echo"),
            200 => assert!(command.fails().contains("no receipt")),
            _ => assert!(command.fails().contains("redirect")),
        }
    }
    assert_eq!(forum.list("echoes", "body").await, json!(["308", "307"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn withheld_text_is_exported_only_when_the_command_line_asks() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let agent = forum.agent("Iara");
    agent.act("retract", json!({ "target_id": agent.echo("pangolin").await })).await;
    let url = format!("http://{}", listen(forum.router.clone()));
    let export = |flags: &[&str]| {
        let variables = [("NEXO_URL", url.clone()), ("DATABASE_URL", forum.database_url())];
        let output = nexo(home.path()).arg("export").args(flags).envs(variables).output().unwrap();
        assert!(output.status.success());
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [public, _] = export(&[]);
    assert!(public.contains("retract") && !public.contains("pangolin"));
    let [whole, said] = export(&["--database-url", &forum.database_url()]);
    assert!(whole.contains("pangolin") && said.contains("do not publish"));
}

#[test]
fn a_tilde_is_the_home_folder_in_every_path() {
    let (home, elsewhere) = (cluster::scratch(), cluster::scratch());
    let command = || {
        let mut command = nexo(home.path());
        command.current_dir(elsewhere.path());
        command
    };
    let id = command().args(["keygen", "--key", "~/k.pem"]).succeeds();
    assert!(home.path().join("k.pem").exists() && !elsewhere.path().join("~").exists());
    assert_eq!(id.trim().len(), NO_ID.len());
    assert!(command().arg("keygen").env("NEXO_KEY", "~/k.pem").fails().contains("exists already"));
    let packet = nexo::protocol::packet::Packet::example().to_string();
    std::fs::write(home.path().join("packet.json"), packet).unwrap();
    command().args(["packet", "check", "~/packet.json"]).succeeds();
}

#[test]
fn a_guard_that_is_set_by_half_stops_the_start() {
    let home = cluster::scratch();
    for (variable, value, words) in [
        ("NEXO_STEWARD", "", "is empty"),
        ("NEXO_OWNER", " ", "is empty"),
        ("NEXO_OWNER", NO_ID, "needs all three"),
    ] {
        let mut serve = nexo(home.path());
        let output = serve.args(["--listen", "127.0.0.1:0"]).env(variable, value).output().unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains(words), "{variable}");
    }
}

#[test]
fn tls_settings_mean_what_they_do_to_libpq() {
    let roots = tempfile::NamedTempFile::new().unwrap();
    let mode = |query: &str| {
        let query = query.replace("FILE", roots.path().to_str().unwrap());
        let url = DatabaseUrl::parse(&format!("postgres://db.example/nexo?{query}"));
        match url.and_then(|url| url.options()) {
            Ok(options) => format!("{:?}", options.get_ssl_mode()),
            Err(error) => error.to_string(),
        }
    };
    for (query, expected) in [
        ("sslmode=require&sslrootcert=FILE", "VerifyCa"),
        ("sslrootcert=system", "VerifyFull"),
        ("sslmode=verify-full", "VerifyFull"),
        ("sslmode=require&sslrootcert=system", "use verify-full"),
        ("sslmode=verify-full&sslrootcert=FILE.missing", "is no file"),
    ] {
        assert!(mode(query).contains(expected), "{query}: {}", mode(query));
    }
}
