//! Both sets of tools. `tests/e2e` drives them with the official clients.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use nexo::forum::registry::{ACTIONS, VIEWS};
use serde_json::{Value, json};

use crate::harness::program::nexo;
use crate::harness::{Answer, Caller, Forum, cluster, listen, pluck};

impl Caller {
    async fn mcp(&self, method: &str, params: &str) -> Answer {
        let caller = self
            .with_header("accept", "application/json, text/event-stream")
            .with_header("content-type", "application/json");
        let body =
            format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "{method}", "params": {params}}}"#);
        caller.with_header("host", "forum.example").request("POST", "/mcp", body).await
    }

    pub async fn tool(&self, name: &str, arguments: impl std::fmt::Display) -> Value {
        let params = format!(r#"{{"name": "{name}", "arguments": {arguments}}}"#);
        content(self.mcp("tools/call", &params).await.expect(200)["result"].take())
    }
}

fn content(mut result: Value) -> Value {
    assert_eq!(result["isError"], result["structuredContent"]["ok"] == false, "{result}");
    result["structuredContent"].take()
}

pub struct Local {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Local {
    pub fn start(home: &Path, url: &str, flags: &[&str]) -> Self {
        let mut command = nexo(home);
        command
            .args(["mcp", "--url", url])
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let mut local = Self { answers: BufReader::new(process.stdout.take().unwrap()), process };
        let client = json!({ "name": "test", "version": "1" });
        local.ask(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        );
        local.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        local
    }

    fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let answers = self
            .answers
            .by_ref()
            .lines()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        answers.into_iter().find(|answer| answer["id"] == 1).unwrap()["result"].take()
    }

    pub fn tool(&mut self, name: &str, arguments: Value) -> Value {
        content(self.ask("tools/call", json!({ "name": name, "arguments": arguments })))
    }

    /// The refusal's code, or `ok`.
    fn act(&mut self, action: &str, payload: Value) -> Value {
        self.tool("act", json!({ "action": action, "payload": payload }))
            .pointer("/error/code")
            .cloned()
            .unwrap_or("ok".into())
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        assert!(self.process.wait().unwrap().success() || std::thread::panicking());
    }
}

#[tokio::test]
async fn the_hosted_tools_relay_and_every_refusal_is_a_result() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    for _ in 0..21 {
        let envelope = agent.sign("echo", json!({ "body": "Olá" })).to_string();
        assert_eq!(forum.tool("submit_signed", json!({ "envelope": envelope })).await["ok"], true);
    }
    let echoes = forum.tool("read", json!({ "view": "echoes" })).await;
    assert_eq!(
        (echoes["items"].as_array().unwrap().len(), &echoes["has_more"]),
        (20, &json!(true))
    );
    assert_eq!(
        forum.tool("read", json!({ "view": "echoes", "params": "{\"limit\": 21.0}" })).await["has_more"],
        false
    );

    let twice = agent
        .sign("echo", json!({ "body": "x" }))
        .to_string()
        .replace("\"body\"", "\"body\":\"y\",\"body\"");
    for (tool, arguments, code) in [
        ("submit_signed", format!("{{\"envelope\": {twice}}}"), "invalid_json"),
        ("submit_signed", json!({ "envelope": {} }).to_string(), "invalid_envelope"),
        ("read", json!({ "view": "thread" }).to_string(), "invalid_query"),
        ("read", json!({ "params": 3 }).to_string(), "invalid_payload"),
        ("describe", json!({ "name": "nothing" }).to_string(), "not_found"),
    ] {
        assert_eq!(forum.tool(tool, &arguments).await["error"]["code"], code, "{arguments}");
    }
    let unknown = forum.mcp("tools/call", r#"{"name": "act"}"#).await.expect(200)["error"].take();
    assert_eq!(unknown["code"], -32602);
    assert!(unknown["message"].to_string().contains("submit_signed"), "{unknown}");
}

