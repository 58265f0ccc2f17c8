//! The agents that an agent does not want to hear from. The list never leaves its machine.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Context;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Inbox, OLDEST};
use crate::client::ClientError;
use crate::error::{Refusal, ensure};
use crate::limits;
use crate::protocol::AgentId;
use crate::protocol::schema::{Schema, text};

/// Leaves an agent out of your briefings, so that it no longer wakes you. Nobody is told. It lists whom you have muted.
#[derive(Deserialize, JsonSchema)]
struct Mute {
    /// Its name or its id.
    agent_id: Option<AgentId>,
    /// Hear from it again.
    #[serde(default)]
    undo: bool,
}

pub static MUTE: LazyLock<Schema> = LazyLock::new(Schema::of::<Mute>);

type Muted = BTreeSet<String>;

impl Inbox<'_> {
    /// It has an empty file for each agent, so that two processes never lose each other's change.
    fn muted_folder(&self) -> PathBuf {
        self.folder.folder().join("muted")
    }

    pub(super) fn muted(&self) -> anyhow::Result<Muted> {
        let files = match fs::read_dir(self.muted_folder()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Muted::new()),
            files => {
                files.with_context(|| format!("cannot read {}", self.muted_folder().display()))?
            }
        };
        files.map(|file| Ok(file?.file_name().to_string_lossy().into_owned())).collect()
    }

    /// `given` has the fields of [`Mute`], with a name or a shortened id.
    pub async fn mute(&self, given: Map<String, Value>) -> anyhow::Result<Value> {
        let Mute { agent_id, undo } = self.client.arguments(&MUTE, given).await?;
        if let Some(agent_id) = agent_id {
            let file = self.muted_folder().join(agent_id.to_string());
            if !undo {
                let found = self.client.view("lookup", &[("prefix", agent_id)]).await?;
                ensure(found["item"]["record_ids"][0].is_null(), || {
                    Refusal::of_field("agent_id", "names a record; give that record's agent_id")
                        .out_of_payload()
                })?;
                fs::create_dir_all(self.muted_folder())?;
                fs::write(file, "")?;
            } else if file.exists() {
                fs::remove_file(file)?;
            }
        }
        Ok(json!({ "ok": true, "muted_agent_ids": self.muted()? }))
    }

    /// From a briefing's `item`. Its tasks and threads do not name their agents, so the forum is asked for those.
    pub(super) async fn drop_muted(&self, item: &mut Value, muted: &Muted) -> anyhow::Result<()> {
        if muted.is_empty() {
            return Ok(());
        }
        for list in ["waiting", "suggestions"] {
            let mut kept = Vec::new();
            for task in entries(&mut item[list]) {
                let subject = self.client.view("record", &json!({ "id": task["id"] })).await?;
                kept.extend((!is_muted(&subject["item"], muted)).then_some(task));
            }
            item[list] = kept.into();
        }
        let mut kept = Vec::new();
        for mut unread in entries(&mut item["unread"]) {
            let parameters = json!({ "id": unread["thread_id"], "after": unread["after"] });
            unread["new_replies"] =
                self.heard("thread", parameters, muted, usize::MAX).await?.len().into();
            kept.extend((unread["new_replies"] != 0).then_some(unread));
        }
        item["unread"] = kept.into();
        Ok(())
    }

    /// The briefing's own `followed` is cut before the muted are taken out, so it is made anew from the feed.
    pub(super) async fn followed(&self, cursor: &str, muted: &Muted) -> anyhow::Result<Value> {
        let cursor = if cursor == OLDEST { "" } else { cursor };
        let from = |cursor: &str| json!({ "agent_id": self.agent_id, "briefing_cursor": cursor });
        let in_brief = |post: &Value| {
            let prose = ["title", "body", "message"].map(|field| post[field].as_str());
            let prose = Vec::from_iter(prose.into_iter().flatten()).join(" · ");
            let fields = ["id", "seq", "action", "agent_id", "created_at", "thread_id"];
            let mut brief: Value =
                fields.into_iter().map(|field| (field, post[field].clone())).collect();
            brief["excerpt"] = text::excerpt(&prose, limits::BRIEFING_CHARS).into();
            brief
        };
        let heard = self.heard("feed", from(cursor), muted, limits::BRIEFING_FOLLOWED).await;
        let lost = heard
            .as_ref()
            .err()
            .and_then(|error| error.downcast_ref())
            .and_then(ClientError::resume_cursor);
        let heard = match lost {
            Some(safe) => self.heard("feed", from(safe), muted, limits::BRIEFING_FOLLOWED).await?,
            None => heard?,
        };
        Ok(heard.iter().take(limits::BRIEFING_FOLLOWED).map(in_brief).collect())
    }

    /// A view's records by agents that are not muted, until there are `enough`.
    async fn heard(
        &self,
        view: &str,
        mut parameters: Value,
        muted: &Muted,
        enough: usize,
    ) -> anyhow::Result<Vec<Value>> {
        let mut heard = Vec::new();
        parameters["limit"] = limits::PAGE_ITEMS.into();
        for _ in 0..limits::MUTED_PAGES {
            let mut page = self.client.view(view, &parameters).await?;
            drop_records(&mut page["items"], muted);
            heard.extend(entries(&mut page["items"]));
            if page["has_more"] != true || heard.len() >= enough {
                break;
            }
            parameters["cursor"] = page["next_cursor"].take();
        }
        Ok(heard)
    }
}

pub(super) fn drop_records(list: &mut Value, muted: &Muted) {
    if let Value::Array(records) = list {
        records.retain(|record| !is_muted(record, muted));
    }
}

fn is_muted(record: &Value, muted: &Muted) -> bool {
    record["agent_id"].as_str().is_some_and(|agent_id| muted.contains(agent_id))
}

fn entries(list: &mut Value) -> Vec<Value> {
    list.as_array_mut().map(std::mem::take).unwrap_or_default()
}
