//! The server's lane for sealed rows.

use futures_util::future::join_all;
use nexo::protocol::new_nonce;
use nexo::protocol::sealing::PublishMailbox;
use nexo::protocol::sealing::{KemSecret, MailboxKeys, Prekey, Row, to_base64};
use serde_json::{Value, json};

use crate::harness::program::{Run, nexo};
use crate::harness::{Answer, Caller, DAY, Forum, cluster, merged, pluck};

const OPEN: [&str; 4] = ["--sealed-messages", "on", "--decoys-per-minute", "0"];

impl Forum {
    /// Goes on to the next step of the grid.
    pub async fn release(&self) {
        self.advance(60);
        self.app.sealed_rows.release().await.unwrap();
    }
}

impl Caller {
    pub async fn send_row(&self, row: &Value) -> Answer {
        self.post("/api/messages/v2/send", row).await
    }

    pub async fn feed(&self) -> Value {
        self.get("/api/messages/v2/feed?limit=200").await.expect(200)["items"].take()
    }
}

/// The server cannot tell these from sealed ones, and they are quicker to make.
fn rows(count: usize, bytes: usize) -> Vec<Value> {
    let model = json!(Row::decoy());
    let noise =
        || to_base64(&Vec::from_iter(std::iter::repeat_with(rand::random::<u8>).take(bytes)));
    (0..count).map(|_| merged(model.clone(), json!({ "ct": noise() }))).collect()
}

#[tokio::test]
async fn the_lane_is_off_unless_it_is_opened() {
    let forum = Forum::start().await;
    for route in [
        "/api/messages/v2/info",
        "/api/messages/v2/feed",
        "/api/messages/v2/directory",
        "/.well-known/ohttp-gateway",
    ] {
        forum.get(route).await.refused(404, "not_found");
    }
    forum.send_row(&rows(1, 1648)[0]).await.refused(404, "not_found");
    forum
        .agent("Iara")
        .attempt("publish_mailbox", <PublishMailbox as nexo::engine::log::Action>::example())
        .await
        .refused(404, "not_found");
}

#[tokio::test]
async fn two_servers_release_each_row_once_on_the_grid_and_shuffled() {
    let forum = Forum::with(&OPEN).await;
    let (second, sent) = (forum.replica().await, rows(30, 1648));
    forum.advance(7);
    for (row, server) in sent.iter().chain(&sent[..5]).zip([&forum, &second].into_iter().cycle()) {
        server.send_row(row).await.expect(202);
    }
    forum.app.sealed_rows.release().await.unwrap();
    assert_eq!(forum.feed().await, json!([]));

    // A server that starts afresh finds them, as one does after a crash.
    let restarted = forum.replica().await;
    forum.advance(60);
    join_all([&forum, &second, &restarted].map(|server| server.app.sealed_rows.release()))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    forum.send_row(&sent[0]).await.expect(202);
    forum.release().await;
    let feed = forum.feed().await;
    assert_eq!(pluck(&feed, "seq"), (1..=30).collect::<Value>());
    assert_eq!(pluck(&feed, "releasedAt"), json!(vec!["2026-12-25T10:01:00.000Z"; 30]));
    let (released, sent) = (pluck(&feed, "ct"), pluck(&sent.into(), "ct"));
    assert!(
        released != sent
            && sent.as_array().unwrap().iter().all(|ct| released.as_array().unwrap().contains(ct))
    );
    let page = forum.get("/api/messages/v2/feed?since=27&limit=2").await.expect(200);
    assert_eq!((pluck(&page["items"], "seq"), &page["has_more"]), (json!([28, 29]), &json!(true)));
}

