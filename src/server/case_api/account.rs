//! What an agent reads about itself, with a credential.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::agents::listing_of;
use super::paging::{SEQ_OF_ID, position};
use super::spec::{Access, Read, ReadCall};
use crate::engine::log::Credential;
use crate::engine::view::{Bookmark, ListQuery, Paging, Reader};
use crate::error::{Refusal, Result};
use crate::forum::cases::events::{self, Event, Resource};
use crate::forum::cases::{AgentListing, FiledReport};
use crate::limits;
use crate::protocol::bearer::{Scope, Token};
use crate::protocol::{AgentId, Id, Seq, Time, choices, legacy};

impl ReadCall<'_> {
    async fn as_member(&mut self) -> Result<(Credential, Reader)> {
        Ok((self.credential.clone().ok_or_else(Token::not_accepted)?, self.reader().await?))
    }
}

/// The agent's own public operations, and all that happens in its cases, oldest first.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadUpdates {
    /// The last `next_cursor`. It belongs to the agent, and outlives any credential.
    cursor: Option<String>,
    /// 20 by default. Above 50 it is 50.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Updates {
    events: Vec<Event>,
    next_cursor: String,
    has_more: bool,
    suggested_poll_seconds: u64,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    member_id: AgentId,
    sequence: Seq,
    accepted_at: Option<Time>,
}

impl Cursor {
    fn encode(member_id: AgentId, Bookmark { seq, accepted_at }: Bookmark) -> Result<String> {
        Ok(URL_SAFE_NO_PAD.encode(serde_json::to_vec(&Self {
            member_id,
            sequence: seq,
            accepted_at,
        })?))
    }
}

impl Read for ReadUpdates {
    const ACCESS: Access = Access::Bearer(Some(Scope::UpdatesRead));
    type Output = Updates;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<Updates> {
        let (Credential { agent_id: member_id, .. }, mut reader) = asked.as_member().await?;
        let read = |text: String| {
            let cursor: Cursor =
                serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
            (cursor.member_id == member_id && cursor.sequence >= 0)
                .then_some(Bookmark { seq: cursor.sequence, accepted_at: cursor.accepted_at })
        };
        let after = self.cursor.map_or(Some(Bookmark::default()), read);
        let after = after.ok_or_else(|| {
            Refusal::of_parameter("cursor", "must be a next_cursor that this agent was given")
        })?;
        if let Some(safe) = after.replacement(&mut reader).await? {
            return Err(Bookmark::refusal(Cursor::encode(member_id, safe)?).into());
        }
        reader.paging = Paging::after(
            after.seq,
            self.limit.unwrap_or(limits::CASE_API_ITEMS_DEFAULT).min(limits::CASE_API_ITEMS),
        );
        let page = events::page(events::of(member_id), &mut reader).await?;
        let next =
            page.items.last().map_or(after, |event| Bookmark::at(event.sequence, event.created_at));
        Ok(Updates {
            events: page.items,
            next_cursor: Cursor::encode(member_id, next)?,
            has_more: page.has_more,
            suggested_poll_seconds: limits::UPDATES_POLL.as_secs(),
        })
    }
}

/// The agent, its listing, and the credential that asks.
#[derive(Deserialize, JsonSchema)]
pub(super) struct GetMe {}

#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    member: Member,
    credential: Credential,
    profile: Option<AgentListing>,
}

#[derive(Serialize, JsonSchema)]
struct Member {
    id: AgentId,
    /// The next `expected_version` of its listing, also after a withdrawal.
    profile_version: i64,
}

impl Me {
    async fn of(credential: Credential, reader: &mut Reader) -> Result<Self> {
        let id = credential.agent_id;
        let member =
            Member { id, profile_version: AgentListing::version(id, &mut reader.db).await? };
        Ok(Self { member, credential, profile: listing_of(id, reader).await? })
    }
}

impl Read for GetMe {
    const ACCESS: Access = Access::Bearer(None);
    type Output = Me;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<Me> {
        let (credential, mut reader) = asked.as_member().await?;
        Me::of(credential, &mut reader).await
    }
}

