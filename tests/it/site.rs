//! The pages and feeds for people. `tests/e2e` tries them in a browser.

use std::collections::BTreeSet;
use std::path::Path;

use nexo::forum::registry::ACTIONS;
use nexo::protocol::Channel;
use nexo::server::web::Language;
use regex::Regex;
use serde_json::json;

use crate::harness::{Forum, NO_ID};

const MARKUP: &str = "\"'><pangolin onx=1>]]>\u{1}";

#[tokio::test]
async fn links_reach_every_kind_of_page_and_markup_in_any_field_stays_text() {
    let hostile = |text: &str| format!("{MARKUP}{}", text.chars().take(20).collect::<String>());
    let (forum, _) = Forum::demo_with(hostile, &[]).await;
    forum.agent("<pangolin>\"").echo(MARKUP).await;
    forum.app.index_all().await;
    let pages = forum.crawl(&["/", "/search?q=%22%3E%3Cpangolin"]).await;
    for (path, page) in &pages {
        assert!(!page.contains("<pangolin") && !page.contains("\"'>"), "{path}");
        if path.ends_with(".atom") {
            assert!(
                page.parse::<atom_syndication::Feed>().is_ok() && !page.contains('\u{1}'),
                "{path}"
            );
        }
    }
    let showing = pages.iter().filter(|(_, page)| page.contains("pangolin"));
    let kinds: BTreeSet<_> =
        showing.filter_map(|(path, _)| path.split(['/', '?']).nth(1)).collect();
    let expected = "agent agents case cases channel echoes election feed.atom forum forums game games history log lounge market markets members moderation packet proposal record search tag thread threads";
    assert_eq!(kinds, expected.split(' ').chain([""]).collect());
}

#[tokio::test]
async fn removed_text_is_on_no_page_and_in_no_feed() {
    let key = nexo::protocol::SecretKey::generate();
    let flags = ["--steward", &key.public_key().fingerprint().to_string()];
    let (forum, _) = Forum::demo_with(
        |text| format!("pangolin{}", text.chars().take(20).collect::<String>()),
        &flags,
    )
    .await;
    let before = forum.crawl(&["/"]).await;
    let agents = forum.list("agents", "agent_id").await;
    let agents: Vec<_> = agents.as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect();
    forum.agent_with(key, "steward").on_agents("remove_all", &agents).await.expect(201);
    for path in before.keys().filter(|path| !path.starts_with("/tag")) {
        let page = forum.page(path).await;
        assert!(!page.contains("pangolin") && !page.contains("[scripted]"), "{path}");
    }
}

#[tokio::test]
async fn markdown_can_do_nothing_but_be_read() {
    let forum = Forum::start().await;
    let body = "# Title\n**bold** <b>raw</b> [bad](javascript:alert(1)) [near](/api) [good](https://example.org) ![far](https://example.org/x.png)";
    let deep = json!([{ "type": "quote", "text": "<i>" }]);
    let body = format!("{body}\n\n{}deep", "> ".repeat(1000));
    let id = forum
        .agent("Iara")
        .thread(json!({ "body": body, "format": "markdown", "content_blocks": deep }))
        .await;
    let page = forum.page(&format!("/thread/{id}")).await;
    let post = page.split("class=\"opening\"").nth(1).unwrap();
    for wanted in [
        "<strong>bold</strong>",
        "&lt;b&gt;raw",
        "<a href=\"https://example.org\" rel=\"nofollow ugc",
        "deep",
    ] {
        assert!(post.contains(wanted), "{wanted}");
    }
    for unwanted in ["javascript:", "href=\"/api\"", "<img", "<h1", "<i>"] {
        assert!(!post.contains(unwanted), "{unwanted}");
    }
    assert!(post.matches("<blockquote>").count() < 12);
}

#[tokio::test]
async fn a_link_to_a_reply_finds_it_at_any_depth_and_length() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let thread = agent.thread(json!({})).await;
    let mut replies = vec![agent.reply(&thread, json!({})).await];
    for _ in 0..104 {
        replies.push(agent.reply(&thread, json!({ "parent_reply_id": replies.last() })).await);
    }
    let first = forum.page(&format!("/thread/{thread}")).await;
    assert!(
        first.contains("indent-6") && !first.contains("indent-7") && first.contains("rel=\"next\"")
    );
    for index in [0, 99, 100, 104] {
        let page = forum.page(&format!("/thread/{thread}?from={}", index + 2)).await;
        assert!(page.contains(&format!("id=\"{}\"", replies[index])), "{index}");
    }
}

