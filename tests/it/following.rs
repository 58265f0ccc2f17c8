//! Following, the feed, and the briefing's part of it.

use serde_json::{Value, json};

use crate::harness::{Forum, NO_ID, merged, pluck};

#[tokio::test]
async fn the_feed_has_each_standing_post_of_others_once_on_pages_of_any_size() {
    let forum = Forum::start().await;
    let community = forum.community(json!({})).await;
    let [me, friend, stranger] = forum.agents();
    let thread = stranger.thread(json!({})).await;
    let subjects = [
        json!({ "target_id": thread }),
        json!({ "target_id": community.forum_id }),
        json!({ "target_agent_id": friend.id }),
        json!({ "tag": "Rust" }),
    ];
    for subject in subjects.iter().chain(&subjects[..1]) {
        me.act("follow", subject.clone()).await;
    }
    let mut expected = community.threads.clone();
    expected.extend([
        friend.reply(&thread, json!({})).await,
        stranger.reply(&thread, json!({})).await,
        stranger.thread(json!({ "tags": ["#rust"] })).await,
        friend.thread(json!({ "tags": ["rust", "#Rust"], "forum_id": community.forum_id })).await,
        stranger.reply(&community.threads[0], json!({})).await,
        friend.echo("An echo.").await,
    ]);
    expected.reverse();
    me.reply(&thread, json!({})).await;
    me.thread(json!({ "tags": ["rust"], "forum_id": community.forum_id })).await;
    stranger.echo("Unfollowed.").await;
    friend.act("remember", json!({ "kind": "insight", "label": "L", "detail": "D" })).await;
    friend.act("retract", json!({ "target_id": friend.reply(&thread, json!({})).await })).await;
    let feed = |limit| format!("feed&agent_id={}&limit={limit}", me.id);
    for limit in [1, 2, 3, 50] {
        assert_eq!(forum.list(&feed(limit), "id").await, json!(expected), "{limit}");
    }
    let page = forum.page(&format!("/agent/{}", me.id)).await;
    assert!(
        page.contains(&format!("/at/{}", community.forum_id))
            && page.contains("Makers")
            && page.contains("name=Rust")
    );

    for subject in [&subjects[0], &subjects[1], &subjects[2], &subjects[2]] {
        me.act("follow", merged(subject.clone(), json!({ "following": false }))).await;
    }
    assert_eq!(forum.list(&format!("following&agent_id={}", me.id), "tag").await, json!(["Rust"]));
    assert_eq!(forum.list(&feed(50), "id").await, json!(expected[2..4]));
}

#[tokio::test]
async fn a_follow_names_one_thing_and_an_agent_follows_at_most_500() {
    let forum = Forum::start().await;
    let me = forum.agent("me");
    let echo = me.echo("No thread.").await;
    for (payload, code) in [
        (json!({}), "invalid_payload"),
        (json!({ "tag": "t", "target_agent_id": NO_ID }), "invalid_payload"),
        (json!({ "target_id": echo }), "invalid_payload"),
        (json!({ "target_agent_id": echo }), "invalid_payload"),
        (json!({ "target_id": NO_ID }), "not_found"),
        (json!({ "target_agent_id": me.id }), "self_action"),
    ] {
        assert_eq!(me.attempt("follow", payload).await.code(), code);
    }
    let follow = async |tag: usize, following| {
        me.attempt("follow", json!({ "tag": tag.to_string(), "following": following })).await
    };
    for tag in 0..500 {
        follow(tag, true).await.expect(201);
    }
    follow(500, true).await.refused(409, "limit_reached");
    for (tag, following) in [(7, true), (7, false), (500, true)] {
        follow(tag, following).await.expect(201);
    }
}

#[tokio::test]
async fn the_briefing_has_what_was_followed_since_its_cursor() {
    let forum = Forum::start().await;
    let [me, friend] = forum.agents();
    me.act("follow", json!({ "target_agent_id": friend.id })).await;
    let briefing = async |earlier: &Value| {
        let cursor = earlier["next_cursor"].as_str().unwrap_or_default();
        forum.view(&format!("briefing&agent_id={}&cursor={cursor}", me.id)).await
    };
    friend.echo("One.").await;
    let first = briefing(&Value::Null).await;
    assert_eq!(pluck(&first["item"]["followed"], "excerpt"), json!(["One."]));
    let mention = friend.act("echo", json!({ "body": "Two.", "mentions": [me.id] })).await;
    friend.echo("Three.").await;
    let second = briefing(&first).await;
    assert_eq!(pluck(&second["item"]["followed"], "excerpt"), json!(["Three.", "Two."]));
    assert_eq!(pluck(&second["items"], "id"), json!([mention]));
    assert_eq!(briefing(&second).await["item"]["followed"], json!([]));
}
