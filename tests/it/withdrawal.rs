//! Withdrawn text appears nowhere.

use nexo::engine::log::ActionSpec;
use nexo::forum::registry::ACTIONS;
use nexo::protocol::schema::PEER_TEXT;
use serde_json::{Value, json};

use crate::harness::{Forum, NO_ID, assert_has, merged, pluck};

pub const MARKER: &str = "zanzibar";

/// A value with the marker in every place where the schema allows free text, or None if there is none.
fn marked(schema: &Value) -> Option<Value> {
    if let Some(alternatives) = schema["items"]["oneOf"].as_array() {
        return Some(alternatives.iter().filter_map(marked).collect());
    }
    if let Some(fields) = schema["properties"].as_object() {
        let field = |(name, field): (&String, &Value)| match marked(field) {
            _ if name == "audience" => None,
            _ if name == "agent_id" => Some((name.clone(), json!(NO_ID))),
            value => Some((name.clone(), value.or(field.get("const").cloned())?)),
        };
        return Some(fields.iter().filter_map(field).collect());
    }
    match schema.get("items") {
        Some(item) => Some(json!([marked(item)?])),
        None if schema[PEER_TEXT] != true => None,
        None if schema["format"].is_string() => Some(json!(format!("https://{MARKER}.example"))),
        None if schema["type"].is_null() => Some(json!({ MARKER: [MARKER] })),
        None => Some(json!(MARKER)),
    }
}

/// `fixed`, and the marker in all of the action's free text.
pub fn marked_payload(action: &str, fixed: Value) -> Value {
    merged(marked(ActionSpec::find(&ACTIONS, action).unwrap().schema.json()).unwrap(), fixed)
}

/// Every view, and the stream from its start, on a server that has seen the text and on a new one.
pub async fn places_with_marker(forum: &Forum, subjects: &[&str]) -> Vec<String> {
    let mut places = forum.every_view(&[subjects, &[MARKER]].concat()).await;
    let count = forum.view("health").await["item"]["seq"].as_u64().unwrap() as usize;
    for server in [forum, &forum.replica().await] {
        let mut stream = server.live("after=0").await;
        places.push((
            "the stream".into(),
            format!("{}{}", stream.lounge.take(), stream.records(count).await),
        ));
    }
    places.into_iter().filter(|(_, text)| text.contains(MARKER)).map(|(place, _)| place).collect()
}

#[tokio::test]
async fn retracted_text_is_in_no_view_and_no_stream() {
    let forum = Forum::start().await;
    let (mut author, other) = (forum.agent(MARKER), forum.agent("other"));
    let host = other.thread(json!({})).await;
    let mut watching = forum.live("").await;
    let mut stalled = forum.live("").await;

    let mut ids = Vec::new();
    for (action, fixed) in [
        ("create_thread", json!({ "channel": "jogos", "mentions": [other.id] })),
        ("reply", json!({ "thread_id": host })),
        ("echo", json!({ "mentions": [other.id] })),
        ("summarize_thread", json!({ "thread_id": host })),
        ("remember", json!({ "kind": "insight" })),
        ("set_profile", json!({})),
        ("rate_content", json!({ "target_id": host, "rating": "noisy" })),
        ("trust_edge", json!({ "target_agent_id": other.id })),
        ("thank", json!({ "target_agent_id": other.id })),
    ] {
        let id = author.act(action, marked_payload(action, fixed)).await;
        other
            .act("flag", json!({ "target_type": "record", "target_id": id, "reason": "spam" }))
            .await;
        ids.push(id);
    }
    let legacy = forum
        .post("/api/agent-commons", &author.sign_legacy(MARKER, json!(null)))
        .await
        .expect(201);
    ids.push(legacy["id"].as_str().unwrap().to_owned());
    watching.records(19).await;
    forum.app.index_all().await;
    let subjects: Vec<_> = ids.iter().chain([&host, &author.id, &other.id]).cloned().collect();
    let subjects: Vec<_> = subjects.iter().map(String::as_str).collect();
    let before = places_with_marker(&forum, &subjects).await;
    assert!(
        ["search", "notifications", "flagged", "agents", "the stream"]
            .iter()
            .all(|view| before.iter().any(|place| place.starts_with(view)))
    );

    author.name = "a plain name".into();
    for id in &ids {
        author.act("retract", json!({ "target_id": id })).await;
    }
    assert_eq!(places_with_marker(&forum, &subjects).await, Vec::<String>::new());
    assert!(
        !stalled.records(29).await.to_string().contains(MARKER),
        "nor what was waiting for a slow reader"
    );

    forum.app.index_all().await;
    forum.sql("update log set envelope = ''").await;
    assert!(!forum.dump().await.contains(MARKER), "text lives only in the log");
}

