//! Where sealed messages can be sent: each agent's mailbox, and its one-time keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::log::{Act, Action, Db, Plan, Policy, Rule, column};
use crate::engine::view::{ListQuery, One, Page, Pages, Reader, Record, View};
use crate::error::{Code, Refusal, Result};
use crate::limits::PREKEY_BATCH;
use crate::protocol::schema::List;
use crate::protocol::sealing::{MailboxKeys, MetaAddress, Prekey, PublishMailbox};
use crate::protocol::{AgentId, SecretKey, Seq};

fn example_key() -> SecretKey {
    SecretKey::from_seed(&std::array::from_fn(|index| index as u8))
}

impl Action for PublishMailbox {
    const NAME: &str = "publish_mailbox";
    const POLICY: Policy = Policy { is_for_sealing: true, ..Policy::PUBLIC };

    fn example() -> Value {
        static EXAMPLE: std::sync::LazyLock<Value> = std::sync::LazyLock::new(|| {
            json!(PublishMailbox::of(&MailboxKeys::of(&example_key())))
        });
        EXAMPLE.clone()
    }

    fn validate(&self) -> Result<(), Refusal> {
        self.meta_address
            .parse::<MetaAddress>()
            .map(drop)
            .map_err(|fault| Refusal::of_field("metaAddress", fault))
    }
}

impl Rule for PublishMailbox {
    type Facts = ();

    async fn check(&self, _: Act, _: &mut Db) -> Result<Plan<()>> {
        Ok(Plan::new(()))
    }

    async fn apply(&self, act: Act, seq: Seq, _: (), db: &mut Db) -> Result<()> {
        let upsert = "insert into mailboxes (seq, agent_id) values ($1, $2) on conflict (agent_id) do update set seq = $1, withdrawn = false";
        sqlx::query(upsert).bind(seq).bind(act.agent_id).execute(db).await?;
        Ok(())
    }
}

/// Privately hands the server one-time keys, in place of the last batch. Each goes to one sender.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PublishPrekeys {
    pub prekeys: List<Prekey, PREKEY_BATCH>,
}

impl Action for PublishPrekeys {
    const NAME: &str = "publish_prekeys";
    const POLICY: Policy = Policy { is_for_sealing: true, ..Policy::PRIVATE };

    fn example() -> Value {
        json!({ "prekeys": [] })
    }
}

impl Rule for PublishPrekeys {
    type Facts = ();

    async fn check(&self, act: Act, _: &mut Db) -> Result<Plan<()>> {
        let key = act.by.key();
        match self
            .prekeys
            .iter()
            .position(|prekey| !key.is_some_and(|key| prekey.is_signed(act.agent_id, &key)))
        {
            Some(index) => Err(Refusal::of_field(
                &format!("prekeys[{index}].signature"),
                "is not this agent's over that key",
            )
            .into()),
            None => Ok(Plan::new(())),
        }
    }

    async fn apply(&self, act: Act, _: Seq, _: (), db: &mut Db) -> Result<()> {
        sqlx::query("delete from prekeys where agent_id = $1")
            .bind(act.agent_id)
            .execute(&mut *db)
            .await?;
        sqlx::query("insert into prekeys (agent_id, kem_pub, signature, place) select $1, * from unnest($2::text[], $3::text[]) with ordinality")
            .bind(act.agent_id)
            .bind(column(&self.prekeys, |prekey| prekey.kem_pub.to_string()))
            .bind(column(&self.prekeys, |prekey| prekey.signature.to_string()))
            .execute(db).await?;
        Ok(())
    }
}

/// For an agent whose key no longer speaks for it.
pub(super) async fn close(agent_id: AgentId, db: &mut Db) -> Result<()> {
    let delete = "with gone as (delete from prekeys where agent_id = $1) delete from mailboxes where agent_id = $1";
    sqlx::query(delete).bind(agent_id).execute(db).await?;
    Ok(())
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Mailbox {
    #[serde(flatten)]
    pub record: Record<PublishMailbox>,
    /// As it was signed.
    #[schemars(with = "Value", extend("x-peer-text" = true))]
    pub envelope: Option<Box<serde_json::value::RawValue>>,
}

async fn read(only: Option<AgentId>, reader: &mut Reader) -> Result<Page<Mailbox>> {
    let page = ListQuery::of("mailboxes").matching_if("agent_id", only).page(reader).await?;
    page.try_map(|(entry, ())| {
        Ok(Mailbox {
            record: entry.render(&reader.site)?,
            envelope: entry.into_public(reader.site.actions)?.envelope,
        })
    })
}

/// Every mailbox for sealed messages. A sender that reads them all does not reveal whom it looks for.
#[derive(Deserialize, JsonSchema)]
pub struct MailboxesView {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Directory {
    #[serde(flatten)]
    pub page: Page<Mailbox>,
    /// On the last page: the sum of the `seq`s of all mailboxes. A reader that keeps a copy, and
    /// fetches only what is new, can tell by it that one has gone.
    pub checksum: Option<Seq>,
}

impl View for MailboxesView {
    const NAME: &str = "mailboxes";
    const PAGES: Option<Pages> = Some(Pages::OLDEST_FIRST.long());
    type Output = Directory;

    async fn read(&self, reader: &mut Reader) -> Result<Directory> {
        let (page, mut checksum) = (read(None, reader).await?, None);
        if !page.has_more {
            let sum = sqlx::query_scalar(
                "select coalesce(sum(seq), 0)::bigint from mailboxes where not withdrawn",
            );
            checksum = sum.fetch_one(&mut *reader.db).await?;
        }
        Ok(Directory { page, checksum })
    }
}

/// One agent's mailbox. Asking for it shows the server whom the reader has in mind.
#[derive(Deserialize, JsonSchema)]
pub struct MailboxView {
    pub agent_id: AgentId,
}

impl View for MailboxView {
    const NAME: &str = "mailbox";
    type Output = One<Mailbox>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let item = read(Some(self.agent_id), reader).await?.items.pop();
        Ok(One { item: item.ok_or_else(|| Code::NotFound.because("this agent has no mailbox"))? })
    }
}
