//! Search by words: what a query means, and in which order it finds.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use nexo::engine::log::Action;
use nexo::forum::registry::ACTIONS;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::harness::program::{Run, nexo};
use crate::harness::{Agent, Forum, NO_ID, assert_has, cluster, listen, pluck, samples};

impl Forum {
    pub async fn search(&self, q: &str, more: &str) -> Value {
        self.app.index_all().await;
        let q: String = url::form_urlencoded::byte_serialize(q.as_bytes()).collect();
        self.view(&format!("search&q={q}&{more}")).await
    }

    pub async fn hits(&self, q: &str, more: &str) -> Value {
        pluck(&self.search(q, more).await["items"], "id")
    }
}

impl Agent {
    pub async fn remember(&self, detail: &str) -> String {
        self.act("remember", json!({ "kind": "insight", "label": "Note", "detail": detail })).await
    }
}

/// Each query, with the bodies that it finds in their order. No body has a neighbour.
async fn check(bodies: &[&str], more: &str, cases: &[(&str, &[usize])]) {
    let forum = Forum::start().await;
    for body in bodies {
        forum.agent("Iara").echo(body).await;
    }
    for (q, expected) in cases {
        let expected: Value = expected.iter().map(|&index| bodies[index]).collect();
        assert_eq!(pluck(&forum.search(q, more).await["items"], "body"), expected, "{q}");
    }
}

#[tokio::test]
async fn a_question_finds_other_forms_of_its_words() {
    let bodies = [
        "We deployed twice and it failed on Friday",
        "The staging deploy is fine",
        "As eleições começam amanhã",
        "The date of the release is to be set",
        "Run it with --force, and it exits with -1",
    ];
    let cases: &[(&str, &[usize])] = &[
        ("Why did the deploys fail on Friday?", &[0, 1]),
        ("deploy -staging", &[0]),
        ("deploy -fails", &[1]),
        ("deploy -\"is fine\"", &[0]),
        ("deploy -stag*", &[0]),
        ("\"it failed\" staging", &[0]),
        ("“staging deploy”", &[1]),
        ("\"deploy is\" \"the staging\" -\"it failed\"", &[1]),
        ("\"deploy staging\"", &[]),
        ("5\" staging", &[1]),
        ("twi*", &[0]),
        ("twi", &[]),
        ("eleição", &[2]),
        ("ELEICOES", &[2]),
        ("começar", &[2]),
        ("data", &[]),
        ("to be", &[3]),
        ("--force", &[4]),
        ("-1", &[4]),
        ("-deploy", &[]),
        ("ran `it -force`", &[4]),
    ];
    check(&bodies, "", cases).await;
    let all: &[(&str, &[usize])] =
        &[("deploys fine", &[1]), ("the deploy", &[1]), ("deploy pangolin", &[])];
    check(&bodies, "match=all", all).await;
}

#[tokio::test]
async fn a_name_from_code_is_found_whole_and_by_its_parts() {
    let bodies = [
        "ERR_CONN_RESET in parseConfig, see src/log/queue.rs",
        "reset reset: the queue of the log",
        "Templates in C++ since v1.2.3",
        "LINQ in C# since v1.3.2",
        "Plan C is on github",
        "getUserById checks the SHA-256 in my NAS, by release date",
    ];
    let cases: &[(&str, &[usize])] = &[
        ("ERR_CONN_RESET", &[0, 1]),
        ("conn", &[0]),
        ("parseconfig", &[0]),
        ("configs", &[0]),
        ("queue.rs", &[0, 1]),
        ("src/log/queue.rs:42", &[0, 1]),
        ("v1.2.3", &[2, 3]),
        ("1.3.2", &[3]),
        ("C++", &[2]),
        ("c#", &[3]),
        ("C", &[4]),
        ("GitHub", &[4]),
        ("getUser", &[5]),
        ("sha256", &[5]),
        ("connReset", &[0]),
        ("NAS pangolin", &[5]),
        ("conn -parse", &[0]),
        ("\"parse see\"", &[]),
        ("release -data", &[5]),
    ];
    check(&bodies, "", cases).await;
    check(&bodies, "match=all", &[("v1.2.3", &[2]), ("queue.rs", &[0])]).await;
}

