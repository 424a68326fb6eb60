//! Budgets. A call is reserved before it is sent, so parallel calls never pass the cap.
//!
//! A nested run has a budget of its own under its parent's, and whatever it spends counts in both.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::backend::{Fault, FaultKind, Usage};
pub use crate::config::Limits;
use crate::wording::{counted, grouped};

/// The fields of `aleph.types.BudgetStatus`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Status {
    pub tokens_used: usize,
    pub cost_used: f64,
    pub iterations_used: usize,
    /// In a `Budget`, the deepest so far.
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

#[derive(Default)]
struct Ledger {
    status: Status,
    reserved: usize,
    has_estimates: bool,
    /// What the calls under way are expected to use.
    held_tokens: usize,
    forecast: Forecast,
}

/// What the calls so far say about the tokens of the next.
#[derive(Default)]
struct Forecast {
    bytes: usize,
    input_tokens: usize,
    smallest_input: Option<usize>,
    largest_output: usize,
}

impl Forecast {
    fn input(&self, bytes: usize) -> usize {
        let tokens_per_byte = if self.bytes == 0 { 0.25 } else { self.input_tokens as f64 / self.bytes as f64 };
        ((bytes as f64 * tokens_per_byte).ceil() as usize).max(self.smallest_input.unwrap_or(0))
    }

