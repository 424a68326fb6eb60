//! The one budget. A call is reserved before it is sent, so parallel calls never pass the cap.

use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Refusal;
use super::backend::Usage;
use crate::wording::{counted, grouped};

/// The fields of `aleph.types.Budget`. `None` is no limit.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Limits {
    pub max_tokens: Option<usize>,
    pub max_iterations: Option<usize>,
    pub max_depth: Option<usize>,
    pub max_wall_time_seconds: Option<f64>,
    pub max_sub_queries: Option<usize>,
}

/// The fields of `aleph.types.BudgetStatus`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Status {
    pub tokens_used: usize,
    pub cost_used: f64,
    pub iterations_used: usize,
    pub depth_current: usize,
    pub wall_time_used: f64,
    pub sub_queries_used: usize,
}

impl Status {
    /// The first limit that has been passed, in words.
    pub fn exceeded(&self, limits: &Limits) -> Option<String> {
        let over = |name: &str, used: usize, limit: Option<usize>| {
            limit.filter(|&limit| used > limit).map(|limit| format!("{name} budget exceeded: used {used} of {limit}"))
        };
        let overtime = limits.max_wall_time_seconds.filter(|&limit| self.wall_time_used > limit);
        over("Token", self.tokens_used, limits.max_tokens)
            .or_else(|| over("Iteration", self.iterations_used, limits.max_iterations))
            .or_else(|| over("Depth", self.depth_current, limits.max_depth))
            .or(overtime
                .map(|limit| format!("Wall-time budget exceeded: used {:.1}s of {limit}s", self.wall_time_used)))
            .or_else(|| over("Sub-query", self.sub_queries_used, limits.max_sub_queries))
    }
}

pub struct Budget {
    pub limits: Limits,
    how_to_raise: &'static str,
    started: Instant,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    status: Status,
    reserved: usize,
    has_estimates: bool,
}

/// Calls that are set aside. Those not spent go back when it is dropped.
pub struct Reservation<'a> {
    budget: &'a Budget,
    calls: Mutex<usize>,
}

impl Budget {
    pub fn new(limits: Limits, how_to_raise: &'static str) -> Self {
        Self { limits, how_to_raise, started: Instant::now(), ledger: Mutex::default() }
    }

    pub fn status(&self) -> Status {
        Status { wall_time_used: self.started.elapsed().as_secs_f64(), ..self.ledger.lock().status }
    }

    /// Whether some of the tokens are estimates, because a provider gave no count.
    pub fn has_estimates(&self) -> bool {
        self.ledger.lock().has_estimates
    }

    pub fn calls_left(&self) -> Option<usize> {
        self.left_in(&self.ledger.lock())
    }

    fn left_in(&self, ledger: &Ledger) -> Option<usize> {
        self.limits.max_sub_queries.map(|cap| cap - ledger.status.sub_queries_used - ledger.reserved)
    }

    /// All of `calls`, or none.
    pub fn reserve(&self, calls: usize) -> Result<Reservation<'_>, Refusal> {
        let mut ledger = self.ledger.lock();
        if let Some((left, cap)) =
            self.left_in(&ledger).zip(self.limits.max_sub_queries).filter(|&(left, _)| left < calls)
        {
            let (needed, left, cap) = (counted(calls, "call"), grouped(left), grouped(cap));
            return Err(Refusal(format!(
                "Sub-query budget exceeded: this needs {needed}, and {left} of {cap} are left. {}",
                self.how_to_raise
            )));
        }
        ledger.reserved += calls;
        Ok(Reservation { budget: self, calls: Mutex::new(calls) })
    }

    /// Spends a call that nothing has set aside, such as a retry.
    pub fn spend_unreserved(&self) -> Result<(), Refusal> {
        self.reserve(1)?.spend()
    }

    /// Takes back a call that reached no model.
    pub fn refund(&self) {
        self.ledger.lock().status.sub_queries_used -= 1;
    }

    pub fn charge(&self, usage: Usage, is_estimate: bool) {
        let mut ledger = self.ledger.lock();
        ledger.has_estimates |= is_estimate;
        let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        ledger.status.tokens_used = ledger.status.tokens_used.saturating_add(tokens);
        ledger.status.cost_used += usage.cost_usd.unwrap_or(0.0);
    }
}

impl Reservation<'_> {
    /// Counts one call as made, from this reservation while it lasts. Tokens and time are known
    /// only afterwards, so their limits stop the next call, not the one that passes them.
    pub fn spend(&self) -> Result<(), Refusal> {
        if let Some(reason) = self.budget.status().exceeded(&self.budget.limits) {
            return Err(Refusal(format!("{reason}. {}", self.budget.how_to_raise)));
        }
        let mut calls = self.calls.lock();
        if *calls == 0 {
            return self.budget.spend_unreserved();
        }
        let mut ledger = self.budget.ledger.lock();
        *calls -= 1;
        ledger.reserved -= 1;
        ledger.status.sub_queries_used += 1;
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.budget.ledger.lock().reserved -= *self.calls.get_mut();
    }
}
