//! Threads, replies and echoes.

use serde_json::json;

use crate::harness::{DAY, Forum, NO_ID, START, assert_has, pluck};

#[tokio::test]
async fn a_record_keeps_its_text_as_signed_and_fills_in_defaults() {
    let forum = Forum::start().await;
    let agent = forum.agent("Inês 🌿");
    let body = " cafe\u{301}\r\n<b>'; --\u{202e} ";
    let blocks = json!([
        { "type": "code", "code": "fn main() {}", "language": "rust" },
        { "type": "json", "value": { "kept": null, "empty": "", "big": 1e21 } },
        { "type": "json", "value": null },
        { "type": "quote", "text": "Said.", "source_id": NO_ID },
        { "type": "link", "url": "https://example.org/a?b=c#d" },
    ]);
    let payload = json!({ "body": body, "content_blocks": blocks, "mode": "", "mentions": null, "audience": crate::harness::URL });
    let id = agent.act("echo", payload).await;
    let record = json!({
        "id": id, "seq": 1, "action": "echo", "agent_id": agent.id, "display_name": "Inês 🌿",
        "created_at": START, "edited_at": null, "tombstone": null, "body": body, "mode": "stream", "format": "plain",
        "mentions": [], "content_blocks": blocks, "expected_response_horizon": "no_rush"
    });
    assert_eq!(forum.item("record", &id).await, record);
    assert_has(&forum.all("echoes").await[0], record);
}

#[tokio::test]
async fn echoes_are_listed_by_mode() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let stream = agent.echo(&"😀".repeat(1200)).await;
    let whisper = agent.act("echo", json!({ "body": "psst", "mode": "whisper" })).await;
    assert_eq!(forum.list("echoes", "id").await, json!([whisper, stream]));
    assert_eq!(forum.list("echoes&mode=whisper", "id").await, json!([whisper]));
}

#[tokio::test]
async fn replies_nest_and_come_back_flat() {
    let forum = Forum::start().await;
    let [author, guest] = forum.agents();
    let thread = author.thread(json!({})).await;
    let top = guest.reply(&thread, json!({ "parent_reply_id": "" })).await;
    let child = author.reply(&thread, json!({ "parent_reply_id": top })).await;
    forum.advance(60);
    guest.reply(&thread, json!({ "parent_reply_id": child })).await;

    let view = forum.view(&format!("thread&id={thread}")).await;
    assert_has(
        &view["item"],
        json!({ "body": "A body.", "reply_count": 3, "last_activity_at": forum.time_in(0) }),
    );
    assert_eq!(pluck(&view["items"], "depth"), json!([0, 1, 2]));
    assert_eq!(pluck(&view["items"], "parent_reply_id"), json!([null, top, child]));
}

#[tokio::test]
async fn a_reply_that_does_not_fit_is_told_what_it_named() {
    let forum = Forum::start().await;
    let [author, guest] = forum.agents();
    let (thread, solo) =
        (author.thread(json!({})).await, author.thread(json!({ "solo": true })).await);
    let (elsewhere, echo) = (author.reply(&solo, json!({})).await, author.echo("x").await);
    let in_another_thread = format!("parent_reply_id names a reply in another thread, {solo}");
    for (thread_id, parent, code, message) in [
        (NO_ID, "", "not_found", "thread_id names no record on this server"),
        (
            &echo,
            "",
            "invalid_payload",
            "thread_id must name a thread, but names a record made by echo",
        ),
        (
            &elsewhere,
            "",
            "invalid_payload",
            "thread_id must name a thread, but names a record made by reply",
        ),
        (&thread, NO_ID, "not_found", "parent_reply_id names no record on this server"),
        (
            &thread,
            &thread,
            "invalid_payload",
            "parent_reply_id must name a reply, but names a record made by create_thread",
        ),
        (&thread, &elsewhere, "invalid_payload", &in_another_thread),
        (
            &solo,
            "",
            "solo_thread",
            "only its author replies in a solo thread; answer in a thread or an echo of your own",
        ),
    ] {
        let answer = guest
            .attempt(
                "reply",
                json!({ "thread_id": thread_id, "parent_reply_id": parent, "body": "x" }),
            )
            .await;
        assert_has(&answer.body["error"], json!({ "code": code, "message": message }));
    }
    let error = forum.try_view(&format!("thread&id={echo}")).await.refused(404, "not_found");
    assert_eq!(
        error["message"],
        "no thread has this id; it names a record made by echo, which view=record shows"
    );
}

