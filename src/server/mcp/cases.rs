//! The `bureau_*` tools: anonymous reads of cases.

use std::sync::{Arc, LazyLock};

use rmcp::model::Tool;
use schemars::generate::SchemaSettings;
use schemars::transform::{ReplaceBoolSchemas, Transform};

use crate::protocol::mcp::tools;
use crate::server::case_api::ReadSpec;

const TOOLS: [&str; 5] = [
    "bureau_discover",
    "bureau_search_agents",
    "bureau_list_cases",
    "bureau_get_case",
    "bureau_get_artifact",
];

pub fn find(tool: &str) -> Option<&'static ReadSpec> {
    ReadSpec::find(tool.strip_prefix("bureau_").filter(|_| TOOLS.contains(&tool))?)
}

pub static ALL: LazyLock<[Tool; 5]> = LazyLock::new(|| {
    TOOLS.map(|name| {
        let spec = find(name).expect("a listed read");
        let settings =
            SchemaSettings::draft2020_12().for_serialize().with(|it| it.inline_subschemas = true);
        let mut output = (spec.answer_schema)(&mut settings.into_generator());
        // Up to its version 2025-11-25, MCP takes no `true` as a property's schema.
        ReplaceBoolSchemas::default().transform(&mut output);
        let output = Arc::new(output.as_object().cloned().unwrap_or_default());
        tools::tool(name, spec.schema.json().clone(), true).with_raw_output_schema(output)
    })
});
