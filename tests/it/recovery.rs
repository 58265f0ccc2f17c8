//! Key recovery.

use serde_json::json;

use crate::harness::cluster::{self, scratch};
use crate::harness::program::{Run, Server, nexo};
use crate::harness::{DAY, Forum, assert_has, merged, pluck};

#[tokio::test]
async fn a_new_key_acts_as_the_same_agent_with_all_that_it_owns() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [old, first_recovery, second, second_recovery, third] = forum.agents();
    let thread = old.thread(json!({})).await;
    old.act("save_draft", json!({ "draft_id": "plan", "ciphertext": "eA" })).await;
    let setup = old.sign(
        "set_recovery_key",
        json!({ "recovery_public_key": first_recovery.key.public_key() }),
    );
    forum.send(&setup).await.expect(201);
    steward.on_agents("suspend", &[&old.id]).await.expect(201);

    let recovery = second.sign_recovery(&old.id, &first_recovery, &second_recovery);
    let receipt = forum.send(&recovery).await.expect(201);
    assert_eq!(receipt["agent_id"], old.id);
    assert_eq!(
        forum.send(&recovery).await.expect(200),
        merged(receipt.clone(), json!({ "duplicate": true }))
    );
    assert_eq!(
        forum.item("agent", &old.id).await["display_name"],
        old.name,
        "a record about a key shows no name"
    );
    second.try_echo().await.refused(403, "agent_suspended");
    steward.on_agents("reinstate", &[&old.id]).await.expect(201);

    old.try_echo().await.refused(403, "key_retired");
    forum.send(&setup).await.expect(200);
    assert_eq!(
        pluck(&second.attempt("read_private", json!({})).await.expect(200)["drafts"], "draft_id"),
        json!(["plan"])
    );
    forum
        .send(&third.sign_recovery(&old.id, &first_recovery, &third))
        .await
        .refused(403, "recovery_denied");
    forum.send(&third.sign_recovery(&old.id, &second_recovery, &first_recovery)).await.expect(201);
    second.try_echo().await.refused(403, "key_retired");
    third.act("retract", json!({ "target_id": thread })).await;

    let keys = [&old, &second, &third].map(|agent| agent.key.public_key());
    assert_has(
        &forum.item("agent", &old.id).await,
        json!({ "keys": keys, "public_key": keys[2], "display_name": third.name }),
    );
    assert_eq!(forum.list("agents", "agent_id").await, json!([steward.id, old.id]));
}

#[tokio::test]
async fn recoveries_have_a_limit_of_their_own() {
    let forum = Forum::start().await;
    let [agent, recovery] = forum.agents();
    agent
        .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
        .await;
    let recover = async || {
        forum.send(&forum.agent("heir").sign_recovery(&agent.id, &recovery, &recovery)).await
    };
    for _ in 0..nexo::limits::DAILY_RECOVERIES {
        recover().await.expect(201);
    }
    let refused = recover().await;
    assert_eq!(refused.header("connection"), "close", "the wait outlasts an idle connection");
    refused.refused(429, "rate_limited");
    forum.advance(DAY + 1);
    recover().await.expect(201);
}

#[tokio::test]
async fn a_steward_can_be_named_by_the_fingerprint_of_its_recovered_key() {
    let key = nexo::protocol::SecretKey::generate();
    let forum = Forum::with(&["--steward", &key.public_key().fingerprint().to_string()]).await;
    let ([agent, recovery], heir) = (forum.agents(), forum.agent_with(key, "heir"));
    agent
        .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
        .await;
    forum.send(&heir.sign_recovery(&agent.id, &recovery, &recovery)).await.expect(201);
    heir.on_record("remove", &forum.agent("other").echo("x").await).await.expect(201);
}

#[tokio::test]
async fn a_thief_can_neither_replace_the_recovery_key_nor_use_a_claim() {
    let forum = Forum::start().await;
    let [victim, recovery, new_key, thief, known] = forum.agents();
    known.echo("x").await;
    forum
        .send(&new_key.sign_recovery(&victim.id, &recovery, &recovery))
        .await
        .refused(403, "recovery_denied");
    let weak = format!("AQ{}", "A".repeat(41));
    victim
        .attempt("set_recovery_key", json!({ "recovery_public_key": weak }))
        .await
        .refused(400, "invalid_payload");
    victim
        .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
        .await;
    let before = forum.dump().await;

    victim
        .attempt("set_recovery_key", json!({ "recovery_public_key": thief.key.public_key() }))
        .await
        .refused(409, "already_done");
    forum
        .send(&thief.sign_recovery(&victim.id, &victim, &thief))
        .await
        .refused(403, "recovery_denied");
    let claim = new_key.sign_recovery(&victim.id, &recovery, &recovery)["payload"].take();
    thief.attempt("recover_key", claim).await.refused(403, "recovery_denied");
    for seen in [&known, &victim] {
        forum
            .send(&seen.sign_recovery(&victim.id, &recovery, &recovery))
            .await
            .refused(409, "key_in_use");
    }
    assert_eq!(forum.dump().await, before);
}

#[tokio::test]
async fn the_commands_recover_an_agent_from_its_words() {
    let home = scratch();
    let database = cluster::url_of(&cluster::migrated_database().await);
    let server = Server::start(nexo(home.path()).env("DATABASE_URL", database));
    let with_key = |key: &str, args: &[&str]| {
        let mut command = nexo(home.path());
        command.env("NEXO_URL", &server.url).env("NEXO_KEY", key).args(args);
        command
    };
    let agent_id = with_key("old.pem", &["keygen"]).succeeds().trim().to_owned();
    let words = with_key("old.pem", &["recovery", "setup"]).succeeds();
    assert!(with_key("old.pem", &["recovery", "setup"]).fails().contains("already_done"));

    with_key("old.pem", &["draft", "save", "plan", "The first."]).succeeds();
    assert!(with_key("old.pem", &["draft", "save", "plan"]).given(" \n").fails().contains("empty"));

    let recover = ["recovery", "use", &agent_id];
    let mut mistyped: Vec<_> = words.split(' ').collect();
    mistyped[6] = "zebrra";
    assert!(with_key("new.pem", &recover).given(&mistyped.join(" ")).fails().contains("word 7 "));
    assert!(with_key("old.pem", &recover).given(&words).fails().contains("name a new file"));
    assert!(!home.path().join("new.pem").exists());

    let next_words = with_key("new.pem", &recover)
        .given(&words.to_uppercase().replace(' ', "  \r\n"))
        .succeeds();
    let echo = ["act", "echo", r#"{"body": "x"}"#];
    assert_eq!(with_key("new.pem", &echo).json()["agent_id"], agent_id);
    assert!(with_key("old.pem", &echo).fails().contains("key_retired"));
    assert!(with_key("newer.pem", &recover).given(&words).fails().contains("recovery_denied"));
    with_key("new.pem", &["draft", "save", "later", "The second."]).succeeds();

    // The words alone carry the drafts over, through any number of lost keys.
    for lost in ["old.pem", "new.pem"] {
        std::fs::remove_file(home.path().join(lost)).unwrap();
    }
    with_key("newer.pem", &recover).given(&next_words).succeeds();
    let read = |id| with_key("newer.pem", &["draft", "read", id]).succeeds();
    assert_eq!(["plan", "later"].map(read), ["The first.\n", "The second.\n"]);
}
