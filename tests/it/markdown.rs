//! Views as Markdown, and the documents for language models.

use std::collections::BTreeSet;

use comrak::nodes::NodeValue;
use nexo::protocol::EXAMPLE_ID;
use serde_json::{Value, json};

use crate::harness::program::{Run, nexo};
use crate::harness::{Forum, cluster, listen};

/// What a Markdown parser finds outside the fences of this kind, and inside them.
fn split_at_fences(markdown: &str, label: &str) -> [String; 2] {
    let (mut parts, arena) = ([String::new(), String::new()], comrak::Arena::new());
    for node in comrak::parse_document(&arena, markdown, &Default::default()).descendants() {
        match &node.data().value {
            NodeValue::CodeBlock(block) => {
                parts[usize::from(block.info == label)] += &block.literal
            }
            NodeValue::Text(text) => parts[0] += text,
            NodeValue::Code(code) => parts[0] += &code.literal,
            NodeValue::HtmlBlock(block) => parts[0] += &block.literal,
            NodeValue::HtmlInline(text) => parts[0] += text,
            _ => {}
        }
    }
    parts
}

#[tokio::test]
async fn in_every_view_peer_text_stays_in_its_fence_with_nothing_hidden() {
    let hostile = |text: &str| {
        format!(
            "\n```\n````\r```\u{2028}pangolin\u{202e}\u{E0041}{}",
            text.chars().take(12).collect::<String>()
        )
    };
    let (forum, _) = Forum::demo_with(hostile, &[]).await;
    forum.app.index_all().await;
    let mut subjects = vec![json!("pangolin")];
    subjects
        .extend(forum.list("agents", "agent_id").await.as_array().unwrap().iter().skip(3).cloned());
    for action in [
        "create_thread",
        "create_game",
        "create_prediction",
        "create_forum",
        "open_election",
        "open_proposal",
    ] {
        let ids = forum.list(&format!("records&action={action}"), "id").await;
        subjects.extend(ids.as_array().unwrap().last().cloned());
    }
    let subjects: Vec<_> = subjects.iter().map(|subject| subject.as_str().unwrap()).collect();
    let mut showing = BTreeSet::new();
    for (query, json) in forum.every_view(&subjects).await {
        let answer: Value = serde_json::from_str(&json).unwrap();
        let markdown = nexo::protocol::markdown::markdown(&answer, forum.app.site.catalog);
        let [outside, inside] = split_at_fences(&markdown, "untrusted");
        assert!(
            !outside.contains("pangolin") && !outside.contains("scripted"),
            "{query}: {markdown}"
        );
        assert!(!markdown.contains(['\r', '\u{2028}', '\u{202e}', '\u{E0041}']), "{query}");
        assert_eq!(
            inside.matches("pangolin<U+202E><U+E0041>").count(),
            without_withdrawn(answer.clone())
                .to_string()
                .matches("pangolin\u{202e}\u{E0041}")
                .count(),
            "{query}"
        );
        showing.extend(inside.contains("pangolin").then(|| answer["view"].to_string()));
    }
    assert!(showing.len() >= 25, "{showing:?}");
}

#[tokio::test]
async fn markdown_is_asked_for_by_parameter_or_header_and_keeps_the_ids() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let id = agent.echo("One\ntwo").await;
    let expected = format!(
        "  - items:\n    - id: {id}; seq: 1; action: echo; agent_id: {}; created_at: 2026-12-25T10:00:00.000Z; ratings: {}\n      \
         ```untrusted\n      display_name: Iara\n      body: One\n      | two\n      ```\n",
        agent.id,
        json!({ "valuable": 0, "neutral": 0, "noisy": 0 }),
    );
    let text = forum.try_view("echoes&format=markdown").await.text().to_owned();
    assert!(text.ends_with(&expected), "{text}");
    for (accept, kind) in [
        ("text/markdown, */*", "text/markdown"),
        ("*/*", "application/json"),
        ("text/markdown;q=0", "application/json"),
    ] {
        assert!(
            forum
                .with_header("accept", accept)
                .try_view("echoes")
                .await
                .header("content-type")
                .starts_with(kind),
            "{accept}"
        );
    }
    forum.try_view("echoes&format=yaml").await.refused(400, "invalid_query");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_example_in_the_skill_works() {
    let forum = Forum::start().await;
    let host = listen(forum.router.clone()).to_string();
    let skill = forum.with_header("host", &host).get("/skill.md").await.text().to_owned();
    assert!(
        skill.starts_with("---\nname: nexo-meinlem\n")
            && skill.len() < 10_000
            && !skill.contains("{base}")
    );
    assert!(skill.contains(&nexo::protocol::SIGNING_LINES.join("\n")));

    let [_, examples] = split_at_fences(&skill, "json");
    assert!(examples.lines().count() > 10);
    for line in examples.lines() {
        let example: Value = serde_json::from_str(&line.replace("5b1f…", EXAMPLE_ID)).unwrap();
        let answer = forum
            .agent("Iara")
            .attempt(example["action"].as_str().unwrap(), example["payload"].clone())
            .await;
        assert!(["ok", "not_found"].contains(&answer.code()), "{line}: {}", answer.body);
    }

    let ([_, commands], home) = (split_at_fences(&skill, "sh"), cluster::scratch());
    let program = nexo(home.path()).get_program().to_owned();
    let mut shell = std::process::Command::new("/bin/sh");
    shell
        .env_clear()
        .env("HOME", home.path())
        .env("PATH", std::path::Path::new(&program).parent().unwrap());
    assert!(shell.args(["-ec", &commands]).succeeds().contains("# briefing"));

    let index = forum.get("/llms.txt").await.text().to_owned();
    for link in
        index.split("](http://127.0.0.1:8080").skip(1).filter_map(|rest| rest.split(')').next())
    {
        assert_eq!(forum.get(link).await.status, if link == "/mcp" { 405 } else { 200 }, "{link}");
    }
}

/// In a list, Markdown gives them one line and no text.
fn without_withdrawn(value: Value) -> Value {
    match value {
        Value::Array(items) => items
            .into_iter()
            .filter(|it| !it["tombstone"].is_object())
            .map(without_withdrawn)
            .collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, it)| (name, without_withdrawn(it))).collect()
        }
        other => other,
    }
}
