//! A batch of prompts: all at the backend's pace, each with its own retries, results in order.
//!
//! A [`Batch`] holds the [`Question`]s, and each gets an [`Answer`]: its text, or why it [`Failed`].

#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::backend::{Prompt, Sharing};
use super::budget::{OverBudget, Purpose};
use super::cache::{Claim, Key};
use super::call::{Account, Caller, Sending};
use super::check::Complaint;
use super::fault::Cause;
use super::pace::Slot;
use super::{Checks, Client, Refusal};
use crate::net;
use crate::task::Task;
use crate::wording::{clipped, grouped};

/// Room in a message for the system prompt, the separator and a retry's complaint.
const OVERHEAD_BYTES: usize = 4096;
const MAX_QUOTED_REPLY_CHARS: usize = 200;

pub struct Question<'a> {
    pub prompt: &'a str,
    pub slice: Option<&'a str>,
}

pub struct Batch<'a> {
    pub account: Account<'a>,
    pub questions: Vec<Question<'a>>,
    pub model: Option<&'a str>,
    pub checks: Checks<'a>,
    pub use_cache: bool,
    /// A limit on the calls under way, besides the backend's.
    pub most_at_once: usize,
    /// With it, an answer depends on more than its prompt, and is not cached.
    pub sharing: Option<Sharing<'a>>,
    /// It hears how far the batch is.
    pub task: &'a Task,
}

pub type Answer = Result<Arc<str>, Failed>;

/// Why a question has no answer, with the secrets hidden. A cell gets it as JSON.
#[derive(Clone, Debug, serde::Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Failed {
    pub message: String,
    /// The model answered, but never in the form that was asked for.
    pub is_invalid: bool,
}

#[derive(Debug, thiserror::Error)]
enum QuestionError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Call(Cause),
    #[error("The reply {complaint}, and asking again failed. {cause}")]
    Retry { complaint: Complaint, cause: Cause },
    #[error("The reply {complaint} after {attempts} attempt(s). It was: {}", clipped(.reply, MAX_QUOTED_REPLY_CHARS))]
    Invalid { complaint: Complaint, attempts: usize, reply: String },
}

impl Client {
    /// Blocks until every question has its answer or its error. A batch that cannot fit the budget
    /// or the backend is refused whole. After a cancel, nothing more is sent, and what was sent
    /// goes into the cache.
    pub fn ask(&self, batch: &Batch<'_>) -> Result<Vec<Answer>, Refusal> {
        let destination = batch.account.backend.destination(batch.model)?;
        batch.checks.verify()?;
        let keys = batch.keys(&destination)?;
        self.cache.refresh();
        let calls = self.calls_needed(batch, &keys);
        tracing::debug!(questions = keys.len(), calls, backend = %batch.account.backend.kind(), "asking a batch");
        let reserved = batch.account.budget.reserve(calls, Purpose::SubQuery);
        let reservation = reserved.inspect_err(|error| batch.note_shortfall(error))?;
        let fanout = Fanout {
            client: self,
            batch,
            caller: Caller::new(self, batch.account, batch.model, reservation)?,
            failures: RefCell::default(),
            finished: Cell::new(0),
        };
        let answers = net::block_on(fanout.answer_all(&keys), batch.account.is_cancelled);
        self.cache.forget_idle_turns();
        answers?.ok_or(Refusal::Cancelled)
    }

    fn calls_needed(&self, batch: &Batch<'_>, keys: &[Key]) -> usize {
        if !batch.use_cache || batch.sharing.is_some() {
            return keys.len();
        }
        let missing: HashSet<&Key> = keys.iter().filter(|&&key| !self.cache.expects(key)).collect();
        missing.len()
    }
}

impl Batch<'_> {
    fn timeout(&self) -> Duration {
        self.account.settings.timeout(self.account.backend.kind())
    }

    fn note_shortfall(&self, error: &OverBudget) {
        self.account.meter.update(|reading| reading.shortfall = Some(error.clone()));
    }

    /// The cache key of each question, unless one is too large to send.
    fn keys(&self, destination: &str) -> Result<Vec<Key>, Refusal> {
        let regex = self.checks.regex_text();
        let schema = self.checks.schema_text();
        let fingerprint = self.account.backend.fingerprint(self.model);
        let limit = self.account.backend.max_message_bytes() - OVERHEAD_BYTES;
        let mut keys = Vec::with_capacity(self.questions.len());
        for &Question { prompt, slice } in &self.questions {
            let bytes = prompt.len() + slice.map_or(0, str::len) + schema.map_or(0, str::len);
            if bytes > limit {
                return Err(Refusal::PromptTooLarge { bytes, limit, destination: destination.to_owned() });
            }
            keys.push(Key::of(&[Some(destination), Some(&fingerprint), Some(prompt), slice, regex, schema]));
        }
        Ok(keys)
    }
}

/// A batch that is under way.
struct Fanout<'a> {
    client: &'a Client,
    batch: &'a Batch<'a>,
    caller: Caller<'a>,
    /// So that equal questions share a failure too.
    failures: RefCell<HashMap<Key, Failed>>,
    finished: Cell<usize>,
}

