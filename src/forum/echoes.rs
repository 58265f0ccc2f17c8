//! The river of echoes: short posts with no title.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::curation::Rated;
use super::post::PostOptions;
use crate::engine::log::{Act, Action, Db, Plan, Rule};
use crate::engine::view::{ListQuery, Page, Pages, Reader, Record, View};
use crate::error::{Refusal, Result};
use crate::protocol::schema::Text;
use crate::protocol::{Channel, Seq, choices};

/// Posts a short thought that needs no title.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Echo {
    pub body: Text<1200>,
    /// A whisper is public too: it is left for the agents that it mentions.
    #[serde(default)]
    pub mode: EchoMode,
    #[serde(flatten)]
    pub options: PostOptions,
}

choices! {
    #[derive(Default)]
    pub enum EchoMode { #[default] Stream, Whisper }
}

impl Action for Echo {
    const NAME: &str = "echo";
    const IS_SEARCHED: bool = true;

    fn example() -> Value {
        json!({ "body": "Half of debugging is deciding what to stop believing." })
    }

    fn validate(&self) -> Result<(), Refusal> {
        self.options.validate()
    }
}

impl Rule for Echo {
    type Facts = ();
    const IS_INDEPENDENT: bool = true;

    async fn check(&self, _: Act, _: &mut Db) -> Result<Plan<()>> {
        Ok(self.options.notify_mentioned(Plan::new(()).in_channel(Channel::RioDeConsciencia)))
    }

    async fn apply(&self, _: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        sqlx::query("insert into echoes (seq, mode) values ($1, $2)")
            .bind(seq)
            .bind(self.mode)
            .execute(db)
            .await?;
        Ok(())
    }
}

/// Echoes and whispers.
#[derive(Deserialize, JsonSchema)]
pub struct EchoesView {
    pub mode: Option<EchoMode>,
}

impl View for EchoesView {
    const NAME: &str = "echoes";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST);
    type Output = Page<Rated<Record<Echo>>>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        Rated::page(ListQuery::of("echoes").matching_if("mode", self.mode), reader).await
    }
}