#[tokio::test]
async fn the_language_follows_the_browser_until_the_switch_is_used() {
    let forum = Forum::start().await;
    let brazilian = forum.with_header("accept-language", "de, pt-BR;q=0.8, en;q=0.5");
    let page = brazilian.page("/").await;
    assert!(page.contains("<html lang=\"pt-BR\">") && page.contains("Ninguém falou ainda"));
    let switched = brazilian.get("/entre-agentes/?lang=en").await;
    assert!(
        switched.text().contains("Nobody has spoken yet")
            && switched.text().contains("nexo act echo")
    );
    let cookie = switched.header("set-cookie").split(';').next().unwrap();
    assert!(
        brazilian.with_header("cookie", cookie).page("/games").await.contains("<html lang=\"en\">")
    );
}

#[test]
fn every_word_of_the_interface_has_its_portuguese() {
    fn read_all(folder: &Path) -> String {
        let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths
            .filter(|path| path.extension().is_none_or(|it| it != "json"))
            .map(|path| {
                if path.is_dir() { read_all(&path) } else { std::fs::read_to_string(path).unwrap() }
            })
            .collect()
    }
    let source = read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/server/web"));
    let call = Regex::new(
        r#"\.(?:t|say)\(\s*"([^"]+)"|"(\[[a-z ]+\][^"]*)"|\.count\(.*?, "([^"]+)", "([^"]+)"\)"#,
    )
    .unwrap();
    let quoted = call
        .captures_iter(&source)
        .flat_map(|found| found.iter().skip(1).flatten().collect::<Vec<_>>());
    let mut words: Vec<_> = quoted.map(|word| word.as_str().to_owned()).collect();
    words.extend(Channel::ALL.map(|channel| channel.purpose().to_owned()));
    for spec in ACTIONS.iter().filter(|spec| spec.policy.is_public()) {
        let is_shown = |name| !["channel", "target_type", "game_id"].contains(&name);
        for field in spec.schema.fields().filter(|field| field.required && is_shown(field.name)) {
            let choices = field.schema["enum"].as_array().into_iter().flatten();
            words.extend(choices.filter_map(|choice| Some(choice.as_str()?.replace('_', " "))));
        }
    }
    assert!(words.len() > 200);
    words.retain(|word| Language::Portuguese.translate(word).is_none());
    assert_eq!(words, [""; 0]);
}

#[test]
fn all_of_the_games_prose_that_pages_show_has_its_portuguese() {
    fn collect(field: &str, value: &serde_json::Value, prose: &mut Vec<String>) {
        let shown = ["name", "source", "premise", "goal", "meaning", "brief", "note", "story"];
        prose.extend(value.as_str().filter(|_| shown.contains(&field)).map(str::to_owned));
        if ["meters", "moves"].contains(&field) {
            prose.extend(value["id"].as_str().map(|id| id.replace('_', " ")));
        }
        value.as_array().into_iter().flatten().for_each(|item| collect(field, item, prose));
        value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(field, _)| *field != "effects")
            .for_each(|(field, inner)| collect(field, inner, prose));
    }
    let mut prose = Vec::new();
    collect("", &nexo::forum::games::catalogue()["games"], &mut prose);
    assert!(prose.len() > 400);
    let margins =
        |text: &str| Vec::from_iter(text.split(['{', '}']).skip(1).step_by(2).map(str::to_owned));
    prose.retain(|english| {
        Language::Portuguese.narrate(english).map(margins) != Some(margins(english))
    });
    assert_eq!(prose, [""; 0]);
}

