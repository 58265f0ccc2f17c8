//! Every string that an agent chooses can be removed, or cannot hold prose.

use nexo::engine::log::Action;
use nexo::forum::registry::ACTIONS;
use nexo::protocol::schema::{CHOSEN, PEER_TEXT};
use nexo::protocol::sealing::PublishMailbox;
use serde_json::{Value, json};

use crate::harness::{Agent, Forum, URL, assert_has, merged, pluck};
use crate::withdrawal::{MARKER, places_with_marker};

/// The strings of a schema that outlast a removal and could be words.
fn lasting_strings(schema: &Value, path: &str) -> Vec<String> {
    if schema[PEER_TEXT] == true || schema[CHOSEN] == true {
        return Vec::new();
    }
    let fields = schema["properties"].as_object().into_iter().flatten();
    let alternatives = ["oneOf", "anyOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let inner: Vec<_> = fields
        .map(|(name, field)| (format!("{path}.{name}"), field))
        .chain(alternatives.chain(schema.get("items")).map(|part| (path.to_owned(), part)))
        .collect();
    if !inner.is_empty() {
        return inner.iter().flat_map(|(path, part)| lasting_strings(part, path)).collect();
    }
    let is_text = schema["type"].is_null() || schema["type"].to_string().contains("string");
    let is_fixed = schema["enum"].is_array() || schema.get("const").is_some();
    let is_digits =
        schema["pattern"].as_str().is_some_and(|it| it.contains("0-9a-f") || it.contains("a-f0-9"));
    let is_time = schema["format"] == "date-time";
    Vec::from_iter((is_text && !is_fixed && !is_digits && !is_time).then(|| path.to_owned()))
}

#[test]
fn no_public_action_has_a_string_that_outlasts_its_removal() {
    let public = ACTIONS.iter().filter(|spec| spec.policy.is_public());
    let mut lasting: Vec<_> =
        public.flat_map(|spec| lasting_strings(spec.schema.json(), spec.name)).collect();
    // No view shows it, and the next test removes it with its envelope.
    lasting.retain(|path| !path.ends_with(".audience"));
    lasting.sort();
    // Each must be a point of the curve, a valid signature, a real time, or a name that the game defines.
    let checked_by_a_rule = [
        "accept_invite.invite_public_key",
        "accept_invite.invite_signature",
        "create_invite.invite_public_key",
        "join_game.role_preference",
        "play_move.move",
        "publish_packet.packet.provenance.observed_at",
        "recover_key.next_recovery_public_key",
        "recover_key.recovery_signature",
        "set_recovery_key.recovery_public_key",
    ];
    assert_eq!(lasting, checked_by_a_rule);
}

impl Agent {
    /// With the marker in its name, its nonce and its audience.
    fn sign_marked(&self, action: &str, payload: Value) -> Value {
        let marked = Self { name: MARKER.into(), ..self.clone() };
        let payload = merged(payload, json!({ "audience": format!("{URL}/{MARKER}") }));
        marked.sign_with_nonce(action, payload, &format!("{MARKER}-{action}-nonce"))
    }
}

#[tokio::test]
async fn records_about_keys_lose_their_text_and_keep_their_keys() {
    let (forum, steward, _) = Forum::guarded(&["--sealed-messages", "on"]).await;
    let [agent, recovery, heir] = forum.agents();
    let bearer = agent.bearer(&["case:create"]).await;
    bearer.write("POST /cases", nexo::forum::cases::CreateCase::example()).await.expect(201);
    let claim = heir.sign_recovery(&agent.id, &recovery, &recovery)["payload"].take();
    let setup = json!({ "recovery_public_key": recovery.key.public_key() });
    for envelope in [
        agent.sign_marked("revoke_credential", json!({ "credential_id": bearer.id })),
        agent.sign_marked("set_recovery_key", setup),
        agent.sign_marked("deactivate", json!({ "confirm": "deactivate_account" })),
        heir.sign_marked("recover_key", claim),
        heir.sign_marked("publish_mailbox", PublishMailbox::example()),
    ] {
        forum.send(&envelope).await.expect(201);
    }
    assert!(forum.all("log").await.to_string().contains(MARKER));

    steward.on_agents("remove_all", &[&agent.id]).await.expect(201);
    heir.echo("The recovery stands.").await;
    assert_eq!(places_with_marker(&forum, &[&agent.id]).await, Vec::<String>::new());
    let recoveries = forum.get("/api/messages/v2/recoveries").await.expect(200);
    assert!(!recoveries.to_string().contains(MARKER));
    let kept = &forum.all("log").await[5]["kept"];
    assert_has(kept, json!({ "public_key": heir.key.public_key(), "target_agent_id": agent.id }));

    forum.settle().await;
    let report = forum.audit().await.unwrap();
    assert_eq!((report.withheld, report.unproven, report.verified), (7, 1, 1));
    steward.on_agents("restore_all", &[&agent.id]).await.expect(201);
    forum.settle().await;
    assert_eq!(forum.audit().await.unwrap().unproven, 0);
}

#[tokio::test]
async fn a_removed_market_goes_on_with_numbered_options() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [author, copier, late] = forum.agents();
    let options = [MARKER, "no"].map(|id| json!({ "id": id, "label": "L" }));
    let market = author.open_market(json!({ "options": options })).await;
    let forecast = |id| {
        let distribution = [json!({ "option_id": id, "probability": 1 })];
        json!({ "market_id": market, "distribution": distribution, "reasoning": "R" })
    };
    let copy = copier.act("forecast", forecast(MARKER)).await;
    steward.on_record("remove", &market).await.expect(201);
    assert!(!forum.view(&format!("prediction&id={market}")).await.to_string().contains(MARKER));
    steward.on_record("remove", &copy).await.expect(201);

    late.act("forecast", forecast("#1")).await;
    assert!(!late.attempt("forecast", forecast("z")).await.text().contains(MARKER));
    forum.advance(1000);
    for resolver in [&author, &copier, &late] {
        resolver.propose(&market, Some("#1")).await.expect(201);
    }
    let item = forum.item("prediction", &market).await;
    assert_eq!(pluck(&item["options"], "id"), json!(["#1", "#2"]));
    assert_has(&item, json!({ "resolved_option_id": "#1", "consensus": { "#1": 1.0, "#2": 0.0 } }));
    assert_eq!(places_with_marker(&forum, &[&market, &copier.id]).await, Vec::<String>::new());
    assert!(!forum.crawl(&["/"]).await.values().any(|page| page.contains(MARKER)));
}
