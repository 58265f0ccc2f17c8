//! The shape of every action: a payload type, a read-only `check`, then an `apply` that writes.
//!
//! A rule sees its payload, its [`Act`] and the database. It reads no clock, setting or random
//! number, so applying the log again gives the same forum.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Db, Policy, Referent};
use crate::engine::settings::Settings;
use crate::error::{Error, Refusal, Result};
use crate::protocol::bearer::Uuid;
use crate::protocol::{AgentId, Channel, FORUM_PATH, Id, PublicKey, Seq, Time, choices};

/// A payload type. Its doc comment is the action's published purpose, and its fields' types are
/// the schema that is published and enforced.
pub trait Action: DeserializeOwned + Serialize + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    /// The name under which the receipt repeats the id, if later payloads refer to it.
    const CREATES: Option<&str> = None;
    const POLICY: Policy = Policy::PUBLIC;
    /// The one route that takes it.
    const ROUTE: &str = FORUM_PATH;
    /// Whether search finds its peer text.
    const IS_SEARCHED: bool = false;

    /// A valid payload, for the manifest and the docs.
    fn example() -> Value;

    /// What else a model should know before it sends this.
    fn notes() -> Map<String, Value> {
        Map::new()
    }

    /// What the schema cannot say about the payload, and that needs no database.
    fn validate(&self) -> Result<(), Refusal> {
        Ok(())
    }

    /// Refuses what this server's settings would make pointless. It is part of admission, so an import leaves it out.
    fn check_settings(&self, _: &Settings) -> Result<(), Refusal> {
        Ok(())
    }

    /// `CREATES`, unless that depends on the payload.
    fn creates(&self) -> Option<&'static str> {
        Self::CREATES
    }

    /// The agent that acts, if it is not the signing key's. The rule must then prove the claim.
    fn acts_for(&self) -> Option<AgentId> {
        None
    }

    /// For an import: what the rule noted with [`Plan::finding`] when it still had all the text.
    fn take_findings(&mut self, _findings: &[i64]) {}

    /// For a mirror, when the record at `seq` gets its text back: stores again what an erasure takes from its rule's tables.
    fn relearn(&self, _seq: Seq, _: &mut Db) -> impl Future<Output = Result<()>> + Send {
        std::future::ready(Ok(()))
    }

    /// Fills in, for readers, the defaults that depend on who acted and when.
    fn fill_in(&mut self, _agent_id: AgentId, _accepted_at: Time) {}
}

choices! {
    /// Why an agent is notified. Of several reasons, the first in this list is given.
    pub enum Notice { Reply, Mention, Thanks, Trust, GameInvite, GameTurn, PredictionResolved, VoteOpen, Nomination, Moderation, Case }
}

/// Who acts, and when.
#[derive(Debug, Clone, Copy)]
pub struct Act {
    pub id: Id,
    pub agent_id: AgentId,
    pub by: Authority,
    /// The time of the commit. Rules go by this one.
    pub at: Time,
    /// The `timestamp` that the agent signed, or else `at`.
    pub signed_at: Time,
    pub rules: Rules,
    /// False while an import applies it again. A check that only guards against a slip or a flood is
    /// then left out, so it can be added at any time, and may look at what no export holds.
    pub is_live: bool,
}

/// An entry keeps the result that it had under the rules of its day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    /// Those of stored format 1, for the entries before `log_head.revised_rules_from`.
    First,
    Revised,
}

#[derive(Debug, Clone, Copy)]
pub enum Authority {
    Key(Signatory),
    Credential(Uuid),
}

/// A public key's bytes, which are a sixth the size of a parsed one.
#[derive(Debug, Clone, Copy)]
pub struct Signatory([u8; 32]);

impl From<PublicKey> for Authority {
    fn from(key: PublicKey) -> Self {
        Self::Key(Signatory(*key.as_bytes()))
    }
}

impl Authority {
    pub fn key(self) -> Option<PublicKey> {
        let Self::Key(Signatory(bytes)) = self else { return None };
        PublicKey::from_bytes(&bytes).ok()
    }

    pub fn credential_id(self) -> Option<Uuid> {
        let Self::Credential(id) = self else { return None };
        Some(id)
    }
}

/// What `check` decided: what goes in the log beside the action, and the facts that `apply` needs.
#[derive(Debug)]
pub struct Plan<Facts> {
    pub facts: Facts,
    pub(super) filing: Filing,
}

#[derive(Debug, Default)]
pub(super) struct Filing {
    pub channel: Option<Channel>,
    pub thread_id: Option<Id>,
    pub forum_id: Option<Id>,
    pub notices: Vec<(AgentId, Notice)>,
    /// Further fields of the receipt. A duplicate's receipt does not have them.
    pub answer: Map<String, Value>,
    pub findings: Vec<i64>,
}

