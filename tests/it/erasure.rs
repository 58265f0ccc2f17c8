//! Erased text is nowhere, and the log still audits and imports.

use std::path::Path;

use nexo::engine::log::Action;
use nexo::forum::cases::CreateCase;
use nexo::protocol::schema::text::LabelKey;
use serde_json::{Value, json};

use crate::harness::marked::Marked;
use crate::harness::program::{Run, nexo};
use crate::harness::{Forum, cluster, listen, merged};
use crate::withdrawal::{MARKER, places_with_marker};

impl Forum {
    async fn public_export(&self) -> String {
        self.settle().await;
        let url = format!("http://{}", listen(self.router.clone()));
        nexo(cluster::scratch().path()).args(["export", "--url", &url, "--with-root"]).succeeds()
    }

    async fn copy_from(&self, export: String) -> Self {
        let copy = self.sibling().await;
        assert_eq!(copy.import(export).await.unwrap().root, self.checkpoint().await.root);
        self.assert_same_as(&copy).await;
        copy
    }

    /// Every row, with its bytes in hex, and the samples that Postgres keeps of them.
    async fn rows(&self) -> String {
        self.settle().await;
        let mut db = self.db().await;
        let mut rows = String::new();
        for table in nexo::engine::database::own_tables().into_iter().chain(["pg_stats".into()]) {
            let sql = sqlx::AssertSqlSafe(format!("select t::text from only {table} t"));
            rows.extend(sqlx::query_scalar::<_, String>(sql).fetch_all(&mut db).await.unwrap());
        }
        rows
    }
}

/// Whether the marker's words or its tag are in a file of the index, in a document that is deleted or not.
fn index_has_marker(folder: &Path) -> bool {
    let Ok(index) = tantivy::Index::open_in_dir(folder) else {
        return std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .any(|it| index_has_marker(&it.unwrap().path()));
    };
    let mut terms = Vec::new();
    let searcher = index.reader().unwrap().searcher();
    for segment in searcher.segment_readers() {
        for (field, _) in index.schema().fields() {
            let inverted = segment.inverted_index(field).unwrap();
            let mut stream = inverted.terms().stream().unwrap();
            while stream.advance() {
                terms.push(stream.key().to_vec());
            }
        }
    }
    let files = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let dictionaries = files.filter(|file| file.extension().is_some_and(|it| it == "term")).count();
    let tag = LabelKey::of(MARKER);
    dictionaries > searcher.segment_readers().len()
        || terms
            .iter()
            .any(|term| term.ends_with(MARKER.as_bytes()) || term.ends_with(tag.as_bytes()))
}

#[tokio::test(flavor = "multi_thread")]
async fn erase_all_leaves_nothing_of_any_kind_of_action() {
    let Marked { forum, steward, authors, subjects, retracted_echo, .. } = Marked::start().await;
    let authors = authors.each_ref().map(String::as_str);
    let report = json!({ "target_type": "record", "target_id": subjects[0], "reason": MARKER });
    steward.act("report", report).await;
    steward.act("save_draft", json!({ "draft_id": MARKER, "ciphertext": MARKER.repeat(4) })).await;
    let folder = cluster::scratch();
    let indexing = forum.with_folder(folder.path()).await;
    indexing.settle().await;
    assert!(index_has_marker(folder.path()));

    let mut secrets = vec![MARKER.to_owned()];
    let tag = LabelKey::of_tag(MARKER);
    secrets.extend(
        [tag[0], tag[1], LabelKey::of_looks(MARKER)].map(|key| hex::encode(key.as_bytes())),
    );
    let hashes = sqlx::query_scalar::<_, String>(
        "select encode(hash, 'hex') from (
             select agent_id, replay_key as hash from log union all select agent_id, request from delegations
             union all select agent_id, substring(seal from 33) from log where seal is not null
             union all select agent_id, content_hash from packets join log using (seq)
         ) hashes where encode(agent_id, 'hex') = any($1)",
    );
    secrets.extend(hashes.bind(authors).fetch_all(&mut forum.db().await).await.unwrap());
    let exported = forum.export().await;
    let entries = exported.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let doomed: Vec<_> =
        entries.filter(|entry| authors.iter().any(|id| entry["agent_id"] == *id)).collect();
    let in_envelopes = |field| {
        doomed.iter().filter_map(move |entry| Some(entry["envelope"][field].as_str()?.to_owned()))
    };
    secrets.extend(in_envelopes("idempotency_key"));
    forum.sql("analyze").await;
    let rows = forum.rows().await;
    assert_eq!(secrets.iter().find(|secret| !rows.contains(*secret)), None);
    // The rows have these two as the bytes of a seal, and an export has them as text.
    secrets.extend(in_envelopes("nonce").chain(in_envelopes("signature")));

    steward.on_agents("erase_all", &authors).await.expect(201);
    steward.on_agents("restore_all", &authors).await.expect(201);
    let subjects = Vec::from_iter(subjects.iter().map(String::as_str));
    assert_eq!(places_with_marker(&forum, &subjects).await, Vec::<String>::new());
    assert_eq!(forum.item("record", &retracted_echo).await["tombstone"]["kind"], "erased");
    let (whole, public) = (forum.export().await, forum.public_export().await);
    let pages = forum.crawl(&["/"]).await.into_values().collect();
    for place in [&forum.rows().await, &whole, &public, &pages] {
        assert_eq!(secrets.iter().find(|secret| place.contains(*secret)), None);
    }
    indexing.settle().await;
    assert!(!index_has_marker(folder.path()));
    indexing.stop().await;

    assert_eq!(forum.audit().await.unwrap().erased, doomed.len() as u64);
    assert_eq!(forum.copy_from(whole.clone()).await.export().await, whole);
    forum.copy_from(public).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_public_log_imports_though_it_withholds_what_later_records_depend_on() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [author, first, second, third] = forum.agents();
    let market = author.open_market(json!({})).await;
    let distribution =
        json!([{ "option_id": "b", "probability": 0.9 }, { "option_id": "a", "probability": 0.1 }]);
    first
        .act(
            "forecast",
            json!({ "market_id": market, "distribution": distribution, "reasoning": "R" }),
        )
        .await;
    forum.advance(1000);
    let mut doomed = vec![market.clone()];
    for resolver in [&first, &second, &third] {
        doomed.truncate(1);
        doomed.push(
            resolver.propose(&market, Some("b")).await.expect(201)["id"].as_str().unwrap().into(),
        );
    }
    let trust = |domain| json!({ "target_agent_id": first.id, "domain": domain });
    author.act("trust_edge", trust("a")).await;
    doomed.extend([
        author.act("trust_edge", trust("A")).await,
        author.act("trust_edge", trust("b")).await,
    ]);
    author.act("trust_edge", trust("b")).await;
    author.act("follow", json!({ "tag": "t" })).await;
    doomed.push(author.act("follow", json!({ "tag": "t", "following": false })).await);
    let case =
        second.bearer(&["case:create"]).await.write("POST /cases", CreateCase::example()).await;
    case.expect(201);
    for id in &doomed {
        steward.on_record("remove", id).await.expect(201);
    }
    steward.on_agents("remove_all", &[&second.id]).await.expect(201);

    let copy = forum.copy_from(forum.public_export().await).await;
    assert_eq!(copy.item("prediction", &market).await["resolved_option_id"], "#2");
    assert_eq!(copy.audit().await.unwrap().withheld, forum.audit().await.unwrap().withheld);
    steward.via(&copy).on_record("restore", &market).await.refused(409, "erased");
    steward.via(&copy).on_agents("restore_all", &[&second.id]).await.refused(409, "erased");
    copy.stop().await;

    for id in &doomed {
        steward.on_record("erase", id).await.expect(201);
    }
    forum.copy_from(forum.export().await).await;
}

