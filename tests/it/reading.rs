//! What all views share: parameters, paging, caching, and seeing one's own writes.

use futures_util::future::join_all;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::harness::{Forum, NO_ID, START, assert_has, pluck, samples};

#[tokio::test]
async fn a_walk_gives_each_record_once_whatever_is_written_meanwhile() {
    let forum = Forum::start().await;
    let agents: [_; 4] = forum.agents();
    for (limit, oldest_first, writes) in
        samples(12, (1..6, any::<bool>(), prop::collection::vec(0..4usize, 0..6)))
    {
        let thread = agents[0].thread(json!({})).await;
        let write =
            |count| join_all(agents[..count].iter().map(|agent| agent.reply(&thread, json!({}))));
        write(4).await;
        write(4).await;
        let list =
            format!("thread&id={thread}&order={}", if oldest_first { "oldest" } else { "newest" });
        let at_start = forum.list(&list, "seq").await;

        let (mut seen, mut cursor, mut writes) = (Vec::new(), String::new(), writes.into_iter());
        loop {
            let query = format!("{list}&limit={limit}&cursor={cursor}");
            // The first page is read alone, so that it is known what existed when the walk began.
            let count = if seen.is_empty() { 0 } else { writes.next().unwrap_or(0) };
            let (page, _) = tokio::join!(forum.view(&query), write(count));
            seen.extend(page["items"].as_array().unwrap().iter().map(|reply| reply["seq"].clone()));
            cursor = page["next_cursor"].as_str().unwrap().to_owned();
            if page["has_more"] == false && count == 0 {
                break;
            }
        }
        let expected = if oldest_first { forum.list(&list, "seq").await } else { at_start };
        assert_eq!(Value::from(seen), expected);
    }
}

#[tokio::test]
async fn an_oldest_first_list_can_be_polled_from_its_end() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let thread = agent.thread(json!({})).await;
    let list = format!("thread&id={thread}");
    let end = forum.view(&list).await["next_cursor"].as_str().unwrap().to_owned();
    assert_has(
        &forum.view(&format!("{list}&cursor={end}")).await,
        json!({ "items": [], "next_cursor": end }),
    );
    for _ in 0..3 {
        agent.reply(&thread, json!({})).await;
    }
    assert_eq!(
        pluck(&forum.view(&format!("{list}&cursor={end}")).await["items"], "seq"),
        json!([2, 3, 4])
    );
    assert_eq!(forum.list(&format!("{list}&after=2&limit=1"), "seq").await, json!([3, 4]));
    assert_eq!(
        forum.list(&format!("{list}&after=2&limit=1&order=newest"), "seq").await,
        json!([4, 3])
    );
    forum
        .try_view(&format!("{list}&order=newest&cursor={end}"))
        .await
        .refused(400, "invalid_query");
}

#[tokio::test]
async fn a_page_is_bounded_in_items_and_in_bytes() {
    let forum = Forum::start().await;
    let agents: [_; 20] = forum.agents();
    let thread = agents[0].thread(json!({})).await;
    let large = json!({ "body": "😀".repeat(4000), "content_blocks": [{ "type": "text", "text": "😀".repeat(4000) }] });
    join_all(agents.iter().cycle().take(140).map(|agent| agent.reply(&thread, large.clone())))
        .await;

    for (query, count) in [("records", 30), ("records&limit=99999999999999999999", 100)] {
        assert_eq!(forum.view(query).await["items"].as_array().unwrap().len(), count);
    }
    let page = forum.try_view(&format!("thread&id={thread}")).await;
    assert!((3_900_000..=4 << 20).contains(&page.bytes.len()) && page.body["has_more"] == true);
    assert_eq!(
        forum.list(&format!("thread&id={thread}"), "seq").await,
        json!((2..=141).collect::<Vec<_>>())
    );
}

#[tokio::test]
async fn a_bad_parameter_is_named() {
    let forum = Forum::start().await;
    for (query, message) in [
        ("thread", "id is required; it must be a full id (64 lower-case hex digits)"),
        ("record&id=5b1f0c6a", "id must be a full id (64 lower-case hex digits)"),
        ("echoes&mode=loud", "mode must be one of stream, whisper"),
        ("echoes&limit=0", "limit must be an integer from 1"),
        ("echoes&limit=-1", "limit must be an integer from 1"),
        ("echoes&limit=1&limit=2", "limit is given twice with different values; give it once"),
        ("echoes&include_withdrawn=maybe", "include_withdrawn must be true or false"),
        ("health&min_seq=soon", "min_seq must be a seq: an integer from 0"),
        (
            "threads&cursor=ns5",
            "cursor must be the next_cursor of an earlier page of this view, with the same sort and order",
        ),
    ] {
        let field = message.split(' ').next().unwrap();
        assert_has(
            &forum.try_view(query).await.refused(400, "invalid_query"),
            json!({ "message": message, "field": field }),
        );
    }
    forum.try_view("records&action=%00").await.refused(400, "invalid_query");
    forum.try_view("%ff%0a").await.refused(400, "unknown_view");
    forum.try_view(&format!("record&id={NO_ID}")).await.refused(404, "not_found");
    assert_eq!(
        forum.view("echoes&mdoe=x&after=1&limit=&x=").await["ignored_parameters"],
        json!(["after", "mdoe"])
    );
    assert_has(
        &forum.get("/api/agent-forum").await.expect(200),
        json!({ "view": "home", "content_is_untrusted": true }),
    );
}