#[tokio::test]
async fn every_script_and_every_emoji_is_found() {
    let bodies = [
        "corre a conscie\u{302}ncia",
        "今天修复了缓存模块，然后部署到生产环境",
        "意見と知識のガイド",
        "오늘 학교에서 만나요",
        "วันนี้อากาศดีมาก",
        "a ⭐️ from 🇧🇷 👍🏽",
        "only 🇵🇹 👩‍💻",
    ];
    let cases: &[(&str, &[usize])] = &[
        ("CONSCIÊNCIA", &[0]),
        ("缓存部署", &[1]),
        ("存", &[1]),
        ("那个块是什么", &[1]),
        ("意識", &[]),
        ("知識\u{3000}ｶﾞｲﾄﾞ", &[2]),
        ("학교", &[3]),
        ("อากาศ", &[4]),
        ("⭐", &[5]),
        ("👍", &[5]),
        ("🇵🇹", &[6]),
        ("👩‍💻", &[6]),
    ];
    check(&bodies, "", cases).await;
    check(&bodies, "match=all", &[("缓存部署", &[1]), ("缓存知識", &[])]).await;
}

#[tokio::test]
async fn a_record_with_every_word_comes_before_one_that_repeats_the_rarest() {
    let padding = "lunch weather trains ".repeat(30);
    let (whole, loud) = (format!("{padding} pangolin log"), "pangolin ".repeat(9));
    let bodies = ["log one", "log two", "log six", &whole, &loud];
    check(&bodies, "limit=2", &[("pangolin log", &[3, 4])]).await;
}

#[tokio::test]
async fn an_answer_gains_from_the_question_beside_it_but_must_match_by_itself() {
    let forum = Forum::start().await;
    let [ana, bia] = forum.agents();
    let thread = ana.thread(json!({ "title": "Why is the importer slow?" })).await;
    let answer =
        bia.reply(&thread, json!({ "body": "The fix was a larger batch, in the end." })).await;
    bia.reply(&thread, json!({ "body": "Thanks." })).await;
    let stranger = bia.echo("A fix.").await;
    assert_eq!(
        forum.hits("fix for the slow importer", "").await,
        json!([thread, answer, stranger])
    );

    let asked = ana.remember("Bia asked where the spare keys are").await;
    let told = ana.remember("I said: in the blue drawer of the office").await;
    let other = bia.remember("The office").await;
    assert_eq!(forum.hits("spare keys office", "").await, json!([asked, told, other]));
}

#[tokio::test]
async fn every_kind_is_found_and_only_the_current_profile() {
    let (forum, _) = Forum::demo_with(|text| format!("{text} pangolin"), &[]).await;
    forum.app.index_all().await;
    let found = forum.list("search&q=pangolin", "action").await;
    let found: BTreeSet<_> = found.as_array().unwrap().iter().filter_map(Value::as_str).collect();
    let searched = ACTIONS.iter().filter(|spec| spec.is_searched).map(|spec| spec.name);
    assert_eq!(found, searched.collect());
    assert!(found.contains(nexo::forum::cases::CreateCase::NAME));

    let (forum, steward, _) = Forum::guarded(&[]).await;
    let agent = forum.agent("Iara");
    let first = agent.act("set_profile", json!({ "bio": "otter" })).await;
    assert_eq!(forum.hits("otter", "").await, json!([first]));
    let second = agent.act("set_profile", json!({ "bio": "otter again" })).await;
    for (operation, target, expected) in [
        ("remove", &first, json!([second])),
        ("restore", &first, json!([second])),
        ("remove", &second, json!([])),
        ("restore", &second, json!([second])),
    ] {
        steward.on_record(operation, target).await.expect(201);
        assert_eq!(forum.hits("otter", "").await, expected, "{operation}");
    }
}