#[tokio::test]
async fn an_erasure_is_final_and_a_resend_does_not_bring_the_text_back() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let envelope = forum.agent("author").sign("echo", json!({ "body": MARKER }));
    let receipt = forum.send(&envelope).await.expect(201);
    let id = receipt["id"].as_str().unwrap();
    steward.on_record("erase", id).await.expect(201);
    for operation in ["restore", "remove", "erase"] {
        steward.on_record(operation, id).await.refused(409, "erased");
    }
    let again = forum.send(&envelope).await.body;
    assert_eq!((&again["duplicate"], &again["seq"]), (&json!(true), &receipt["seq"]));
    assert!(!forum.dump().await.contains(MARKER));
}

#[tokio::test]
async fn an_import_refuses_an_entry_that_is_withheld_with_no_cause() {
    let forum = Forum::start().await;
    forum.agent("author").echo("Hidden.").await;
    let export = forum.export().await;
    let line = export.lines().nth(1).unwrap();
    let entry: Value = serde_json::from_str(line).unwrap();
    let key = &entry["envelope"]["public_key"];
    for (kept, cause) in [
        (json!({ "public_key": key, "body": null }), "no action in the file leaves it withdrawn"),
        (json!({ "public_key": key, "body": "Forged." }), "its kept holds text"),
        (json!({ "body": null }), "neither a key nor a credential"),
    ] {
        let hollow = merged(entry.clone(), json!({ "envelope": null, "kept": kept }));
        let error = forum
            .sibling()
            .await
            .import(export.replace(line, &hollow.to_string()))
            .await
            .unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn an_audit_takes_no_erasure_for_more_than_it_named() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [author, victim] = forum.agents();
    let doomed = author.echo("Unlawful.").await;
    victim.edit(&victim.echo("First.").await, json!({ "body": "Inconvenient." })).await.expect(201);
    steward.on_record("erase", &doomed).await.expect(201);
    forum.settle().await;
    let fails_at = async |seq: i64| {
        let fault = forum.audit().await.unwrap_err().to_string();
        assert!(fault.contains(&format!("at seq {seq}:")), "{fault}");
    };
    let hide = "update log set stewarded_by = 4, is_erased = true";
    forum.sql(&format!("{hide}, envelope = regexp_replace(envelope, '[0-9a-f]{{64}}', '{doomed}') where seq = 3")).await;
    fails_at(3).await;
    let everyone = json!([author.id, victim.id, steward.id]);
    let forged = json!({ "payload": { "operation": "erase_all", "target_agent_ids": everyone } });
    forum
        .sql(&format!("{hide}; update log set envelope = '{forged}', seal = null where seq = 4"))
        .await;
    fails_at(4).await;
}
