//! A batch of prompts: all at the backend's pace, each with its own retries, results in order.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::backend::{Fault, FaultKind, Prompt, Sharing};
use super::budget::Purpose;
use super::cache::{Claim, Key};
use super::call::{Account, Caller, Sending};
use super::pace::Slot;
use super::{Checks, Client, Refusal};
use crate::net;
use crate::task::Task;
use crate::wording::{clipped, grouped, size};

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

#[derive(Clone, Debug, serde::Serialize)]
pub struct Failed {
    pub message: String,
    /// The model answered, but never in the form that was asked for.
    pub is_invalid: bool,
}

impl From<Refusal> for Failed {
    fn from(refusal: Refusal) -> Self {
        Self { message: refusal.0, is_invalid: false }
    }
}

pub type Answer = Result<Arc<str>, Failed>;

impl Client {
    /// Blocks until every question has its answer or its error. A batch that cannot fit the budget
    /// or the backend is refused whole. After a cancel, nothing more is sent, and what was sent
    /// goes into the cache.
    pub fn ask(&self, batch: &Batch<'_>) -> Result<Vec<Answer>, Refusal> {
        let destination = batch.account.backend.destination(batch.model)?;
        batch.checks.verify()?;
        let keys = batch.keys(&destination)?;
        self.cache.refresh();
        let missing = match batch.reads_cache() {
            true => keys.iter().filter(|&&key| !self.cache.expects(key)).collect::<HashSet<_>>().len(),
            false => keys.len(),
        };
        let caller = batch
            .account
            .budget
            .reserve(missing, Purpose::SubQuery)
            .and_then(|reservation| Caller::new(self, batch.account, batch.model, reservation))
            .map_err(|fault| batch.refusal(fault))?;
        let run = Run { models: self, batch, caller, failures: RefCell::default(), finished: Cell::new(0) };
        let answers = net::block_on(run.all(&keys), batch.account.is_cancelled);
        self.cache.forget_idle_turns();
        answers?.ok_or_else(|| Refusal("The sub-queries were cancelled. Those that were sent will be cached.".into()))
    }
}

impl Batch<'_> {
    fn reads_cache(&self) -> bool {
        self.use_cache && self.sharing.is_none()
    }

    fn timeout(&self) -> Duration {
        self.account.settings.timeout(self.account.backend.kind())
    }

    fn refusal(&self, fault: Fault) -> Refusal {
        if fault.kind == FaultKind::OverBudget {
            self.account.meter.update(|reading| reading.shortfall = Some(fault.message.clone()));
        }
        Refusal(fault.message)
    }

    fn keys(&self, destination: &str) -> Result<Vec<Key>, Refusal> {
        let [regex, schema] = self.checks.identity();
        let fingerprint = self.account.backend.fingerprint(self.model);
        // Room for the system prompt, the separator and a retry's complaint.
        let limit = self.account.backend.max_message_bytes() - 4096;
        let key = |question: &Question<'_>| {
            let length = question.prompt.len() + question.slice.map_or(0, str::len) + schema.map_or(0, str::len);
            if length > limit {
                let (length, limit) = (size(length as u64), size(limit as u64));
                return Err(Refusal(format!(
                    "A prompt of {length} is over the {limit} that {destination} takes, so nothing was sent. \
                     Cut the slice with chunk_lines()."
                )));
            }
            Ok(Key::of(&[Some(destination), Some(&fingerprint), Some(question.prompt), question.slice, regex, schema]))
        };
        self.questions.iter().map(key).collect()
    }
}

struct Run<'a> {
    models: &'a Client,
    batch: &'a Batch<'a>,
    caller: Caller<'a>,
    /// So that twins share a failure too.
    failures: RefCell<HashMap<Key, Failed>>,
    finished: Cell<usize>,
}