impl Fanout<'_> {
    async fn answer_all(&self, keys: &[Key]) -> Vec<Answer> {
        let permits = Semaphore::new(self.batch.most_at_once.clamp(1, Semaphore::MAX_PERMITS));
        let pending = self.batch.questions.iter().zip(keys).map(async |(question, &key)| {
            let _permit = permits.acquire().await;
            let answer = self.answer(question, key).await;
            self.count_finished();
            answer
        });
        join_all(pending).await
    }

    fn count_finished(&self) {
        self.finished.update(|finished| finished + 1);
        let done = self.finished.get();
        let total = self.batch.questions.len();
        let status = format!("{} of {} sub-queries done", grouped(done), grouped(total));
        self.batch.task.advance(status, done as u64, total as u64);
    }

    fn failed(&self, error: QuestionError) -> Failed {
        Failed { message: self.caller.redacted(&error), is_invalid: matches!(error, QuestionError::Invalid { .. }) }
    }

    async fn answer(&self, question: &Question<'_>, key: Key) -> Answer {
        let claim = if self.batch.sharing.is_some() {
            None
        } else if self.batch.use_cache {
            return self.cached_or_asked(question, key).await;
        } else {
            Some(Arc::new(self.client.cache.claim_at_once(key)))
        };
        self.ask_until_valid(question, None, claim.as_ref()).await.map_err(|error| self.failed(error))
    }

    async fn cached_or_asked(&self, question: &Question<'_>, key: Key) -> Answer {
        let claim = Arc::new(self.client.cache.claim(key).await);
        if let Some(answer) = self.cached(&claim, claim.has_waited)? {
            return Ok(answer);
        }
        if let Some(failed) = self.failures.borrow().get(&key) {
            return Err(failed.clone());
        }
        let slot = self.lock_out_other_servers(&claim).await;
        self.client.cache.refresh();
        if let Some(answer) = self.cached(&claim, slot.is_none())? {
            return Ok(answer);
        }
        let answer = self.ask_until_valid(question, slot, Some(&claim)).await.map_err(|error| self.failed(error));
        if let Err(failed) = &answer {
            self.failures.borrow_mut().insert(key, failed.clone());
        }
        answer
    }

    /// Gives a slot to send in, unless it had to wait for another server.
    async fn lock_out_other_servers(&self, claim: &Claim) -> Option<Slot> {
        // Only what can be sent now is locked, so that two servers share the work of one batch.
        let slot = self.caller.pace.enter().await;
        if claim.try_lock() {
            return Some(slot);
        }
        drop(slot);
        // The other server may have been stopped, so the wait has a limit.
        net::timeout(self.batch.timeout(), claim.lock()).await;
        None
    }

    /// An answer that has been paid for already.
    fn cached(&self, claim: &Claim, has_waited: bool) -> Result<Option<Arc<str>>, Failed> {
        let mut answer = claim.cached_answer();
        if answer.is_none()
            && let Some(reply) = claim.abandoned_reply()
        {
            let verdict = self.batch.checks.judge(&reply).map_err(|refusal| self.failed(refusal.into()))?;
            answer = verdict.ok();
            claim.settle(answer.as_ref());
        }
        if answer.is_some() {
            self.batch.account.meter.update(|reading| {
                reading.cached += 1;
                reading.joined += usize::from(has_waited);
            });
            self.caller.note_success();
        }
        Ok(answer)
    }

    /// Asks until an answer passes the checks, and caches it if there is a `claim`.
    async fn ask_until_valid(
        &self,
        question: &Question<'_>,
        mut slot: Option<Slot>,
        claim: Option<&Arc<Claim>>,
    ) -> Result<Arc<str>, QuestionError> {
        let checks = &self.batch.checks;
        let mut last_complaint = None;
        let mut attempts = 0;
        loop {
            let task = checks.task(question.prompt, last_complaint.as_ref());
            let sending = Sending { is_reserved: attempts == 0, slot: slot.take(), claim };
            let reply = self.ask_once(&task, question.slice, sending).await.map_err(|cause| match last_complaint {
                Some(complaint) => QuestionError::Retry { complaint, cause },
                None => QuestionError::Call(cause),
            })?;
            attempts += 1;
            let verdict = checks.judge(&reply)?;
            if let Some(claim) = claim {
                claim.settle(verdict.as_ref().ok());
            }
            match verdict {
                Ok(answer) => return Ok(answer),
                Err(complaint) if attempts <= checks.retries => last_complaint = Some(complaint),
                Err(complaint) => return Err(QuestionError::Invalid { complaint, attempts, reply }),
            }
        }
    }

    async fn ask_once(&self, task: &str, slice: Option<&str>, sending: Sending<'_>) -> Result<String, Cause> {
        let prompt = Prompt {
            task,
            slice,
            model: self.batch.model,
            timeout: self.batch.timeout(),
            sharing: self.batch.sharing,
            ..Prompt::default()
        };
        let reply = self.caller.ask_with_retries(&prompt, sending).await;
        if let Some(error) = reply.as_ref().err().and_then(Cause::over_budget) {
            self.batch.note_shortfall(error);
        }
        reply
    }
}