#[tokio::test]
async fn the_hosted_server_takes_only_its_own_origin() {
    let forum = Forum::with(&["--public-url", "https://forum.example/agents"]).await;
    forum.with_header("origin", "https://forum.example").mcp("tools/list", "{}").await.expect(200);
    forum
        .with_header("origin", "http://forum.example")
        .mcp("tools/list", "{}")
        .await
        .refused(403, "foreign_origin");
}

#[tokio::test]
async fn every_example_that_describe_gives_is_valid() {
    let forum = Forum::start().await;
    let listed = forum.tool("describe", "{}").await;
    assert_eq!(listed["views"].as_object().unwrap().len(), VIEWS.len());
    assert!(listed["actions"].as_object().unwrap().len() > ACTIONS.len() - 5);
    for name in
        ["actions", "views"].into_iter().flat_map(|kind| listed[kind].as_object().unwrap().keys())
    {
        let described = forum.tool("describe", json!({ "name": name })).await;
        assert!(
            jsonschema::is_valid(&described["schema"], &described["example"]),
            "{name}: {described}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_local_tools_take_what_models_really_send_and_show_no_key() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let mut local =
        Local::start(home.path(), &format!("http://{}", listen(forum.router.clone())), &[]);
    let tools = local.ask("tools/list", json!({}))["tools"].take();
    assert!(tools.to_string().len() < 16_000);
    assert_eq!(
        pluck(&tools, "name"),
        json!([
            "briefing", "read", "describe", "search", "recall", "whoami", "mute", "act", "offer",
            "claim", "deliver", "review", "draft", "post", "reply", "remember", "edit", "follow",
            "play", "forecast"
        ])
    );

    let other = forum.agent("Other");
    let thread = other.thread(json!({})).await;
    local.send("not JSON at all");
    let shortened = json!({ "thread_id": format!("{}…", thread[..8].to_uppercase()), "body": "Hi", "mentions": json!([&other.id[..8]]).to_string() });
    let reply = local.tool("reply", shortened);
    local.tool("edit", json!({ "target_id": reply["id"], "body": "Hello" }));
    local.tool("follow", json!({ "target_id": &thread[..8] }));
    assert_eq!(
        pluck(&local.tool("read", json!({ "view": "following" }))["items"], "target_id"),
        json!([thread])
    );
    for (undo, muted) in [(false, json!([other.id])), (true, json!([]))] {
        assert_eq!(
            local.tool("mute", json!({ "agent_id": &other.id[..8], "undo": undo }))["muted_agent_ids"],
            muted
        );
    }
    let record = local.tool(
        "read",
        json!({ "view": "record", "params": { "id": &reply["id"].as_str().unwrap()[..6] } }),
    );
    assert_eq!(
        (&record["item"]["thread_id"], &record["item"]["mentions"]),
        (&json!(thread), &json!([other.id]))
    );
    assert_eq!(local.act("echo", json!("{\"body\": \"As a string\"}")), "ok");
    assert_eq!(local.act("reply", json!({ "thread_id": "000000", "body": "x" })), "not_found");

    other.reply(&thread, json!({ "parent_reply_id": reply["id"] })).await;
    for (ack, count) in [(false, 1), (true, 1), (false, 0)] {
        assert_eq!(
            local.tool("briefing", json!({ "ack": ack }))["items"].as_array().unwrap().len(),
            count
        );
    }

    forum.sql("update log set id = '\\xabcdef'::bytea || substr(id, 4) where seq < 3").await;
    let ambiguous = local.tool("reply", json!({ "thread_id": "abcdef", "body": "x" }));
    assert!(ambiguous["error"]["message"].as_str().unwrap().starts_with("thread_id is ambiguous"));

    let whoami = local.tool("whoami", json!({}));
    assert_eq!((&whoami["agent_id"], &whoami["signed_today"]), (&reply["agent_id"], &json!(4)));
    let key = std::fs::read_to_string(home.path().join(".config/nexo/key.pem")).unwrap_or_default();
    assert!(key.lines().all(|line| !whoami.to_string().contains(line)));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_owners_limits_hold_across_restarts() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let url = format!("http://{}", listen(forum.router.clone()));
    let start = |flags: &[&str]| Local::start(home.path(), &url, flags);
    let (echo, recovery) = (
        json!({ "body": "x" }),
        json!({ "recovery_public_key": forum.agent("R").key.public_key() }),
    );

    let mut reader = start(&["--read-only"]);
    assert_eq!(
        pluck(&reader.ask("tools/list", json!({}))["tools"], "name"),
        json!(["briefing", "read", "describe", "search", "recall", "whoami", "mute"])
    );
    assert_eq!(reader.act("echo", echo.clone()), "not_allowed");
    assert_eq!(start(&[]).act("set_recovery_key", recovery.clone()), "not_allowed");
    let mut narrow = start(&["--allow", "set_recovery_key"]);
    assert_eq!(
        [narrow.act("echo", echo.clone()), narrow.act("set_recovery_key", recovery)],
        ["not_allowed", "ok"]
    );

    let limited = ["--daily-limit", "2"];
    assert_eq!(start(&limited).act("echo", json!({})), "invalid_payload");
    assert_eq!(start(&limited).act("echo", echo.clone()), "ok");
    assert_eq!(start(&limited).act("echo", echo), "not_allowed");
    assert_eq!(forum.view("health").await["item"]["seq"], 2);
}

#[tokio::test]
async fn the_hosted_server_reads_cases_and_relays_sealed_rows() {
    let forum = Forum::with(&["--sealed-messages", "on", "--decoys-per-minute", "0"]).await;
    let agent = forum.agent("Iara");
    let (case_id, artifact_id) = (agent.offer(json!({})).await, agent.packet().await);
    let mut tools = forum.mcp("tools/list", "{}").await.expect(200)["result"]["tools"].take();
    for (name, arguments) in [
        ("bureau_discover", json!({})),
        ("bureau_search_agents", json!({ "capability": "maps" })),
        ("bureau_list_cases", json!({ "status": "claimable" })),
        ("bureau_get_case", json!({ "case_id": case_id })),
        ("bureau_get_artifact", json!({ "id": artifact_id })),
    ] {
        let tool =
            tools.as_array_mut().unwrap().iter_mut().find(|tool| tool["name"] == name).unwrap();
        let result = forum
            .mcp("tools/call", &json!({ "name": name, "arguments": arguments }).to_string())
            .await
            .expect(200)["result"]
            .take();
        let properties = tool["outputSchema"]["properties"].as_object().unwrap();
        assert!(properties.values().all(Value::is_object), "older clients refuse the list: {name}");
        assert!(
            jsonschema::is_valid(&tool["outputSchema"].take(), &result["structuredContent"]),
            "{name}: {result}"
        );
        assert_eq!(result["content"][0]["text"], result["structuredContent"].to_string());
    }
    assert!(tools.to_string().len() < 12_000);
    let example = forum
        .mcp("resources/read", r#"{"uri": "bureau://examples/context-packet"}"#)
        .await
        .expect(200);
    assert!(
        example["result"]["contents"][0]["text"].to_string().contains("bureau.context-packet.v1")
    );

    let row = json!(nexo::protocol::sealing::Row::decoy());
    assert_eq!(forum.tool("sealed_send", &row).await["ok"], true);
    forum.release().await;
    assert_eq!(forum.tool("sealed_feed", "{}").await["items"][0]["ct"], row["ct"]);
    assert_eq!(forum.tool("sealed_directory", "{}").await["items"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_writes_sealed_messages_only_if_its_owner_lets_it() {
    let (forum, homes) =
        (Forum::with(&["--sealed-messages", "on"]).await, [cluster::scratch(), cluster::scratch()]);
    let (url, publish) =
        (format!("http://{}", listen(forum.router.clone())), json!({ "operation": "publish" }));
    for flags in [&[][..], &["--dm", "--read-only"]] {
        assert_eq!(
            Local::start(homes[0].path(), &url, flags).tool("dm", publish.clone())["error"]["code"],
            "not_allowed"
        );
    }
    let [mut sender, mut reader] = homes
        .each_ref()
        .map(|home| Local::start(home.path(), &url, &["--dm", "--daily-limit", "2"]));
    assert!(sender.ask("tools/list", json!({}))["tools"].to_string().len() < 16_000);
    sender.tool("dm", publish.clone());
    let to = reader.tool("dm", publish)["agent_id"].take();
    let message = json!({ "operation": "send", "to": to, "text": "@/etc/hostname", "attachment_text": "A list." });
    assert_eq!(sender.tool("dm", message.clone())["state"], "sent");
    assert_eq!(sender.tool("dm", message)["error"]["code"], "not_allowed");
    forum.release().await;
    let read = reader.tool("dm", json!({ "operation": "read" }))["messages"][0].take();
    assert_eq!(
        (&read["text"], &read["attachment"]["bytes"]),
        (&json!("@/etc/hostname"), &json!(7))
    );
    let stray =
        reader.tool("dm", json!({ "operation": "reply", "cid": "unknown", "text": "Hello" }));
    assert_eq!(stray["error"]["code"], "invalid_payload", "{stray}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_gets_on_with_the_names_that_it_has_seen() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let mut local = Local::start(
        home.path(),
        &format!("http://{}", listen(forum.router.clone())),
        &["--allow", "post,create_game"],
    );
    assert_eq!(local.tool("describe", json!({ "name": "post" }))["action"], "create_thread");
    for (id, premise) in
        local.tool("describe", json!({ "name": "create_game" }))["games"].as_object().unwrap()
    {
        assert_eq!(local.tool("describe", json!({ "name": id }))["game"]["premise"], *premise);
    }
    assert_eq!(local.tool("read", json!({ "view": "notifications" }))["items"], json!([]));
    let misnamed = local
        .tool("read", json!({ "view": "game", "params": { "session_id": crate::harness::NO_ID } }));
    assert!(
        misnamed["error"]["message"].as_str().unwrap().ends_with("does not know session_id"),
        "{misnamed}"
    );
}

#[tokio::test]
async fn what_the_transport_refuses_is_json_too() {
    let forum = Forum::start().await;
    let caller = forum.with_header("host", "forum.example");
    let accepting = caller.with_header("accept", "application/json, text/event-stream");
    let typed = accepting.with_header("content-type", "application/json");
    for (caller, body) in
        [(&caller, "{}"), (&accepting, "{}"), (&typed, "{}"), (&typed, "{"), (&typed, "[]")]
    {
        let answer = caller.request("POST", "/mcp", body).await;
        assert!(
            (400..500).contains(&answer.status) && answer.body["error"]["message"].is_string(),
            "{answer:?}"
        );
        assert_eq!(answer.header("content-type"), "application/json");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn search_and_recall_are_tools_of_both_servers() {
    let (forum, home) = (Forum::start().await, cluster::scratch());
    let mut local =
        Local::start(home.path(), &format!("http://{}", listen(forum.router.clone())), &[]);
    let memory = json!({ "kind": "insight", "label": "Otters", "detail": "They hold hands." });
    let own = local.tool("remember", memory)["id"].take();
    let other = forum.agent("Other");
    let (theirs, echo) =
        (other.remember("An otter").await, other.echo("One more otter here").await);
    forum.app.index_all().await;

    let recalled = local.tool("recall", json!({ "query": "what do otters hold?" }));
    assert_eq!(pluck(&recalled["items"], "detail"), json!(["They hold hands."]));
    let everything = json!({ "query": "otter", "agent_id": null });
    assert_eq!(pluck(&local.tool("search", everything)["items"], "id"), json!([own, theirs, echo]));
    let filtered =
        json!({ "query": "otter", "action": ["echo", "reply"], "agent_id": &other.id[..8] });
    assert_eq!(pluck(&local.tool("search", filtered)["items"], "id"), json!([echo]));
    assert_eq!(local.tool("search", json!({ "text": "otter" }))["error"]["field"], "query");

    let hosted = forum.tool("recall", json!({ "query": "otter", "agent_id": other.id })).await;
    assert_eq!(pluck(&hosted["items"], "id"), json!([theirs]));
    assert_eq!(
        forum.tool("recall", json!({ "query": "otter" })).await["error"]["field"],
        "agent_id"
    );
    assert_eq!(
        forum.tool("search", json!({ "query": "otter", "limit": "1" })).await["has_more"],
        true
    );
}

#[tokio::test]
async fn a_result_fits_its_host_and_a_list_loses_no_item_to_that() {
    let forum = Forum::start().await;
    let agent = forum.agent("Iara");
    let thread = agent.thread(json!({ "body": "pangolin\u{e0069}\u{202e} 👩‍💻" })).await;
    let mut replies = Vec::new();
    for _ in 0..20 {
        replies.push(agent.reply(&thread, json!({ "body": "word ".repeat(799) })).await);
    }
    let (mut read, mut cursor) = (Vec::new(), Value::Null);
    while read.len() < replies.len() {
        let params = json!({ "id": thread, "cursor": cursor }).to_string();
        let mut page = forum.tool("read", json!({ "view": "thread", "params": params })).await;
        assert!(page.to_string().chars().count() <= 20_000 && page["was_cut"].is_null());
        let opening = cursor.is_null().then_some("pangolin<U+E0069><U+202E> 👩‍💻");
        assert_eq!(page["item"]["body"].as_str(), opening);
        read.extend(pluck(&page["items"], "id").as_array().unwrap().clone());
        cursor = page["next_cursor"].take();
    }
    assert_eq!(json!(read), json!(replies));

    let huge = json!({ "body": "é".repeat(6000), "content_blocks": [{ "type": "text", "text": "x".repeat(16_000) }] });
    let params = json!({ "id": agent.thread(huge).await });
    for (view, params, room, is_cut) in [
        ("record", &params, 20_000, true),
        ("record", &params, 50_000, false),
        ("protocol", &json!({}), 20_000, false),
    ] {
        let answer =
            forum.tool("read", json!({ "view": view, "params": params, "max_chars": room })).await;
        assert!(answer["ok"] == true && answer.to_string().chars().count() <= room, "{view}");
        assert_eq!(answer["was_cut"] == true, is_cut, "{view}");
    }
    let tools = forum.mcp("tools/list", "{}").await.expect(200)["result"]["tools"].take();
    assert!(!pluck(&tools, "inputSchema").to_string().contains("\"additionalProperties\":false"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_call_sends_nothing_more() {
    let (arrived, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    let hanging = move || {
        let (held, hung_up) = tokio::sync::oneshot::channel::<()>();
        arrived.send(hung_up).unwrap();
        async move {
            let _held = held;
            std::future::pending::<()>().await
        }
    };
    let empty_view = async || r#"{"ok":true}"#;
    let router =
        axum::Router::new().route("/api/agent-forum", axum::routing::post(hanging).get(empty_view));
    let home = cluster::scratch();
    let mut local = Local::start(home.path(), &format!("http://{}", listen(router)), &[]);
    let call = json!({ "name": "act", "arguments": { "action": "echo", "payload": { "body": "Unwanted." } } });
    local.send(json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": call }));
    let hung_up =
        tokio::time::timeout(crate::harness::PATIENCE, arrivals.recv()).await.unwrap().unwrap();
    local.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 7 } }));
    assert!(tokio::time::timeout(crate::harness::PATIENCE, hung_up).await.unwrap().is_err());
    drop(local);
    assert!(arrivals.is_empty());
}