impl Run<'_> {
    async fn all(&self, keys: &[Key]) -> Vec<Answer> {
        let total = grouped(keys.len());
        let slots = Semaphore::new(self.batch.most_at_once.clamp(1, Semaphore::MAX_PERMITS));
        let pending = self.batch.questions.iter().zip(keys).map(async |(question, &key)| {
            let _slot = slots.acquire().await;
            let answer = self.cached_or_asked(question, key).await;
            self.finished.update(|finished| finished + 1);
            let status = format!("{} of {total} sub-queries done", grouped(self.finished.get()));
            self.batch.task.advance(status, self.finished.get() as u64, keys.len() as u64);
            answer.map_err(|failed| Failed { message: self.caller.for_user(&failed.message), ..failed })
        });
        join_all(pending).await
    }

    async fn cached_or_asked(&self, question: &Question<'_>, key: Key) -> Answer {
        let cache = &self.models.cache;
        if self.batch.sharing.is_some() {
            return self.checked(question, None, None).await;
        }
        if !self.batch.use_cache {
            return self.checked(question, None, Some(&Arc::new(cache.claim_at_once(key)))).await;
        }
        let claim = Arc::new(cache.claim(key).await);
        if let Some(answer) = self.cached(&claim, claim.has_waited)? {
            return Ok(answer);
        }
        if let Some(failed) = self.failures.borrow().get(&key) {
            return Err(failed.clone());
        }
        let slot = self.lock_out_other_servers(&claim).await;
        cache.refresh();
        if let Some(answer) = self.cached(&claim, slot.is_none())? {
            return Ok(answer);
        }
        let answer = self.checked(question, slot, Some(&claim)).await;
        answer.inspect_err(|failed| drop(self.failures.borrow_mut().insert(key, failed.clone())))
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
    fn cached(&self, claim: &Claim, has_waited: bool) -> Result<Option<Arc<str>>, Refusal> {
        let mut answer = claim.cached_answer();
        if answer.is_none()
            && let Some(reply) = claim.abandoned_reply()
        {
            answer = self.batch.checks.accept(&reply)?.ok();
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
    async fn checked(&self, question: &Question<'_>, mut slot: Option<Slot>, claim: Option<&Arc<Claim>>) -> Answer {
        let checks = &self.batch.checks;
        let mut complaint: Option<String> = None;
        let mut attempts = 0;
        loop {
            let task = checks.task(question.prompt, complaint.as_deref());
            let prompt = Prompt {
                task: &task,
                slice: question.slice,
                model: self.batch.model,
                timeout: self.batch.timeout(),
                sharing: self.batch.sharing,
                ..Prompt::default()
            };
            let after = |why: Refusal| match &complaint {
                Some(complaint) => Refusal(format!("The reply {complaint}, and asking again failed. {why}")),
                None => why,
            };
            let sending = Sending { is_reserved: attempts == 0, slot: slot.take(), claim };
            let text = self.caller.persistently(&prompt, sending).await;
            let text = text.map_err(|fault| after(self.batch.refusal(fault)))?;
            attempts += 1;
            let verdict = checks.accept(&text)?;
            if let Some(claim) = claim {
                claim.settle(verdict.as_ref().ok());
            }
            match verdict {
                Ok(answer) => return Ok(answer),
                Err(why) if attempts <= checks.retries => complaint = Some(why),
                Err(why) => {
                    let message =
                        format!("The reply {why} after {attempts} attempt(s). It was: {}", clipped(&text, 200));
                    return Err(Failed { message, is_invalid: true });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use futures_util::future::BoxFuture;
    use proptest::prelude::*;

    use super::*;
    use crate::config::values::Backend as Choice;
    use crate::config::{ModelSettings, Patience};
    use crate::llm::Meter;
    use crate::llm::backend::{Backend, Completion};
    use crate::llm::budget::{Budget, Limits};

    /// Plays its script round and round, and counts the requests that reach it.
    struct Scripted {
        script: Vec<u8>,
        turn: AtomicUsize,
        requests: AtomicUsize,
    }

    impl Backend for Scripted {
        fn kind(&self) -> Choice {
            Choice::Api
        }

        fn destination(&self, _: Option<&str>) -> Result<String, Refusal> {
            Ok("the script".into())
        }

        fn patience(&self) -> Patience {
            Patience { first_wait: 0.00005, ..Patience::default() }
        }

        fn complete<'a>(&'a self, prompt: &'a Prompt<'a>) -> BoxFuture<'a, Result<Completion, Fault>> {
            let step = self.script[self.turn.fetch_add(1, Ordering::Relaxed) % self.script.len()];
            self.requests.fetch_add(usize::from(step != 0), Ordering::Relaxed);
            Box::pin(async move {
                tokio::task::yield_now().await;
                let faults =
                    [FaultKind::Unsent, FaultKind::Passing(None), FaultKind::Throttled(None), FaultKind::Final];
                match faults.get(usize::from(step)) {
                    Some(&kind) => Err(Fault::new(kind, "scripted")),
                    None if step == 4 => Ok(Completion { text: "invalid".into(), usage: None }),
                    None => Ok(Completion { text: format!("ok {}", prompt.slice.unwrap_or_default()), usage: None }),
                }
            })
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(100))]
        #[test]
        fn no_mix_of_batches_retries_and_failures_passes_the_cap(
            cap in 0..40usize,
            script in prop::collection::vec(0..8u8, 1..12),
            batches in prop::collection::vec((prop::collection::vec("[a-h]", 0..12), any::<bool>(), any::<bool>()), 1..5),
        ) {
            let (models, budget) = (Client::default(), Arc::new(Budget::new(Limits { max_sub_queries: Some(cap), ..Limits::default() }, "")));
            let backend = Arc::new(Scripted { script, turn: 0.into(), requests: 0.into() });
            let ask = |(slices, use_cache, is_cut_short): &(Vec<String>, bool, bool)| {
                let batch = Batch {
                    sharing: None,
                    account: Account {
                        backend: &(backend.clone() as Arc<dyn Backend>),
                        settings: &ModelSettings::default(),
                        budget: &Arc::new(Budget::new(Limits::default(), "").under(Some(budget.clone()))),
                        meter: &Meter::default(),
                        is_cancelled: &|| *is_cut_short && backend.turn.load(Ordering::Relaxed) > 3,
                    },
                    questions: slices.iter().map(|slice| Question { prompt: "p", slice: Some(slice) }).collect(),
                    model: None,
                    checks: Checks { regex: Some(("ok", &|regex, text| Ok(text.contains(regex)))), retries: 2, ..Checks::default() },
                    use_cache: *use_cache,
                    most_at_once: usize::MAX,
                    task: &Task::default(),
                };
                for (answer, slice) in models.ask(&batch).into_iter().flatten().zip(slices) {
                    assert!(answer.is_err() || answer.is_ok_and(|text| *text == format!("ok {slice}")));
                }
            };
            std::thread::scope(|scope| batches.iter().for_each(|batch| drop(scope.spawn(|| ask(batch)))));
            net::block_on(models.in_flight.finished(), &|| false).unwrap();

            let (requests, used) = (backend.requests.load(Ordering::Relaxed), budget.status().sub_queries_used);
            prop_assert!(requests <= used && used <= cap, "{} requests, {} counted, cap {}", requests, used, cap);
            prop_assert_eq!(budget.calls_left(), Some(cap - used), "a reservation was not given back");
        }
    }
}
