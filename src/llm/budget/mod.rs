//! Budgets. A call is reserved before it is sent, so parallel calls never pass the cap.
//!
//! A nested run has a budget of its own under its parent's, and whatever it spends counts in both.
//!
//! A [`Budget`] has [`Limits`] and a [`Ledger`]. It sets calls aside in a [`Reservation`], and tokens in a [`Hold`].

mod error;
mod ledger;

use std::sync::Arc;
use std::time::Instant;

pub use error::{OverBudget, Overrun, TooDeep};
pub use ledger::Status;
use ledger::{Ledger, Room};
use parking_lot::{Mutex, MutexGuard};

use super::backend::Usage;
pub use crate::config::Limits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    SubQuery,
    /// A turn of the loop, which has a limit of its own.
    Turn,
}

pub struct Budget {
    pub limits: Limits,
    /// Whether `max_sub_queries` covers turns too, as the server's does.
    counts_turns: bool,
    how_to_raise: &'static str,
    parent: Option<Arc<Budget>>,
    started: Instant,
    ledger: Mutex<Ledger>,
}

/// Calls that are set aside. Those not spent go back when it is dropped.
pub struct Reservation<'a> {
    budget: &'a Budget,
    pub purpose: Purpose,
    calls: Mutex<usize>,
}

/// Tokens that are set aside while one call is under way.
pub struct Hold {
    budget: Arc<Budget>,
    tokens: usize,
    /// The longest reply that the limits leave room for.
    pub max_reply: Option<usize>,
}

type Ledgers<'a> = Vec<(&'a Budget, MutexGuard<'a, Ledger>)>;

impl Budget {
    pub fn new(limits: Limits, how_to_raise: &'static str) -> Self {
        Self {
            limits,
            counts_turns: false,
            how_to_raise,
            parent: None,
            started: Instant::now(),
            ledger: Mutex::default(),
        }
    }

    pub fn counting_turns(self) -> Self {
        Self { counts_turns: true, ..self }
    }