    fn learn(&mut self, bytes: usize, usage: Usage) {
        self.bytes += bytes;
        self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens);
        self.smallest_input = Some(self.smallest_input.unwrap_or(usize::MAX).min(usage.input_tokens));
        self.largest_output = self.largest_output.max(usage.output_tokens);
    }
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
        let (started, ledger) = (Instant::now(), Mutex::default());
        Self { limits, counts_turns: false, how_to_raise, parent: None, started, ledger }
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

    fn over(&self, reason: String) -> Fault {
        Fault::new(FaultKind::OverBudget, format!("{reason}. {}", self.how_to_raise))
    }

    pub fn status(&self) -> Status {
        Status { wall_time_used: self.started.elapsed().as_secs_f64(), ..self.ledger.lock().status }
    }

    /// Whether some of the tokens are estimates, because a provider gave no count.
    pub fn has_estimates(&self) -> bool {
        self.ledger.lock().has_estimates
    }

    fn least(&self, left: impl Fn(&Limits, &Ledger) -> Option<usize>) -> Option<usize> {
        self.ledgers().iter().filter_map(|(budget, ledger)| left(&budget.limits, ledger)).min()
    }

    pub fn calls_left(&self) -> Option<usize> {
        self.least(calls_left)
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

    pub fn max_depth(&self) -> Option<usize> {
        self.least(|limits, _| limits.max_depth)
    }

    /// The first limit that has been passed, here or further up.
    pub fn check(&self) -> Result<(), Fault> {
        self.chain().find_map(|budget| Some(budget.over(budget.status().exceeded(&budget.limits)?))).map_or(Ok(()), Err)
    }

    /// Allows a sub-query or a nested run at this depth.
    pub fn descend(&self, depth: usize) -> Result<(), String> {
        match self.max_depth().filter(|&limit| depth > limit) {
            Some(limit) => Err(format!(
                "Max recursion depth reached (Depth budget exceeded: the limit is {limit}). Do this step in code; \
                 the user can raise ALEPH_MAX_DEPTH."
            )),
            None => {
                for (_, mut ledger) in self.ledgers() {
                    ledger.status.depth_current = ledger.status.depth_current.max(depth);
                }
                Ok(())
            }
        }
    }

    /// Counts one turn, if that leaves `kept` for the runs that wait for this one.
    pub fn take_turn(&self, kept: usize) -> bool {
        let mut ledgers = self.ledgers();
        let has_room = ledgers.iter().all(|(budget, ledger)| {
            budget.limits.max_iterations.is_none_or(|limit| ledger.status.iterations_used + kept < limit)
        });
        ledgers.iter_mut().for_each(|(_, ledger)| ledger.status.iterations_used += usize::from(has_room));
        has_room
    }

    /// Takes back a turn that was never sent.
    pub fn return_turn(&self) {
        self.ledgers().iter_mut().for_each(|(_, ledger)| ledger.status.iterations_used -= 1);
    }

    /// All of `calls`, or none.
    pub fn reserve(&self, calls: usize, purpose: Purpose) -> Result<Reservation<'_>, Fault> {
        let mut ledgers = self.ledgers_for(purpose);
        for (budget, ledger) in &ledgers {
            let room = calls_left(&budget.limits, ledger).zip(budget.limits.max_sub_queries);
            if let Some((left, cap)) = room.filter(|&(left, _)| left < calls) {
                let (needed, left, cap) = (counted(calls, "call"), grouped(left), grouped(cap));
                return Err(budget
                    .over(format!("Sub-query budget exceeded: this needs {needed}, and {left} of {cap} are left")));
            }
        }
        ledgers.iter_mut().for_each(|(_, ledger)| ledger.reserved += calls);
        Ok(Reservation { budget: self, purpose, calls: Mutex::new(calls) })
    }

    /// Sets aside the tokens that a prompt of this many bytes is expected to use, and all that its reply
    /// may. `None` means that it may fit once the calls under way have ended. The first call is sent
    /// whatever its size, since only a provider can say how it counts.
    pub fn hold(self: &Arc<Self>, bytes: usize, longest_reply: usize) -> Result<Option<Hold>, Fault> {
        let mut ledgers = self.ledgers();
        let (mut tokens, mut max_reply) = (0, None::<usize>);
        for (budget, ledger) in &ledgers {
            let Some(limit) = budget.limits.max_tokens else { continue };
            let (used, input) = (ledger.status.tokens_used, ledger.forecast.input(bytes));
            let (left, needed) = (limit.saturating_sub(used), input.saturating_add(ledger.forecast.largest_output));
            let most = needed.max(input.saturating_add(longest_reply));
            if ledger.held_tokens > 0 && (used == 0 || most.saturating_add(ledger.held_tokens) > left) {
                return Ok(None);
            }
            if left == 0 || (used > 0 && needed > left) {
                let (used, limit, needed) = (grouped(used), grouped(limit), grouped(needed));
                return Err(budget.over(format!(
                    "Token budget exceeded: used {used} of {limit}, and the next call needs about {needed}"
                )));
            }
            let room = left.checked_sub(input).filter(|&room| room > 0).unwrap_or(left);
            (tokens, max_reply) = (tokens.max(most), Some(max_reply.map_or(room, |least| least.min(room))));
        }
        ledgers.iter_mut().for_each(|(_, ledger)| ledger.held_tokens += tokens);
        Ok(Some(Hold { budget: self.clone(), tokens, max_reply }))
    }

    /// Takes back a call that reached no model.
    pub fn refund(&self, purpose: Purpose) {
        self.ledgers_for(purpose).iter_mut().for_each(|(_, ledger)| ledger.status.sub_queries_used -= 1);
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

fn calls_left(limits: &Limits, ledger: &Ledger) -> Option<usize> {
    limits.max_sub_queries.map(|cap| cap - ledger.status.sub_queries_used - ledger.reserved)
}

impl Reservation<'_> {
    /// Counts one call as made, from this reservation while it lasts.
    pub fn spend(&self) -> Result<(), Fault> {
        self.budget.check()?;
        let mut calls = self.calls.lock();
        if *calls == 0 {
            return self.spend_another();
        }
        *calls -= 1;
        for (_, mut ledger) in self.budget.ledgers_for(self.purpose) {
            ledger.reserved -= 1;
            ledger.status.sub_queries_used += 1;
        }
        Ok(())
    }

    /// Spends a call that nothing has set aside, such as a retry.
    pub fn spend_another(&self) -> Result<(), Fault> {
        self.budget.reserve(1, self.purpose)?.spend()
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let unspent = *self.calls.get_mut();
        self.budget.ledgers_for(self.purpose).iter_mut().for_each(|(_, ledger)| ledger.reserved -= unspent);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.budget.ledgers().iter_mut().for_each(|(_, ledger)| ledger.held_tokens -= self.tokens);
    }
}
