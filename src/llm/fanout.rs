//! A batch of prompts: all at the backend's pace, each with its own retries, results in order.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::backend::{Backend, Completion, Fault, FaultKind, Prompt, Usage};
use super::budget::Reservation;
use super::cache::Key;
use super::pace::Pace;
use super::secrets::Secrets;
use super::{Checks, Meter, Models, Refusal, runtime};
use crate::config::ModelSettings;
use crate::wording::{clipped, grouped, size};

const MAX_ATTEMPTS: u32 = 7;
/// A server that refuses connections is down rather than busy.
const MAX_UNSENT_ATTEMPTS: u32 = 3;
const FIRST_BACKOFF: Duration = if cfg!(test) { Duration::from_micros(50) } else { Duration::from_millis(200) };
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// After this many failures that look like a bad set-up, and no success, the rest are not tried.
const HOPELESS: usize = 8;

pub struct Question<'a> {
    pub prompt: &'a str,
    pub slice: Option<&'a str>,
}

pub struct Batch<'a> {
    pub backend: Arc<dyn Backend>,
    pub questions: Vec<Question<'a>>,
    pub model: Option<&'a str>,
    pub checks: Checks<'a>,
    pub use_cache: bool,
    pub is_parallel: bool,
    pub meter: &'a Meter,
    pub is_cancelled: &'a dyn Fn() -> bool,
    pub report: &'a dyn Fn(String),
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

impl Models {
    /// Blocks until every question has its answer or its error. A batch that cannot fit the budget
    /// or the backend is refused whole. After a cancel, the answers that had come are in the cache.
    pub fn ask(&self, batch: &Batch<'_>, settings: &ModelSettings) -> Result<Vec<Answer>, Refusal> {
        let destination = batch.backend.destination(batch.model)?;
        batch.checks.verify()?;
        let keys = batch.keys(&destination)?;
        let missing = match batch.use_cache {
            true => keys.iter().filter(|&&key| self.cache.get(key).is_none()).collect::<HashSet<_>>().len(),
            false => keys.len(),
        };
        let kind = batch.backend.kind();
        let new_pace = || Arc::new(Pace::new(settings.concurrency(kind)));
        let run = Run {
            models: self,
            batch,
            reservation: self.budget.reserve(missing)?,
            pace: self.paces.lock().entry(kind.to_string()).or_insert_with(new_pace).clone(),
            secrets: Secrets::of(&settings.env, batch.backend.credentials(batch.model)),
            timeout: settings.timeout(kind),
            destination,
            failures: RefCell::default(),
            finished: Cell::new(0),
            setup_failures: Cell::new(Some(0)),
        };
        let answers = runtime::block_on(run.all(&keys), batch.is_cancelled);
        self.cache.forget_idle_turns();
        answers
            .map_err(|error| Refusal(format!("Model calls cannot start: {error}.")))?
            .ok_or_else(|| Refusal("The sub-queries were cancelled. Those that had finished are cached.".into()))
    }
}

impl Batch<'_> {
    fn keys(&self, destination: &str) -> Result<Vec<Key>, Refusal> {
        let [regex, schema] = self.checks.identity();
        let fingerprint = self.backend.fingerprint(self.model);
        // Room for the system prompt, the separator and a retry's complaint.
        let limit = self.backend.max_message_bytes() - 4096;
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
    models: &'a Models,
    batch: &'a Batch<'a>,
    reservation: Reservation<'a>,
    pace: Arc<Pace>,
    secrets: Secrets,
    /// So that twins share a failure too.
    failures: RefCell<HashMap<Key, Failed>>,
    timeout: Duration,
    destination: String,
    finished: Cell<usize>,
    /// `None` once a call has succeeded.
    setup_failures: Cell<Option<usize>>,
}

