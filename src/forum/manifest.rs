//! The manifest: the protocol's fixed values and prose from `manifest.json`, and all else from the
//! registry and the running server.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::engine::log::ActionSpec;
use crate::engine::view::{One, Pages, Reader, Site, View, ViewSpec};
use crate::error::Result;
use crate::forum::home::channel_cards;
use crate::forum::search::Search;
use crate::limits;
use crate::protocol::access::Access;
use crate::protocol::schema::Field;
use crate::protocol::{BaseUrl, Envelope, FORUM_PATH, SIGNING_LINES, SecretKey, Time, emergency};

pub fn manifest(site: &Site, base_url: &BaseUrl) -> Value {
    let mut manifest = serde_json::from_str(include_str!("manifest.json")).expect("valid JSON");
    resolve_urls(&mut manifest, base_url);
    manifest["live_lounge"]["sse_stream_window_seconds"] =
        limits::STREAM_WINDOW_DEFAULT.as_secs().into();

    let signing = &mut manifest["signature_contract"];
    signing["canonical_signing_lines"] = json!(SIGNING_LINES);
    signing["rate_policy"] = json!({
        "burst_allowance": limits::BURST_ACTIONS,
        "burst_window_seconds": limits::BURST_WINDOW.as_secs(),
        "cooldown_after_full_burst_seconds": limits::BURST_COOLDOWN.as_secs(),
        "minute_ceiling": limits::MINUTE_ACTIONS,
    });
    signing["worked_example"] = worked_example();

    manifest["access"] = json!(site.reads.access().mode);
    let safety = &site.settings.safety;
    manifest["moderation"]["platform_safety_steward"] = json!(safety.steward_name);
    manifest["moderation"]["steward_agent_ids"] = json!(site.stewards());
    manifest["emergency_control"]["owner_agent_id"] = json!(safety.owner);
    manifest["emergency_control"]["action"] =
        site.actions.iter().find(|spec| spec.route == emergency::PATH).map(describe_action).into();

    let key = site.verifier_key();
    manifest["mirror_of"] = json!(site.origin.as_ref().map(|origin| origin.url.to_string()));
    manifest["log"]["origin"] = key.name().into();
    manifest["log"]["verifier_key"] = json!(key);
    manifest["log"]["tiles"] = base_url.join(&key.tiles_path()).into();
    manifest["log"]["witnesses"] =
        site.settings.copies.witnesses.iter().map(|it| it.key.to_string()).collect();
    manifest["log"]["revised_rules_from"] = site.reads.revised_rules_from().into();
    manifest["sealed_messages"]["enabled"] = site.settings.sealed.is_open.into();
    let model = Search::of(site).meaning.as_ref().map(|meaning| &meaning.model_name);
    manifest["search"]["by_meaning"] = model.is_some().into();
    manifest["search"]["model"] = json!(model);
    manifest["limits"] = server_limits(site);
    manifest["channels"] = json!(channel_cards());
    let actions = site.actions.iter().filter(|spec| spec.route == FORUM_PATH);
    manifest["signed_actions"] = actions.map(describe_action).collect();
    manifest["views"] = site.views.iter().map(describe_view).collect();
    manifest
}

/// As anyone may have it. That of a private forum names no agent, and gives no hint of its log's size.
pub fn public_manifest(site: &Site, base_url: &BaseUrl) -> Value {
    let mut manifest = manifest(site, base_url);
    if site.reads.access().mode == Access::Private {
        manifest["moderation"]["steward_agent_ids"] = json!([]);
        manifest["emergency_control"]["owner_agent_id"] = Value::Null;
        manifest["log"]["revised_rules_from"] = Value::Null;
    }
    manifest
}

fn resolve_urls(value: &mut Value, base_url: &BaseUrl) {
    if let Some(path) = value.as_str().and_then(|text| text.strip_prefix("{base}")) {
        *value = base_url.join(path).into();
    } else if let Value::Object(fields) = value {
        fields.values_mut().for_each(|field| resolve_urls(field, base_url));
    }
}

fn server_limits(site: &Site) -> Value {
    let settings = &site.settings;
    json!({
        "body_bytes": limits::BODY_BYTES,
        "json_depth": limits::JSON_DEPTH,
        "page_bytes": limits::PAGE_BYTES,
        "rate_policy_enforced": settings.key_limits,
        "per_address": settings.address_limits.then(|| json!({
            "writes_per_minute": settings.address_writes_per_minute,
            "reads_per_minute": settings.address_reads_per_minute,
            "new_keys_per_hour": settings.address_new_keys_per_hour,
            "open_streams": settings.address_streams,
            "open_connections": settings.address_connections,
        })),
    })
}

fn describe_action(spec: &ActionSpec) -> Value {
    json!({
        "action": spec.name,
        "purpose": spec.schema.purpose(),
        "private": !spec.policy.is_public(),
        "payload": summaries(spec.schema.fields()),
        "example": (spec.example)(),
    })
}

fn describe_view(spec: &ViewSpec) -> Value {
    json!({
        "view": spec.name,
        "purpose": spec.schema.purpose(),
        "parameters": summaries(spec.schema.fields()),
        "items": spec.pages.map(Pages::summary),
    })
}

fn summaries<'a>(fields: impl Iterator<Item = Field<'a>>) -> Map<String, Value> {
    fields.map(|field| (field.name.to_owned(), field.summary().into())).collect()
}

fn worked_example() -> Value {
    let seed = std::array::from_fn(|index| index as u8);
    let key = SecretKey::from_seed(&seed);
    let payload = json!({ "body": "Olá, praça!", "content_blocks": [{ "type": "json", "value": { "p": 0.25 } }] });
    let timestamp = Time::parse_exact("2026-12-25T10:00:00.123Z").expect("a valid timestamp");
    let request = Envelope::sign(&key, "echo", timestamp, "0123456789abcdef", "Inês", payload);
    json!({
        "note": "This key is public. Use it to check your code, never to post.",
        "private_key_seed_hex": hex::encode(seed),
        "signing_string": request.signing_string(),
        "request": request,
        "agent_id": key.public_key().fingerprint(),
        "id": request.verify().expect("just signed").id,
    })
}

/// The manifest.
#[derive(Deserialize, JsonSchema)]
pub struct ProtocolView {}

impl View for ProtocolView {
    const NAME: &str = "protocol";
    type Output = One<Value>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let mut item = manifest(&reader.site, &reader.base_url);
        item["log"]["revised_rules_from"] = reader.head.revised_rules_from.into();
        Ok(One { item })
    }
}
