//! One prompt to one backend: at its pace, within the budget, and again after a passing failure.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::backend::{Backend, Fault, FaultKind, Prompt};
use super::budget::{Budget, Hold, Purpose, Reservation};
use super::cache::Claim;
use super::pace::{Pace, Slot};
use super::request::{Charge, LONGEST_WAIT, Outcome, Request};
use super::secrets::Secrets;
use super::{Client, Meter, Refusal};
use crate::config::{ModelSettings, Patience};
use crate::net;
use crate::wording::clipped;

/// A server that refuses connections is down rather than busy.
const MAX_UNSENT_ATTEMPTS: u32 = 3;
/// After this many failures that look like a bad set-up, and no success, the rest are not tried.
const HOPELESS: usize = 8;

/// Who is asked, who pays, and who is told.
#[derive(Clone, Copy)]
pub struct Account<'a> {
    pub backend: &'a Arc<dyn Backend>,
    pub settings: &'a ModelSettings,
    pub budget: &'a Arc<Budget>,
    pub meter: &'a Meter,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

/// The calls of one batch or one turn.
pub(super) struct Caller<'a> {
    models: &'a Client,
    account: Account<'a>,
    reservation: Reservation<'a>,
    pub pace: Arc<Pace>,
    secrets: Arc<Secrets>,
    destination: String,
    /// `None` once a call has succeeded.
    setup_failures: Cell<Option<usize>>,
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
    pub fn converse(&self, account: Account<'_>, prompt: &Prompt<'_>) -> Result<Option<String>, Fault> {
        let caller = Caller::new(self, account, prompt.model, account.budget.reserve(1, Purpose::Turn)?)?;
        let sending = Sending { is_reserved: true, ..Sending::default() };
        let reply = net::block_on(caller.persistently(prompt, sending), account.is_cancelled).map_err(Refusal::from)?;
        reply.transpose().map_err(|fault| Fault { message: caller.for_user(&fault.message), ..fault })
    }
}

impl<'a> Caller<'a> {
    pub fn new(
        models: &'a Client,
        account: Account<'a>,
        model: Option<&str>,
        reservation: Reservation<'a>,
    ) -> Result<Self, Fault> {
        let Account { backend, settings, .. } = account;
        let new_pace = || Arc::new(Pace::new(settings.concurrency(backend.kind())));
        Ok(Self {
            models,
            account,
            reservation,
            destination: backend.destination(model)?,
            pace: models.paces.lock().entry(backend.kind().to_string()).or_insert_with(new_pace).clone(),
            secrets: Arc::new(Secrets::of(&settings.env, backend.credentials(model))),
            setup_failures: Cell::new(Some(0)),
        })
    }

    pub fn for_user(&self, error: &str) -> String {
        clipped(&self.secrets.hide_in_error(error), 900)
    }

    pub fn note_success(&self) {
        self.setup_failures.set(None);
    }

    /// Asks until the provider answers, or fails for good.
    pub async fn persistently(&self, prompt: &Prompt<'_>, mut sending: Sending<'_>) -> Result<String, Fault> {
        let (mut attempt, mut last) = (0, None::<Fault>);
        loop {
            attempt += 1;
            let not_retried = |why: Fault| match &last {
                Some(fault) => {
                    Fault { message: format!("{} It was not retried. {}", fault.message, why.message), ..why }
                }
                None => why,
            };
            let slot = match sending.slot.take() {
                Some(slot) => slot,
                None => self.pace.enter().await,
            };
            let hold = self.hold_tokens(prompt).await.map_err(not_retried)?;
            if (self.account.is_cancelled)() {
                // `block_on` is about to notice too.
                std::future::pending::<()>().await;
            }
            self.spend(sending.is_reserved && attempt == 1).map_err(not_retried)?;
            let fault = match self.attempt(prompt, slot, hold, sending.claim).await {
                Ok(text) => {
                    self.note_success();
                    return Ok(text);
                }
                Err(fault) => fault,
            };
            let wait = wait_before_retry(fault.kind, attempt, self.account.backend.patience());
            if matches!(fault.kind, FaultKind::Setup | FaultKind::Unsent) && wait.is_none() {
                self.setup_failures.update(|failures| failures.map(|failures| failures + 1));
            }
            let Some(wait) = wait else { return Err(fault) };
            last = Some(fault);
            tokio::time::sleep(wait).await;
        }
    }

    async fn hold_tokens(&self, prompt: &Prompt<'_>) -> Result<Hold, Fault> {
        loop {
            match self.account.budget.hold(prompt.len(), self.account.backend.max_reply_tokens())? {
                Some(hold) => return Ok(hold),
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    }

    fn spend(&self, is_reserved: bool) -> Result<(), Fault> {
        if self.setup_failures.get().is_some_and(|failures| failures >= HOPELESS) {
            return Err(Fault::new(FaultKind::Setup, "Not sent, since the calls before it all failed."));
        }
        if is_reserved { self.reservation.spend() } else { self.reservation.spend_another() }
    }

    /// One request, counted on the meter.
    async fn attempt(
        &self,
        prompt: &Prompt<'_>,
        slot: Slot,
        hold: Hold,
        claim: Option<&Arc<Claim>>,
    ) -> Result<String, Fault> {
        let Account { backend, budget, meter, .. } = self.account;
        let is_first_use = self.models.announced.lock().insert(self.destination.clone());
        meter.update(|reading| {
            (reading.calls, reading.requests) = (reading.calls + 1, reading.requests + 1);
            reading.first_uses.extend(is_first_use.then(|| self.destination.clone()));
        });
        let max_tokens = [prompt.max_tokens, hold.max_reply].into_iter().flatten().min();
        let prompt = Prompt { max_tokens, ..*prompt };
        let request = Request {
            backend: backend.clone(),
            budget: budget.clone(),
            purpose: self.reservation.purpose,
            secrets: self.secrets.clone(),
            slot,
            hold,
        };
        let Outcome { reply, charge } = match claim {
            Some(claim) => self.models.in_flight.send(request, &prompt, claim.clone()).await,
            None => request.send(&prompt).await,
        };
        if let Some(Charge { usage, is_estimate }) = charge {
            meter.update(|reading| reading.charge(usage, is_estimate));
        }
        if reply.as_ref().is_err_and(|fault| !fault.kind.is_a_call()) {
            meter.update(|reading| reading.calls -= 1);
        }
        reply
    }
}

fn wait_before_retry(kind: FaultKind, attempt: u32, patience: Patience) -> Option<Duration> {
    let seconds = patience.first_wait * 2f64.powi(attempt as i32 - 1) * (0.75 + fastrand::f64() / 2.0);
    let backoff = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let wait = match kind {
        FaultKind::Final | FaultKind::Unusable | FaultKind::TooLong | FaultKind::OverBudget | FaultKind::Setup => None,
        FaultKind::Unsent => (attempt < MAX_UNSENT_ATTEMPTS).then_some(backoff),
        FaultKind::Passing(asked) | FaultKind::Throttled(asked) => Some(asked.unwrap_or(backoff)),
        FaultKind::Corrected => return (attempt <= patience.retries + 1).then_some(Duration::ZERO),
    };
    wait.filter(|&wait| attempt <= patience.retries && wait <= LONGEST_WAIT)
}
