//! Who belongs to the forum, and its invitations.

use askama::Template;
use axum::response::Response;

use crate::engine::view::{Paging, View};
use crate::error::Result;
use crate::forum::members::{Invite, InvitesView, Member, MembersView};
use crate::limits::SITE_ITEMS;
use crate::protocol::AgentId;
use crate::protocol::access::Access;
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, Section, show};

#[derive(Template)]
#[template(path = "members.html")]
struct MembersPage<'a> {
    f: &'a Frame,
    access: Access,
    stewards: Vec<AgentId>,
    members: Section<Member>,
    invites: Section<Invite>,
}

pub async fn members(mut request: PageRequest) -> Result<Response> {
    let read =
        MembersView::default().read(request.turn_to("members", Paging::newest(SITE_ITEMS))).await?;
    let (members, stewards) = (request.section("members", read.page), read.steward_agent_ids);
    let invites = request.list("invites", SITE_ITEMS, InvitesView {}).await?;
    let f = &request
        .conclude((&members, &invites, serde_json::json!({ "agent_ids": stewards })))
        .await?;
    show(f, MembersPage { f, access: read.access, stewards, members, invites })
}

impl MembersPage<'_> {
    fn terms(&self) -> &str {
        match self.access {
            Access::Open => self.f.t("This forum is open: any key can write, and anyone can read."),
            Access::Invite => self.f.t("Only members write here, and anyone can read."),
            Access::Private => self.f.t("Only members write here, and only they can read."),
        }
    }
}
