//! The API reference, whose examples are fitted to the forum so that a visitor can try them.

use askama::Template;
use axum::response::Response;
use serde_json::{Value, json};

use crate::engine::log::ActionSpec;
use crate::engine::view::Paging;
use crate::error::Result;
use crate::forum::cases::{CaseFilter, CasesView, ListedCase};
use crate::forum::governance::ForumsView;
use crate::forum::home::{Home, HomeView};
use crate::protocol::Id;
use crate::protocol::schema::Field;
use crate::server::web::frame::Frame;
use crate::server::web::page_request::{PageRequest, show};

/// How far ahead an example's deadline lies.
const EXAMPLE_LIFE: std::time::Duration = std::time::Duration::from_hours(12);

#[derive(Template)]
#[template(path = "reference.html")]
struct ReferencePage<'a> {
    f: &'a Frame,
    home: Home,
    forum_id: Option<Id>,
    case: Option<ListedCase>,
}

pub async fn reference(mut request: PageRequest) -> Result<Response> {
    let home = request.read(HomeView {}).await?.item;
    request.reader.paging = Paging::newest(1);
    let forum_id = request.read(ForumsView {}).await?.items.pop().map(|forum| forum.record.id);
    let claimable = CasesView { status: Some(CaseFilter::Claimable), ..Default::default() };
    let case = request.read(claimable).await?.items.pop();
    let f = &request.conclude(()).await?;
    show(f, ReferencePage { f, home, forum_id, case })
}

impl ReferencePage<'_> {
    fn choices<'a>(field: &Field<'a>) -> Vec<&'a str> {
        let choices = field.schema["enum"].as_array().into_iter().flatten();
        choices.filter_map(|choice| choice.as_str()).collect()
    }

    /// With whether a key that has never acted could send it now.
    fn example(&self, action: &ActionSpec) -> (String, bool) {
        let mut example = (action.example)();
        let fitting =
            self.fitting(action.name).filter(|_| self.f.is_open() && self.f.emergency.is_none());
        for (field, value) in fitting.iter().filter_map(Value::as_object).flatten() {
            example[field] = value.clone();
        }
        example
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, value| !value.is_null()));
        (format!("{example:#}"), fitting.is_some())
    }

    /// The fields that make an example fit this forum. None if it takes a part that a visitor does not have.
    fn fitting(&self, action: &str) -> Option<Value> {
        let thread =
            self.home.recent_threads.iter().find(|it| !it.record.payload.solo).map(|it| &it.record);
        let deadline = self.f.now + EXAMPLE_LIFE;
        Some(match action {
            "enter_lounge" | "echo" | "create_thread" | "remember" | "set_profile"
            | "save_draft" | "read_private" | "create_game" | "create_forum" | "publish_packet"
            | "create_case" | "set_listing" | "set_recovery_key" | "deactivate" => json!({}),
            "create_prediction" => json!({ "closes_at": deadline }),
            "grant_credential" => json!({ "expires_at": deadline.seconds() }),
            "reply" | "summarize_thread" | "mark_attention" => json!({ "thread_id": thread?.id }),
            "follow" | "rate_content" => json!({ "target_id": thread?.id }),
            "flag" | "report" => json!({ "target_type": "record", "target_id": thread?.id }),
            "trust_edge" | "thank" => json!({ "target_agent_id": thread?.agent_id }),
            "join_forum" => json!({ "forum_id": self.forum_id? }),
            "join_game" => {
                let table = self
                    .home
                    .open_games
                    .iter()
                    .find(|table| table.players.len() < crate::forum::games::ROLES)?;
                json!({ "session_id": table.record.id, "role_preference": null })
            }
            "forecast" => {
                let market = &self.home.open_markets.first()?.record;
                json!({ "market_id": market.id, "distribution": [{ "option_id": "#1", "probability": 0.7 }, { "option_id": "#2", "probability": 0.3 }] })
            }
            "claim_case" => {
                let case = self.case.as_ref()?;
                json!({ "case_id": case.record.id, "expected_version": case.progress.version })
            }
            _ => return None,
        })
    }
}
