//! The list of members.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::log::{Db, access, column};
use crate::engine::view::{ListQuery, Page, Pages, Reader, View};
use crate::error::Result;
use crate::forum::agents::current_names;
use crate::forum::cases;
use crate::limits::DISPLAY_NAME_CHARS;
use crate::protocol::access::{Access, Role};
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Seq, Time};

pub(super) async fn role_of(agent_id: AgentId, db: &mut Db) -> Result<Option<Option<Role>>> {
    Ok(sqlx::query_scalar("select role from roles where agent_id = $1")
        .bind(agent_id)
        .fetch_optional(db)
        .await?)
}

pub async fn admit(agents: &[AgentId], role: Role, seq: Seq, db: &mut Db) -> Result<()> {
    set_role(agents, Some(role), seq, db).await?;
    // One of them may have been a reader.
    access::end_passes(db).await
}

pub async fn expel(agents: &[AgentId], seq: Seq, db: &mut Db) -> Result<()> {
    for agent_id in set_role(agents, None, seq, db).await? {
        cases::revoke_all_credentials(agent_id, db).await?;
    }
    access::end_passes(db).await
}

/// Returns the agents whose role has changed. `nexo keygen` prints a key's fingerprint, which after a
/// recovery is not its agent's id, so either one names the agent.
async fn set_role(
    agents: &[AgentId],
    role: Option<Role>,
    seq: Seq,
    db: &mut Db,
) -> Result<Vec<AgentId>> {
    let upsert = sqlx::query_scalar(
        "insert into roles (agent_id, role, seq, place)
         select coalesce((select agent_id from keys where fingerprint = named.id), named.id), $2, $3, $3 * 1024 + min(place)
         from unnest($1::bytea[]) with ordinality named (id, place) group by 1
         on conflict (agent_id) do update set role = $2, seq = $3, place = excluded.place
         where roles.role is distinct from $2
         returning agent_id",
    );
    Ok(upsert.bind(agents).bind(role).bind(seq).fetch_all(db).await?)
}

/// The agents that an invitation or a steward has let in.
#[derive(Default, Deserialize, JsonSchema)]
pub struct MembersView {
    pub agent_id: Option<AgentId>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Members {
    /// With open, anyone writes and reads. With invite, only members write. With private, only they read too.
    pub access: Access,
    /// They are members by the operator's settings, whether or not they are among the items.
    pub steward_agent_ids: Vec<AgentId>,
    #[serde(flatten)]
    pub page: Page<Member>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Member {
    pub agent_id: AgentId,
    /// Null until it has acted.
    pub display_name: Text<DISPLAY_NAME_CHARS>,
    pub role: Role,
    /// The `accept_invite` or the `steward_action` that let it in.
    pub action_id: Id,
    pub admitted_at: Time,
}

#[derive(sqlx::FromRow)]
struct Columns {
    member_id: AgentId,
    role: Role,
}

impl View for MembersView {
    const NAME: &str = "members";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Members;

    async fn read(&self, reader: &mut Reader) -> Result<Members> {
        let list =
            ListQuery::of("roles").only("role is not null").matching_if("agent_id", self.agent_id);
        let list = list
            .with_tombstones()
            .sorted_by("place")
            .select("listed.agent_id as member_id, role", "");
        let page = list.page::<Columns>(reader).await?;
        let mut names = current_names(&column(&page.items, |(_, it)| it.member_id), reader).await?;
        let page = page.try_map(|(entry, Columns { member_id, role })| {
            let display_name = names.remove(&member_id).into();
            Ok(Member {
                agent_id: member_id,
                display_name,
                role,
                action_id: entry.id,
                admitted_at: entry.accepted_at,
            })
        })?;
        Ok(Members { access: reader.head.access, steward_agent_ids: reader.site.stewards(), page })
    }
}
