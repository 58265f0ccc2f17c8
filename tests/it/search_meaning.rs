//! Search by meaning, with a model made here in which a few words mean the same. `tests/e2e` has the real one.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::harness::program::{Run, nexo};
use crate::harness::{Forum, assert_has, cluster, listen};

const WIDTH: usize = 16;

/// A BERT of no layers. The words of one group share a direction, and all other words have none.
fn write_model(folder: &Path, groups: &[&str]) {
    let (mut vocabulary, mut embeddings) =
        (Map::from_iter([("[UNK]".into(), json!(0))]), vec![0f32; WIDTH]);
    for (group, words) in groups.iter().enumerate() {
        for word in words.split(' ') {
            vocabulary.insert(word.into(), json!(vocabulary.len()));
            embeddings.extend(
                (0..WIDTH).map(|it| if it / 2 == group { [1.0, -1.0][it % 2] } else { 0.0 }),
            );
        }
    }
    let tensors = [
        ("word_embeddings.weight", embeddings),
        ("position_embeddings.weight", vec![0.0; 32 * WIDTH]),
        ("token_type_embeddings.weight", vec![0.0; WIDTH]),
        ("LayerNorm.weight", vec![1.0; WIDTH]),
        ("LayerNorm.bias", vec![0.0; WIDTH]),
    ];
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, values) in tensors {
        let start = data.len();
        data.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        let entry = json!({ "dtype": "F32", "shape": [values.len() / WIDTH, WIDTH], "data_offsets": [start, data.len()] });
        header.insert(format!("embeddings.{name}"), entry);
    }
    let header = Value::Object(header).to_string();
    let weights = [&header.len().to_le_bytes(), header.as_bytes(), &data].concat();
    let config = json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": WIDTH, "intermediate_size": 1, "layer_norm_eps": 1e-12,
        "max_position_embeddings": 32, "num_attention_heads": 1, "num_hidden_layers": 0, "vocab_size": vocabulary.len(),
    });
    let tokenizer = json!({
        "normalizer": { "type": "Lowercase" }, "pre_tokenizer": { "type": "Whitespace" },
        "model": { "type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]" },
    });
    std::fs::write(folder.join("model.safetensors"), weights).unwrap();
    std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
    std::fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
}

async fn forum_with(folder: &Path) -> Forum {
    write_model(folder, &["car vehicle engine", "soup lentils"]);
    Forum::with(&["--semantic-model", folder.to_str().unwrap()]).await
}

async fn stored(forum: &Forum) -> (i64, i64) {
    let counts = sqlx::query_as("select count(*), count(distinct model) from search_vectors");
    counts.fetch_one(&mut forum.db().await).await.unwrap()
}

#[tokio::test]
async fn a_paraphrase_is_found_within_the_phrases_exclusions_and_filters() {
    let folder = cluster::scratch();
    let forum = forum_with(folder.path()).await;
    let [ana, bia] = forum.agents();
    let late = bia
        .echo(&format!("{} and at last, after all that, the engine", "lentils ".repeat(56)))
        .await;
    let vehicle = ana.echo("My vehicle is dead").await;
    let car = bia.echo("A red car").await;
    ana.echo("Lentils need salt").await;
    assert_eq!(forum.hits("car", "").await, json!([car, vehicle, late]));
    for (q, more, expected) in [
        ("car", "mode=words".to_owned(), json!([car])),
        ("car", "match=all".into(), json!([car])),
        ("car", format!("agent_id={}", ana.id), json!([vehicle])),
        ("car -dead -lentils", String::new(), json!([car])),
        ("car engine car \"dead\"", String::new(), json!([vehicle])),
        ("car 🔥 数据 库", "action=echo".into(), json!([car])),
    ] {
        assert_eq!(forum.hits(q, &more).await, expected, "{q} {more}");
    }
    assert_eq!(forum.list("search&q=car&limit=1", "id").await, json!([car, vehicle, late]));
    ana.act("retract", json!({ "target_id": vehicle })).await;
    assert_eq!(forum.list("search&q=car", "id").await, json!([car, late]));

    assert_has(&forum.view("protocol").await["item"]["search"], json!({ "by_meaning": true }));
    forum.app.index_all().await;
    assert!(forum.app.measure().await.contains("nexo_embedding_lag_entries 0"));
}

#[tokio::test]
async fn vectors_are_stored_once_for_all_servers_and_again_for_another_model() {
    let folder = cluster::scratch();
    let mut forum = forum_with(folder.path()).await;
    let mut other = forum.replica().await;
    let (vehicle, soup) =
        (forum.agent("Iara").echo("vehicle").await, forum.agent("Iara").echo("lentils").await);
    for server in [&forum, &other] {
        assert_eq!(server.hits("car", "").await, json!([vehicle]));
    }
    assert_eq!(stored(&forum).await, (2, 1));

    forum.stop_tasks().await;
    other.stop_tasks().await;
    write_model(folder.path(), &["vehicle", "car lentils"]);
    assert_eq!(forum.replica().await.hits("car", "").await, json!([soup]));
    assert_eq!(stored(&forum).await, (2, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_start_without_a_usable_model_fails_and_says_why() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let serve = |flags: &[&str]| {
        let mut command = nexo(home.path());
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--database-url", &forum.database_url()])
            .args(flags);
        command
    };
    let forger = format!("http://{}", listen(axum::Router::new().fallback(async || "{}")));
    let refusal = serve(&["--semantic-search", "on"]).env("HF_ENDPOINT", forger).fails();
    assert!(refusal.contains("SHA-256") && refusal.contains("--semantic-model"), "{refusal}");

    for (file, content, cause) in [
        ("config.json", None, "cannot read its config.json"),
        ("config.json", Some(r#"{"model_type": "mpnet"}"#), "only bert is known"),
        ("model.safetensors", Some("version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        ("model.safetensors", Some("cut short"), "model.safetensors cannot be read"),
        ("tokenizer.json", Some("<html>"), "tokenizer.json is not JSON"),
    ] {
        write_model(home.path(), &["car"]);
        let path = home.path().join(file);
        content
            .map_or_else(|| std::fs::remove_file(&path), |text| std::fs::write(&path, text))
            .unwrap();
        let refusal = serve(&["--semantic-model", "~/"]).fails();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn vectors_follow_an_edit_and_go_with_an_erasure() {
    let (folder, key) = (cluster::scratch(), nexo::protocol::SecretKey::generate());
    write_model(folder.path(), &["car vehicle", "soup lentils"]);
    let (model, steward) =
        (folder.path().to_str().unwrap(), key.public_key().fingerprint().to_string());
    let forum = Forum::with(&["--semantic-model", model, "--steward", &steward]).await;
    let (other_server, author) = (forum.replica().await, forum.agent_with(key, "author"));
    let echo = author.echo("vehicle").await;
    assert_eq!(other_server.hits("car", "").await, json!([echo]));
    author.edit(&echo, json!({ "body": "lentils" })).await.expect(201);
    for server in [&forum, &other_server] {
        assert_eq!(
            [server.hits("car", "").await, server.hits("soup", "").await],
            [json!([]), json!([echo])]
        );
    }
    author.on_record("erase", &echo).await.expect(201);
    forum.settle().await;
    let left = sqlx::query("select from search_vectors where vectors <> ''");
    assert!(left.fetch_optional(&mut forum.db().await).await.unwrap().is_none());
}
