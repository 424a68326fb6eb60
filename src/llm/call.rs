//! One prompt to one backend: at its pace, within the budget, and again after a passing failure.
//!
//! A [`Caller`] makes the calls of one batch or one turn, on an [`Account`].

use std::cell::Cell;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::backend::{Backend, Prompt};
use super::budget::{Budget, Hold, OverBudget, Purpose, Reservation};
use super::cache::Claim;
use super::fault::{Cause, FaultKind, TurnError};
use super::pace::{Pace, Slot};
use super::request::{LONGEST_WAIT, Outcome, Request};
use super::secrets::Secrets;
use super::{Client, Meter, Refusal};
use crate::config::{ModelSettings, RetryPolicy};
use crate::net;
use crate::wording::clipped;

/// A server that refuses connections is down rather than busy.
const MAX_UNSENT_ATTEMPTS: u32 = 3;
/// After this many failures that look like a bad set-up, and no success, the rest are not tried.
const MAX_SETUP_FAILURES: usize = 8;
const MAX_ERROR_CHARS: usize = 900;
const TOKEN_POLL: Duration = Duration::from_millis(5);
/// A wait is longer or shorter by up to this share, so that calls that failed together do not retry together.
const JITTER: f64 = 0.25;

/// Who is asked, who pays, and who is told.
#[derive(Clone, Copy)]
pub struct Account<'a> {
    pub backend: &'a Arc<dyn Backend>,
    pub settings: &'a ModelSettings,
    pub budget: &'a Arc<Budget>,
    pub meter: &'a Meter,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

pub(super) struct Caller<'a> {
    client: &'a Client,
    account: Account<'a>,
    reservation: Reservation<'a>,
    pub pace: Arc<Pace>,
    secrets: Arc<Secrets>,
    destination: String,
    has_succeeded: Cell<bool>,
    setup_failures: Cell<usize>,
}

/// How a prompt is to be sent.
#[derive(Default)]
pub(super) struct Sending<'a> {
    /// The first request has been set aside in the budget.
    pub is_reserved: bool,
    /// For the first request, if the caller has waited for one already.
    pub slot: Option<Slot>,
    /// With it, a request goes on after a cancel. Without, no one could use its reply, so it is stopped.
    pub claim: Option<&'a Arc<Claim>>,
}

impl Client {
    /// The next message of a conversation, or `None` after a cancel. It is never cached.
    pub fn converse(&self, account: Account<'_>, prompt: &Prompt<'_>) -> Result<Option<String>, TurnError> {
        let reservation = account.budget.reserve(1, Purpose::Turn).map_err(Refusal::from)?;
        let caller = Caller::new(self, account, prompt.model, reservation)?;
        let sending = Sending { is_reserved: true, ..Sending::default() };
        let asking = caller.ask_with_retries(prompt, sending);
        let reply = net::block_on(asking, account.is_cancelled).map_err(Refusal::from)?;
        reply.transpose().map_err(|cause| TurnError { kind: cause.kind(), message: caller.redacted(&cause) })
    }
}

impl<'a> Caller<'a> {
    pub fn new(
        client: &'a Client,
        account: Account<'a>,
        model: Option<&str>,
        reservation: Reservation<'a>,
    ) -> Result<Self, Refusal> {
        let Account { backend, settings, .. } = account;
        Ok(Self {
            client,
            account,
            reservation,
            destination: backend.destination(model)?,
            pace: client.pace_of(backend.kind(), settings),
            secrets: Arc::new(Secrets::of(&settings.env, backend.credentials(model))),
            has_succeeded: Cell::new(false),
            setup_failures: Cell::new(0),
        })
    }

    /// An error as the user may see it.
    pub fn redacted(&self, error: &impl Display) -> String {
        clipped(&self.secrets.hide_in_error(&error.to_string()), MAX_ERROR_CHARS)
    }

    pub fn note_success(&self) {
        self.has_succeeded.set(true);
    }

