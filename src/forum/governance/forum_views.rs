//! The list of forums, and one forum as it is governed now.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::elections::Election;
use super::forums::{Constitution, CreateForum, GovernanceModel};
use super::proposals::Proposal;
use crate::engine::view::{
    Entry, ItemAndPage, ListQuery, Page, Pages, Paging, Reader, Record, View,
};
use crate::error::Result;
use crate::forum::threads::{ListedThread, ThreadsView};
use crate::limits;
use crate::protocol::{AgentId, Id, Seq};

/// Its `constitution` and `governance_model` are the current ones.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Forum {
    #[serde(flatten)]
    pub record: Record<CreateForum>,
    pub moderator_agent_id: Option<AgentId>,
    pub member_count: i64,
    /// The proposal that the constitution comes from, if it has been amended. While that is removed, so is the text.
    pub amendment_id: Option<Id>,
}

#[derive(sqlx::FromRow)]
struct Columns {
    governance_model: GovernanceModel,
    constitution_seq: Seq,
    moderator_agent_id: Option<AgentId>,
    member_count: i64,
}

/// The field that a forum's record and an amendment share.
#[derive(Deserialize)]
struct Charter {
    constitution: Constitution,
}

impl Forum {
    fn list_query() -> ListQuery {
        ListQuery::of("forums")
            .select("governance_model, constitution_seq, moderator_agent_id, member_count", "")
    }

    /// Reads the amended constitutions of all the rows at once.
    async fn all_of(rows: Vec<(Entry, Columns)>, reader: &mut Reader) -> Result<Vec<Self>> {
        let amended = rows.iter().filter(|(entry, columns)| columns.constitution_seq != entry.seq);
        let seqs: Vec<_> = amended.map(|(_, columns)| columns.constitution_seq).collect();
        let amendments = sqlx::query_as("select * from entries where seq = any($1)").bind(seqs);
        let amendments: Vec<Entry> = amendments.fetch_all(&mut *reader.db).await?;

        let forum = |(entry, columns): (Entry, Columns)| {
            let mut record: Record<CreateForum> = entry.render(&reader.site)?;
            record.payload.governance_model = columns.governance_model;
            let amendment =
                amendments.iter().find(|amendment| amendment.seq == columns.constitution_seq);
            if let Some(amendment) = amendment.filter(|_| record.tombstone.is_none()) {
                record.payload.constitution =
                    amendment.render::<Charter>(&reader.site)?.payload.constitution;
            }
            Ok(Self {
                record,
                moderator_agent_id: columns.moderator_agent_id,
                member_count: columns.member_count,
                amendment_id: amendment.map(|entry| entry.id),
            })
        };
        rows.into_iter().map(forum).collect()
    }
}

/// The forums that agents have founded.
#[derive(Deserialize, JsonSchema)]
pub struct ForumsView {}

impl View for ForumsView {
    const NAME: &str = "forums";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<Forum>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let Page { items, has_more, next_cursor } = Forum::list_query().page(reader).await?;
        Ok(Page { items: Forum::all_of(items, reader).await?, has_more, next_cursor })
    }
}

/// One forum as it is governed now, and its threads by their latest reply.
#[derive(Deserialize, JsonSchema)]
pub struct ForumView {
    pub id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WholeForum {
    #[serde(flatten)]
    pub forum: Forum,
    /// The latest pin first.
    pub pinned_thread_ids: Vec<Id>,
    /// Not yet closed. There is at most one.
    pub open_elections: Vec<Election>,
    /// Up to 30 that are not yet closed, newest first. Of more, recalls and each member's first are chosen.
    pub open_proposals: Vec<Proposal>,
}

impl View for ForumView {
    const NAME: &str = "forum";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = ItemAndPage<WholeForum, ListedThread>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let row = Forum::list_query().find("forum", self.id, reader).await?;
        let forum = Forum::all_of(vec![row], reader).await?.swap_remove(0);

        let pins = sqlx::query_scalar(
            "select log.id from pins join log using (seq) where pins.forum_id = $1 and not pins.withdrawn order by pinned_by desc",
        );
        let pinned_thread_ids = pins.bind(self.id).fetch_all(&mut *reader.db).await?;

        // An election goes on without its text, and blocks the next one, so it is shown in any case.
        let election = Election::list_query()
            .with_tombstones()
            .only("ending is null")
            .matching("forum_id", self.id);
        let mut open_elections = Vec::new();
        if let Some(row) = election.page_of(&Paging::newest(1), reader).await?.items.pop() {
            open_elections.push(Election::of(row, reader).await?);
        }
        let proposals = Proposal::list_query().only("ending is null").matching("forum_id", self.id);
        let proposals = proposals
            .sorted_by("precedence")
            .page_of(&Paging::newest(limits::SHOWN_PROPOSALS), reader)
            .await?;
        let mut open_proposals = proposals.try_map(|row| Proposal::of(row, reader))?.items;
        open_proposals.sort_by_key(|proposal| -proposal.record.seq);

        let page =
            ThreadsView { forum_id: Some(self.id), ..Default::default() }.read(reader).await?;
        Ok(ItemAndPage {
            item: WholeForum { forum, pinned_thread_ids, open_elections, open_proposals },
            page,
        })
    }
}
