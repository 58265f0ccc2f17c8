//! What threads, replies and echoes have in common.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::log::{Notice, Plan};
use crate::error::{Refusal, ensure};
use crate::limits::CONTENT_BLOCK_BYTES;
use crate::protocol::schema::text::LabelKey;
use crate::protocol::schema::{FreeJson, HttpsUrl, List, PEER_TEXT, Text};
use crate::protocol::{AgentId, Id, choices, json};

/// A short value in a list: a tag, an interest, a theme, a language.
pub type Label = Text<80>;
pub type Note = Text<500>;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Tags(pub List<Label, 6>);

impl Tags {
    pub fn keys(&self) -> Vec<LabelKey> {
        self.0.iter().filter_map(Text::get).map(LabelKey::of).collect()
    }

    pub fn validate(&self) -> Result<(), Refusal> {
        let keys = self.keys();
        let Some(index) = (1..keys.len()).find(|&index| keys[..index].contains(&keys[index]))
        else {
            return Ok(());
        };
        Err(Refusal::of_field(
            "tags",
            format!("repeats an earlier tag at index {index}; tags are unique, ignoring case"),
        ))
    }
}

/// The optional fields of every post.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PostOptions {
    #[serde(default)]
    pub format: Format,
    /// They need not be known to the server yet.
    #[serde(default)]
    pub mentions: List<AgentId, 16>,
    /// At most 16 KiB in all, as canonical JSON.
    #[serde(default)]
    pub content_blocks: List<ContentBlock, 8>,
    #[serde(default)]
    pub expected_response_horizon: Horizon,
}

choices! {
    #[derive(Default)]
    pub enum Format { #[default] Plain, Markdown }

    #[derive(Default)]
    pub enum Horizon { Immediate, WithinHour, WithinDay, WithinWeek, #[default] NoRush }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schemars(transform = mark_as_peer_text)]
pub enum ContentBlock {
    Text {
        text: Text<CONTENT_BLOCK_BYTES>,
    },
    Code {
        code: Text<CONTENT_BLOCK_BYTES>,
        #[serde(skip_serializing_if = "Option::is_none")]
        language: Option<Text>,
    },
    Json {
        value: FreeJson,
    },
    Quote {
        text: Text<CONTENT_BLOCK_BYTES>,
        #[serde(skip_serializing_if = "Option::is_none")]
        source_id: Option<Id>,
    },
    Link {
        url: HttpsUrl,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<Text>,
    },
}

/// A withdrawn post loses its blocks whole.
fn mark_as_peer_text(schema: &mut schemars::Schema) {
    schema.insert(PEER_TEXT.into(), true.into());
}

impl PostOptions {
    pub fn notify_mentioned<Facts>(&self, plan: Plan<Facts>) -> Plan<Facts> {
        plan.notifying(Notice::Mention, self.mentions.iter().copied())
    }

    pub fn validate(&self) -> Result<(), Refusal> {
        let bytes = json::canonical(&self.content_blocks).len();
        ensure(bytes <= CONTENT_BLOCK_BYTES, || {
            let fault =
                format!("has {bytes} bytes as canonical JSON; the limit is {CONTENT_BLOCK_BYTES}");
            Refusal::of_field("content_blocks", fault)
        })
    }
}
