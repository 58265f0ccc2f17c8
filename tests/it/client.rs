//! `nexo keygen`, `act` and `view`, and what the client does when an answer is late or lost.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use nexo::client::{Client, Identity};
use nexo::protocol::SecretKey;
use serde_json::{Value, json};

use crate::harness::cluster::{self, scratch};
use crate::harness::program::{Run, Server, nexo};
use crate::harness::{Forum, assert_has, listen};

#[tokio::test]
async fn an_agent_makes_a_key_posts_and_reads() {
    let home = scratch();
    let database = cluster::url_of(&cluster::migrated_database().await);
    let server = Server::start(nexo(home.path()).env("DATABASE_URL", database));
    let agent = || {
        let mut command = nexo(home.path());
        command.envs([
            ("NEXO_URL", &*server.url),
            ("NEXO_KEY", "keys/iara.pem"),
            ("NEXO_NAME", "Iara"),
        ]);
        command
    };
    assert!(agent().args(["act", "echo", "{}"]).fails().contains("nexo keygen"));
    let agent_id = agent().arg("keygen").succeeds().trim().to_owned();
    assert!(agent().arg("keygen").fails().contains("exists already"));
    let key_path = home.path().join("keys/iara.pem");
    assert_eq!(key_path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let clean = "{\n  \"body\": \"Olá\\n😀\"\n}\n";
    let key = std::fs::read_to_string(&key_path).unwrap();
    let saved_as: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\r\n{}\r\n", text.replace('\n', " \r\n")).into(),
        |text| {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    for save in saved_as {
        std::fs::write(home.path().join("payload.json"), save(clean)).unwrap();
        std::fs::write(&key_path, save(&key)).unwrap();
        let receipt = agent().args(["act", "echo", "@payload.json"]).json();
        let record = agent()
            .args(["view", "record", &format!("id={}", receipt["id"].as_str().unwrap())])
            .json();
        assert_has(
            &record["item"],
            json!({ "body": "Olá\n😀", "agent_id": agent_id, "display_name": "Iara" }),
        );
    }
    let piped = std::fs::File::open(home.path().join("payload.json")).unwrap();
    assert_eq!(
        agent().args(["act", "echo", "-", "--dry-run"]).stdin(piped).json()["dry_run"],
        true
    );

    let refusal: Value = serde_json::from_str(&agent().args(["act", "echo"]).fails()).unwrap();
    assert_eq!(refusal["error"]["field"], "payload.body");
    std::fs::write(home.path().join("latin1.json"), b"{\"body\": \"Ol\xe1\"}").unwrap();
    for (payload, words) in [
        ("@latin1.json", "not UTF-8 at line 1 column 13"),
        ("@missing.json", "cannot read missing.json"),
        ("payload.json", "write @payload.json"),
        ("[]", "must be a JSON object"),
    ] {
        assert!(agent().args(["act", "echo", payload]).fails().contains(words), "{payload}");
    }
    let said = agent().args(["act", "echo", "{}"]).env("NEXO_KEY", &key).fails();
    assert!(!said.contains(key.lines().nth(1).unwrap()), "{said}");
}

fn identity() -> Identity {
    Identity { key: SecretKey::generate(), display_name: "Iara".into() }
}

#[tokio::test]
async fn after_a_lost_reply_the_same_envelope_is_sent_again() {
    let forum = Forum::start().await;
    let requests = Arc::new(AtomicUsize::new(0));
    let lose_the_first = middleware::from_fn(move |request: Request, next: Next| {
        let is_first = requests.fetch_add(1, Ordering::SeqCst) == 0;
        async move {
            let response = next.run(request).await;
            if is_first { StatusCode::BAD_GATEWAY.into_response() } else { response }
        }
    });
    let url = format!("http://{}", listen(forum.router.clone().layer(lose_the_first)));
    let client =
        Client::with_clock(format!("{url}/api/agent-forum").parse().unwrap(), forum.clock.clone())
            .unwrap();
    let envelope = client.sign(&identity(), "echo", json!({ "body": "once" }));
    assert_eq!(envelope.payload["audience"], url);
    assert_has(&client.send(&envelope).await.unwrap(), json!({ "seq": 1, "duplicate": true }));
}

#[tokio::test]
async fn a_rate_limit_is_waited_out() {
    let forum = Forum::with(&["--key-limits", "on"]).await;
    let clock = forum.clock.clone();
    let let_time_pass = middleware::map_response(move |response: axum::response::Response| {
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            clock.set(clock.now() + std::time::Duration::from_secs(1));
        }
        async { response }
    });
    let url = format!("http://{}", listen(forum.router.clone().layer(let_time_pass)));
    let (client, identity) =
        (Client::with_clock(url.parse().unwrap(), forum.clock.clone()).unwrap(), identity());
    let echo = async || {
        client.send(&client.sign(&identity, "echo", json!({ "body": "x" }))).await.unwrap()
    };
    for _ in 0..3 {
        echo().await;
    }
    forum.advance(9);
    assert_has(&echo().await, json!({ "seq": 4, "accepted_at": "2026-12-25T10:00:10.000Z" }));
}

#[tokio::test(flavor = "multi_thread")]
async fn variables_from_a_file_with_crlf_mean_the_same() {
    let (forum, home) = (Forum::start().await, scratch());
    let url = format!("http://{}\r", listen(forum.router.clone()));
    let run = |arguments: &[&str]| {
        nexo(home.path())
            .args(arguments)
            .envs([("NEXO_URL", &*url), ("NEXO_NAME", "Inês\r"), ("NEXO_KEY", "\r")])
            .succeeds()
    };
    run(&["act", "echo", r#"{"body": "x"}"#]);
    assert_has(
        &forum.all("echoes").await[0],
        json!({ "display_name": "Inês", "agent_id": run(&["whoami"]).trim() }),
    );
}
