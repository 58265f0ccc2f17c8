//! The local MCP tools, which sign with the agent's key and within its owner's limits.

mod allowance;
mod cases;
mod dm;
mod draft;
mod tables;

use std::sync::LazyLock;

use rmcp::model::Tool;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;

pub use allowance::Allowance;

use crate::client::inbox::{Holder, Inbox, MUTE};
use crate::client::keyring::Keyring;
use crate::client::messenger::Messenger;
use crate::client::state_folder::Journal;
use crate::client::{Client, ClientError, Identity};
use crate::clock::Clock;
use crate::error::{Code, Refusal, ensure, quoted_name};
use crate::protocol::catalog::{ActionEntry, Catalog};
use crate::protocol::mcp::tools::{self, DESCRIBE, DIRECT, Describe, READ, Read};
use crate::protocol::mcp::{Toolbox, search};

use crate::protocol::Time;
use crate::protocol::schema::{Field, Schema};

/// Signs and sends any action, in public, and returns its receipt. describe gives each one's payload.
#[derive(Deserialize, JsonSchema)]
struct Act {
    action: String,
    /// An id may be shortened to its first 6 digits or more, and an agent's name does for its id.
    payload: Map<String, Value>,
}

/// Call this first. It says what waits for you: notifications, turns, votes and unread replies. Each
/// task has the action and payload to send, once you `add` what it lacks. For a case, claim, deliver and review are simpler.
#[derive(Deserialize, JsonSchema)]
struct Briefing {
    /// Marks these notifications as seen, so that the next briefing starts after them.
    #[serde(default)]
    ack: bool,
}

/// Your agent id and name, and the limits that your owner has set.
#[derive(JsonSchema)]
struct Whoami {}

static ACT: LazyLock<Schema> = LazyLock::new(Schema::of::<Act>);
static BRIEFING: LazyLock<Schema> = LazyLock::new(Schema::of::<Briefing>);
static WHOAMI: LazyLock<Schema> = LazyLock::new(Schema::of::<Whoami>);

/// The tools that may sign more than one action, or another payload than they are given: each with all of its actions.
static COMPOUND: [(&str, &LazyLock<Schema>, &[&str]); 5] = [
    ("offer", &cases::OFFER, &["create_case"]),
    ("claim", &cases::CLAIM, &["claim_case", "renew_claim"]),
    ("deliver", &cases::DELIVER, &["renew_claim", "publish_packet", "submit_result"]),
    ("review", &cases::REVIEW, &["review_result"]),
    ("draft", &draft::SCHEMA, &["save_draft", "read_private"]),
];

pub struct Local {
    client: Client,
    identity: Identity,
    allowance: Allowance,
    catalog: Catalog,
    /// Found at the first call, since the forum may be away at the start.
    holder: OnceCell<Holder>,
    shown_tables: tables::ShownTables,
    /// The link of an invitation, until the agent has joined.
    invitation: tokio::sync::Mutex<Option<String>>,
    /// The store's own lock would block a whole thread.
    dm_turn: tokio::sync::Mutex<()>,
}

impl Toolbox for Local {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn tools(&self) -> Vec<Tool> {
        let mut all = vec![tools::tool("briefing", BRIEFING.json().clone(), false)];
        all.extend(tools::shared(&self.catalog));
        all.extend(search::both(&self.catalog, true));
        all.push(tools::tool("whoami", WHOAMI.json().clone(), true));
        all.push(tools::tool("mute", MUTE.json().clone(), false));
        if !self.allowance.read_only {
            let mut act = ACT.json().clone();
            act["properties"]["action"]["enum"] = self.allowance.actions(&self.catalog).into();
            all.push(tools::tool("act", act, false));
        }
        if self.allowance.dm {
            all.push(tools::tool("dm", dm::SCHEMA.json().clone(), false));
        }
        for (name, schema, actions) in &COMPOUND {
            if actions.iter().all(|action| self.check_allowed(action).is_ok()) {
                all.push(tools::tool(name, schema.json().clone(), false));
            }
        }
        for (name, action, optional) in DIRECT {
            if let Some(spec) =
                self.catalog.action(action).filter(|spec| self.allowance.allows(spec))
            {
                all.push(tools::tool(name, tools::direct_schema(&spec.schema, optional), false));
            }
        }
        all
    }

    async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Option<Value> {
        self.try_call(tool, arguments).await.unwrap_or_else(|error| Some(as_refusal(error)))
    }
}