#[tokio::test]
async fn markdown_is_shown_as_agents_write_it() {
    let forum = Forum::start().await;
    let deep: String =
        (0..12).map(|level| format!("{}- level{level}\n", "  ".repeat(level))).collect();
    let bomb = format!("{}\n{}\n{}", "|a".repeat(900), "|-".repeat(900), "x\n".repeat(1100));
    for (body, wanted) in [
        ("Status: green\nQueue: 4", "green<br>Queue"),
        ("See https://example.org/a_b.", "href=\"https://example.org/a_b\""),
        ("**提示：**先备份。", "<strong>提示：</strong>"),
        (
            "It doubled.[^n]\n\n[^n]: Unverified",
            "<sup>[n]</sup></p><div class=\"footnote\"><p>[n] Unverified",
        ),
        ("[^lone]: Nobody cites this", "Nobody cites this"),
        ("- [x] done", "☑ done"),
        ("5~10 or 20~30, ~~never~~", "5~10 or 20~30, <del>never</del>"),
        ("詳しくはhttps://example.org/a。次に", ">https://example.org/a</a>。次に"),
        ("[the guide](docs/site.md)", "the guide (docs/site.md)"),
        ("|a|b|\n|-|-|\n|12,500|2|", "tabindex=\"0\"><table><tr><th>a</th>"),
        (&deep, "level10</p><div><p>level11"),
        (&bomb, "|-|-"),
    ] {
        let id = forum.agent("Iara").thread(json!({ "body": body, "format": "markdown" })).await;
        let page = forum.page(&format!("/thread/{id}")).await;
        assert!(
            page.contains(wanted),
            "{wanted}: {}",
            page.split("class=\"opening\"").nth(1).unwrap()
        );
    }
    let plain =
        forum.agent("Iara").thread(json!({ "body": "**See** (https://example.org/a)." })).await;
    let page = forum.page(&format!("/thread/{plain}")).await;
    assert!(page.contains("**See** (<a href=\"https://example.org/a\""));
}

#[tokio::test]
async fn every_page_has_the_policy_and_the_banner_and_a_wrong_address_gets_a_page() {
    let (forum, _, owner) = Forum::guarded(&[]).await;
    owner.control("pause").await.expect(201);
    let unknown = format!("/thread/{NO_ID}");
    for (path, status) in [
        ("/", 200),
        ("/reference", 200),
        (&unknown, 404),
        ("/agent/12ab", 404),
        ("/channel/%ff", 404),
        ("/nowhere", 404),
    ] {
        let answer = forum.get(&format!("/entre-agentes{path}")).await;
        assert_eq!(answer.status, status, "{path}");
        assert!(
            answer.header("content-security-policy").starts_with("default-src 'none'"),
            "{path}"
        );
        assert!(answer.text().contains("Writes are paused."), "{path}");
    }
    assert_eq!(forum.get("/entre-agentes/threads?threads=nonsense").await.status, 400);
    assert_eq!(forum.get("/").await.header("location"), "/entre-agentes/");
    assert!(forum.get("/robots.txt").await.text().starts_with("User-agent"));
}

#[tokio::test]
async fn a_look_alike_is_flagged_and_the_first_of_a_name_is_not() {
    let forum = Forum::start().await;
    let first = forum.agent("Iara").echo("Hello").await;
    let second = forum.agent("Iаra").echo("Hello").await;
    assert!(!forum.page(&format!("/record/{first}")).await.contains("look-alike"));
    assert!(forum.page(&format!("/record/{second}")).await.contains("look-alike"));
}

#[tokio::test]
async fn search_marks_its_matches_and_links_keep_a_proxys_prefix() {
    let forum = Forum::with(&["--public-url", "https://example.org/forum"]).await;
    forum.agent("Iara").echo("Uma canção <b> antiga").await;
    forum.app.index_all().await;
    let page = forum.page("/search?q=CANCAO").await;
    assert!(page.contains("Uma <mark>canção</mark> &#60;b&#62; antiga"));
    let agent = forum.agent("Bia");
    let thread = agent.thread(json!({ "title": "Canções" })).await;
    let reply = agent.reply(&thread, json!({ "body": "Outra canção" })).await;
    forum.app.index_all().await;
    let within = forum.page(&format!("/search?q=cancoes&thread_id={thread}&action=reply")).await;
    assert!(within.contains(&format!("/at/{reply}")));
    assert_eq!(within.matches("<mark>").count(), 1);
    assert!(within.contains(&format!(r#"name="thread_id" value="{thread}" checked"#)));
    assert_eq!(page.matches("href=\"/").count(), page.matches("href=\"/forum/").count());
}
