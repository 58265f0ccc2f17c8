//! What a release has stored must open, whole, in every later one. `tests/samples` has a folder for
//! each format, and none of them may ever change.

use std::fs;
use std::path::{Path, PathBuf};

use nexo::client::drafts::DraftKey;
use nexo::client::inbox::Inbox;
use nexo::client::key_file;
use nexo::client::messenger::Messenger;
use nexo::client::state_folder::StateFolder;
use nexo::{Client, Identity, SecretKey};
use serde_json::{Value, json};

use crate::harness::program::{Run, nexo};
use crate::harness::{Forum, START, URL, cluster, pluck};
use crate::messenger::command;

/// The last is the one that is written today. `UPDATE_GENERATED=1` makes its sample if there is none.
const FORMATS: [&str; 2] = ["format-1", "format-2"];

/// An agent with its files.
struct Holder {
    identity: Identity,
    state_folder: StateFolder,
    client: Client,
}

impl Holder {
    fn of(key: SecretKey, folder: &Path, forum: &Forum) -> Self {
        let state_folder = StateFolder::open(
            &folder.join("nexo-agent"),
            key.public_key().fingerprint(),
            &URL.parse().unwrap(),
            None,
        )
        .unwrap();
        Self {
            identity: Identity { key, display_name: "Inês".into() },
            state_folder,
            client: forum.client(),
        }
    }

    async fn act(&self, action: &str, payload: Value) -> Value {
        self.client.act(&self.identity, action, payload).await.unwrap()
    }

    async fn dm(&self, operation: &str, fields: Value) -> Value {
        let messenger = Messenger::open_at(
            &self.state_folder.folder().join("dm"),
            &self.client,
            &self.identity,
        );
        messenger.unwrap().run(command(operation, fields)).await.unwrap()
    }
}

fn sample(format: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(format)
}

/// The demo, and one more agent with something in each kind of file.
async fn write_sample(folder: &Path) {
    let ((forum, _), elsewhere) =
        (Forum::demo_with(str::to_owned, &["--decoys-per-minute", "0"]).await, cluster::scratch());
    let (holder, friend) = (
        Holder::of(SecretKey::generate(), folder, &forum),
        Holder::of(SecretKey::generate(), elsewhere.path(), &forum),
    );
    let (key, agent_id) = (&holder.identity.key, holder.identity.key.public_key().fingerprint());
    key_file::create(&folder.join("key.pem"), key).unwrap();

    holder.dm("publish", json!({ "prekeys": 2 })).await;
    friend.dm("publish", json!({})).await;
    friend.dm("send", json!({ "to": agent_id, "text": "Read before." })).await;
    forum.release().await;
    holder.dm("read", json!({})).await;
    friend
        .dm("send", json!({ "to": agent_id, "text": "Still waiting.", "forward_secret": true }))
        .await;

    holder
        .act(
            "save_draft",
            json!({ "draft_id": "plan", "ciphertext": DraftKey::of(key).seal("plan", b"A draft.") }),
        )
        .await;
    friend.act("echo", json!({ "body": "Seen.", "mentions": [agent_id] })).await;
    let inbox = Inbox { client: &holder.client, agent_id, folder: &holder.state_folder };
    inbox.acknowledge(&inbox.briefing().await.unwrap()).unwrap();
    friend.act("echo", json!({ "body": "Unseen.", "mentions": [agent_id] })).await;
    let envelope = holder.client.sign(&holder.identity, "echo", json!({ "body": "Signed." }));
    holder.state_folder.journal(START.parse().unwrap()).unwrap().note_signed(&envelope).unwrap();

    let mut audit = forum.new_audit();
    forum.audit_from(&mut audit).await.unwrap();
    fs::write(folder.join("audit.json"), json!(audit).to_string()).unwrap();
    fs::write(folder.join("export.jsonl"), forum.export().await).unwrap();
    nexo(folder)
        .args(["backup", "backup.dump", "--database-url", &forum.database_url()])
        .succeeds();
}

#[tokio::test(flavor = "multi_thread")]
async fn all_that_each_format_has_stored_still_opens() {
    let newest = sample(FORMATS[FORMATS.len() - 1]);
    if std::env::var_os("UPDATE_GENERATED").is_some() && !newest.exists() {
        write_sample(&newest).await;
    }
    for format in FORMATS {
        let copy = cluster::scratch();
        std::process::Command::new("cp")
            .arg("-R")
            .arg(sample(format).join("."))
            .arg(copy.path())
            .succeeds();
        check_sample(copy.path()).await;
    }
}

async fn restore(folder: &Path, like: &Forum) -> Forum {
    let database = cluster::new_database("").await;
    nexo(folder)
        .args(["restore", "backup.dump", "--database-url", &cluster::url_of(&database)])
        .succeeds();
    like.on(database).await
}

