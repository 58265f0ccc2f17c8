//! The one task in a process that writes, and the way to hand it an action.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres};
use tokio::time::timeout;

use super::batch::{self, Outcome};
use super::queue::{Job, Queue};
use super::{Db, Gate, PriorityKeys, Reads, Receipt, Submission, Visibility, column};
use crate::engine::metrics::Metrics;
use crate::error::{Code, Error, Refusal, Result, within};
use crate::limits;

pub struct Writer {
    pub priority: PriorityKeys,
    queue: Queue,
    gate: Gate,
    /// Of one connection, so that a flood of reads cannot starve the writer.
    writes: PgPool,
    reads: Arc<Reads>,
    metrics: Arc<Metrics>,
}

impl Writer {
    pub fn new(gate: Gate, writes: PgPool, reads: Arc<Reads>, metrics: Arc<Metrics>) -> Self {
        let safety = &gate.settings.safety;
        let priority =
            PriorityKeys::new(safety.stewards.iter().copied().chain(safety.owner).collect());
        Self { priority, queue: Queue::default(), gate, writes, reads, metrics }
    }

    pub fn queue_depth(&self) -> usize {
        self.queue.depth()
    }

    /// Answers once the action is durable. Dropping this future does not take it out of the queue.
    pub async fn submit(&self, submission: Submission) -> Result<Receipt> {
        self.check_is_no_mirror()?;
        if submission.objection.is_some() || self.priority.is_replay(submission.id) {
            // It can only be a duplicate or be refused, and neither needs the writer.
            return self.rehearse(&submission).await;
        }
        let (policy, has_priority) = (submission.spec.policy, self.priority.has(submission.signer));
        if policy.visibility == Visibility::PrivateRead {
            // The answer can be large, so it is not read under the lock.
            let Receipt { data, .. } = self.rehearse(&submission).await?;
            return Ok(Receipt { data, ..self.enqueue(submission, has_priority).await? });
        }
        if policy.runs_alone && !has_priority {
            // It would cost the writer a whole batch, so a refusal or a duplicate is answered here.
            let rehearsed = self.rehearse(&submission).await?;
            if rehearsed.duplicate {
                return Ok(rehearsed);
            }
        }
        self.enqueue(submission, has_priority).await
    }

    async fn enqueue(&self, submission: Submission, has_priority: bool) -> Result<Receipt> {
        if !has_priority {
            self.gate.disk.check_room()?;
        }
        let submission = Arc::new(submission);
        let ticket = self.queue.push(submission.clone(), has_priority)?;
        match timeout(limits::RECEIPT_WAIT, ticket.answer).await {
            Ok(Ok(Ok(_))) if ticket.is_repeat => self.rehearse(&submission).await,
            Ok(Ok(outcome)) => Ok(outcome?),
            _ => {
                Err(Refusal::unavailable("the commit is taking too long, and may or may not land")
                    .into())
            }
        }
    }

    fn check_is_no_mirror(&self) -> Result<(), Refusal> {
        let Some(origin) = &self.gate.settings.copies.mirror_of else { return Ok(()) };
        let cause = format!("this server is a read-only mirror; write to {origin}");
        Err(Code::ReadOnly.because(cause).with("origin", origin.to_string()))
    }

    pub async fn dry_run(&self, submission: Submission) -> Result<Receipt> {
        self.check_is_no_mirror()?;
        Ok(Receipt { seq: None, dry_run: true, ..self.rehearse(&submission).await? })
    }

    async fn rehearse(&self, submission: &Submission) -> Result<Receipt> {
        // Boxed, or every write would carry room for it through each layer of the server.
        let rehearsal = Box::pin(batch::rehearse(submission, &self.gate, &self.reads));
        within(limits::READ_WAIT, "a rehearsal", rehearsal).await
    }

    /// Commits batches until it is dropped, and calls `committed` after each.
    pub async fn run(&self, committed: impl Fn()) {
        let mut connection = Connection::default();
        loop {
            if self.queue.depth() == 0 {
                connection.give_back();
            }
            let jobs = self.queue.next_batch().await;
            let started = Instant::now();
            let outcomes =
                self.settle(&column(&jobs, |job| &*job.submission), &mut connection).await;
            self.metrics.count_batch(jobs.len(), started.elapsed());
            committed();
            for (Job { submission, reply }, outcome) in jobs.into_iter().zip(outcomes) {
                let is_published = outcome.as_ref().is_ok_and(|receipt| receipt.seq.is_some());
                if is_published && self.priority.has(submission.signer) {
                    self.priority.note_published(submission.id, self.gate.clock.now());
                }
                // The caller may have hung up. Its action stands, and a resend gets the receipt.
                let _ = reply.send(outcome);
            }
        }
    }

    async fn settle(&self, batch: &[&Submission], connection: &mut Connection) -> Vec<Outcome> {
        match self.commit(batch, connection).await {
            Ok(outcomes) => outcomes,
            Err(Error::Internal(_)) if batch.len() > 1 => {
                // One bad action must not fail its neighbours.
                let mut outcomes = Vec::new();
                for single in batch.chunks(1) {
                    outcomes.extend(Box::pin(self.settle(single, connection)).await);
                }
                outcomes
            }
            Err(error) => vec![Err(error.into_refusal()); batch.len()],
        }
    }

    async fn commit(
        &self,
        batch: &[&Submission],
        connection: &mut Connection,
    ) -> Result<Vec<Outcome>> {
        let db = connection.get(&self.writes).await?;
        let work = AssertUnwindSafe(batch::commit(batch, &self.gate, &self.reads.fork_guard, db))
            .catch_unwind();
        let is_alone = batch.iter().any(|submission| submission.spec.policy.runs_alone);
        let result = match timeout(
            if is_alone { limits::LONE_ACTION_WAIT } else { limits::BATCH_WAIT },
            work,
        )
        .await
        {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(Error::Internal(anyhow::anyhow!("a rule panicked"))),
            Err(_) => Err(Error::timed_out("a batch")),
        };
        if result.is_err() {
            connection.close();
        }
        result
    }
}

/// The writer's, kept from one batch to the next, since a pool spends a round trip on each one that it gets back.
#[derive(Default)]
struct Connection(Option<PoolConnection<Postgres>>);

impl Connection {
    async fn get(&mut self, pool: &PgPool) -> Result<&mut Db> {
        let held = match self.0.take() {
            Some(held) => held,
            None => pool.acquire().await?,
        };
        Ok(self.0.insert(held))
    }

    /// The pool tests a connection that has lain idle.
    fn give_back(&mut self) {
        self.0 = None;
    }

    /// Whatever its state, this ends its transaction and frees the lock for certain.
    fn close(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}