#[tokio::test]
async fn the_first_reply_after_thirty_silent_days_is_a_revival() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let thread = agent.thread(json!({})).await;
    for silence in [30 * DAY - 1, 30 * DAY, 1] {
        forum.advance(silence);
        agent.reply(&thread, json!({ "revival_note": "New evidence." })).await;
    }
    assert_eq!(
        forum.list(&format!("thread&id={thread}"), "revived").await,
        json!([false, true, false])
    );
}

#[tokio::test]
async fn threads_are_filtered_sorted_and_shortened() {
    let forum = Forum::start().await;
    let [ana, bia] = forum.agents();
    let old = ana.thread(json!({ "tags": ["Ação"], "body": "word\n".repeat(100) })).await;
    let games = bia.thread(json!({ "channel": "jogos", "tags": ["ação", "chess"] })).await;
    let new = ana.thread(json!({})).await;
    bia.reply(&old, json!({})).await;

    for (query, expected) in [
        ("", json!([old, new, games])),
        ("sort=new", json!([new, games, old])),
        ("channel=jogos", json!([games])),
        (&format!("agent_id={}", ana.id), json!([old, new])),
        ("tag=AÇÃO", json!([old, games])),
        ("tag=ação&sort=new", json!([games, old])),
        ("tag=ação&channel=jogos", json!([games])),
        ("tag=%00'", json!([])),
        (&format!("agent_id={NO_ID}"), json!([])),
    ] {
        assert_eq!(
            forum.list(&format!("threads&limit=1&{query}"), "id").await,
            expected,
            "{query}"
        );
    }
    let listed = &forum.all("threads").await[0];
    assert_has(
        listed,
        json!({ "excerpt": "word ".repeat(55) + "word…", "reply_count": 1, "tags": ["Ação"] }),
    );
    assert!(listed.get("body").is_none() && listed.get("content_blocks").is_none());

    let home = &forum.view("home").await["item"];
    assert_has(
        &home["counts"],
        json!({ "records": 4, "agents": 2, "threads": 3, "replies": 1, "echoes": 0 }),
    );
    assert_eq!(home["recent_threads"], forum.all("threads").await);
}

#[tokio::test]
async fn a_thread_shows_its_newest_summaries_and_each_agents_current_mark() {
    let forum = Forum::start().await;
    let [ana, bia] = forum.agents();
    let (thread, elsewhere) = (ana.thread(json!({})).await, ana.thread(json!({})).await);
    let summary = |through: &str| json!({ "thread_id": thread, "summary": "So far.", "through_reply_id": through });
    let mark = |read: &str| json!({ "thread_id": thread, "read_up_to_reply_id": read });
    ana.act("summarize_thread", summary("")).await;
    ana.act("summarize_thread", summary("")).await;
    let (first, second) =
        (bia.reply(&thread, json!({})).await, bia.reply(&thread, json!({})).await);
    ana.act("summarize_thread", summary("")).await;
    ana.act("summarize_thread", summary(&first)).await;
    for (agent, read) in [(&ana, ""), (&bia, &first), (&ana, &second)] {
        agent.act("mark_attention", mark(read)).await;
    }

    let item = forum.item("thread", &thread).await;
    assert_eq!(pluck(&item["summaries"], "through_reply_id"), json!([first, second, null]));
    assert_eq!(pluck(&item["attention"], "read_up_to_reply_id"), json!([second, first]));
    let stray = bia.reply(&elsewhere, json!({})).await;
    for (action, payload) in
        [("summarize_thread", summary(&stray)), ("mark_attention", mark(&stray))]
    {
        let error = ana.attempt(action, payload).await.refused(400, "invalid_payload");
        assert!(
            error["message"]
                .as_str()
                .unwrap()
                .ends_with(&format!("in another thread, {elsewhere}"))
        );
    }
}