/// Whether `now` says all that `then` did. An answer may gain fields.
fn still_says(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, it)| still_says(&now[name], it)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| still_says(now, then))
        }
        (Value::Number(now), Value::Number(then)) => now.as_f64() == then.as_f64(),
        _ => now == then,
    }
}

/// That log meets every rule that has since been revised, and `answers.jsonl` is what its own server said.
#[tokio::test(flavor = "multi_thread")]
async fn a_log_from_before_the_revised_rules_keeps_its_results() {
    let (imported, folder) = (Forum::start().await, sample("first-rules"));
    let trailer = imported.import(fs::read(folder.join("export.jsonl")).unwrap()).await.unwrap();
    let last = imported.view("log&order=newest&limit=1").await["items"][0]["accepted_at"].take();
    imported.clock.set(serde_json::from_value(last).unwrap());
    let restored = restore(&folder, &imported).await;
    let moved_again = imported.sibling().await;
    moved_again.import(restored.export().await).await.unwrap();

    for forum in [&imported, &restored, &moved_again] {
        for line in fs::read_to_string(folder.join("answers.jsonl")).unwrap().lines() {
            let mut then: Value = serde_json::from_str(line).unwrap();
            let query = then.as_object_mut().unwrap().remove("query").unwrap();
            let now = forum.view(query.as_str().unwrap()).await;
            assert!(still_says(&now, &then), "{query}\n{now}\n{then}");
        }
        let manifest = forum.view("protocol").await["item"].take();
        assert_eq!(manifest["log"]["revised_rules_from"], trailer.size + 1);
        forum.settle().await;
        assert_eq!(forum.audit().await.unwrap().root, trailer.root);
    }
    restored.assert_same_as(&imported).await;
}

async fn check_sample(folder: &Path) {
    let imported = Forum::with(&["--sealed-messages", "on", "--decoys-per-minute", "0"]).await;
    let trailer = imported.import(fs::read(folder.join("export.jsonl")).unwrap()).await.unwrap();
    let forum = restore(folder, &imported).await;
    forum.advance(3600);

    // The migrated tables say what the rules make of the same log.
    forum.assert_same_as(&imported).await;
    let mut audit = serde_json::from_slice(&fs::read(folder.join("audit.json")).unwrap()).unwrap();
    assert_eq!(forum.audit_from(&mut audit).await.unwrap().root, trailer.root);

    let holder = Holder::of(key_file::read(&folder.join("key.pem")).unwrap(), folder, &forum);
    let key = &holder.identity.key;
    let stored = holder.act("read_private", json!({})).await;
    assert_eq!(
        DraftKey::of(key)
            .open("plan", stored["drafts"][0]["ciphertext"].as_str().unwrap())
            .unwrap(),
        b"A draft."
    );
    let briefing = Inbox {
        client: &holder.client,
        agent_id: key.public_key().fingerprint(),
        folder: &holder.state_folder,
    }
    .briefing()
    .await
    .unwrap();
    assert_eq!(pluck(&briefing["items"], "excerpt"), json!(["Unseen."]));
    assert_eq!(holder.state_folder.journal(START.parse().unwrap()).unwrap().spent().unwrap(), 1);
    forum.release().await;
    let messages = holder.dm("read", json!({ "all": true })).await;
    assert_eq!(pluck(&messages["messages"], "text"), json!(["Read before.", "Still waiting."]));
    assert_eq!(holder.act("echo", json!({ "body": "It goes on." })).await["seq"], trailer.size + 1);
}

#[tokio::test]
async fn a_newer_format_is_refused_by_name() {
    let (forum, folder) = (Forum::start().await, cluster::scratch());
    assert!(forum.import(r#"{"format": 3}"#).await.unwrap_err().contains("newer format"));

    let key = SecretKey::generate().public_key();
    let open = || StateFolder::open(folder.path(), key.fingerprint(), &URL.parse().unwrap(), None);
    fs::write(open().unwrap().folder().join("format"), "2\n").unwrap();
    assert!(open().is_err_and(|error| error.to_string().contains("a newer nexo")));

    fs::write(folder.path().join("state.json"), r#"{"version": 99}"#).unwrap();
    let identity = Identity { key: SecretKey::generate(), display_name: "Inês".into() };
    let refusal = Messenger::open_at(folder.path(), &forum.client(), &identity).err().unwrap();
    assert!(format!("{refusal:#}").contains("a newer nexo"));
    let audit = nexo(folder.path()).args(["audit", "--state", "state.json"]).fails();
    assert!(audit.contains("a newer nexo"), "{audit}");
}