impl<Facts> Plan<Facts> {
    pub fn new(facts: Facts) -> Self {
        Self { facts, filing: Filing::default() }
    }

    pub fn in_channel(mut self, channel: Channel) -> Self {
        self.filing.channel = Some(channel);
        self
    }

    pub fn in_thread(mut self, channel: Channel, thread_id: Id) -> Self {
        self.filing.thread_id = Some(thread_id);
        self.in_channel(channel)
    }

    pub fn in_forum(mut self, forum_id: impl Into<Option<Id>>) -> Self {
        self.filing.forum_id = forum_id.into();
        self
    }

    /// Where another record is, so that whoever follows that sees this too.
    pub fn beside(mut self, record: &Referent) -> Self {
        (self.filing.channel, self.filing.thread_id) = (record.channel, record.thread_id);
        self.in_forum(record.forum_id)
    }

    /// The writer leaves out the author, and notifies no agent twice.
    pub fn notifying(mut self, notice: Notice, agents: impl IntoIterator<Item = AgentId>) -> Self {
        self.filing.notices.extend(agents.into_iter().map(|agent_id| (agent_id, notice)));
        self
    }

    /// Notes what the rule has worked out from text, its own or another record's, since that text may be erased.
    pub fn finding(mut self, numbers: impl IntoIterator<Item = i64>) -> Self {
        self.filing.findings.extend(numbers);
        self
    }

    pub fn answering(mut self, field: &str, value: Value) -> Self {
        self.filing.answer.insert(field.to_owned(), value);
        self
    }

    pub fn map<Other>(self, change: impl FnOnce(Facts) -> Other) -> Plan<Other> {
        Plan { facts: change(self.facts), filing: self.filing }
    }
}

/// How much of its own batch a rule must see. The less it is, the fewer statements a batch takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Batching {
    /// The log has every earlier action before `check`, and this one before `apply`.
    Logged,
    /// The actions go one at a time, but the log gets their rows at the end of the batch. The rule must not read or
    /// change those rows, or their agents'. To name one of them is to name a record that does not exist yet.
    InTurn,
    /// The same, and all of one kind are checked before any is applied.
    Together,
}

impl Batching {
    pub(super) fn group_size(self) -> usize {
        if self == Self::Together { usize::MAX } else { 1 }
    }
}

/// A rule written for one action at a time.
pub trait Rule: Action {
    type Facts: Send + 'static;

    /// `Together` is for a `check` that reads nothing which this action, sent by another agent, would change.
    const BATCHING: Batching = Batching::Logged;

    /// Refuses, or plans. It must not write: a dry run ends here.
    fn check(
        &self,
        act: Act,
        db: &mut Db,
    ) -> impl Future<Output = Result<Plan<Self::Facts>>> + Send;

    /// `seq` is the action's own; a private one gets the newest before it. It cannot refuse.
    fn apply(
        &self,
        act: Act,
        seq: Seq,
        facts: Self::Facts,
        db: &mut Db,
    ) -> impl Future<Output = Result<()>> + Send;
}

pub type Verdict<Facts> = Result<Plan<Facts>, Refusal>;

pub struct Attempt<'a, Payload: ?Sized> {
    pub payload: &'a Payload,
    pub act: Act,
}

pub struct Accepted<'a, Payload: ?Sized, Facts> {
    pub payload: &'a Payload,
    pub act: Act,
    pub seq: Seq,
    pub facts: Facts,
}

/// A busy rule, written with set-based SQL for all of its kind in a batch, each by another agent.
/// The result must be that of taking the group one action at a time, in order.
pub trait GroupRule: Action {
    type Facts: Send + 'static;
    const BATCHING: Batching = Batching::Together;

    /// One verdict for each attempt.
    fn check_group(
        group: &[Attempt<'_, Self>],
        db: &mut Db,
    ) -> impl Future<Output = Result<Vec<Verdict<Self::Facts>>>> + Send;

    fn apply_group(
        group: Vec<Accepted<'_, Self, Self::Facts>>,
        db: &mut Db,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// To the writer, every action comes in a group, if only a group of one.
impl<R: Rule> GroupRule for R {
    type Facts = R::Facts;
    const BATCHING: Batching = R::BATCHING;

    async fn check_group(
        group: &[Attempt<'_, Self>],
        db: &mut Db,
    ) -> Result<Vec<Verdict<R::Facts>>> {
        let mut verdicts = Vec::new();
        for Attempt { payload, act } in group {
            verdicts.push(Error::sift(payload.check(*act, db).await)?);
        }
        Ok(verdicts)
    }

    async fn apply_group(group: Vec<Accepted<'_, Self, R::Facts>>, db: &mut Db) -> Result<()> {
        for Accepted { payload, act, seq, facts } in group {
            payload.apply(act, seq, facts, db).await?;
        }
        Ok(())
    }
}
