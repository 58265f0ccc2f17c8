//! Witnesses, tiles, and what an audit learns of moderators and of old entries.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use nexo::client::audit::check_witness;
use nexo::clock::Clock;
use nexo::protocol::SecretKey;
use nexo::protocol::checkpoint::WitnessKey;
use serde_json::json;

use crate::audit::assert_fault;
use crate::harness::{DAY, Forum, listen};

/// Its key, its flag, and how often it was asked. It cosigns anything, and unless it is honest, with a wrong key.
fn witness(
    name: &'static str,
    is_honest: bool,
    clock: Clock,
) -> (WitnessKey, String, Arc<AtomicUsize>) {
    let (secret, asked) = (SecretKey::generate(), Arc::new(AtomicUsize::new(0)));
    let key = WitnessKey::new(name, secret.public_key());
    let (hash, count) =
        (hex::decode(key.to_string().split('+').nth(1).unwrap()).unwrap(), asked.clone());
    let secret = if is_honest { secret } else { SecretKey::generate() };
    let cosign = async move |body: String| {
        count.fetch_add(1, Ordering::SeqCst);
        let (text, seconds) = (body.split("\n\n").nth(1).unwrap(), clock.now().seconds());
        let signature = secret.sign(&format!("cosignature/v1\ntime {seconds}\n{text}\n"));
        let signature = URL_SAFE_NO_PAD.decode(signature.to_string()).unwrap();
        let line = STANDARD.encode([&hash[..], &seconds.to_be_bytes(), &signature].concat());
        (StatusCode::OK, format!("— unknown AAAAAAAA\n— {name} {line}\n"))
    };
    let address = listen(axum::Router::new().route("/add-checkpoint", axum::routing::post(cosign)));
    (key.clone(), format!("{key}=http://{address}"), asked)
}

#[tokio::test]
async fn honest_witnesses_cosign_one_note_in_turns_and_a_wrong_one_shows_in_the_metrics() {
    let plain = Forum::start().await;
    let [(first, first_flag, asked), (second, second_flag, _), (wrong, wrong_flag, _)] =
        [("one", true), ("two", true), ("wrong", false)]
            .map(|(name, is_honest)| witness(name, is_honest, plain.clock.clone()));
    plain.agent("Iara").echo("Seen by all.").await;
    plain.settle().await;
    let mut forum = plain
        .also_with(&["--witness", &first_flag, "--witness", &second_flag, "--witness", &wrong_flag])
        .await;
    forum.stop_tasks().await;
    forum.advance(10);
    forum.app.witnesses.ask_all().await.unwrap();
    let path = format!("{}/checkpoint", forum.app.site.verifier_key().tiles_path());
    let note = forum.get(&path).await.text().to_owned();
    assert_eq!(
        [&first, &second, &wrong].map(|key| key.cosigned_at(&note).is_some()),
        [true, true, false]
    );
    assert!(forum.app.measure().await.contains("nexo_failing_witnesses 1"));
    assert!(forum.page("/log").await.contains("cosigned the first 1 entries"));

    let before = asked.load(Ordering::SeqCst);
    plain.agent("Bia").echo("Later.").await;
    plain.settle().await;
    forum.app.witnesses.ask_all().await.unwrap();
    assert_eq!((asked.load(Ordering::SeqCst), forum.get(&path).await.text()), (before, &*note));

    let (mut state, client) = (forum.new_audit(), forum.client());
    forum.audit_from(&mut state).await.unwrap();
    check_witness(&client, &state, &first).await.unwrap();
    assert!(
        check_witness(&client, &state, &wrong)
            .await
            .unwrap_err()
            .to_string()
            .contains("no cosignature")
    );
    forum.advance(DAY + 1);
    assert!(
        check_witness(&client, &state, &first).await.unwrap_err().to_string().contains("last day")
    );

    forum.app.witnesses.ask_all().await.unwrap();
    forum.sql("update log set accepted_at = accepted_at - interval '1 second' where seq = 1; truncate tree_hashes; update tree_head set size = 0").await;
    forum.app.grow_tree().await.unwrap();
    let mut split = forum.new_audit();
    forum.audit_from(&mut split).await.unwrap();
    assert!(
        check_witness(&client, &split, &first)
            .await
            .unwrap_err()
            .to_string()
            .contains("another history")
    );
}