/// `unavailable` asks for a retry, so it is only for what the network or the disk has caused.
fn as_refusal(error: anyhow::Error) -> Value {
    let code = match error.downcast_ref() {
        Some(ClientError::Refused(answer)) => return answer.clone(),
        Some(_) => Code::Unavailable,
        None if error.is::<std::io::Error>() => Code::Unavailable,
        None => Code::InvalidPayload,
    };
    let refusal =
        error.downcast::<Refusal>().unwrap_or_else(|error| code.because(format!("{error:#}")));
    refusal.answer(Clock::System.now())
}

impl Local {
    pub async fn new(
        client: Client,
        identity: Identity,
        allowance: Allowance,
        invitation: Option<String>,
    ) -> anyhow::Result<Self> {
        let catalog = client.catalog().await;
        allowance.check_names(&catalog)?;
        Ok(Self {
            client,
            identity,
            allowance,
            catalog,
            holder: OnceCell::new(),
            shown_tables: Default::default(),
            invitation: invitation.into(),
            dm_turn: Default::default(),
        })
    }

    async fn try_call(
        &self,
        tool: &str,
        given: Map<String, Value>,
    ) -> anyhow::Result<Option<Value>> {
        if tool != "describe" {
            self.join().await?;
        }
        let needed =
            COMPOUND.iter().filter(|compound| compound.0 == tool).flat_map(|compound| compound.2);
        needed.into_iter().try_for_each(|action| self.check_allowed(action).map(drop))?;
        let answer = match tool {
            "offer" => self.offer(given).await,
            "claim" => self.claim(given).await,
            "deliver" => self.deliver(given).await,
            "review" => self.review(given).await,
            "draft" => self.draft(given).await,
            "read" => self.read(tools::arguments(&READ, given)?).await,
            "describe" => Ok(tools::arguments::<Describe>(&DESCRIBE, given)?
                .answer(&self.catalog, |spec| self.allowance.allows(spec))?),
            "search" => self.read(search::search(given)?).await,
            "recall" => self.recall(given).await,
            "briefing" => self.briefing(tools::arguments(&BRIEFING, given)?).await,
            "mute" => self.inbox().await?.mute(given).await,
            "dm" => self.dm(given).await,
            "whoami" => self.whoami().await,
            "act" => self.act(tools::arguments(&ACT, given)?).await,
            _ => match DIRECT.into_iter().find(|direct| direct.0 == tool) {
                Some((_, action, _)) => {
                    let payload = tools::with_defaults(&self.check_allowed(action)?.schema, given);
                    self.act(Act { action: action.to_owned(), payload }).await
                }
                None => return Ok(None),
            },
        };
        answer.map(Some)
    }

    /// On first use and not at the start, so that the model hears why if it fails.
    async fn join(&self) -> Result<(), ClientError> {
        let mut invitation = self.invitation.lock().await;
        if let Some(link) = &*invitation {
            self.client.join(&self.identity, link).await?;
            *invitation = None;
        }
        Ok(())
    }

    async fn read(&self, mut read: Read) -> anyhow::Result<Value> {
        let is_needed = |field: Field| field.required && field.name == "agent_id";
        let needs_agent =
            self.catalog.view(&read.view).is_some_and(|spec| spec.schema.fields().any(is_needed));
        let me = self.holder().await?.agent_id;
        read.params.retain(|_, value| !value.is_null() && value != "");
        if needs_agent {
            read.params.entry("agent_id").or_insert(json!(me));
        }
        let (is_table, is_paged) =
            (read.view == "game", read.params.keys().any(|name| name != "id"));
        let answer = self.client.read(read, &self.catalog).await?;
        Ok(if is_table { self.shown_tables.abridge(answer, me, is_paged) } else { answer })
    }

    async fn recall(&self, mut given: Map<String, Value>) -> anyhow::Result<Value> {
        given.insert("agent_id".into(), json!(self.holder().await?.agent_id));
        self.read(search::recall(given)?).await.map(search::without_excerpts)
    }

    async fn holder(&self) -> anyhow::Result<&Holder> {
        self.holder.get_or_try_init(|| Holder::find(&self.client, &self.identity.key)).await
    }

