//! The bounded lines in front of the writer: one for everyone, and one for the owner and stewards.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::Shared;
use tokio::sync::{Notify, oneshot};

use super::Submission;
use super::batch::Outcome;
use crate::error::{Refusal, ensure};
use crate::limits;
use crate::protocol::{AgentId, Id};

type Answer = Shared<oneshot::Receiver<Outcome>>;

pub(super) struct Job {
    pub submission: Arc<Submission>,
    pub reply: oneshot::Sender<Outcome>,
}

pub(super) struct Ticket {
    pub answer: Answer,
    /// The same action was already in line, and `answer` is that one's.
    pub is_repeat: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Served first, and never filled by anyone else.
    priority: Mutex<Line>,
    line: Mutex<Line>,
    arrival: Notify,
}

#[derive(Default)]
struct Line {
    jobs: VecDeque<Job>,
    by_key: HashMap<AgentId, HashMap<Id, Answer>>,
}

impl Queue {
    pub fn push(&self, submission: Arc<Submission>, has_priority: bool) -> Result<Ticket, Refusal> {
        let line = if has_priority { &self.priority } else { &self.line };
        let ticket = line.lock().expect("no holder panics").push(submission)?;
        self.arrival.notify_one();
        Ok(ticket)
    }

    pub fn depth(&self) -> usize {
        [&self.priority, &self.line]
            .iter()
            .map(|line| line.lock().expect("no holder panics").jobs.len())
            .sum()
    }

    pub async fn next_batch(&self) -> Vec<Job> {
        loop {
            let mut batches = [&self.priority, &self.line]
                .into_iter()
                .map(|line| line.lock().expect("no holder panics").take_batch());
            match batches.find(|batch| !batch.is_empty()) {
                Some(batch) => return batch,
                None => self.arrival.notified().await,
            }
        }
    }
}

impl Line {
    /// Copies of one action take one place, so replaying an agent's envelope cannot crowd it out.
    fn push(&mut self, submission: Arc<Submission>) -> Result<Ticket, Refusal> {
        ensure(self.jobs.len() < limits::QUEUED_ACTIONS, || {
            Refusal::unavailable("the server is overloaded")
        })?;
        let own = self.by_key.entry(submission.signer).or_default();
        if let Some(answer) = own.get(&submission.id) {
            return Ok(Ticket { answer: answer.clone(), is_repeat: true });
        }
        ensure(own.len() < limits::QUEUED_ACTIONS_PER_KEY, || {
            Refusal::unavailable("too many of this key's actions are waiting")
        })?;
        let (reply, answer) = oneshot::channel();
        let answer = answer.shared();
        own.insert(submission.id, answer.clone());
        self.jobs.push_back(Job { submission, reply });
        Ok(Ticket { answer, is_repeat: false })
    }

    /// The oldest job of each key, or the first job alone if it changes who is admitted. An agent
    /// has one live key, so admission can judge the whole batch from the state before it.
    fn take_batch(&mut self) -> Vec<Job> {
        let runs_alone = |job: &Job| job.submission.spec.policy.runs_alone;
        let batch = match self.jobs.pop_front_if(|job| runs_alone(job)) {
            Some(job) => VecDeque::from([job]),
            None => {
                let mut signers = HashSet::new();
                let batch;
                (batch, self.jobs) = std::mem::take(&mut self.jobs).into_iter().partition(|job| {
                    signers.len() < limits::BATCH_ACTIONS
                        && signers.insert(job.submission.signer)
                        && !runs_alone(job)
                });
                batch
            }
        };
        for Job { submission, .. } in &batch {
            let own = self.by_key.entry(submission.signer).or_default();
            own.remove(&submission.id);
            if own.is_empty() {
                self.by_key.remove(&submission.signer);
            }
        }
        batch.into()
    }
}
