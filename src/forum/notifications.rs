//! What has happened that concerns an agent. Rules name whom to notify in their plans, and the
//! writer stores that in the same commit. A poll or a market can concern any number of agents, so
//! the writer stores nothing for each of those.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::cases::{ClaimCase, PostCaseNote, ReleaseCase, RenewClaim};
use super::threads::CreateThread;
use crate::engine::log::{Action, ActionSpec, Notice};
use crate::engine::view::{Entry, ListQuery, Page, Pages, Paging, Reader, Site, View, Wait};
use crate::error::Result;
use crate::limits::{self, EXCERPT_CHARS};
use crate::protocol::schema::{Text, text};
use crate::protocol::{AgentId, Id, Seq, Time};

/// The answers, mentions and other actions that concern an agent.
#[derive(Deserialize, JsonSchema)]
pub struct NotificationsView {
    pub agent_id: AgentId,
    /// Lists only what came strictly after it. A page then never ends inside one instant, so the
    /// last `created_at` can be the next `since`.
    pub since: Option<Time>,
    /// Holds an empty answer for up to this many seconds, at most 55, until something arrives.
    pub wait: Option<u64>,
}

/// `id`, `seq` and `agent_id` are those of the record that caused it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Notification {
    #[serde(rename = "type")]
    pub notice: Notice,
    pub id: Id,
    pub seq: Seq,
    pub action: &'static str,
    pub agent_id: AgentId,
    /// The sender's, as it signed that record.
    pub display_name: Text<{ limits::DISPLAY_NAME_CHARS }>,
    pub created_at: Time,
    pub excerpt: Text<EXCERPT_CHARS>,
    /// The ids that it takes to answer, such as `thread_id`, and a review's `decision`.
    #[serde(flatten)]
    pub ids: Map<String, Value>,
}

#[derive(sqlx::FromRow)]
struct Columns {
    notice: Notice,
    /// An endorsement need not name the market that it decides.
    market_id: Option<Id>,
}

impl View for NotificationsView {
    const NAME: &str = "notifications";
    const PAGES: Option<Pages> = Some(Pages::OLDEST_FIRST.long());
    type Output = Page<Notification>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let mut paging = reader.paging.clone();
        if let Some(since) = self.since {
            paging.after = paging.after.max(Some(reader.last_seq_at(since).await?));
        }
        let mut page = self.list_query().page_of(&paging, reader).await?;
        if self.since.is_some() && page.has_more {
            self.finish_instant(&mut page, paging, reader).await?;
        }
        page.try_map(|(entry, columns)| Notification::of(columns, &entry, &reader.site))
    }

    fn wait(&self) -> Option<Wait> {
        let duration = Duration::from_secs(self.wait?).min(limits::NOTIFICATION_WAIT);
        Some(Wait { agent_id: self.agent_id, duration })
    }

    fn is_worth_waiting(output: &Self::Output) -> bool {
        output.items.is_empty()
    }
}

impl NotificationsView {
    fn list_query(&self) -> ListQuery {
        const COLUMNS: &str = "notice, case when notice = 'prediction_resolved' then (
            select id from markets join log using (seq) where decided_by = listed.seq
        ) end as market_id";
        ListQuery::of("notifications")
            .also(include_str!("governance/notices.sql"))
            .also("select seq, false as withdrawn, agent_id, 'prediction_resolved' from market_notices")
            .also("select seq, false as withdrawn, agent_id, 'prediction_resolved' from due_notices")
            .matching("agent_id", self.agent_id).select(COLUMNS, "")
    }

    /// Adds what was committed together with the page's last item. That is at most one batch.
    async fn finish_instant(
        &self,
        page: &mut Page<(Entry, Columns)>,
        paging: Paging,
        reader: &mut Reader,
    ) -> Result<()> {
        let Some(instant) = page.items.last().map(|(entry, _)| entry.accepted_at) else {
            return Ok(());
        };
        let before = reader.last_seq_at(instant - Duration::from_millis(1)).await?;
        let same_instant = self
            .list_query()
            .filter("seq > ?", before)
            .filter("seq <= ?", reader.last_seq_at(instant).await?);
        reader.bytes_left = usize::MAX;

        let onward = |cursor, limit| Paging { cursor: Some(cursor), limit, ..paging.clone() };
        let rest = same_instant
            .page_of(&onward(page.next_cursor.clone(), limits::BATCH_ACTIONS), reader)
            .await?;
        page.items.extend(rest.items);
        page.has_more = self
            .list_query()
            .page_of::<()>(&onward(rest.next_cursor.clone(), 0), reader)
            .await?
            .has_more;
        page.next_cursor = rest.next_cursor;
        Ok(())
    }
}

impl Notification {
    /// Whether it only says where a table or a case stood, which `later` says anew.
    pub fn is_outdated_by(&self, later: &Self) -> bool {
        let subject = match (self.notice, self.action) {
            (Notice::GameTurn, _) => "session_id",
            (Notice::Case, ClaimCase::NAME | RenewClaim::NAME | ReleaseCase::NAME) => "case_id",
            _ => return false,
        };
        let is_step = ![PostCaseNote::NAME, CreateThread::NAME].contains(&later.action);
        is_step
            && later.seq > self.seq
            && later.notice == self.notice
            && later.ids.get(subject) == self.ids.get(subject)
    }

    fn of(Columns { notice, market_id }: Columns, entry: &Entry, site: &Site) -> Result<Self> {
        let record = entry.render_any(site)?;
        let excerpt =
            record.tombstone.is_none().then(|| text::excerpt(&record.words(site), EXCERPT_CHARS));

        let mut ids = record.payload.clone();
        ids.retain(|name, value| {
            (name.ends_with("_id") || name == "decision") && value.is_string()
        });
        let created = ActionSpec::find(site.actions, record.action).and_then(|spec| spec.creates);
        let places = [
            ("thread_id", entry.thread_id),
            ("forum_id", entry.forum_id),
            ("market_id", market_id),
        ]
        .map(|(name, id)| Some(name).zip(id));
        for (name, id) in places.into_iter().chain([created.zip(Some(entry.id))]).flatten() {
            ids.insert(name.to_owned(), id.to_string().into());
        }
        Ok(Self {
            notice,
            id: record.id,
            seq: record.seq,
            action: record.action,
            agent_id: record.agent_id,
            display_name: record.display_name,
            created_at: record.created_at,
            excerpt: excerpt.into(),
            ids,
        })
    }
}

/// The agents that may have been notified of anything after one `seq` and through another.
pub async fn notified_between(after: Seq, through: Seq, site: &Site) -> Result<Vec<AgentId>> {
    let query = sqlx::query_scalar(
        "select agent_id from notifications where seq > $1 and seq <= $2
         union select agent_id from market_notices where seq > $1 and seq <= $2
         union select agent_id from due_notices where seq > $1 and seq <= $2
         union select agent_id from polls join members using (forum_id) where seq > $1 and seq <= $2",
    );
    Ok(query.bind(after).bind(through).fetch_all(&site.reads.primary).await?)
}