impl Run<'_> {
    async fn all(&self, keys: &[Key]) -> Vec<Answer> {
        let total = grouped(keys.len());
        let pending = self.batch.questions.iter().zip(keys).map(async |(question, &key)| {
            let answer = self.cached_or_asked(question, key).await;
            self.finished.update(|finished| finished + 1);
            (self.batch.report)(format!("{} of {total} sub-queries done", grouped(self.finished.get())));
            answer.map_err(|failed| Failed {
                message: clipped(&self.secrets.hide_in_error(&failed.message), 900),
                ..failed
            })
        });
        if self.batch.is_parallel {
            return join_all(pending).await;
        }
        let mut answers = Vec::new();
        for answer in pending {
            answers.push(answer.await);
        }
        answers
    }

    async fn cached_or_asked(&self, question: &Question<'_>, key: Key) -> Answer {
        let cache = &self.models.cache;
        let turn = if self.batch.use_cache { Some(cache.turn(key).await) } else { None };
        if let Some(answer) = turn.as_ref().and_then(|_| cache.get(key)) {
            self.batch.meter.update(|reading| reading.cached += 1);
            self.setup_failures.set(None);
            return Ok(answer);
        }
        if let Some(failed) = turn.as_ref().and_then(|_| self.failures.borrow().get(&key).cloned()) {
            return Err(failed);
        }
        let answer = self
            .checked(question)
            .await
            .inspect_err(|failed| drop(self.failures.borrow_mut().insert(key, failed.clone())))?;
        cache.put(key, answer.clone());
        Ok(answer)
    }

    /// Asks until an answer passes the checks.
    async fn checked(&self, question: &Question<'_>) -> Answer {
        let checks = &self.batch.checks;
        let mut complaint: Option<String> = None;
        let mut attempts = 0;
        loop {
            let task = checks.task(question.prompt, complaint.as_deref());
            let prompt = Prompt { task: &task, slice: question.slice, model: self.batch.model, timeout: self.timeout };
            let after = |why: Refusal| match &complaint {
                Some(complaint) => Refusal(format!("The reply {complaint}, and asking again failed. {why}")),
                None => why,
            };
            let text = self.persistently(&prompt, attempts == 0).await.map_err(after)?;
            attempts += 1;
            match checks.accept(&text)? {
                Ok(answer) => return Ok(answer.into()),
                Err(why) if attempts <= checks.retries => complaint = Some(why),
                Err(why) => {
                    let message =
                        format!("The reply {why} after {attempts} attempt(s). It was: {}", clipped(&text, 200));
                    return Err(Failed { message, is_invalid: true });
                }
            }
        }
    }

    /// Asks until the provider answers, or fails for good.
    async fn persistently(&self, prompt: &Prompt<'_>, is_reserved: bool) -> Result<String, Refusal> {
        let mut last: Option<Fault> = None;
        for attempt in 1.. {
            let slot = self.pace.enter().await;
            self.spend(is_reserved && attempt == 1).map_err(|why| match &last {
                Some(fault) => Refusal(format!("{} It was not retried. {why}", fault.message)),
                None => why,
            })?;
            let fault = match self.attempt(prompt).await {
                Ok(text) => {
                    slot.succeeded();
                    self.setup_failures.set(None);
                    return Ok(text);
                }
                Err(fault) => fault,
            };
            let wait = wait_before_retry(fault.kind, attempt);
            match fault.kind {
                FaultKind::Throttled(asked) => slot.throttled(asked.filter(|&asked| asked <= LONGEST_WAIT)),
                _ => drop(slot),
            }
            if matches!(fault.kind, FaultKind::Setup | FaultKind::Unsent) && wait.is_none() {
                self.setup_failures.update(|failures| failures.map(|failures| failures + 1));
            }
            last = Some(fault);
            let Some(wait) = wait else { break };
            tokio::time::sleep(wait).await;
        }
        Err(Refusal(last.map(|fault| fault.message).unwrap_or_default()))
    }

    fn spend(&self, is_reserved: bool) -> Result<(), Refusal> {
        if self.setup_failures.get().is_some_and(|failures| failures >= HOPELESS) {
            return Err(Refusal("Not sent, since the calls before it all failed.".into()));
        }
        if is_reserved { self.reservation.spend() } else { self.models.budget.spend_unreserved() }
    }

    /// One request, with its book-keeping.
    async fn attempt(&self, prompt: &Prompt<'_>) -> Result<String, Fault> {
        let (meter, budget) = (self.batch.meter, &self.models.budget);
        let is_first_use = self.models.announced.lock().insert(self.destination.clone());
        meter.update(|reading| {
            (reading.calls, reading.requests) = (reading.calls + 1, reading.requests + 1);
            reading.first_uses.extend(is_first_use.then(|| self.destination.clone()));
        });
        let charge = |usage, is_estimate| {
            meter.charge(usage, is_estimate);
            budget.charge(usage, is_estimate);
        };
        let Completion { text, usage } = self.batch.backend.complete(prompt).await.inspect_err(|fault| {
            fault.usage.into_iter().for_each(|usage| charge(usage, false));
            if matches!(fault.kind, FaultKind::Unsent | FaultKind::Corrected) {
                meter.update(|reading| reading.calls -= 1);
                budget.refund();
            }
        })?;
        let estimate =
            Usage { input_tokens: prompt.len().div_ceil(4), output_tokens: text.len().div_ceil(4), cost_usd: None };
        charge(usage.unwrap_or(estimate), usage.is_none());
        match text.trim() {
            "" => Err(Fault::new(FaultKind::Final, "The model's reply was empty.")),
            text => Ok(self.secrets.hide_in_answer(text)),
        }
    }
}

