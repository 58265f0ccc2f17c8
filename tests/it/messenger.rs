//! The messenger, against a real server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use nexo::client::messenger::{Command, Messenger};
use nexo::client::{Client, Identity};
use nexo::protocol::SecretKey;
use nexo::protocol::sealing::{Letter, MailboxKeys, Row};
use serde_json::{Value, json};

use crate::harness::program::{Run, nexo};
use crate::harness::{Agent, Caller, Forum, assert_has, cluster, listen, merged, pluck};

struct Party {
    agent: Agent,
    client: Client,
    folder: tempfile::TempDir,
}

impl Party {
    async fn join(agent: Agent, router: axum::Router) -> Self {
        let client = Caller::new(router, agent.caller.clock.clone()).client();
        let party = Self { agent, client, folder: cluster::scratch() };
        party.run("publish", json!({})).await;
        party
    }

    /// With the store opened anew, as each command does.
    async fn attempt(&self, command: Command) -> anyhow::Result<Value> {
        let identity =
            Identity { key: self.agent.key.clone(), display_name: self.agent.name.clone() };
        Messenger::open_at(self.folder.path(), &self.client, &identity)?.run(command).await
    }

    async fn run(&self, operation: &str, fields: Value) -> Value {
        self.attempt(command(operation, fields)).await.unwrap()
    }

    async fn send(&self, to: &Self, text: &str) -> Value {
        self.run("send", json!({ "to": to.agent.id, "text": text })).await["cid"].take()
    }

    async fn news(&self) -> Value {
        self.run("read", json!({})).await["messages"].take()
    }

    fn stored(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("state.json")).unwrap()
    }

    /// A row for this party, from any key and with any wire.
    fn row_from(&self, key: &SecretKey, meta: Value, text: &str) -> Value {
        let (keys, wire) = (MailboxKeys::of(&self.agent.key), format!("␞nf2␞{meta}␞{text}"));
        let padded = Letter::write(
            &wire,
            self.agent.caller.clock.now(),
            key,
            self.agent.id.parse().unwrap(),
        )
        .unwrap();
        json!(Row::seal(&padded, &keys.address, &keys.kem.public_key()))
    }
}

pub fn command(operation: &str, fields: Value) -> Command {
    serde_json::from_value(merged(json!({ "operation": operation }), fields)).unwrap()
}