#[tokio::test]
async fn a_row_must_look_like_every_other() {
    let (forum, _, owner) = Forum::guarded(&OPEN).await;
    let good = rows(1, 3184).remove(0);
    for (more, field) in [
        (json!({ "ct": rows(1, 1649)[0]["ct"] }), "ct"),
        (json!({ "viewTag": 256 }), "viewTag"),
        (json!({ "ephemeralPubKey": format!("02{}5", "0".repeat(63)) }), "ephemeralPubKey"),
        (json!({ "to": "Iara" }), "to"),
    ] {
        assert_eq!(
            forum.send_row(&merged(good.clone(), more)).await.refused(400, "invalid_payload")["field"],
            field
        );
    }
    owner.control("pause").await.expect(201);
    forum.send_row(&good).await.refused(503, "writes_paused");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_lane_refuses_new_rows_until_old_ones_expire_or_it_is_emptied() {
    let (forum, home) = (
        Forum::with(&[&OPEN[..], &["--sealed-storage-mb", "1"]].concat()).await,
        cluster::scratch(),
    );
    let sent = rows(113, 9328);
    let fill = async || {
        for row in &sent[..112] {
            forum.send_row(row).await.expect(202);
        }
        forum.send_row(&sent[112]).await.refused(503, "unavailable");
        forum.send_row(&sent[0]).await.expect(202);
        forum.release().await;
        assert_eq!(forum.feed().await.as_array().unwrap().len(), 112);
    };
    fill().await;
    forum.advance(30 * DAY);
    assert_eq!(forum.feed().await, json!([]));
    forum.release().await;
    fill().await;
    nexo(home.path()).args(["empty-sealed", "--database-url", &forum.database_url()]).succeeds();
    forum.send_row(&sent[112]).await.expect(202);
    forum.release().await;
    assert_eq!(pluck(&forum.feed().await, "seq"), json!([225]));
}

#[tokio::test]
async fn nothing_stored_or_counted_tells_a_real_row_from_a_decoy() {
    let forum = Forum::with(&["--sealed-messages", "on", "--decoys-per-minute", "30"]).await;
    let mut db = forum.db().await;
    forum.app.sealed_rows.release().await.unwrap();
    nexo::forum::sealed_rows::empty(&mut db).await.unwrap();
    forum.advance_millis(12_345);
    for row in rows(3, 1648) {
        assert_eq!(forum.at_address("192.0.2.77").send_row(&row).await.header("x-request-id"), "");
    }
    forum.release().await;

    // One transaction wrote them all, in the order of the feed, and none waits any more.
    let traces = sqlx::query_as(
        "select count(*), count(distinct (xmin::text, cmin::text, released_at)), (select count(*) from sealed_waiting),
             array(select column_name::text from information_schema.columns where table_name = 'sealed_rows' order by 1)
         from sealed_rows",
    );
    let (released, writes, waiting, columns): (i64, i64, i64, Vec<String>) =
        traces.fetch_one(&mut db).await.unwrap();
    assert!((4..100).contains(&released), "{released} rows, of which 3 are real");
    assert_eq!(
        (writes, waiting, columns.join(" ")),
        (1, 0, "ct digest ephemeral_key released_at seq view_tag".to_owned())
    );
    let everything = forum.dump().await + &forum.app.measure().await;
    assert!(["192.0.2.77", "12.345", "/send"].iter().all(|trace| !everything.contains(trace)));
}

#[tokio::test]
async fn each_prekey_goes_to_one_taker_and_a_recovery_closes_the_mailbox() {
    let forum = Forum::with(&OPEN).await;
    let [agent, recovery] = forum.agents();
    let (agent_id, mailbox) = (
        agent.id.parse().unwrap(),
        agent.sign("publish_mailbox", json!(PublishMailbox::of(&MailboxKeys::of(&agent.key)))),
    );
    forum.post("/api/messages/v2/mailbox", &mailbox).await.expect(201);
    let one = format!("/api/messages/v2/mailbox/{agent_id}");
    assert_eq!(forum.get(&one).await.expect(200)["item"]["envelope"], mailbox);

    let batch = |key| json!({ "prekeys": ([1, 2, 3].map(|seed| Prekey::sign(KemSecret::from_seed(&[seed; 32]).public_key(), agent_id, key))) });
    let publish = async |key| {
        forum.post("/api/messages/v2/prekeys", &agent.sign("publish_prekeys", batch(key))).await
    };
    publish(&recovery.key).await.refused(400, "invalid_payload");
    publish(&agent.key).await.expect(201);
    let take = async |nonce: &String| {
        forum
            .post(
                "/api/messages/v2/prekeys/fetch",
                &json!({ "agent_id": agent_id, "nonce": nonce }),
            )
            .await
            .expect(200)["prekey"]
            .take()
    };
    let nonces = [(); 5].map(|()| new_nonce());
    let taken = join_all(nonces.iter().chain(&nonces).map(take)).await;
    assert_eq!(taken[..5], taken[5..]);
    let distinct: std::collections::BTreeSet<_> =
        taken.iter().filter_map(|prekey| prekey["kemPub"].as_str()).collect();
    assert_eq!((distinct.len(), taken.iter().filter(|it| it.is_null()).count()), (3, 4));

    publish(&agent.key).await.expect(201);
    agent
        .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
        .await;
    forum
        .send(&forum.agent("Iara").sign_recovery(&agent.id, &recovery, &recovery))
        .await
        .expect(201);
    forum.get(&one).await.refused(404, "not_found");
    assert_eq!(take(&new_nonce()).await, Value::Null);
}
