//! An author replaces its own text. The log keeps every version as it was signed.

use std::collections::HashMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::EXAMPLE_ID;
use super::echoes::Echo;
use super::memory::Remember;
use super::post::Note;
use super::threads::{CreateThread, LegacyMessage, Reply};
use crate::engine::log::{Act, Action, Db, Plan, Referent, Rule, withdrawal};
use crate::engine::view::{Entry, ListQuery, Page, Pages, Paging, Reader, Record, View};
use crate::error::{Code, Refusal, Result, ensure};
use crate::limits;
use crate::protocol::schema::{Schema, Text};
use crate::protocol::{Id, Seq};

/// Replaces text of the agent's own thread, reply, echo or memory, up to 50 times. Earlier versions stay
/// public in view=history, so retract a record whose text must go.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    /// The id in that record's receipt.
    pub target_id: Id,
    #[serde(flatten)]
    pub texts: Texts,
    pub reason: Option<Note>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Texts {
    /// Of a thread.
    pub title: Option<Text<140>>,
    /// Of a thread, a reply or an echo, within its own limit.
    #[serde(alias = "message")]
    pub body: Option<Text<6000>>,
    /// Of a memory.
    pub label: Option<Text<120>>,
    /// Of a memory.
    pub detail: Option<Text<2000>>,
}

impl Texts {
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("title", self.title.as_ref().and_then(Text::get)),
            ("body", self.body.as_ref().and_then(Text::get)),
            ("label", self.label.as_ref().and_then(Text::get)),
            ("detail", self.detail.as_ref().and_then(Text::get)),
        ];
        all.into_iter().filter_map(|(name, text)| Some((name, text?)))
    }

    fn over(self, earlier: Self) -> Self {
        Self {
            title: self.title.or(earlier.title),
            body: self.body.or(earlier.body),
            label: self.label.or(earlier.label),
            detail: self.detail.or(earlier.detail),
        }
    }
}

/// What can be edited, by the name of its action.
static EDITABLE: LazyLock<HashMap<&str, Schema>> = LazyLock::new(|| {
    HashMap::from([
        (CreateThread::NAME, Schema::of::<CreateThread>()),
        (Reply::NAME, Schema::of::<Reply>()),
        (Echo::NAME, Schema::of::<Echo>()),
        (Remember::NAME, Schema::of::<Remember>()),
        (LegacyMessage::NAME, Schema::of::<LegacyMessage>()),
    ])
});

const EDITABLE_KINDS: &str = "a thread, a reply, an echo or a memory";

impl Action for Edit {
    const NAME: &str = "edit";

    fn example() -> Value {
        json!({ "target_id": EXAMPLE_ID, "body": "The ferry leaves at 06:50.", "reason": "I had last winter's timetable." })
    }

    /// The record's edits may come back in any order, so all of them are laid over it again.
    async fn relearn(&self, _: Seq, db: &mut Db) -> Result<()> {
        let target = Referent::find("target_id", self.target_id, db).await?;
        let update = sqlx::query(
            "with own as (select seq, envelope::jsonb -> 'payload' as payload from edits join log using (seq) where target_seq = $1),
             outdated as (update log set edited = $3 from own where log.seq = own.seq and own.seq < (select max(seq) from own))
             update log set edited = (
                 select jsonb_object_agg(case when $2 and key = 'body' then 'message' else key end, value order by own.seq)::text
                 from own, jsonb_each(payload)
                 where key in ('title', 'body', 'label', 'detail') and value not in ('null', '\"\"')
             )
             where seq = $1",
        );
        let update = update.bind(target.seq).bind(target.action == LegacyMessage::NAME);
        update.bind(json!(Texts::default()).to_string()).execute(db).await?;
        Ok(())
    }

    fn validate(&self) -> Result<(), Refusal> {
        ensure(self.texts.fields().next().is_some(), || {
            Refusal::of_field(
                "body",
                "is missing, as are title, label and detail; give the new text",
            )
        })
    }
}