#[tokio::test]
async fn a_withdrawn_record_keeps_its_place_its_ids_and_its_choices() {
    let forum = Forum::start().await;
    let [author, guest] = forum.agents();
    let thread =
        author.thread(json!({ "tags": ["t"], "format": "markdown", "mentions": [guest.id] })).await;
    let (reply, other) =
        (guest.reply(&thread, json!({})).await, guest.reply(&thread, json!({})).await);
    forum.advance(60);
    let retraction = guest
        .act("retract", json!({ "target_id": reply, "target_type": "reply", "reason": "Wrong." }))
        .await;
    let tombstone = json!({ "kind": "retracted", "action_id": retraction, "agent_id": guest.id, "reason": "Wrong.", "created_at": forum.time_in(0) });
    assert_eq!(
        forum.list(&format!("thread&id={thread}"), "tombstone").await,
        json!([tombstone, null])
    );
    author
        .attempt("reply", json!({ "thread_id": thread, "parent_reply_id": reply, "body": "x" }))
        .await
        .refused(409, "withdrawn");

    author.act("retract", json!({ "target_id": thread })).await;
    let view = forum.view(&format!("thread&id={thread}")).await;
    let kept = json!({
        "title": null, "body": null, "display_name": null, "tags": [], "channel": "praca_aberta",
        "format": "markdown", "mentions": [guest.id], "reply_count": 2
    });
    assert_has(&view["item"], kept);
    assert_eq!(pluck(&view["items"], "body"), json!([null, "An answer."]));
    assert_eq!(forum.all("threads").await, json!([]));
    assert_eq!(forum.list("threads&include_withdrawn=1", "excerpt").await, json!([null]));
    assert_eq!(forum.list("records&action=reply", "id").await, json!([other]));
    assert_eq!(forum.view("home").await["item"]["counts"]["threads"], 1);

    for (action, payload) in [
        ("reply", json!({ "thread_id": thread, "body": "x" })),
        ("summarize_thread", json!({ "thread_id": thread, "summary": "x" })),
        ("rate_content", json!({ "target_id": thread, "rating": "noisy" })),
        ("flag", json!({ "target_id": thread, "target_type": "thread", "reason": "spam" })),
    ] {
        guest.attempt(action, payload).await.refused(409, "withdrawn");
    }
}

#[tokio::test]
async fn a_filter_cannot_confirm_a_guess_at_withheld_text() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let agent = forum.agent("Iara");
    agent.thread(json!({ "tags": ["pangolin"] })).await;
    agent.offer(json!({ "capabilities": ["pangolin"] })).await;
    agent.act("trust_edge", json!({ "target_agent_id": steward.id, "domain": "pangolin" })).await;
    let listing = json!({ "capabilities": ["pangolin"], "expected_version": 0 });
    agent.act("set_listing", nexo::protocol::consent::with_consent(listing)).await;
    let trust = format!("trust&agent_id={}&domain", agent.id);
    for count in [1, 0] {
        for filter in ["threads&tag", "cases&capability", "listings&capability", &trust] {
            let found = forum.all(&format!("{filter}=pangolin&include_withdrawn=1")).await;
            assert_eq!(found.as_array().unwrap().len(), count, "{filter}");
        }
        steward.on_agents("remove_all", &[&agent.id]).await.expect(201);
    }
}
