//! One request to a backend, with its book-keeping. It owns what it needs, so it can outlive a cancelled caller.
//!
//! A [`Request`] ends in an [`Outcome`]. [`InFlight`] runs those whose reply is worth having after a cancel.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::backend::{BYTES_PER_TOKEN, Backend, Completion, Prompt, Usage};
use super::budget::{Budget, Hold, Purpose};
use super::cache::Claim;
use super::fault::{Cause, FaultKind};
use super::pace::Slot;
use super::reasoning::without_reasoning;
use super::secrets::Secrets;

/// A provider that asks for a longer wait gets an error instead.
pub const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// How long stopped requests have to end their programs and remove their temporary files.
const CLEANUP_TIMEOUT: Duration = Duration::from_millis(200);
const CLEANUP_POLL: Duration = Duration::from_millis(1);

pub struct Request {
    pub backend: Arc<dyn Backend>,
    pub budget: Arc<Budget>,
    pub purpose: Purpose,
    pub secrets: Arc<Secrets>,
    pub slot: Slot,
    pub hold: Hold,
}

pub struct Outcome {
    pub reply: Result<String, Cause>,
    /// What the budget was charged.
    pub charge: Option<Charge>,
}

#[derive(Clone, Copy)]
pub struct Charge {
    pub usage: Usage,
    pub is_estimate: bool,
}

impl Charge {
    fn of(reported: Option<Usage>, prompt_bytes: usize, reply_bytes: usize) -> Self {
        let estimate = Usage {
            input_tokens: prompt_bytes.div_ceil(BYTES_PER_TOKEN),
            output_tokens: reply_bytes.div_ceil(BYTES_PER_TOKEN),
            cost_usd: None,
        };
        Self { usage: reported.unwrap_or(estimate), is_estimate: reported.is_none() }
    }
}

/// Charges the budget when it is dropped, so that a request that is stopped still pays for its prompt.
struct Bill<'a> {
    budget: &'a Budget,
    prompt_bytes: usize,
    charge: Option<Charge>,
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        if let Some(Charge { usage, is_estimate }) = self.charge {
            self.budget.charge(self.prompt_bytes, usage, is_estimate);
        }
    }
}

impl Request {
    /// Dropping the future stops the request.
    pub async fn send(self, prompt: &Prompt<'_>) -> Outcome {
        let prompt_bytes = prompt.len();
        let mut bill = Bill { budget: &self.budget, prompt_bytes, charge: Some(Charge::of(None, prompt_bytes, 0)) };
        let completed = self.backend.complete(prompt).await;
        let charge = match &completed {
            Ok(Completion { text, usage }) => Some(Charge::of(*usage, prompt_bytes, text.len())),
            Err(fault) if fault.usage.is_some() || fault.cause.kind() == FaultKind::Unusable => {
                Some(Charge::of(fault.usage, prompt_bytes, 0))
            }
            Err(_) => None,
        };
        bill.charge = charge;
        drop(bill);
        drop(self.hold);

        let reply = match completed {
            Ok(completion) => answer_in(&completion.text, prompt, &self.secrets),
            Err(fault) => Err(fault.cause),
        };
        match reply.as_ref().map_err(Cause::kind) {
            Ok(_) => self.slot.succeeded(),
            Err(FaultKind::Throttled(asked)) => self.slot.throttled(asked.filter(|&asked| asked <= LONGEST_WAIT)),
            Err(kind) if !kind.is_a_call() => self.budget.refund(self.purpose),
            Err(_) => {}
        }
        Outcome { reply, charge }
    }
}

fn answer_in(text: &str, prompt: &Prompt<'_>, secrets: &Secrets) -> Result<String, Cause> {
    match without_reasoning(text, prompt) {
        "" if text.trim().is_empty() => Err(Cause::Empty),
        "" => Err(Cause::OnlyReasoning),
        answer => Ok(secrets.hide_in_answer(answer)),
    }
}

/// The requests that go on after a cancel. Dropping this stops them.
#[derive(Default)]
pub struct InFlight {
    /// Each request holds a receiver until it has ended.
    stop: watch::Sender<()>,
}

impl InFlight {
    /// Sends a task with its slice. If the future is dropped, the request goes on, and leaves its reply with `claim`.
    pub async fn send(&self, request: Request, prompt: &Prompt<'_>, claim: Arc<Claim>) -> Outcome {
        let task = prompt.task.to_owned();
        let slice = prompt.slice.map(str::to_owned);
        let model = prompt.model.map(str::to_owned);
        let Prompt { timeout, max_tokens, .. } = *prompt;
        let sending = async move {
            let prompt = Prompt {
                task: &task,
                slice: slice.as_deref(),
                model: model.as_deref(),
                timeout,
                max_tokens,
                ..Prompt::default()
            };
            let outcome = request.send(&prompt).await;
            claim.set_unchecked_reply(outcome.reply.as_deref().ok());
            outcome
        };
        let mut stop = self.stop.subscribe();
        let sent = tokio::spawn(async move {
            tokio::select! {
                outcome = sending => Some(outcome),
                _ = stop.changed() => None,
            }
        });
        match sent.await {
            Ok(Some(outcome)) => outcome,
            Ok(None) | Err(_) => Outcome { reply: Err(Cause::Stopped), charge: None },
        }
    }

    pub async fn finished(&self) {
        self.stop.closed().await;
    }

    pub fn stop(&self) {
        self.stop.send_replace(());
        let started = Instant::now();
        while !self.stop.is_closed() && started.elapsed() < CLEANUP_TIMEOUT {
            std::thread::sleep(CLEANUP_POLL);
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.stop();
    }
}