    /// Asks until the provider answers, or fails for good.
    pub async fn ask_with_retries(&self, prompt: &Prompt<'_>, mut sending: Sending<'_>) -> Result<String, Cause> {
        let mut request = self.admit(prompt, sending.slot.take(), sending.is_reserved).await?;
        let mut attempt = 1;
        loop {
            let failure = match self.send(request, prompt, sending.claim).await {
                Ok(text) => {
                    self.note_success();
                    return Ok(text);
                }
                Err(cause) => cause,
            };
            let kind = failure.kind();
            let wait = wait_before_retry(kind, attempt, self.account.backend.retry_policy());
            tracing::debug!(?kind, attempt, ?wait, "a model call failed");
            let Some(wait) = wait else {
                if matches!(kind, FaultKind::Setup | FaultKind::Unsent) {
                    self.setup_failures.update(|failures| failures + 1);
                }
                return Err(failure);
            };
            tokio::time::sleep(wait).await;
            request = self
                .admit(prompt, None, false)
                .await
                .map_err(|obstacle| Cause::NotRetried { failure: Box::new(failure), obstacle: Box::new(obstacle) })?;
            attempt += 1;
        }
    }

    /// Waits for a slot and for tokens, and spends a call.
    async fn admit(&self, prompt: &Prompt<'_>, slot: Option<Slot>, is_reserved: bool) -> Result<Request, Cause> {
        let slot = match slot {
            Some(slot) => slot,
            None => self.pace.enter().await,
        };
        let hold = self.hold_tokens(prompt).await?;
        if (self.account.is_cancelled)() {
            // `block_on` is about to notice too.
            std::future::pending::<()>().await;
        }
        if !self.has_succeeded.get() && self.setup_failures.get() >= MAX_SETUP_FAILURES {
            return Err(Cause::EarlierCallsFailed);
        }
        if is_reserved {
            self.reservation.spend()?;
        } else {
            self.reservation.spend_another()?;
        }
        Ok(Request {
            backend: self.account.backend.clone(),
            budget: self.account.budget.clone(),
            purpose: self.reservation.purpose,
            secrets: self.secrets.clone(),
            slot,
            hold,
        })
    }

    async fn hold_tokens(&self, prompt: &Prompt<'_>) -> Result<Hold, OverBudget> {
        loop {
            match self.account.budget.hold(prompt.len(), self.account.backend.max_reply_tokens())? {
                Some(hold) => return Ok(hold),
                None => tokio::time::sleep(TOKEN_POLL).await,
            }
        }
    }

    /// One request, counted on the meter.
    async fn send(&self, request: Request, prompt: &Prompt<'_>, claim: Option<&Arc<Claim>>) -> Result<String, Cause> {
        let meter = self.account.meter;
        let is_first_use = self.client.announced.lock().insert(self.destination.clone());
        meter.update(|reading| {
            reading.calls += 1;
            reading.requests += 1;
            if is_first_use {
                reading.first_uses.push(self.destination.clone());
            }
        });
        let max_tokens = [prompt.max_tokens, request.hold.max_reply].into_iter().flatten().min();
        let prompt = Prompt { max_tokens, ..*prompt };
        let Outcome { reply, charge } = match claim {
            Some(claim) => self.client.in_flight.send(request, &prompt, claim.clone()).await,
            None => request.send(&prompt).await,
        };
        if let Some(charge) = charge {
            meter.update(|reading| reading.charge(charge.usage, charge.is_estimate));
        }
        if reply.as_ref().is_err_and(|cause| !cause.kind().is_a_call()) {
            meter.update(|reading| reading.calls -= 1);
        }
        reply
    }
}

/// `None` if there is to be no retry.
fn wait_before_retry(kind: FaultKind, attempt: u32, retry_policy: RetryPolicy) -> Option<Duration> {
    let wait = match kind {
        FaultKind::Corrected => return (attempt <= retry_policy.retries + 1).then_some(Duration::ZERO),
        FaultKind::Unsent if attempt < MAX_UNSENT_ATTEMPTS => backoff(attempt, retry_policy),
        FaultKind::Passing(asked) | FaultKind::Throttled(asked) => {
            asked.unwrap_or_else(|| backoff(attempt, retry_policy))
        }
        _ => return None,
    };
    (attempt <= retry_policy.retries && wait <= LONGEST_WAIT).then_some(wait)
}

fn backoff(attempt: u32, retry_policy: RetryPolicy) -> Duration {
    let doubled = retry_policy.first_wait * 2f64.powi(attempt as i32 - 1);
    let jitter = 1.0 - JITTER + 2.0 * JITTER * fastrand::f64();
    Duration::try_from_secs_f64(doubled * jitter).unwrap_or(Duration::MAX)
}
