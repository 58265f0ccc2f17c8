//! An action's declaration with its type erased, so that all actions fit in one list.

use std::any::Any;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::{Accepted, Attempt, Batching, Db, GroupRule, Policy, Verdict};
use crate::engine::settings::Settings;
use crate::error::{Refusal, Result};
use crate::protocol::schema::{Schema, Text};
use crate::protocol::{AgentId, Seq, Time};

pub(super) type AnyPayload = dyn Any + Send + Sync;
pub(super) type AnyFacts = Box<dyn Any + Send>;

type Check = for<'a> fn(
    Vec<Attempt<'a, AnyPayload>>,
    &'a mut Db,
) -> BoxFuture<'a, Result<Vec<Verdict<AnyFacts>>>>;
type Apply =
    for<'a> fn(Vec<Accepted<'a, AnyPayload, AnyFacts>>, &'a mut Db) -> BoxFuture<'a, Result<()>>;

pub struct ActionSpec {
    pub name: &'static str,
    pub creates: Option<&'static str>,
    pub policy: Policy,
    pub route: &'static str,
    pub is_searched: bool,
    pub schema: Schema,
    pub example: fn() -> Value,
    pub notes: fn() -> Map<String, Value>,
    /// Fills in the defaults of a stored payload.
    pub complete: fn(Value, AgentId, Time) -> serde_json::Result<Value>,
    pub batching: Batching,
    pub(super) parse: fn(Value) -> Result<Parsed>,
    pub(super) validate: fn(&AnyPayload) -> Result<(), Refusal>,
    pub(super) take_findings: fn(&mut AnyPayload, &[i64]),
    pub(super) check_settings: fn(&AnyPayload, &Settings) -> Result<(), Refusal>,
    pub(super) check: Check,
    pub(super) apply: Apply,
    pub(super) relearn: for<'a> fn(&'a AnyPayload, Seq, &'a mut Db) -> BoxFuture<'a, Result<()>>,
}

pub(super) struct Parsed {
    pub payload: Box<AnyPayload>,
    pub acts_for: Option<AgentId>,
    pub creates: Option<&'static str>,
}

/// The fields that every payload may have.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Shared {
    /// The server's public URL. Any other server refuses the action.
    audience: Option<Text>,
}

impl ActionSpec {
    pub fn of<A: GroupRule>() -> Self {
        Self {
            name: A::NAME,
            creates: A::CREATES,
            policy: A::POLICY,
            route: A::ROUTE,
            is_searched: A::IS_SEARCHED,
            schema: Schema::with_fields::<A, Shared>(),
            example: A::example,
            notes: A::notes,
            complete: |payload, agent_id, accepted_at| {
                let mut payload: A = serde_json::from_value(payload)?;
                payload.fill_in(agent_id, accepted_at);
                serde_json::to_value(payload)
            },
            batching: A::BATCHING,
            parse: |payload| {
                let payload: A = serde_json::from_value(payload)?;
                Ok(Parsed {
                    creates: payload.creates(),
                    acts_for: payload.acts_for(),
                    payload: Box::new(payload),
                })
            },
            validate: |payload| payload.downcast_ref::<A>().expect(SAME_SPEC).validate(),
            take_findings: |payload, findings| {
                payload.downcast_mut::<A>().expect(SAME_SPEC).take_findings(findings)
            },
            check_settings: |payload, settings| {
                payload.downcast_ref::<A>().expect(SAME_SPEC).check_settings(settings)
            },
            check: |group, db| Box::pin(check::<A>(group, db)),
            apply: |group, db| Box::pin(apply::<A>(group, db)),
            relearn: |payload, seq, db| {
                Box::pin(payload.downcast_ref::<A>().expect(SAME_SPEC).relearn(seq, db))
            },
        }
    }

    pub fn find<'a>(specs: &'a [Self], name: &str) -> Option<&'a Self> {
        specs.iter().find(|spec| spec.name == name)
    }
}

const SAME_SPEC: &str = "a spec is handed only what it made itself";

async fn check<A: GroupRule>(
    group: Vec<Attempt<'_, AnyPayload>>,
    db: &mut Db,
) -> Result<Vec<Verdict<AnyFacts>>> {
    let mut typed = Vec::with_capacity(group.len());
    for Attempt { payload, act } in group {
        typed.push(Attempt { payload: payload.downcast_ref::<A>().expect(SAME_SPEC), act });
    }
    let verdicts = A::check_group(&typed, db).await?.into_iter();
    Ok(verdicts.map(|verdict| Ok(verdict?.map(|facts| Box::new(facts) as AnyFacts))).collect())
}

async fn apply<A: GroupRule>(
    group: Vec<Accepted<'_, AnyPayload, AnyFacts>>,
    db: &mut Db,
) -> Result<()> {
    let mut typed = Vec::with_capacity(group.len());
    for Accepted { payload, act, seq, facts } in group {
        let payload = payload.downcast_ref::<A>().expect(SAME_SPEC);
        typed.push(Accepted { payload, act, seq, facts: *facts.downcast().expect(SAME_SPEC) });
    }
    A::apply_group(typed, db).await
}
