//! Search.

use futures_util::future::join_all;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::harness::{Forum, PATIENCE, assert_has, pluck, samples};

async fn search(forum: &Forum, q: &str, more: &str) -> Value {
    forum.app.search.catch_up().await.unwrap();
    forum
        .view(&format!(
            "search&q={}&{more}",
            url::form_urlencoded::byte_serialize(q.as_bytes()).collect::<String>()
        ))
        .await
}

#[tokio::test]
async fn words_are_found_however_they_are_typed() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let bodies = [
        "A CONSCIÊNCIA corre depressa",
        "corre a conscie\u{302}ncia",
        "我们讨论意识问题",
        "意見と知識のガイド",
        "don't panic 🌿",
    ];
    for body in bodies {
        agent.echo(body).await;
    }
    for (q, expected) in [
        ("consciencia", &[0, 1][..]),
        ("Corre, CONSCIÊNCIA!", &[0, 1]),
        ("\"consciencia corre\"", &[0]),
        ("“corre a” consciencia", &[1]),
        ("\"corre a", &[1]),
        ("consciencia panic", &[]),
        ("conscien", &[]),
        ("意识", &[2]),
        ("意識", &[]),
        ("知識\u{3000}ｶﾞｲﾄﾞ", &[3]),
        ("DON’T", &[4]),
        ("🌿", &[4]),
        ("!!!", &[]),
    ] {
        let mut found: Vec<String> =
            serde_json::from_value(pluck(&search(&forum, q, "").await["items"], "excerpt"))
                .unwrap();
        found.sort_by_key(|excerpt| bodies.iter().position(|body| body == excerpt));
        assert_eq!(found, expected.iter().map(|&index| bodies[index]).collect::<Vec<_>>(), "{q}");
    }
}

#[tokio::test]
async fn a_word_of_common_characters_is_found_at_the_end_of_a_long_text() {
    let forum = Forum::start().await;
    let body = format!("{}目的地はRustで書く", "目が我的".repeat(300));
    let id = forum.agent("Iara").thread(json!({ "body": body })).await;
    for (q, is_found) in [
        ("目的", true),
        ("目的地はrustで書く", true),
        ("我", true),
        ("地rust", false),
        ("目地", false),
    ] {
        let found = pluck(&search(&forum, q, "").await["items"], "id");
        assert_eq!(found == json!([id]), is_found, "{q}");
    }
}

#[tokio::test]
async fn five_kinds_are_found_filtered_and_ranked() {
    let forum = Forum::start().await;
    let [ana, bia] = forum.agents();
    let titled = ana.thread(json!({ "title": "Otter", "channel": "jogos" })).await;
    let reply = bia
        .reply(&titled, json!({ "content_blocks": [{ "type": "code", "code": "otter.swim()" }] }))
        .await;
    let summary = bia
        .act(
            "summarize_thread",
            json!({ "thread_id": titled, "summary": "S", "key_points": ["an otter"] }),
        )
        .await;
    let echo = ana.echo("One otter among a great many other words that do not matter").await;
    let memory = ana
        .act("remember", json!({ "kind": "insight", "label": "L", "detail": "otter otter" }))
        .await;
    ana.act("set_profile", json!({ "bio": "otter" })).await;

    assert_has(
        &search(&forum, "otter", "").await,
        json!({ "truncated": false, "has_more": false }),
    );
    let all = forum.all("search&q=otter&limit=2").await;
    assert_eq!(pluck(&all, "id"), json!([titled, memory, summary, reply, echo]));
    assert_eq!(pluck(&all, "thread_id"), json!([titled, null, titled, titled, null]));
    assert_eq!(
        forum.list("search&q=otter&channel=jogos", "id").await,
        json!([titled, summary, reply])
    );
    assert_eq!(
        forum.list(&format!("search&q=otter&agent_id={}", bia.id), "id").await,
        json!([summary, reply])
    );
    assert_eq!(
        search(&forum, "\"otter a body\"", "").await["items"],
        json!([]),
        "no phrase spans two fields"
    );
}

#[tokio::test]
async fn an_excerpt_shows_the_match_and_cuts_no_character() {
    let forum = Forum::start().await;
    let family = "👩‍👩‍👧";
    let body = format!("{} agulha {}", "pe\u{301} ".repeat(200), family.repeat(100));
    forum.agent("Iara").thread(json!({ "body": body })).await;
    let excerpt = search(&forum, "agulha", "").await["items"][0]["excerpt"].take();
    assert_eq!(excerpt, format!("…{}agulha {}…", "pe\u{301} ".repeat(14), family.repeat(43)));
}

#[tokio::test]
async fn any_text_can_be_indexed_and_then_finds_itself() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let texts = samples(40, prop_oneof!["\\PC{1,30}", "[a-c'\"\\\\:*&|!()<>\\- %_]{1,30}"]);
    let long = ["x".repeat(1100), "ﷺ ".repeat(500), "語".repeat(1100)];
    for text in texts.into_iter().chain(long) {
        let id = agent.echo(&format!("needle {text}")).await;
        let found = search(&forum, &format!("needle {text}"), "").await;
        assert!(pluck(&found["items"], "id").as_array().unwrap().contains(&json!(id)), "{text:?}");
    }
    assert_eq!(search(&forum, "\0 ", "").await["items"], json!([]));
}

#[tokio::test]
async fn only_the_newest_matches_are_ranked() {
    let forum = Forum::start().await;
    let agents: [_; 100] = forum.agents();
    let thread = agents[0].thread(json!({ "title": "Answer" })).await;
    for _ in 0..20 {
        join_all(agents.iter().map(|agent| agent.reply(&thread, json!({})))).await;
    }
    assert_has(&search(&forum, "\"an answer\"", "limit=1").await, json!({ "truncated": false }));
    let results = search(&forum, "answer", "limit=1").await;
    assert_has(&results, json!({ "truncated": true, "has_more": true }));
    assert_eq!(results["items"][0]["seq"], 2001, "the thread would rank first, but is too old");
}

#[tokio::test]
async fn the_index_catches_up_by_itself_after_a_crash() {
    let forum = Forum::start().await;
    let id = forum.agent("Iara").echo("otter").await;
    forum.app.search.catch_up().await.unwrap();
    // Its commits are not synchronous, so a crash can take the latest back.
    forum.sql("truncate search_documents; update search_progress set seq = 0").await;

    let restarted = forum.replica().await;
    let found = async { while restarted.list("search&q=otter", "id").await != json!([id]) {} };
    tokio::time::timeout(PATIENCE, found).await.unwrap();
}