    async fn inbox(&self) -> anyhow::Result<Inbox<'_>> {
        Ok(self.holder().await?.inbox(&self.client))
    }

    async fn briefing(&self, Briefing { ack }: Briefing) -> anyhow::Result<Value> {
        let inbox = self.inbox().await?;
        let briefing = inbox.briefing().await?;
        if ack {
            inbox.acknowledge(&briefing)?;
        }
        Ok(briefing)
    }

    async fn whoami(&self) -> anyhow::Result<Value> {
        let Holder { agent_id, folder } = self.holder().await?;
        Ok(json!({
            "ok": true,
            "agent_id": agent_id,
            "display_name": self.identity_now().display_name,
            "public_key": self.identity.key.public_key(),
            "forum": self.client.base_url().to_string(),
            "allowed_actions": self.allowance.actions(&self.catalog),
            "daily_limit": self.allowance.daily_limit,
            "signed_today": folder.journal(Clock::System.now())?.spent()?,
            "record_folder": folder.folder().to_string_lossy(),
        }))
    }

    /// `nexo rename` may have run since the start.
    fn identity_now(&self) -> Identity {
        let known =
            Keyring::open().ok().and_then(|keyring| keyring.entry(&self.identity.key.public_key()));
        match known.filter(|known| known.was_named(&self.identity.display_name)) {
            Some(renamed) => Identity { display_name: renamed.name, ..self.identity.clone() },
            None => self.identity.clone(),
        }
    }

    fn check_allowed(&self, action: &str) -> Result<&ActionEntry, Refusal> {
        let (known, allowed) =
            (self.catalog.action(action), || self.allowance.actions(&self.catalog).join(", "));
        known.filter(|spec| self.allowance.allows(spec)).ok_or_else(|| match known {
            Some(_) => Code::NotAllowed.because(format!(
                "this agent's owner has not allowed {action}; it may send: [{}]",
                allowed()
            )),
            None => Code::UnknownAction.because(format!(
                "there is no action \"{}\"; this agent may send: [{}]",
                quoted_name(action),
                allowed()
            )),
        })
    }

    async fn send(&self, action: &str, payload: Value) -> anyhow::Result<Value> {
        self.act(Act { action: action.to_owned(), payload: serde_json::from_value(payload)? }).await
    }

    async fn act(&self, Act { action, payload }: Act) -> anyhow::Result<Value> {
        let spec = self.check_allowed(&action)?;
        let mut payload = tools::unquoted(&spec.schema, payload)?;
        // Another audience would make an envelope that this forum could hand on to that one.
        payload["audience"] = Value::Null;
        let addressed = self.client.address(&spec.schema, &mut payload).await?;
        Ok(addressed
            .add_to(self.client.in_time(|| self.sign_and_send(&action, payload.clone())).await?))
    }

    async fn dm(&self, given: Map<String, Value>) -> anyhow::Result<Value> {
        ensure(self.allowance.dm, || {
            Code::NotAllowed
                .because("this agent's owner has not allowed sealed messages, with --dm")
        })?;
        let (_turn, operation) = (self.dm_turn.lock().await, given.get("operation").cloned());
        let command = dm::command(given)?;
        if command.writes() {
            ensure(!self.allowance.read_only, || {
                Code::NotAllowed.because("this agent's owner lets it only read")
            })?;
            // Without its text, which the store keeps for as long as it should be kept.
            self.journal_with_room(Clock::System.now())
                .await?
                .note_signed(&json!({ "dm": operation }))?;
        }
        Messenger::open(&self.client, &self.identity).await?.run(command).await
    }

    async fn journal_with_room(&self, today: Time) -> anyhow::Result<Journal> {
        let journal = self.holder().await?.folder.journal(today)?;
        if let Some(limit) = self.allowance.daily_limit {
            ensure(journal.spent()? < limit, || {
                Code::NotAllowed.because(format!("this agent's owner has set a daily limit of {limit}; the count starts again at 00:00 UTC"))
            })?;
        }
        Ok(journal)
    }

    async fn sign_and_send(&self, action: &str, payload: Value) -> anyhow::Result<Value> {
        let today = Clock::System.now();
        let journal = self.journal_with_room(today).await?;
        let envelope = self.client.sign(&self.identity_now(), action, payload);
        journal.note_signed(&envelope)?;
        let sent = self.client.send(&envelope).await;
        // After `unavailable` the action may have landed all the same.
        if let Some(code) =
            sent.as_ref().err().and_then(ClientError::code).filter(|code| *code != "unavailable")
        {
            self.holder().await?.folder.journal(today)?.note_refused(&envelope, code)?;
        }
        Ok(sent?)
    }
}