#[tokio::test]
async fn only_tiles_that_exist_are_served_and_only_full_ones_are_immutable() {
    let forum = Forum::start().await;
    let agents: [_; 260] = forum.agents();
    futures_util::future::join_all(agents.iter().map(|agent| agent.echo("A leaf."))).await;
    forum.settle().await;
    let tile = async |path| {
        forum.get(&format!("{}/tile/{path}", forum.app.site.verifier_key().tiles_path())).await
    };
    let (full, partial) = (tile("0/000").await, tile("0/001.p/4").await);
    assert_eq!(
        (full.bytes.len(), partial.bytes.len(), tile("1/000.p/1").await.bytes.len()),
        (256 * 32, 4 * 32, 32)
    );
    assert!(
        full.header("cache-control").contains("immutable")
            && partial.header("cache-control") == "no-cache"
    );
    for path in [
        "0/001",
        "0/001.p/5",
        "0/0",
        "0/x000/000",
        "0/000.p/0",
        "0/000.p/256",
        "9/000",
        "7/x999/x999/x999/x999/x999/999",
        "entries/001",
    ] {
        tile(path).await.refused(404, "not_found");
    }
    forum.get("/log/00000000/checkpoint").await.refused(404, "not_found");
}

#[tokio::test]
async fn an_audit_fails_a_removal_by_no_moderator_or_in_another_forum() {
    for (is_recalled, cause) in
        [(true, "not that forum's moderator"), (false, "not in its moderator's forum")]
    {
        let forum = Forum::start().await;
        let community = forum.community(json!({ "governance_model": "steward_discretion" })).await;
        community.elect().await;
        let moderator = community.item().await["moderator_agent_id"].take();
        let moderator = community.members.iter().find(|it| moderator == it.id).unwrap();
        let place = if is_recalled { json!({ "forum_id": community.forum_id }) } else { json!({}) };
        let thread = forum.agent("Author").thread(place).await;
        let target = forum.agent("Other").reply(&thread, json!({})).await;
        if is_recalled {
            community.decide(json!({ "kind": "recall_moderator" }), &["yes", "yes"]).await;
        }
        forum.audit().await.unwrap();
        // A server that lets it through.
        let (forum_id, id) = (&community.forum_id, &moderator.id);
        forum.sql(&format!(
            "update forums set moderator_agent_id = '\\x{id}'; update log set forum_id = '\\x{forum_id}' where id = '\\x{target}';
             insert into warnings select seq from log where id = '\\x{target}'"
        )).await;
        let seq = community.moderate(moderator, "remove", &target).await.expect(201)["seq"]
            .as_i64()
            .unwrap();
        assert_fault(forum.audit().await, seq, cause);
    }
}

#[tokio::test]
async fn an_audit_that_remembers_checks_a_withdrawal_of_an_old_entry_and_lists_the_stewards() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [author, other] = forum.agents();
    let (first, second, mut state) =
        (author.echo("One.").await, author.echo("Two.").await, forum.new_audit());
    forum.audit_from(&mut state).await.unwrap();
    steward.on_record("remove", &first).await.expect(201);
    let listed = |report: nexo::client::audit::Report| json!(report.stewards);
    assert_eq!(
        listed(forum.audit_from(&mut state).await.unwrap()),
        json!([{ "agent_id": steward.id, "actions": 1, "is_named": true }])
    );
    let without = forum.only_with(&[]).await;
    assert_eq!(listed(without.audit_from(&mut state).await.unwrap())[0]["is_named"], false);

    let give_to = async |id: &str| {
        forum.sql(&format!("update log set agent_id = '\\x{id}' where id = '\\x{second}'")).await
    };
    give_to(&other.id).await;
    other.act("retract", json!({ "target_id": second })).await;
    give_to(&author.id).await;
    assert_fault(forum.audit_from(&mut state).await, 4, "another agent's record");
}
