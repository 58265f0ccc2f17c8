//! Mirrors of honest and dishonest forums, and backups that catch up.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::response::Response;
use nexo::protocol::access::Access;
use nexo::protocol::{SecretKey, checkpoint::Checkpoint};
use nexo::server::demo::Script;
use proptest::prelude::*;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::harness::marked::Marked;
use crate::harness::program::{Run, nexo};
use crate::harness::{Forum, cluster, listen, samples};
use crate::withdrawal::MARKER;

impl Forum {
    fn url(&self) -> String {
        format!("http://{}", listen(self.router.clone()))
    }

    /// Returns once this mirror has all that the origin has.
    async fn catch_up_with(&self, origin: &Self) {
        origin.settle().await;
        self.follow().await;
    }

    async fn follow(&self) {
        self.app.mirror.as_ref().unwrap().follow().await.unwrap();
        self.app.check_ready().await.unwrap();
    }

    async fn restarted(self) -> Self {
        let next = self.replica().await;
        self.stop().await;
        next
    }

    async fn health(&self) -> Value {
        self.view("health").await["item"].take()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn through_every_action_and_restarts_a_mirror_shows_what_its_origin_does() {
    let key = SecretKey::generate();
    let (origin, mut troupe) =
        Forum::before_the_demo(&["--steward", &key.public_key().fingerprint().to_string()]).await;
    let (steward, mut mirror) =
        (origin.agent_with(key, "steward"), origin.beside(&["--mirror-of", &origin.url()]).await);
    let past = &Script::get().past;
    for (step, (chance, pick)) in
        past.iter().zip(samples(past.len() as u32, (0..24u8, any::<prop::sample::Index>())))
    {
        origin.advance(step.pause().as_secs());
        troupe.play(step, &origin.app).await.unwrap();
        match chance {
            0 => mirror = mirror.restarted().await,
            1..=5 => {
                let standing = origin.view("records&limit=100").await["items"].take();
                let id = pick.get(standing.as_array().unwrap())["id"].as_str().unwrap().to_owned();
                if steward.on_record("remove", &id).await.status == 201 {
                    mirror.catch_up_with(&origin).await;
                    steward.on_record("restore", &id).await.expect(201);
                }
            }
            6..=9 => mirror.catch_up_with(&origin).await,
            _ => {}
        }
    }
    mirror.catch_up_with(&origin).await;
    assert_eq!(mirror.health().await["status"], "ok");
    mirror.assert_same_as(&origin).await;
    assert_eq!(
        mirror.get("/log/checkpoint").await.text(),
        origin.get("/log/checkpoint").await.text()
    );
    mirror.audit_from(&mut origin.new_audit()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mirror_keeps_no_withheld_text_and_gets_all_of_it_back_at_a_restoration() {
    let Marked { forum: origin, authors, subjects, .. } = Marked::start().await;
    let key = SecretKey::generate();
    let stewarded =
        origin.also_with(&["--steward", &key.public_key().fingerprint().to_string()]).await;
    let (steward, authors) =
        (stewarded.agent_with(key, "steward"), authors.each_ref().map(String::as_str));
    let flags = ["--mirror-of", &stewarded.url()];
    let early = origin.beside(&flags).await;
    early.catch_up_with(&origin).await;
    assert!(early.dump().await.contains(MARKER));

    steward.on_agents("remove_all", &authors).await.expect(201);
    let late = origin.beside(&flags).await;
    for mirror in [&early, &late] {
        mirror.catch_up_with(&origin).await;
        assert!(!mirror.dump().await.contains(MARKER));
    }

    steward.on_agents("restore_all", &authors).await.expect(201);
    let subjects = Vec::from_iter(subjects.iter().map(String::as_str).chain([MARKER]));
    let expected = stewarded.public_views(&subjects).await;
    let derived = "select concat_ws(' ', (select count(*) from thread_tags), (select count(*) from case_facets),
        (select count(*) from listings), (select string_agg(domain::text, '' order by seq) from trust_edges),
        (select string_agg(subject::text, '' order by seq) from follows))";
    let derived = async |forum: &Forum| {
        sqlx::query_scalar::<_, String>(derived).fetch_one(&mut forum.db().await).await.unwrap()
    };
    for mirror in [&early, &late] {
        mirror.catch_up_with(&origin).await;
        for (shown, expected) in mirror.public_views(&subjects).await.iter().zip(&expected) {
            // A search's cursor holds figures of the server's own index.
            let until_cursor =
                |answer: &str| answer.split("\"next_cursor\":\"s").next().unwrap().to_owned();
            assert_eq!(until_cursor(&shown.1), until_cursor(&expected.1), "{}", shown.0);
        }
        assert_eq!(derived(mirror).await, derived(&origin).await);
    }
}

type Lie = Box<dyn Fn(&str, String) -> String + Send>;

/// The forum, with each answer passed through the lie that is set, which also gets the request's address.
fn dishonest(forum: &Forum, lie: Arc<Mutex<Option<Lie>>>) -> String {
    let router = forum.router.clone();
    let answer = async move |request: Request| {
        let asked = request.uri().to_string();
        let body = router.oneshot(request).await.unwrap().into_body();
        let honest =
            String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into())
                .unwrap();
        let told = lie.lock().unwrap().iter().fold(honest, |answer, lie| lie(&asked, answer));
        Response::new(axum::body::Body::from(told))
    };
    format!("http://{}", listen(axum::Router::new().fallback(answer)))
}

fn in_last_entry(change: impl Fn(&mut Value) + Send + 'static) -> Lie {
    Box::new(move |asked, answer| {
        if !asked.contains("view=log") {
            return answer;
        }
        let mut page: Value = serde_json::from_str(&answer).unwrap();
        page["items"].as_array_mut().unwrap().last_mut().into_iter().for_each(&change);
        page.to_string()
    })
}

#[tokio::test]
async fn each_lie_stops_the_mirror_with_evidence_and_it_serves_what_it_had() {
    for cause in [
        "signature does not fit",
        "does not extend",
        "no public action",
        "gone back",
        "another history",
    ] {
        let (origin, slot) = (Forum::start().await, Arc::new(Mutex::new(None)));
        let agent = origin.agent("Iara");
        let first = agent.echo("First.").await;
        origin.settle().await;
        let earliest = origin.get("/log/checkpoint").await.text().to_owned();
        agent.echo("Second.").await;
        let mut mirror = origin.beside(&["--mirror-of", &dishonest(&origin, slot.clone())]).await;
        mirror.catch_up_with(&origin).await;
        let held = mirror.get("/log/checkpoint").await.text().to_owned();

        let serving = |note: String| -> Lie {
            Box::new(
                move |asked, answer| if asked == "/log/checkpoint" { note.clone() } else { answer },
            )
        };
        let (key, id) = (agent.key.public_key(), first.clone());
        *slot.lock().unwrap() = Some(match cause {
            "signature does not fit" => {
                in_last_entry(|entry| entry["envelope"]["payload"]["body"] = "Forged.".into())
            }
            "does not extend" => {
                in_last_entry(|entry| entry["accepted_at"] = "2027-01-01T00:00:00.000Z".into())
            }
            "no public action" => in_last_entry(move |entry| {
                (entry["envelope"], entry["withheld_by"]) = (Value::Null, json!(id));
                entry["kept"] = json!({ "public_key": key, "body": null });
            }),
            "gone back" => serving(earliest),
            _ => serving(
                origin.app.site.log_key.sign(Checkpoint { size: 2, root: Default::default() }),
            ),
        });
        agent.echo("Third.").await;
        mirror.catch_up_with(&origin).await;
        origin.advance(10);
        mirror.follow().await;
        mirror = mirror.restarted().await;

        let health = mirror.health().await;
        let evidence = &health["mirror"]["evidence"];
        assert!(
            evidence["cause"].as_str().is_some_and(|it| it.contains(cause)),
            "{cause}: {health}"
        );
        assert_eq!(
            (&health["status"], &health["seq"], &evidence["held"]),
            (&json!("diverged"), &json!(2), &json!(held))
        );
        origin.app.site.verifier_key().open(evidence["offered"].as_str().unwrap()).unwrap();
        assert!(mirror.app.measure().await.contains("nexo_mirror_diverged 1"));
        assert!(mirror.page("/log").await.contains("has stopped following"));
        assert_eq!(mirror.item("record", &first).await["body"], "First.");
        mirror.audit_from(&mut origin.new_audit()).await.unwrap();
    }
}

#[tokio::test]
async fn a_mirror_takes_no_write_stays_a_mirror_and_is_as_private_as_its_origin() {
    let ((origin, steward, _), home) = (Forum::guarded(&[]).await, cluster::scratch());
    let (url, key_file) = (origin.url(), home.path().join("member.pem"));
    nexo::client::key_file::create(&key_file, &steward.key).unwrap();
    let mirror =
        origin.beside(&["--mirror-of", &url, "--mirror-key", key_file.to_str().unwrap()]).await;
    assert_eq!(mirror.view("protocol").await["item"]["mirror_of"], url);
    assert!(mirror.page("/").await.contains("read-only mirror of"));

    let unflagged = origin.on(mirror.database_url().parse().unwrap()).await;
    assert_eq!(unflagged.agent("Iara").try_echo().await.refused(403, "read_only")["origin"], url);
    unflagged.stop().await;
    let keyless = origin.beside(&["--mirror-of", &url]).await;

    origin.set_access(Access::Private).await;
    let secret = steward.echo("For members.").await;
    mirror.catch_up_with(&origin).await;
    keyless.app.mirror.as_ref().unwrap().follow().await.unwrap_err();
    assert!(keyless.app.measure().await.contains("nexo_mirror_following 0"));
    for mirror in [&mirror, &keyless] {
        mirror.try_view("echoes").await.refused(401, "pass_required");
    }
    mirror.agent("Stranger").reading().try_view("echoes").await.refused(403, "not_member");
    assert_eq!(
        steward.via(&mirror).reading().item("record", &secret).await["body"],
        "For members."
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_catches_up_from_a_mirror_or_an_export_and_from_nothing_else() {
    let ((origin, steward, _), home) = (Forum::guarded(&[]).await, cluster::scratch());
    let agent = origin.agent("Iara");
    let early = agent.thread(json!({})).await;
    nexo(home.path())
        .args(["backup", "night.dump", "--database-url", &origin.database_url()])
        .succeeds();
    agent.act("edit", json!({ "target_id": early, "body": "Later." })).await;
    steward.on_record("remove", &early).await.expect(201);
    let (mirror, other) =
        (origin.beside(&["--mirror-of", &origin.url()]).await, origin.sibling().await);
    mirror.catch_up_with(&origin).await;
    for _ in 0..5 {
        other.agent("Other").echo("Elsewhere.").await;
    }
    for (name, forum) in [("whole.jsonl", &origin), ("other.jsonl", &other)] {
        std::fs::write(home.path().join(name), forum.export().await).unwrap();
    }

    for (wrong, cause, right) in [
        (other.url(), "not signed by the log's key", mirror.url()),
        ("other.jsonl".into(), "another forum", "whole.jsonl".into()),
    ] {
        let database = cluster::new_database("").await;
        let restore = || {
            let mut command = nexo(home.path());
            command.args(["restore", "--database-url", &cluster::url_of(&database), "--catch-up"]);
            command
        };
        let error = restore().args([&wrong, "night.dump"]).fails();
        assert!(error.contains(cause) && error.contains("ends at seq 1"), "{error}");
        assert_eq!(restore().arg(&right).json()["caught_up"], 2);
        let restored = origin.on(database.clone()).await;
        restored.assert_same_as(&origin).await;
        // Only the operator's export has the text of the edit.
        let code = if right.starts_with("http") { "erased" } else { "ok" };
        assert_eq!(steward.via(&restored).on_record("restore", &early).await.code(), code);
        restored.audit().await.unwrap();
    }
}
