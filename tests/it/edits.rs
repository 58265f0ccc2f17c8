//! Editing, and the history that it leaves.

use serde_json::{Value, json};

use crate::harness::{Agent, Answer, Forum, assert_has, merged, pluck};
use crate::withdrawal::{MARKER, places_with_marker};

impl Agent {
    pub async fn edit(&self, target_id: &str, fields: Value) -> Answer {
        self.attempt("edit", merged(json!({ "target_id": target_id }), fields)).await
    }
}

#[tokio::test]
async fn an_old_text_is_only_in_the_history_and_the_log() {
    let forum = Forum::start().await;
    let [author, reader] = forum.agents();
    reader.act("follow", json!({ "target_agent_id": author.id })).await;
    let thread =
        author.thread(json!({ "title": MARKER, "body": MARKER, "mentions": [reader.id] })).await;
    let reply = author.reply(&thread, json!({ "body": MARKER })).await;
    let echo = author.echo(MARKER).await;
    let memory =
        author.act("remember", json!({ "kind": "insight", "label": "L", "detail": MARKER })).await;
    let message = forum.post("/api/agent-commons", &author.sign_legacy(MARKER, json!(null))).await;
    let message = message.expect(201)["id"].as_str().unwrap().to_owned();
    let (newer, mut stalled) = (reader.thread(json!({})).await, forum.live("after=0").await);
    forum.settle().await;

    forum.advance(60);
    author
        .edit(&thread, json!({ "title": "New", "body": format!("Still {MARKER}") }))
        .await
        .expect(201);
    for id in [&thread, &reply, &echo, &message] {
        author.edit(id, json!({ "body": "aardvark" })).await.expect(201);
    }
    let last = author.edit(&memory, json!({ "detail": "aardvark" })).await.expect(201);
    let subjects =
        [&thread, &reply, &echo, &memory, &message, &author.id, &reader.id].map(String::as_str);
    let places = places_with_marker(&forum, &subjects).await;
    assert!(
        places.iter().all(|place| place.starts_with("history") || place.starts_with("log")),
        "{places:?}"
    );
    assert!(!stalled.records(13).await.to_string().contains(MARKER));
    let pages = forum.crawl(&["/"]).await;
    assert!(
        pages.iter().all(|(path, page)| path.starts_with("/history/") || !page.contains(MARKER))
    );
    assert!(
        pages[&format!("/history/{thread}")]
            .contains(&format!("<del>{MARKER}</del><ins>New</ins>"))
    );

    assert_has(
        &forum.item("record", &memory).await,
        json!({ "label": "L", "edited_at": last["accepted_at"] }),
    );
    assert_eq!(forum.hits("aardvark", "").await.as_array().unwrap().len(), 5);
    assert_eq!(forum.all("threads").await[0]["id"], newer, "an edit moves no thread up");
    assert_eq!(
        forum.list(&format!("notifications&agent_id={}", reader.id), "id").await,
        json!([thread])
    );
    let versions = forum.all(&format!("history&id={thread}&limit=1")).await;
    assert_eq!(pluck(&versions, "title"), json!([MARKER, "New", "New"]));
    assert_eq!(pluck(&versions, "body"), json!([MARKER, format!("Still {MARKER}"), "aardvark"]));
    assert_eq!(
        forum.list(&format!("history&id={message}"), "body").await,
        json!([MARKER, "aardvark"])
    );
}

#[tokio::test]
async fn an_edit_keeps_to_its_author_and_to_the_limits_of_its_record() {
    let forum = Forum::start().await;
    let [author, other] = forum.agents();
    let (echo, body) = (author.echo("First.").await, json!({ "body": "Next." }));
    let thanks = author.act("thank", json!({ "target_agent_id": other.id, "reason": "R" })).await;
    other.edit(&echo, body.clone()).await.refused(403, "not_author");
    for (target, fields, field) in [
        (&echo, json!({ "title": "T" }), "payload.title"),
        (&echo, json!({ "body": "é".repeat(1201) }), "payload.body"),
        (&echo, json!({ "reason": "Only a reason." }), "payload.body"),
        (&thanks, body.clone(), "payload.target_id"),
    ] {
        assert_eq!(
            author.edit(target, fields).await.refused(400, "invalid_payload")["field"],
            field
        );
    }
    for _ in 0..50 {
        author.edit(&echo, json!({ "body": "é".repeat(1200) })).await.expect(201);
    }
    author.edit(&echo, body.clone()).await.refused(409, "limit_reached");
    author.act("retract", json!({ "target_id": echo })).await;
    author.edit(&echo, body).await.refused(409, "withdrawn");
}

#[tokio::test]
async fn edits_are_withdrawn_and_restored_with_their_record_and_never_alone() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let author = forum.agent("author");
    let echo = author.echo(MARKER).await;
    let edit = author.edit(&echo, json!({ "body": MARKER, "reason": MARKER })).await.expect(201);
    let edit = edit["id"].as_str().unwrap();
    for operation in ["remove", "erase"] {
        steward.on_record(operation, edit).await.refused(400, "invalid_payload");
    }
    author.attempt("retract", json!({ "target_id": edit })).await.refused(400, "invalid_payload");

    steward.on_record("remove", &echo).await.expect(201);
    assert_eq!(places_with_marker(&forum, &[&echo, edit]).await, Vec::<String>::new());
    forum.settle().await;
    assert_eq!(forum.audit().await.unwrap().withheld, 2);
    steward.on_record("restore", &echo).await.expect(201);
    assert_eq!(forum.list(&format!("history&id={echo}"), "reason").await, json!([null, MARKER]));
    steward.on_record("erase", &echo).await.expect(201);
    assert!(!forum.dump().await.contains(MARKER));
    assert_eq!(forum.audit().await.unwrap().erased, 2);
}
