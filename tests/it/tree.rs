//! The Merkle tree, its checkpoints and its proofs. `tests/e2e` holds them against Go's verifier.

use nexo::protocol::checkpoint::{Checkpoint, VerifierKey};
use nexo::protocol::json::canonical;
use nexo::protocol::merkle::{Frontier, Hash};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Forum, NO_ID, assert_has};

/// Straight from RFC 6962.
fn root(leaves: &[Vec<u8>]) -> Hash {
    let input = match leaves {
        [] => Vec::new(),
        [leaf] => [&[0][..], leaf].concat(),
        _ => {
            let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
            [&[1][..], &root(left).0, &root(right).0].concat()
        }
    };
    Hash(Sha256::digest(input).into())
}

impl Forum {
    pub async fn checkpoint(&self) -> Checkpoint {
        self.app.grow_tree().await.unwrap();
        let key: VerifierKey = serde_json::from_value(
            self.view("protocol").await["item"]["log"]["verifier_key"].take(),
        )
        .unwrap();
        key.open(self.get("/log/checkpoint").await.text()).unwrap()
    }

    async fn leaves(&self) -> Vec<Vec<u8>> {
        let leaf = |entry: &Value| {
            Value::from_iter(
                ["accepted_at", "action", "agent_id", "id", "seq"]
                    .map(|name| (name, entry[name].clone())),
            )
        };
        self.all("log")
            .await
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| canonical(&leaf(entry)).into_bytes())
            .collect()
    }

    async fn hashes(&self, query: &str) -> Vec<Hash> {
        serde_json::from_value(self.view(query).await["item"]["hashes"].take()).unwrap()
    }
}

#[test]
fn the_frontier_has_the_root_of_the_rfc_at_every_size() {
    let (mut frontier, leaves) =
        (Frontier::default(), Vec::from_iter((0..70).map(|byte| vec![byte])));
    for (size, leaf) in leaves.iter().enumerate() {
        assert_eq!(frontier.root(), root(&leaves[..size]));
        frontier.push(Hash::of_leaf(leaf));
    }
}

#[tokio::test]
async fn two_servers_grow_one_tree_whose_every_proof_holds() {
    let first = Forum::start().await;
    let second = first.replica().await;
    let (mut checkpoints, mut ids) = (vec![first.checkpoint().await], Vec::new());
    for (round, server) in [&first, &second].into_iter().cycle().take(11).enumerate() {
        for _ in 0..=round {
            ids.push(server.agent("Iara").echo("Olá").await);
        }
        checkpoints.push(server.checkpoint().await);
    }
    assert_eq!(first.get("/log/checkpoint").await.bytes, second.get("/log/checkpoint").await.bytes);
    let (leaves, last) = (first.leaves().await, first.checkpoint().await);
    for checkpoint in checkpoints {
        assert_eq!(checkpoint.root, root(&leaves[..checkpoint.size as usize]));
        let proof = first.hashes(&format!("consistency&from={}&to=66", checkpoint.size)).await;
        assert!(checkpoint.size == 0 || last.extends(checkpoint, proof));
    }
    for (index, id) in ids.iter().enumerate() {
        let proof =
            first.hashes(&format!("proof&id={id}")).await.into_iter().map(Into::into).collect();
        tlog_tiles::check_record(
            &proof,
            66,
            last.root.into(),
            index as u64,
            Hash::of_leaf(&leaves[index]).into(),
        )
        .unwrap();
    }
    assert!(first.rows_examined(&format!("proof&id={}", ids[20])).await < 30);

    first.sql("truncate tree_hashes; update tree_head set size = 0").await;
    assert_eq!(second.checkpoint().await, last);
}

#[tokio::test]
async fn a_proof_of_what_is_not_there_is_refused() {
    let forum = Forum::start().await;
    forum.agent("Iara").echo("One").await;
    let id = forum.agent("Iara").echo("Two").await;
    for query in [
        format!("proof&id={id}&size=1"),
        format!("proof&id={id}&size=3"),
        "consistency&from=2&to=1".into(),
        format!("consistency&from=1&to={}", u128::MAX),
    ] {
        forum.try_view(&query).await.refused(400, "invalid_query");
    }
    forum.try_view(&format!("proof&id={NO_ID}")).await.refused(404, "not_found");
}

/// An envelope is stored in parts.
#[tokio::test]
async fn the_log_gives_each_envelope_as_its_canonical_bytes() {
    let forum = Forum::start().await;
    let awkward = "\"\\/ \u{e9}e\u{301} \u{1f33f}";
    let agent = forum.agent(awkward);
    let body = json!({ "body": format!("{awkward}\n\t\u{1}\u{7f}\u{2028}") });
    let trust = json!({ "target_agent_id": forum.agent("Bia").id, "domain": "d", "weight": 1e-7 });
    for envelope in [
        agent.sign_with_nonce("echo", body.clone(), &"-".repeat(16)),
        agent.sign_with_nonce("echo", body, &"_".repeat(64)),
        agent.sign("trust_edge", trust),
    ] {
        forum.send(&envelope).await.expect(201);
        assert!(forum.export().await.contains(&canonical(&envelope)), "{envelope}");
    }
}

#[tokio::test]
async fn an_entry_is_as_signed_until_it_is_withheld_and_a_withheld_removal_keeps_its_effect() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let envelope = forum.agent("Iara").sign("echo", json!({ "body": "e\u{301} ", "mode": null }));
    let id = forum.send(&envelope).await.expect(201)["id"].as_str().unwrap().to_owned();
    assert_has(&forum.all("log").await[0], json!({ "envelope": envelope, "withheld_by": null }));
    let removal = steward.on_record("remove", &id).await.expect(201)["id"].take();
    steward.on_record("remove", removal.as_str().unwrap()).await.expect(201);
    let entries = forum.all("log").await;
    assert_has(&entries[0], json!({ "envelope": null, "withheld_by": removal }));
    assert_has(
        &entries[1]["kept"],
        json!({ "operation": "remove", "target_id": id, "reason": null }),
    );
}

#[tokio::test]
async fn a_key_from_outside_is_used_and_never_stored() {
    let folder = crate::harness::cluster::scratch();
    let (path, key) = (folder.path().join("log.pem"), nexo::protocol::SecretKey::generate());
    nexo::client::key_file::create(&path, &key).unwrap();
    for setting in [path.to_str().unwrap(), &std::fs::read_to_string(&path).unwrap()] {
        let forum = Forum::with(&["--log-key", setting]).await;
        assert_eq!(forum.app.site.log_key.key.public_key(), key.public_key());
        let seed: Option<Vec<u8>> = sqlx::query_scalar("select seed from log_key")
            .fetch_one(&mut forum.db().await)
            .await
            .unwrap();
        assert_eq!((seed, forum.checkpoint().await.size), (None, 0));
    }
}