    pub fn under(self, parent: Option<Arc<Self>>) -> Self {
        Self { parent, ..self }
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |budget| budget.parent.as_deref())
    }

    /// Always locked from the child up, so two nested runs cannot deadlock.
    fn ledgers(&self) -> Ledgers<'_> {
        self.chain().map(|budget| (budget, budget.ledger.lock())).collect()
    }

    fn ledgers_for(&self, purpose: Purpose) -> Ledgers<'_> {
        let mut ledgers = self.ledgers();
        ledgers.retain(|(budget, _)| purpose == Purpose::SubQuery || budget.counts_turns);
        ledgers
    }

    fn refuse(&self, overrun: Overrun) -> OverBudget {
        OverBudget { overrun, how_to_raise: self.how_to_raise }
    }

    pub fn status(&self) -> Status {
        Status { wall_time_used: self.started.elapsed().as_secs_f64(), ..self.ledger.lock().status }
    }

    /// Whether some of the tokens are estimates, because a provider gave no count.
    pub fn has_estimates(&self) -> bool {
        self.ledger.lock().has_estimates
    }

    /// The smallest of a figure over this budget and those above it.
    fn least(&self, left: impl Fn(&Limits, &Ledger) -> Option<usize>) -> Option<usize> {
        self.ledgers().iter().filter_map(|(budget, ledger)| left(&budget.limits, ledger)).min()
    }

    pub fn calls_left(&self) -> Option<usize> {
        self.least(|limits, ledger| Some(ledger.calls_left(limits.max_sub_queries?)))
    }

    pub fn turns_left(&self) -> Option<usize> {
        self.least(|limits, ledger| Some(limits.max_iterations?.saturating_sub(ledger.status.iterations_used)))
    }

    pub fn tokens_left(&self) -> Option<usize> {
        self.least(|limits, ledger| Some(limits.max_tokens?.saturating_sub(ledger.status.tokens_used)))
    }

    pub fn seconds_left(&self) -> Option<f64> {
        let left = |budget: &Self| Some(budget.limits.max_wall_time_seconds? - budget.started.elapsed().as_secs_f64());
        self.chain().filter_map(left).min_by(f64::total_cmp)
    }

    /// Refuses if a limit has been passed, here or further up.
    pub fn check(&self) -> Result<(), OverBudget> {
        for budget in self.chain() {
            if let Some(overrun) = budget.status().overrun(&budget.limits) {
                return Err(budget.refuse(overrun));
            }
        }
        Ok(())
    }

    /// Allows a sub-query or a nested run at this depth.
    pub fn descend(&self, depth: usize) -> Result<(), TooDeep> {
        if let Some(limit) = self.least(|limits, _| limits.max_depth)
            && depth > limit
        {
            return Err(TooDeep { limit });
        }
        for (_, mut ledger) in self.ledgers() {
            ledger.status.depth_current = ledger.status.depth_current.max(depth);
        }
        Ok(())
    }

    /// Counts one turn, if that leaves `kept` for the runs that wait for this one.
    pub fn take_turn(&self, kept: usize) -> bool {
        let mut ledgers = self.ledgers();
        let has_room = ledgers.iter().all(|(budget, ledger)| {
            budget.limits.max_iterations.is_none_or(|limit| ledger.status.iterations_used + kept < limit)
        });
        if has_room {
            for (_, ledger) in &mut ledgers {
                ledger.status.iterations_used += 1;
            }
        }
        has_room
    }

    /// Takes back a turn that was never sent.
    pub fn return_turn(&self) {
        for (_, mut ledger) in self.ledgers() {
            ledger.status.iterations_used -= 1;
        }
    }

    /// All of `calls`, or none.
    pub fn reserve(&self, calls: usize, purpose: Purpose) -> Result<Reservation<'_>, OverBudget> {
        let mut ledgers = self.ledgers_for(purpose);
        for (budget, ledger) in &ledgers {
            let Some(limit) = budget.limits.max_sub_queries else { continue };
            let left = ledger.calls_left(limit);
            if left < calls {
                return Err(budget.refuse(Overrun::TooFewCalls { needed: calls, left, limit }));
            }
        }
        for (_, ledger) in &mut ledgers {
            ledger.reserved_calls += calls;
        }
        Ok(Reservation { budget: self, purpose, calls: Mutex::new(calls) })
    }

    /// Sets aside the tokens that a prompt is expected to use, and all that its reply may.
    /// `None` means that it may fit once the calls under way have ended.
    pub fn hold(self: &Arc<Self>, prompt_bytes: usize, longest_reply: usize) -> Result<Option<Hold>, OverBudget> {
        let mut ledgers = self.ledgers();
        let mut tokens = 0;
        let mut tightest_reply: Option<usize> = None;
        for (budget, ledger) in &ledgers {
            let Some(limit) = budget.limits.max_tokens else { continue };
            match ledger.room_for_call(limit, prompt_bytes, longest_reply) {
                Room::Later => return Ok(None),
                Room::Never(overrun) => return Err(budget.refuse(overrun)),
                Room::Now { worst_case, max_reply } => {
                    tokens = tokens.max(worst_case);
                    tightest_reply = Some(max_reply.min(tightest_reply.unwrap_or(usize::MAX)));
                }
            }
        }
        for (_, ledger) in &mut ledgers {
            ledger.held_tokens += tokens;
        }
        Ok(Some(Hold { budget: self.clone(), tokens, max_reply: tightest_reply }))
    }

    /// Takes back a call that reached no model.
    pub fn refund(&self, purpose: Purpose) {
        for (_, mut ledger) in self.ledgers_for(purpose) {
            ledger.status.sub_queries_used -= 1;
        }
    }

    pub fn charge(&self, prompt_bytes: usize, usage: Usage, is_estimate: bool) {
        for (_, mut ledger) in self.ledgers() {
            ledger.has_estimates |= is_estimate;
            ledger.status.tokens_used = ledger.status.tokens_used.saturating_add(usage.tokens());
            ledger.status.cost_used += usage.cost_usd.unwrap_or(0.0);
            ledger.forecast.learn(prompt_bytes, usage);
        }
    }
}

impl Reservation<'_> {
    /// Counts one call as made, from this reservation while it lasts.
    pub fn spend(&self) -> Result<(), OverBudget> {
        self.budget.check()?;
        let mut calls = self.calls.lock();
        if *calls == 0 {
            return self.spend_another();
        }
        *calls -= 1;
        for (_, mut ledger) in self.budget.ledgers_for(self.purpose) {
            ledger.reserved_calls -= 1;
            ledger.status.sub_queries_used += 1;
        }
        Ok(())
    }

    /// Spends a call that nothing has set aside, such as a retry.
    pub fn spend_another(&self) -> Result<(), OverBudget> {
        self.budget.reserve(1, self.purpose)?.spend()
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let unspent = *self.calls.get_mut();
        for (_, mut ledger) in self.budget.ledgers_for(self.purpose) {
            ledger.reserved_calls -= unspent;
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        for (_, mut ledger) in self.budget.ledgers() {
            ledger.held_tokens -= self.tokens;
        }
    }
}
