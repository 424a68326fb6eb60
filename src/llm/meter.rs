//! What one reply has used, for the lines that end it.
//!
//! Parallel calls add to one [`Meter`]; a [`Reading`] is its figures at one moment.

use parking_lot::Mutex;

use super::backend::Usage;
use super::budget::{Budget, OverBudget};
use crate::wording::{counted, grouped};

#[derive(Default)]
pub struct Meter(Mutex<Reading>);

#[derive(Clone, Default)]
pub struct Reading {
    pub calls: usize,
    /// With those that reached no model.
    pub(super) requests: usize,
    pub cached: usize,
    /// Those of `cached` that were still in flight, for a cancelled call or another server.
    pub joined: usize,
    /// Calls that were to see the live contexts, and did not.
    pub unshared: usize,
    pub(super) first_uses: Vec<String>,
    pub usage: Usage,
    pub has_estimates: bool,
    /// Why the budget refused a sub-query, unless later work got through.
    pub shortfall: Option<OverBudget>,
}

impl Reading {
    pub(super) fn charge(&mut self, usage: Usage, is_estimate: bool) {
        self.has_estimates |= is_estimate;
        self.usage = self.usage.plus(usage);
    }

    fn summary(&self, calls_left: Option<usize>) -> String {
        let mut parts = vec![counted(self.calls, "model call")];
        if self.cached > 0 {
            parts.push(format!("{} cached", grouped(self.cached)));
        }
        let input = grouped(self.usage.input_tokens);
        let output = grouped(self.usage.output_tokens);
        let caveat = if self.has_estimates { " (estimated)" } else { "" };
        parts.push(format!("{input} tokens in, {output} out{caveat}"));
        if let Some(cost) = self.usage.cost_usd {
            parts.push(format!("${cost:.4}"));
        }
        if let Some(left) = calls_left {
            parts.push(format!("{} left", counted(left, "call")));
        }
        parts.join("; ")
    }
}

#[derive(derive_more::Display)]
enum UsageNotice<'a> {
    #[display("Data sent to {_0}.")]
    FirstUse(&'a str),
    #[display(
        "{} saw only the prompt and slice, not the shared session. That takes claude, codex or gemini, and their \
         connecting to it.",
        counted(*_0, "call")
    )]
    Unshared(usize),
    #[display("{}", reading.summary(*calls_left))]
    Summary { reading: &'a Reading, calls_left: Option<usize> },
}

impl Meter {
    pub fn update(&self, change: impl FnOnce(&mut Reading)) {
        change(&mut self.0.lock());
    }

    pub fn reading(&self) -> Reading {
        self.0.lock().clone()
    }

    /// Adds what a part of the work has used.
    pub fn absorb(&self, part: &Reading) {
        self.update(|total| {
            total.calls += part.calls;
            total.requests += part.requests;
            total.cached += part.cached;
            total.joined += part.joined;
            total.unshared += part.unshared;
            total.first_uses.extend_from_slice(&part.first_uses);
            if part.shortfall.is_some() || part.calls > 0 {
                total.shortfall.clone_from(&part.shortfall);
            }
            total.charge(part.usage, part.has_estimates);
        });
    }

    /// Nothing, if no model was used.
    pub fn notices(&self, budget: &Budget) -> Vec<String> {
        let reading = self.0.lock();
        if reading.requests + reading.cached == 0 {
            return Vec::new();
        }
        let mut notices: Vec<_> = reading.first_uses.iter().map(|place| UsageNotice::FirstUse(place)).collect();
        if reading.unshared > 0 {
            notices.push(UsageNotice::Unshared(reading.unshared));
        }
        notices.push(UsageNotice::Summary { reading: &reading, calls_left: budget.calls_left() });
        notices.iter().map(ToString::to_string).collect()
    }
}