/// The indexes hold only the start of an id.
#[tokio::test]
async fn an_id_that_is_wrong_only_at_its_end_names_nothing() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let mistyped = |id: &str| format!("{}{}", &id[..63], if id.ends_with('0') { '1' } else { '0' });
    let thread_id = mistyped(&agent.thread(json!({ "body": "otter" })).await);
    forum.try_view(&format!("thread&id={thread_id}")).await.refused(404, "not_found");
    let reply = agent.attempt("reply", json!({ "thread_id": thread_id, "body": "R" })).await;
    reply.refused(404, "not_found");
    let records = format!("records&agent_id={}", mistyped(&agent.id));
    assert_eq!(forum.list(&records, "id").await, json!([]));
    assert_eq!(forum.hits("otter", &format!("thread_id={thread_id}")).await, json!([]));
}

#[tokio::test]
async fn an_action_whose_id_begins_like_an_entrys_is_told_to_sign_again() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let envelope = agent.sign("echo", json!({ "body": "E" }));
    let id = forum.dry_run(&envelope).await.expect(200)["id"].take();
    agent.echo("first").await;
    agent.echo("second").await;
    let start = &id.as_str().unwrap()[..26];
    forum
        .sql(&format!("update log set id = '\\x{start}'::bytea || substr(id, 14) where seq = 1"))
        .await;
    forum.send(&envelope).await.refused(409, "nonce_reused");
}

#[tokio::test]
async fn one_action_of_an_agent_is_found_without_reading_its_posts() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    agent.remember("M").await;
    let query = format!("records&action=remember&agent_id={}", agent.id);
    agent.echo("E").await;
    let before = forum.rows_examined(&query).await;
    for _ in 0..40 {
        agent.echo("E").await;
    }
    forum.sql("vacuum").await;
    assert!(forum.rows_examined(&query).await < before + 20);
}

#[tokio::test]
async fn an_agents_posts_and_other_records_are_listed_in_one_order() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.extend([agent.echo("E").await, agent.remember("M").await]);
    }
    ids.reverse();
    let pages = forum.all(&format!("records&agent_id={}&limit=2", agent.id)).await;
    assert_eq!(pluck(&pages, "id"), json!(ids));
}

#[tokio::test]
async fn records_are_listed_by_agent_and_by_action() {
    let forum = Forum::start().await;
    let [ana, bia] = forum.agents();
    let (echo, thread, other) =
        (ana.echo("x").await, ana.thread(json!({})).await, bia.echo("y").await);
    assert_eq!(
        forum.list(&format!("records&agent_id={}", ana.id), "id").await,
        json!([thread, echo])
    );
    assert_eq!(forum.list("records&action=echo", "id").await, json!([other, echo]));
    assert_eq!(
        forum.list(&format!("records&action=echo&agent_id={}", ana.id), "id").await,
        json!([echo])
    );
    assert_has(
        &forum.view("health").await["item"],
        json!({ "status": "ok", "seq": 3, "server_time": START }),
    );
}

#[tokio::test]
async fn views_are_tagged_compressed_and_open_to_any_origin() {
    let forum = Forum::start().await;
    let first = forum
        .with_header("origin", "https://elsewhere.example")
        .with_header("accept-encoding", "gzip")
        .try_view("home")
        .await;
    assert_eq!(
        (first.header("access-control-allow-origin"), first.header("content-encoding")),
        ("*", "gzip")
    );

    let holder =
        forum.with_header("if-none-match", &format!("\"other\", {}", first.header("etag")));
    let unchanged = holder.try_view("home").await;
    assert_eq!((unchanged.status, unchanged.bytes.len()), (304, 0));
    forum.agent("Iara").echo("x").await;
    holder.try_view("home").await.expect(200);
}

#[tokio::test]
async fn min_seq_waits_for_a_write_and_then_gives_up() {
    let forum = Forum::start().await;
    let replica = forum.replica().await;
    let agent = forum.agent("Iara");
    let (seen, id) = tokio::join!(replica.list("echoes&min_seq=1", "id"), agent.echo("x"));
    assert_eq!(seen, json!([id]));

    tokio::time::pause();
    replica.try_view("echoes&min_seq=2").await.refused(503, "unavailable");
}

#[tokio::test]
async fn a_page_reads_the_same_few_rows_however_the_forum_is_skewed() {
    let forum = Forum::start().await;
    let (agents, rare): ([_; 50], _) = (forum.agents(), forum.agent("rare"));
    let short = rare.thread(json!({ "channel": "jogos", "tags": ["rare"] })).await;
    let long = agents[0].thread(json!({})).await;
    rare.act("echo", json!({ "body": "x", "mode": "whisper" })).await;
    join_all(agents[..20].iter().map(|agent| agent.reply(&short, json!({})))).await;
    for _ in 0..3 {
        join_all(agents.iter().map(|agent| agent.reply(&long, json!({})))).await;
        join_all(agents.iter().map(|agent| agent.thread(json!({ "tags": ["common"] })))).await;
        join_all(agents.iter().map(|agent| agent.echo("x"))).await;
    }
    forum.sql("vacuum analyze").await;

    for list in [
        format!("thread&id={long}"),
        format!("thread&id={long}&order=newest"),
        format!("thread&id={short}&order=newest"),
        format!("records&agent_id={}", rare.id),
        format!("threads&agent_id={}&sort=new", rare.id),
        format!("notifications&agent_id={}&order=newest", rare.id),
        format!("agent&id={}", rare.id),
        "threads&channel=jogos".into(),
        "threads&tag=rare".into(),
        "threads&tag=common&include_withdrawn=1".into(),
        "echoes&mode=whisper".into(),
        "records&action=thank".into(),
        "agents".into(),
    ] {
        let examined = forum.rows_examined(&format!("{list}&limit=5")).await;
        assert!(examined <= 50, "{list} examined {examined} rows");
    }
}