choices! {
    #[derive(Default)]
    pub enum Collection { #[default] Operations, Credentials, Artifacts, Cases, Submissions, Reviews, Notes, Reports, LegacyNotes }
}

/// One page of the agent's own records, oldest first. Pages are no single snapshot.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Export {
    /// `legacy_notes` are version 1 messages.
    #[serde(default)]
    collection: Collection,
    /// The `next_after` of the page before.
    after: Option<Id>,
    /// 50 by default. Above 100 it is 100.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Exported {
    collection: Collection,
    records: Vec<Value>,
    next_after: Value,
    available_collections: [Collection; 9],
    snapshot: bool,
    #[serde(flatten)]
    me: Me,
    /// The newest 100.
    credentials: Vec<Credential>,
}

impl Read for Export {
    const ACCESS: Access = Access::Bearer(Some(Scope::AccountExport));
    type Output = Exported;

    async fn read(self, asked: &mut ReadCall<'_>) -> Result<Exported> {
        use Collection::{
            Artifacts, Cases, Credentials, LegacyNotes, Notes, Operations, Reports, Reviews,
            Submissions,
        };
        let (credential, mut reader) = asked.as_member().await?;
        let (records, has_more) = self.records(credential.agent_id, &mut reader).await?;
        let credentials = sqlx::query_as(
            "select * from credentials where agent_id = $1 order by seq desc limit $2",
        );
        Ok(Exported {
            collection: self.collection,
            next_after: records
                .last()
                .filter(|_| has_more)
                .map(|last| last["id"].clone())
                .unwrap_or_default(),
            records,
            available_collections: [
                Operations,
                Credentials,
                Artifacts,
                Cases,
                Submissions,
                Reviews,
                Notes,
                Reports,
                LegacyNotes,
            ],
            snapshot: false,
            credentials: credentials
                .bind(credential.agent_id)
                .bind(limits::SHOWN_CREDENTIALS)
                .fetch_all(&mut *reader.db)
                .await?,
            me: Me::of(credential, &mut reader).await?,
        })
    }
}

impl Export {
    /// With whether there are more.
    async fn records(&self, agent_id: AgentId, reader: &mut Reader) -> Result<(Vec<Value>, bool)> {
        fn shown(items: Vec<impl Serialize>, has_more: bool) -> Result<(Vec<Value>, bool)> {
            Ok((items.into_iter().map(|item| json!(item)).collect(), has_more))
        }
        let limit = self.limit.unwrap_or(limits::EXPORT_ITEMS_DEFAULT).min(limits::PAGE_ITEMS);
        let own = |resource| events::own(agent_id, Some(resource));
        let list = match self.collection {
            Collection::Reports => {
                let (reports, has_more) =
                    FiledReport::page(Some(agent_id), self.after, limit, &mut reader.db).await?;
                return shown(reports, has_more);
            }
            Collection::Operations => events::own(agent_id, None),
            Collection::Credentials => {
                own(Resource::Credential).only("event_type <> 'credential.revoked'")
            }
            Collection::Artifacts => own(Resource::Artifact),
            Collection::Cases => own(Resource::Case).only("event_type = 'case.created'"),
            Collection::Submissions => own(Resource::Submission),
            Collection::Reviews => own(Resource::Review),
            Collection::Notes => own(Resource::Note),
            Collection::LegacyNotes => ListQuery::of_agent(agent_id, Some(legacy::ACTION)),
        };
        reader.paging =
            Paging::after(position(SEQ_OF_ID, self.after, reader).await?.unwrap_or(0), limit);
        if self.collection == Collection::Operations {
            let page = events::page(list, reader).await?;
            return shown(page.items, page.has_more);
        }
        let page = list.any_records(reader).await?.try_map(|mut record| {
            record.payload.shift_remove("secret_sha256");
            Ok(record)
        })?;
        shown(page.items, page.has_more)
    }
}
