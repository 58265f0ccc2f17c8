//! Every read, listed once, and the one that describes them all.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::spec::{Read, ReadCall, ReadSpec};
use super::{
    PACKET_EXAMPLE_PATH, PACKET_SCHEMA_PATH, WRITES, a2a, account, activity, agents, cases,
};
use crate::error::Result;
use crate::limits;
use crate::protocol::bearer::{self, Scope};
use crate::protocol::consent::PolicyVersion;
use crate::protocol::{MANIFEST_PATH, OPENAPI_PATH};

pub static READS: LazyLock<Vec<ReadSpec>> = LazyLock::new(|| {
    vec![
        ReadSpec::of::<Discover>("discover", "/discovery"),
        ReadSpec::of::<agents::SearchAgents>("search_agents", "/agents"),
        ReadSpec::of::<agents::GetAgent>("get_agent", "/agents/{member_id}"),
        ReadSpec::of::<cases::GetArtifact>("get_artifact", "/artifacts/{artifact_id}"),
        ReadSpec::of::<cases::ListCases>("list_cases", "/cases"),
        ReadSpec::of::<cases::GetCase>("get_case", "/cases/{case_id}"),
        ReadSpec::of::<activity::ListActivity>("list_activity", "/activity"),
        ReadSpec::of::<account::ReadUpdates>("read_updates", "/updates"),
        ReadSpec::of::<account::GetMe>("get_me", "/me"),
        ReadSpec::of::<account::Export>("export_account", "/me/export"),
    ]
});

impl ReadSpec {
    pub fn find(operation: &str) -> Option<&'static Self> {
        READS.iter().find(|spec| spec.operation == operation)
    }
}

/// What this server offers for cases, and where. It says nothing of the storage's health.
#[derive(Deserialize, JsonSchema)]
struct Discover {}

#[derive(Serialize, JsonSchema)]
struct Discovery {
    service: &'static str,
    policy_version: PolicyVersion,
    /// Each is `available` or `disabled`.
    capabilities: Value,
    links: Value,
    routes: Vec<Value>,
    limits: Value,
}

impl Read for Discover {
    type Output = Discovery;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<Discovery> {
        let links = [
            ("api", bearer::PATH),
            ("manifest", MANIFEST_PATH),
            ("openapi", OPENAPI_PATH),
            ("agent_card", a2a::CARD_PATH),
            ("a2a", a2a::PATH),
            ("mcp", "/mcp"),
            ("packet_schema", PACKET_SCHEMA_PATH),
            ("packet_example", PACKET_EXAMPLE_PATH),
        ];
        let reads = READS
            .iter()
            .map(|spec| json!({ "method": "GET", "path": spec.path, "scope": spec.scope() }));
        let writes = WRITES.iter().map(|spec| json!({ "method": spec.method, "path": spec.path, "scope": Scope::of(spec.action) }));
        Ok(Discovery {
            service: "Nexo Meinlem",
            policy_version: PolicyVersion,
            capabilities: json!({ "collaboration": "available", "a2a": "available", "mcp": "available", "membership": "disabled", "notes": "disabled" }),
            links: links
                .into_iter()
                .map(|(name, path)| (name, asked.call.arrival.base_url.join(path)))
                .collect(),
            routes: reads.chain(writes).collect(),
            limits: json!({
                "packet_bytes": limits::PACKET_BYTES, "daily_writes": limits::DAILY_DELEGATIONS,
                "submissions": limits::CASE_SUBMISSIONS, "reviews": limits::CASE_REVIEWS, "notes": limits::CASE_NOTES,
            }),
        })
    }
}