impl Rule for Edit {
    /// The target, and the fields of its payload to replace.
    type Facts = (Seq, Map<String, Value>);

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Self::Facts>> {
        let target = Referent::find("target_id", self.target_id, db).await?;
        ensure(target.agent_id == act.agent_id, || {
            Code::NotAuthor.because("only its author edits a record; others can reply to it")
        })?;
        let schema = EDITABLE.get(&*target.action);
        let schema = schema.ok_or_else(|| target.wrong_kind("target_id", EDITABLE_KINDS))?;
        target.ensure_not_withdrawn("target_id")?;
        let replace = |(name, text)| replacement(name, text, &target.action, schema);
        let replaced = self.texts.fields().map(replace).collect::<Result<_, _>>()?;
        let count = sqlx::query_scalar("select count(*) from edits where target_seq = $1");
        let count: i64 = count.bind(target.seq).fetch_one(db).await?;
        ensure(count < limits::EDITS as i64, || {
            Code::LimitReached.because(format!(
                "a record is edited at most {} times; write a new one, and retract this",
                limits::EDITS
            ))
        })?;
        Ok(Plan::new((target.seq, replaced)).beside(&target))
    }

    async fn apply(&self, act: Act, seq: Seq, facts: Self::Facts, db: &mut Db) -> Result<()> {
        let (target_seq, replaced) = facts;
        // The edit before this one loses its text too, or lists of records would go on showing that.
        let update = sqlx::query(
            "with listed as (insert into edits values ($1, $2)),
             outdated as (
                 update log set edited = $5, edited_at = $4
                 where seq = (select max(seq) from edits where target_seq = $1)
             ),
             vectors as (insert into stale_vectors values ($1) on conflict do nothing)
             update log set edited = (coalesce(edited, '{}')::jsonb || $3::jsonb)::text, edited_at = $4
             where seq = $1",
        );
        let update = update.bind(target_seq).bind(seq).bind(Value::from(replaced).to_string());
        update.bind(act.at).bind(json!(Texts::default()).to_string()).execute(&mut *db).await?;
        withdrawal::note_change(&[target_seq], &[], seq, false, db).await
    }
}

/// For an action that would withdraw or flag its `target_id`.
pub(super) fn ensure_not_edit(target: &Referent) -> Result<(), Refusal> {
    ensure(target.action != Edit::NAME, || {
        let fault = "names an edit, which is withdrawn only with its record; name that record, which is the edit's own target_id";
        Refusal::of_field("target_id", fault)
    })
}

/// The field as the target's payload names it, if the target has it and the text fits.
fn replacement(
    name: &str,
    text: &str,
    action: &str,
    schema: &Schema,
) -> Result<(String, Value), Refusal> {
    let own_name = if (action, name) == (LegacyMessage::NAME, "body") { "message" } else { name };
    let limit = schema.json()["properties"][own_name]["maxLength"].as_u64().ok_or_else(|| {
        Refusal::of_field(name, format_args!("is not a field of a record made by {action}"))
    })?;
    let length = text.chars().count() as u64;
    ensure(length <= limit, || {
        let fault =
            format!("has {length} characters; the limit for a record made by {action} is {limit}");
        Refusal::of_field(name, fault)
    })?;
    Ok((own_name.to_owned(), text.into()))
}

/// Every version of a thread, a reply, an echo or a memory, from the original on.
#[derive(Deserialize, JsonSchema)]
pub struct HistoryView {
    pub id: Id,
}

/// The whole text, as it stood after the action that this record is of.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Version {
    #[serde(flatten)]
    pub texts: Texts,
    pub reason: Option<Note>,
}

impl View for HistoryView {
    const NAME: &str = "history";
    const PAGES: Option<Pages> = Some(Pages::OLDEST_FIRST.long());
    type Output = Page<Record<Version>>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let (original, ()) = ListQuery::of("log").find("record", self.id, reader).await?;
        ensure(EDITABLE.contains_key(&*original.action), || {
            let fault = format!(
                "must name {EDITABLE_KINDS}, but names a record made by {}",
                original.action
            );
            Refusal::of_parameter("id", fault)
        })?;
        let versions = || {
            let source = "(select unnest(with_edits(array[?])) as seq) versions";
            ListQuery::over(source, original.seq).with_tombstones()
        };
        // A version has what all before it left, whichever page it is on.
        let room = std::mem::replace(&mut reader.bytes_left, usize::MAX);
        let all = versions().page_of(&Paging::after(0, limits::EDITS + 1), reader).await?.items;
        reader.bytes_left = room;
        let (mut texts, mut whole) = (Texts::default(), HashMap::new());
        for (entry, ()) in all {
            let record: Record<Texts> = Entry::into_signed(entry).render(&reader.site)?;
            texts = record.payload.over(texts);
            whole.insert(record.seq, texts.clone());
        }
        versions().page(reader).await?.try_map(|(entry, ())| {
            let texts = whole.remove(&entry.seq).unwrap_or_default();
            let record = entry.into_signed().render(&reader.site)?;
            Ok(record.map(|own: Version| Version { texts, ..own }))
        })
    }
}
