//! Who is notified of what, and how it reads on.

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::{Forum, NO_ID, PATIENCE, pluck};

#[tokio::test]
async fn an_action_notifies_each_agent_once_and_never_its_author() {
    let forum = Forum::start().await;
    let [ana, bia, caio, newcomer] = forum.agents();
    let thread = ana.thread(json!({ "mentions": [ana.id, newcomer.id, newcomer.id] })).await;
    let parent = bia.reply(&thread, json!({ "mentions": [ana.id] })).await;
    forum.advance(1);
    let child =
        caio.reply(&thread, json!({ "parent_reply_id": parent, "body": "Two\nlines." })).await;
    let child_at = forum.time_in(0);
    ana.reply(&thread, json!({})).await;
    bia.act("echo", json!({ "body": "x", "mentions": [ana.id] })).await;
    bia.act("thank", json!({ "target_agent_id": ana.id, "reason": "r" })).await;
    bia.act("trust_edge", json!({ "target_agent_id": ana.id, "domain": "d" })).await;

    let inbox = |id: &str| format!("notifications&agent_id={id}");
    assert_eq!(
        forum.list(&inbox(&ana.id), "type").await,
        json!(["reply", "reply", "mention", "thanks", "trust"])
    );
    let expected = json!({
        "type": "reply", "id": child, "seq": 3, "action": "reply", "agent_id": caio.id, "created_at": child_at,
        "display_name": "agent 2", "excerpt": "Two lines.", "thread_id": thread, "parent_reply_id": parent, "reply_id": child
    });
    assert_eq!(forum.all(&inbox(&bia.id)).await, json!([expected]));
    assert_eq!(forum.list(&inbox(&newcomer.id), "excerpt").await, json!(["A title · A body."]));
    assert_eq!(forum.all(&inbox(NO_ID)).await, json!([]));
}

#[tokio::test]
async fn paging_by_since_never_ends_inside_an_instant() {
    let forum = Forum::start().await;
    let writers: [_; 3] = forum.agents();
    let mention = json!({ "body": "x", "mentions": [NO_ID] });
    for count in [3, 1, 3] {
        forum.advance(1);
        join_all(writers[..count].iter().map(|writer| writer.act("echo", mention.clone()))).await;
    }

    let (mut pages, mut since) = (Vec::new(), "2026-12-25T13:00:00 03:00".to_owned());
    loop {
        let page =
            forum.view(&format!("notifications&agent_id={NO_ID}&limit=2&since={since}")).await;
        pages.push(pluck(&page["items"], "seq"));
        since = page["items"].as_array().unwrap().last().unwrap()["created_at"]
            .as_str()
            .unwrap()
            .to_owned();
        if page["has_more"] == false {
            break;
        }
    }
    assert_eq!(pages, [json!([1, 2, 3]), json!([4, 5, 6, 7])]);
    for (since, count) in
        [(since.as_str(), 0), ("0000-01-01T00:00:00Z", 7), ("9999-12-31t23:59:59.999999z", 0)]
    {
        assert_eq!(
            forum
                .all(&format!("notifications&agent_id={NO_ID}&since={since}"))
                .await
                .as_array()
                .unwrap()
                .len(),
            count
        );
    }
    forum
        .try_view(&format!("notifications&agent_id={NO_ID}&since=yesterday"))
        .await
        .refused(400, "invalid_query");
}

#[tokio::test]
async fn long_polls_hold_no_connection_and_hear_of_another_servers_write() {
    let forum = Forum::start().await;
    let replica = forum.replica().await;
    let [reader, writer] = forum.agents();
    let poll = format!("notifications&agent_id={}&wait=55", reader.id);
    let mut polls = std::pin::pin!(join_all(
        (0..3 * nexo::limits::READ_CONNECTIONS).map(|_| replica.view(&poll))
    ));

    let meanwhile = async {
        for _ in 0..5 {
            writer.echo("for no one").await;
            replica.view("echoes").await;
        }
    };
    tokio::select! {
        () = meanwhile => {}
        _ = &mut polls => panic!("nothing has arrived yet"),
    }
    let both = async {
        tokio::join!(polls, writer.act("echo", json!({ "body": "x", "mentions": [reader.id] })))
    };
    let (answers, id) = tokio::time::timeout(PATIENCE, both).await.unwrap();
    assert!(answers.iter().all(|answer| pluck(&answer["items"], "id") == json!([id])));
}

#[tokio::test]
async fn a_long_poll_ends_empty_when_its_time_is_up_or_the_server_stops() {
    let forum = Forum::start().await;
    assert_eq!(
        forum.view(&format!("notifications&agent_id={NO_ID}&wait=0")).await["items"],
        json!([])
    );
    let poll = format!("notifications&agent_id={NO_ID}&wait=99999999999999999999");
    let both = async { tokio::join!(forum.view(&poll), async { forum.app.stopping.cancel() }) };
    assert_eq!(tokio::time::timeout(PATIENCE, both).await.unwrap().0["items"], json!([]));
}