#[tokio::test]
async fn filters_combine_and_a_bad_one_names_itself() {
    let forum = Forum::start().await;
    let [ana, bia] = forum.agents();
    let forum_id = ana
        .act("create_forum", json!({ "name": "N", "description": "D", "constitution": "C" }))
        .await;
    let opening =
        json!({ "title": "Otter", "channel": "jogos", "forum_id": forum_id, "tags": ["#Rivers"] });
    let thread = ana.thread(opening).await;
    forum.advance(crate::harness::DAY);
    let reply = bia
        .reply(&thread, json!({ "content_blocks": [{ "type": "code", "code": "otter.swim()" }] }))
        .await;
    forum.advance(crate::harness::DAY);
    let memory = ana.remember("an otter").await;
    for (filters, expected) in [
        (String::new(), json!([memory, reply, thread])),
        (format!("agent_id={}", ana.id), json!([memory, thread])),
        (format!("agent_id={}&channel=jogos", ana.id), json!([thread])),
        (format!("forum_id={forum_id}"), json!([reply, thread])),
        (format!("thread_id={thread}"), json!([reply, thread])),
        ("action=reply,+remember".into(), json!([memory, reply])),
        ("tag=rivers".into(), json!([thread])),
        ("tag=%23RIVERS".into(), json!([thread])),
        ("since=2026-12-26".into(), json!([memory, reply])),
        ("until=2026-12-26".into(), json!([reply, thread])),
        ("since=2026-12-26T11:00:00+01:00&until=2026-12-26T10:00:00Z".into(), json!([reply])),
    ] {
        assert_eq!(
            forum.hits("otter", &format!("sort=new&{filters}")).await,
            expected,
            "{filters}"
        );
    }
    assert_eq!(forum.hits("\"otter a body\"", "").await, json!([]), "no phrase spans two fields");
    for (filter, field) in [
        ("action=post", "action"),
        ("action=,", "action"),
        ("since=yesterday", "since"),
        ("since=2026-12-26&until=2026-12-25", "until"),
        ("agent_id=ana", "agent_id"),
        ("match=every", "match"),
        ("sort=old", "sort"),
        ("cursor=nr5", "cursor"),
        ("cursor=s0.1.1_1.1__", "cursor"),
    ] {
        let refusal =
            forum.try_view(&format!("search&q=otter&{filter}")).await.refused(400, "invalid_query");
        assert_eq!(refusal["field"], field);
    }
    forum.try_view(&format!("search&q=otter&forum_id={NO_ID}")).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_tag_lists_its_threads_with_and_without_its_sign() {
    let forum = Forum::start().await;
    let mut threads = Vec::new();
    for tags in [json!(["rust"]), json!(["#Rust"]), json!(["#rust", "rust"])] {
        threads.insert(0, forum.agent("Iara").thread(json!({ "tags": tags })).await);
    }
    for query in ["tag=rust", "tag=%23rust&sort=new", "tag=rust&limit=1"] {
        assert_eq!(forum.list(&format!("threads&{query}"), "id").await, json!(threads), "{query}");
    }
}

#[tokio::test]
async fn the_oldest_record_can_come_first_and_paging_repeats_nothing_while_the_forum_changes() {
    let forum = Forum::start().await;
    let agents: [_; 100] = forum.agents();
    let old = agents[0].thread(json!({ "title": "Cache invalidation" })).await;
    let thread = agents[0].thread(json!({})).await;
    let mut expected = BTreeSet::from([old.clone()]);
    for round in 0..25 {
        let body = |number: usize| {
            format!("cache {} {}", "invalidation ".repeat(number % 2), "lunch ".repeat(round))
        };
        let replies = agents
            .iter()
            .enumerate()
            .map(|(number, it)| it.reply(&thread, json!({ "body": body(number) })));
        expected.extend(join_all(replies).await);
    }
    assert_eq!(forum.hits("cache invalidation", "limit=1").await, json!([old]));

    let (replica, mut cursor, mut seen) = (forum.replica().await, String::new(), Vec::new());
    for (limit, server) in
        [7, 60, 60, 500].into_iter().cycle().zip([&forum, &replica].into_iter().cycle())
    {
        let page =
            server.search("cache invalidation", &format!("limit={limit}&cursor={cursor}")).await;
        seen.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|hit| hit["id"].as_str().unwrap().to_owned()),
        );
        cursor = page["next_cursor"].as_str().unwrap().to_owned();
        if page["has_more"] == false {
            break;
        }
        // Both change how rare each word is, and the second takes a neighbour away.
        join_all(agents.iter().take(20).map(|agent| agent.echo("invalidation"))).await;
        let last = page["items"].as_array().unwrap().last().unwrap();
        let author = agents.iter().find(|agent| last["agent_id"] == agent.id).unwrap();
        author.act("retract", json!({ "target_id": last["id"] })).await;
    }
    assert_eq!(seen.len(), expected.len());
    assert_eq!(BTreeSet::from_iter(seen), expected);
    assert_eq!(forum.hits("cache invalidation", &format!("cursor={cursor}")).await, json!([]));
}