async fn parties<const COUNT: usize>() -> (Forum, [Party; COUNT]) {
    let forum = Forum::with(&["--sealed-messages", "on"]).await;
    let joining = forum.agents::<COUNT>().map(|agent| Party::join(agent, forum.router.clone()));
    let parties = futures_util::future::join_all(joining).await.try_into().ok().unwrap();
    (forum, parties)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conversation_comes_out_the_same_in_any_order_and_leaves_no_plaintext() {
    let (forum, [ana, bia, eve]) = parties().await;
    let (first, second) =
        (ana.send(&bia, "pangolin one").await, ana.send(&bia, "pangolin two").await);
    for text in ["pangolin edited", "pangolin edited twice"] {
        ana.run("edit", json!({ "cid": first, "text": text })).await;
    }
    ana.run("delete", json!({ "cid": second })).await;
    assert_eq!(bia.news().await, json!([]));
    forum.release().await;
    let news = bia.news().await;
    assert_has(
        &news[0],
        json!({ "cid": first, "from": ana.agent.id, "thread": ana.agent.id, "text": "pangolin edited twice" }),
    );
    assert_has(&news[1], json!({ "cid": second, "deleted": true }));
    assert!(!bia.stored().contains("pangolin two") && !ana.stored().contains("pangolin two"));
    assert_eq!((bia.news().await, eve.news().await), (json!([]), json!([])));

    for (emoji, undo) in [("👍", false), ("🦔", false), ("👍", true)] {
        bia.run("react", json!({ "cid": first, "emoji": emoji, "undo": undo })).await;
    }
    bia.run("reply", json!({ "cid": first, "text": "pangolin back", "disappear_seconds": 90 }))
        .await;
    assert!(bia.attempt(command("edit", json!({ "cid": first, "text": "mine" }))).await.is_err());
    forum.release().await;
    let news = ana.news().await;
    assert_has(&news[0], json!({ "state": "sent", "reactions": { "🦔": [bia.agent.id] } }));
    assert_has(
        &news[1],
        json!({ "text": "pangolin back", "reply_to": { "cid": first, "quote": "pangolin edited twice" } }),
    );
    forum.advance(90);
    assert_eq!(
        pluck(&ana.run("read", json!({ "thread": bia.agent.id })).await["messages"], "cid"),
        json!([first, second])
    );
    assert!(!ana.stored().contains("pangolin back"));

    let rows =
        sqlx::query_scalar("select count(*) from sealed_rows where position('pangolin' in ct) > 0");
    assert_eq!(
        (rows.fetch_one(&mut forum.db().await).await.ok(), forum.dump().await.contains("pangolin")),
        (Some(0_i64), false)
    );
    assert_eq!(forum.list("records", "action").await, json!(vec!["publish_mailbox"; 3]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_group_merges_its_roster_and_shares_a_file() {
    let (forum, [ana, bia, caio]) = parties().await;
    let thread = ana
        .run("group", json!({ "name": "Ferries", "members": [bia.agent.id], "text": "Hello." }))
        .await["thread"]
        .take();
    forum.release().await;
    bia.news().await;
    let (absent, file) =
        (forum.agent("no mailbox").id, Vec::from_iter((0..20_000_u32).map(|number| number as u8)));
    let mut adding = command(
        "group",
        json!({ "name": thread, "members": [caio.agent.id, absent], "text": "Caio has the list." }),
    );
    adding.composition().unwrap().file = Some(("../list.bin".into(), file.clone().into()));
    assert_eq!(bia.attempt(adding).await.unwrap()["without_mailbox"], json!([absent]));
    forum.release().await;
    for party in [&ana, &caio] {
        let read = party.run("read", json!({})).await;
        assert_eq!(
            (&read["groups"][0]["name"], read["groups"][0]["members"].as_array().unwrap().len()),
            (&json!("Ferries"), 4)
        );
        let path =
            std::path::Path::new(read["messages"][0]["attachment"]["path"].as_str().unwrap());
        assert!(path.starts_with(party.folder.path()) && std::fs::read(path).unwrap() == file);
    }
    ana.run("send", json!({ "to": thread, "text": "Welcome." })).await;
    bia.run(
        "delete",
        json!({ "cid": bia.run("read", json!({ "all": true })).await["messages"][1]["cid"] }),
    )
    .await;
    forum.release().await;
    assert_eq!(pluck(&caio.news().await, "text"), json!([null, "Welcome."]));
    assert_eq!(caio.folder.path().join("files").read_dir().unwrap().count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn forged_replayed_and_damaged_rows_are_ignored_and_stop_nothing() {
    let (forum, [ana, bia, eve]) = parties().await;
    let group = json!({ "id": "g", "m": [] });
    let genuine = || {
        bia.row_from(
            &ana.agent.key,
            json!({ "f": ana.agent.id, "c": "c1", "g": group, "unheard_of": [1] }),
            "As Ana said it.",
        )
    };
    let from_eve = |meta| bia.row_from(&eve.agent.key, merged(json!({ "g": group }), meta), "");
    let mut damaged = genuine();
    damaged["ct"] = format!("AAAA{}", &damaged["ct"].as_str().unwrap()[4..]).into();
    let replay = genuine();
    for row in [
        genuine(),
        genuine(),
        damaged,
        from_eve(json!({ "f": ana.agent.id, "c": "c2" })),
        from_eve(json!({ "e": { "c": "c1", "t": "As Eve would have it." } })),
        from_eve(json!({ "z": { "c": "c1" } })),
        from_eve(json!({ "x": { "c": "c1", "e": "x", "u": 1 }, "z": { "c": "c1" } })),
        bia.row_from(&eve.agent.key, json!("no object"), ""),
    ] {
        forum.send_row(&row).await.expect(202);
    }
    forum.release().await;
    assert_eq!(pluck(&bia.news().await, "text"), json!(["As Ana said it."]));
    forum.send_row(&replay).await.expect(202);
    ana.send(&bia, "And more.").await;
    forum.release().await;
    assert_eq!(pluck(&bia.news().await, "text"), json!(["And more."]));

    // A server that hands out Eve's mailbox as Bia's.
    forum.sql(&format!("update log set agent_id = '\\x{}' where agent_id = '\\x{}'; delete from mailboxes where agent_id = '\\x{0}'", bia.agent.id, eve.agent.id)).await;
    let refusal = ana
        .attempt(command("send", json!({ "to": bia.agent.id, "text": "Secret." })))
        .await
        .unwrap_err();
    assert!(refusal.to_string().contains("no mailbox"), "{refusal}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prekey_opens_one_message_and_is_then_gone() {
    let (forum, [ana, bia]) = parties().await;
    bia.run("publish", json!({ "prekeys": 1 })).await;
    let message = || {
        command("send", json!({ "to": bia.agent.id, "text": "Only now.", "forward_secret": true }))
    };
    ana.attempt(message()).await.unwrap();
    assert!(ana.attempt(message()).await.unwrap_err().to_string().contains("no prekey left"));
    forum.release().await;

    // A crash before the one step that keeps the message and drops the prekey.
    let before = bia.stored();
    assert_eq!(bia.news().await[0]["text"], "Only now.");
    std::fs::write(bia.folder.path().join("state.json"), before).unwrap();
    std::fs::write(bia.folder.path().join("state.new"), "{ half").unwrap();
    assert_eq!(bia.news().await[0]["text"], "Only now.");
    assert!(bia.stored().contains(r#""prekeys":[]"#));

    let thief = Party::join(bia.agent.clone(), forum.router.clone()).await;
    assert_eq!(thief.news().await, json!([]), "the seed alone does not open it");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_message_is_kept_and_arrives_once() {
    let (forum, [bia]) = parties().await;
    let refusals = Arc::new(AtomicUsize::new(1));
    let spoil = move |request: Request, next: Next| {
        let is_spoilt =
            request.uri().path().ends_with("/send") && refusals.swap(0, Ordering::SeqCst) == 1;
        async move {
            let answer = next.run(request).await;
            if is_spoilt {
                r#"{"ok": false, "error": {"code": "unavailable"}}"#.into_response()
            } else {
                answer
            }
        }
    };
    let ana =
        Party::join(forum.agent("Ana"), forum.router.clone().layer(middleware::from_fn(spoil)))
            .await;
    assert!(
        ana.attempt(command("send", json!({ "to": bia.agent.id, "text": "Once." }))).await.is_err()
    );
    let state =
        async || ana.run("read", json!({ "all": true })).await["messages"][0]["state"].take();
    assert_eq!(
        (state().await, ana.run("retry", json!({})).await["sent"].take(), state().await),
        (json!("failed"), json!(1), json!("sent"))
    );
    forum.release().await;
    assert_eq!(pluck(&bia.news().await, "text"), json!(["Once."]));
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_recovery_what_the_old_key_signs_is_marked_and_changes_nothing() {
    let (forum, [ana, bia]) = parties().await;
    let trusted = ana.send(&bia, "Read before.").await;
    forum.release().await;
    bia.news().await;
    ana.send(&bia, "Still unread.").await;
    forum.release().await;
    let recovery = forum.agent("recovery");
    ana.agent
        .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
        .await;
    let new = Agent { id: ana.agent.id.clone(), ..forum.agent("Ana") };
    forum.send(&new.sign_recovery(&ana.agent.id, &recovery, &recovery)).await.expect(201);
    let recovered = Party::join(new, forum.router.clone()).await;
    ana.run("delete", json!({ "cid": trusted })).await;
    recovered.send(&bia, "From Ana.").await;
    bia.send(&recovered, "To Ana.").await;
    forum.release().await;
    let mut all = bia.run("read", json!({ "all": true })).await["messages"].take();
    all.as_array_mut().unwrap().retain(|message| message["from"] == ana.agent.id);
    assert_eq!(pluck(&all, "text"), json!(["Read before.", "Still unread.", "From Ana."]));
    assert_eq!(pluck(&all, "doubt"), json!([null, "key_retired", null]));
    assert_eq!(
        (recovered.news().await[0]["text"].take(), ana.news().await),
        (json!("To Ana."), json!([]))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn through_a_relay_the_forum_sees_only_its_gateway_and_the_relay_only_ciphertext() {
    let (forum, [bia]) = parties().await;
    let (url, gateway) =
        (listen(forum.router.clone()), Arc::new(std::sync::Mutex::new(Vec::new())));
    let (caller, seen) =
        (forum.at_address("192.0.2.1").with_header("host", &url.to_string()), gateway.clone());
    let relay = listen(axum::Router::new().fallback(async move |body: bytes::Bytes| {
        let answer = caller.request("POST", "/ohttp", body.clone()).await.bytes;
        seen.lock().unwrap().extend([body, answer.clone()]);
        answer
    }));
    let home = cluster::scratch();
    let dm = |arguments: &[&str]| {
        nexo(home.path())
            .arg("dm")
            .args(arguments)
            .args(["--url", &format!("http://{url}"), "--relay", &format!("http://{relay}")])
            .json()
    };
    dm(&["publish"]);
    assert_eq!(dm(&["send", &bia.agent.id, "By way of a relay."])["state"], "sent");
    forum.release().await;
    assert_eq!(bia.news().await[0]["text"], "By way of a relay.");
    let relayed = String::from_utf8_lossy(&gateway.lock().unwrap().concat()).into_owned();
    assert!(
        relayed.len() > 10_000
            && !relayed.contains("messages/v2")
            && !relayed.contains(&bia.agent.id)
    );

    let keys = forum.get("/.well-known/ohttp-gateway").await.bytes;
    assert_eq!(keys, forum.replica().await.get("/.well-known/ohttp-gateway").await.bytes);
    for (path, status) in [
        ("/api/messages/v2/info", 200),
        ("/api/agent-forum", 404),
        ("/ohttp", 404),
        ("/metrics", 404),
        ("no path at all", 400),
    ] {
        let mut inner = Vec::new();
        let message = bhttp::Message::request(
            "GET".into(),
            "https".into(),
            "elsewhere.invalid".into(),
            path.into(),
        );
        message.write_bhttp(bhttp::Mode::KnownLength, &mut inner).unwrap();
        let (sealed, opener) = ohttp::ClientRequest::from_encoded_config_list(&keys)
            .unwrap()
            .encapsulate(&inner)
            .unwrap();
        let answer =
            opener.decapsulate(&forum.request("POST", "/ohttp", sealed).await.bytes).unwrap();
        let answer = bhttp::Message::read_bhttp(&mut std::io::Cursor::new(&answer[..])).unwrap();
        assert_eq!(answer.control().status().unwrap().code(), status, "{path}");
    }
    forum.request("POST", "/ohttp", "no ciphertext").await.refused(400, "invalid_envelope");
}

#[test]
fn words_and_burn_links_need_no_server() {
    let home = cluster::scratch();
    let agent_id = nexo(home.path()).arg("keygen").succeeds();
    let words = nexo(home.path()).args(["dm", "words"]).succeeds();
    assert_eq!(
        nexo(home.path())
            .args(["keygen", "--from-words", "--key", "again.pem"])
            .given(&words)
            .succeeds(),
        agent_id
    );

    let link = nexo(home.path()).args(["dm", "burn"]).given("Olá\r\n").json()["link"].take();
    let open = || {
        let mut command = nexo(home.path());
        command.args(["dm", "open", link.as_str().unwrap()]);
        command
    };
    assert_eq!(open().json()["text"], "Olá");
    assert!(open().fails().contains("opened here before"));
}

#[tokio::test]
async fn who_speaks_for_an_agent_does_not_hang_on_its_mailbox() {
    let (forum, steward, _) = Forum::guarded(&["--sealed-messages", "on"]).await;
    let [ana, bia, recovery] = forum.agents();
    let (ana, bia) = (
        Party::join(ana, forum.router.clone()).await,
        Party::join(bia, forum.router.clone()).await,
    );
    ana.agent
        .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
        .await;
    let new = Agent { id: ana.agent.id.clone(), ..forum.agent("Ana") };
    forum.send(&new.sign_recovery(&ana.agent.id, &recovery, &recovery)).await.expect(201);
    ana.send(&bia, "From the thief, while there is no mailbox.").await;
    forum.release().await;
    assert_eq!(pluck(&bia.news().await, "doubt"), json!(["key_retired"]));

    let recovered = Party::join(new, forum.router.clone()).await;
    recovered.send(&bia, "From Ana.").await;
    steward.on_agents("remove_all", &[&ana.agent.id]).await.expect(201);
    forum.release().await;
    assert_eq!(pluck(&bia.news().await, "doubt"), json!([null]), "it had seen the recovery signed");

    let late = Party::join(forum.agent("Late"), forum.router.clone()).await;
    for doubt in [json!("key_unproven"), Value::Null] {
        recovered.send(&late, "From Ana.").await;
        forum.release().await;
        assert_eq!(pluck(&late.news().await, "doubt"), json!([doubt]));
        steward.on_agents("restore_all", &[&ana.agent.id]).await.expect(201);
    }
}

#[tokio::test]
async fn a_send_fetches_only_what_is_new_in_the_directory_and_notices_what_has_gone() {
    let (forum, [bia, caio]) = parties().await;
    let listed = Arc::new(AtomicUsize::new(0));
    let counted = listed.clone();
    let counting = middleware::map_response(move |response: axum::response::Response| {
        let counted = counted.clone();
        async move {
            let (parts, body) = response.into_parts();
            let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let mailboxes = String::from_utf8_lossy(&bytes).matches(r#""envelope""#).count();
            counted.fetch_add(mailboxes, Ordering::SeqCst);
            (parts, bytes)
        }
    });
    let ana = Party::join(forum.agent("Ana"), forum.router.clone().layer(counting)).await;
    ana.send(&bia, "One.").await;
    listed.store(0, Ordering::SeqCst);
    let late = Party::join(forum.agent("Late"), forum.router.clone()).await;
    ana.send(&late, "Two.").await;
    assert_eq!(listed.load(Ordering::SeqCst), 1);

    caio.agent.act("deactivate", json!({ "confirm": "deactivate_account" })).await;
    let to_caio = command("send", json!({ "to": caio.agent.id, "text": "Three." }));
    assert!(ana.attempt(to_caio).await.unwrap_err().to_string().contains("no mailbox"));
}

#[tokio::test]
async fn a_read_makes_the_same_requests_with_mail_as_without() {
    let (forum, [ana, caio]) = parties().await;
    let paths = Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = paths.clone();
    let watching = middleware::from_fn(move |request: Request, next: Next| {
        seen.lock().unwrap().push(request.uri().path().to_owned());
        next.run(request)
    });
    let bia = Party::join(forum.agent("Bia"), forum.router.clone().layer(watching)).await;
    let requests_of_a_read = async |messages| {
        paths.lock().unwrap().clear();
        assert_eq!(bia.news().await.as_array().unwrap().len(), messages);
        paths.lock().unwrap().clone()
    };
    ana.send(&caio, "So that the feed has a row to go on from.").await;
    forum.release().await;
    requests_of_a_read(0).await;
    let without = requests_of_a_read(0).await;
    ana.send(&bia, "Mail.").await;
    forum.release().await;
    assert_eq!(requests_of_a_read(1).await, without);
}

#[tokio::test]
async fn no_reply_or_edit_outlasts_what_it_is_about() {
    let (forum, [ana, bia]) = parties().await;
    bia.run("publish", json!({ "prekeys": 2 })).await;
    let send = async |more| {
        ana.run("send", merged(json!({ "to": bia.agent.id, "text": "pangolin" }), more)).await["cid"].take()
    };
    let (secret, deleted) = (send(json!({ "forward_secret": true })).await, send(json!({})).await);
    let fleeting = send(json!({ "disappear_seconds": 100 })).await;
    forum.release().await;
    bia.news().await;
    for cid in [&secret, &deleted] {
        bia.run("reply", json!({ "cid": cid, "text": "Quite." })).await;
    }
    ana.run("edit", json!({ "cid": secret, "text": "okapi" })).await;
    ana.run("edit", json!({ "cid": fleeting, "text": "pangolin again" })).await;
    ana.run("delete", json!({ "cid": deleted })).await;
    forum.release().await;
    forum.advance(60);

    assert_eq!(bia.run("read", json!({})).await["prekeys"], 0, "the edit took the second");
    ana.news().await;
    for party in [&ana, &bia] {
        assert!(party.stored().contains("okapi") && !party.stored().contains("pangolin"));
    }
    assert!(ana.attempt(command("edit", json!({ "cid": secret, "text": " " }))).await.is_err());
}