fn wait_before_retry(kind: FaultKind, attempt: u32) -> Option<Duration> {
    let backoff = FIRST_BACKOFF.mul_f64(2f64.powi(attempt as i32 - 1) * (0.75 + fastrand::f64() / 2.0));
    let wait = match kind {
        FaultKind::Final | FaultKind::Setup => None,
        FaultKind::Unsent => (attempt < MAX_UNSENT_ATTEMPTS).then_some(backoff),
        FaultKind::Passing(asked) | FaultKind::Throttled(asked) => Some(asked.unwrap_or(backoff)),
        FaultKind::Corrected => Some(Duration::ZERO),
    };
    wait.filter(|&wait| attempt < MAX_ATTEMPTS && wait <= LONGEST_WAIT)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use futures_util::future::BoxFuture;
    use proptest::prelude::*;

    use super::*;
    use crate::config::values::Backend as Choice;
    use crate::llm::budget::Limits;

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
            let models = Models::new(Limits { max_sub_queries: Some(cap), ..Limits::default() }, "");
            let backend = Arc::new(Scripted { script, turn: 0.into(), requests: 0.into() });
            let ask = |(slices, use_cache, is_cut_short): &(Vec<String>, bool, bool)| {
                let batch = Batch {
                    backend: backend.clone(),
                    questions: slices.iter().map(|slice| Question { prompt: "p", slice: Some(slice) }).collect(),
                    model: None,
                    checks: Checks { regex: Some(("ok", &|regex, text| Ok(text.contains(regex)))), retries: 2, ..Checks::default() },
                    use_cache: *use_cache,
                    is_parallel: true,
                    meter: &Meter::default(),
                    is_cancelled: &|| *is_cut_short && backend.turn.load(Ordering::Relaxed) > 3,
                    report: &drop,
                };
                for (answer, slice) in models.ask(&batch, &ModelSettings::default()).into_iter().flatten().zip(slices) {
                    assert!(answer.is_err() || answer.is_ok_and(|text| *text == format!("ok {slice}")));
                }
            };
            std::thread::scope(|scope| batches.iter().for_each(|batch| drop(scope.spawn(|| ask(batch)))));

            let (requests, used) = (backend.requests.load(Ordering::Relaxed), models.budget.status().sub_queries_used);
            prop_assert!(requests <= used && used <= cap, "{} requests, {} counted, cap {}", requests, used, cap);
            prop_assert_eq!(models.budget.calls_left(), Some(cap - used), "a reservation was not given back");
        }
    }
}
