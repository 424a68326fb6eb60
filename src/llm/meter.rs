//! What one reply has used, for the lines that end it.

use parking_lot::Mutex;

use super::backend::Usage;
use super::budget::Budget;
use crate::wording::{counted, grouped};

#[derive(Default)]
pub struct Meter(Mutex<Reading>);

#[derive(Default)]
pub(super) struct Reading {
    pub calls: usize,
    /// With those that reached no model.
    pub requests: usize,
    pub cached: usize,
    pub first_uses: Vec<String>,
    usage: Usage,
    has_estimates: bool,
}

impl Meter {
    pub(super) fn update(&self, change: impl FnOnce(&mut Reading)) {
        change(&mut self.0.lock());
    }

    pub fn calls(&self) -> usize {
        self.0.lock().calls
    }

    pub(super) fn charge(&self, usage: Usage, is_estimate: bool) {
        let mut reading = self.0.lock();
        reading.has_estimates |= is_estimate;
        let total = &mut reading.usage;
        total.input_tokens = total.input_tokens.saturating_add(usage.input_tokens);
        total.output_tokens = total.output_tokens.saturating_add(usage.output_tokens);
        total.cost_usd = [total.cost_usd, usage.cost_usd].into_iter().flatten().reduce(|sum, cost| sum + cost);
    }

    /// Nothing, if no model was used.
    pub fn notices(&self, budget: &Budget) -> Vec<String> {
        let Reading { calls, requests, cached, first_uses, usage, has_estimates } = &*self.0.lock();
        if requests + cached == 0 {
            return Vec::new();
        }
        let about = if *has_estimates { " (estimated)" } else { "" };
        let (input, output) = (grouped(usage.input_tokens), grouped(usage.output_tokens));
        let parts = [
            Some(counted(*calls, "model call")),
            (*cached > 0).then(|| format!("{} cached", grouped(*cached))),
            Some(format!("{input} tokens in, {output} out{about}")),
            usage.cost_usd.map(|cost| format!("${cost:.4}")),
            budget.calls_left().map(|left| format!("{} left", counted(left, "call"))),
        ];
        let summary = parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
        first_uses.iter().map(|destination| format!("Data sent to {destination}.")).chain([summary]).collect()
    }
}