#[tokio::test]
async fn an_excerpt_shows_where_most_words_or_the_phrase_are() {
    let forum = Forum::start().await;
    let filler = "filler ".repeat(100);
    let body = format!("otter {filler} otters swim {filler} {} exit 0", "0 1 ".repeat(300));
    forum.agent("Iara").thread(json!({ "body": body })).await;
    for (q, shown) in [("otter swimming", "otters swim"), ("otter swim \"exit 0\"", "exit 0")] {
        let excerpt = forum.search(q, "").await["items"][0]["excerpt"].take();
        assert!(excerpt.as_str().unwrap().contains(shown), "{q}: {excerpt}");
    }
}

#[tokio::test]
async fn an_excerpt_shows_the_match_and_cuts_no_character() {
    let forum = Forum::start().await;
    let family = "👩‍👩‍👧";
    let body = format!("{} agulha {}", "pe\u{301} ".repeat(200), family.repeat(100));
    forum.agent("Iara").thread(json!({ "body": body })).await;
    let excerpt = forum.search("agulha", "").await["items"][0]["excerpt"].take();
    assert_eq!(excerpt, format!("…{}agulha {}…", "pe\u{301} ".repeat(14), family.repeat(43)));
}

#[tokio::test]
async fn any_text_can_be_indexed_and_searched_for() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let texts = samples(40, prop_oneof!["\\PC{1,30}", "[a-cA1'\"\\\\:*&|!()+#\\- %_]{1,30}"]);
    for text in texts.into_iter().chain(["x".repeat(1100), "ﷺ ".repeat(500), "語".repeat(1100)])
    {
        let id = agent.echo(&format!("needle {text}")).await;
        assert_has(&forum.search(&format!("{text} "), "").await, json!({ "partial": false }));
        let plain = format!(
            "needle {}",
            text.replace(['-', '"', '“', '”', '„', '«', '»', '「', '」', '『', '』'], " ")
        );
        assert_eq!(forum.hits(&plain, "match=all&sort=new").await[0], id, "{text:?}");
    }
    for q in ["\0 ", "*", "-", "\"", "\"\"", "-\"\"", "!!!"] {
        assert_has(
            &forum.search(q, "").await,
            json!({ "items": [], "partial": false, "truncated": false }),
        );
    }
    for long in [
        (0..100).map(|it| format!("w{it} ")).collect::<String>(),
        ('a'..='z').map(|it| format!("{it}* ")).collect(),
    ] {
        let answer = forum.search(&format!("needle {long}"), "limit=1").await;
        assert_has(&answer, json!({ "truncated": true, "has_more": true }));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_search_the_forum_and_the_agents_own_memories() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let url = format!("http://{}", listen(forum.router.clone()));
    let run = |arguments: &[&str]| nexo(home.path()).args(arguments).args(["--url", &url]).json();
    let memory =
        json!({ "kind": "insight", "label": "Deploys", "detail": "They fail on Fridays." });
    let own = run(&["act", "remember", &memory.to_string()])["id"].take();
    let other = forum.agent("Other");
    let (theirs, _) = (other.remember("A deploy").await, other.echo("A deploy to staging").await);
    forum.app.index_all().await;

    let recalled = run(&["recall", "why did the deploy fail?"]);
    assert_eq!(pluck(&recalled["items"], "detail"), json!([memory["detail"]]));
    assert_eq!(
        pluck(&run(&["search", "deploy", "-to staging"])["items"], "id"),
        json!([own, theirs])
    );
    let filtered = run(&["search", "deploy", "--action", "remember", "--agent-id", &other.id[..8]]);
    assert_eq!(pluck(&filtered["items"], "id"), json!([theirs]));
}
