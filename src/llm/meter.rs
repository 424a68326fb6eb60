//! What one reply has used, for the lines that end it.

use parking_lot::Mutex;

use super::backend::Usage;
use super::budget::Budget;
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
    pub shortfall: Option<String>,
}

impl Reading {
    pub(super) fn charge(&mut self, usage: Usage, is_estimate: bool) {
        self.has_estimates |= is_estimate;
        let total = &mut self.usage;
        total.input_tokens = total.input_tokens.saturating_add(usage.input_tokens);
        total.output_tokens = total.output_tokens.saturating_add(usage.output_tokens);
        total.cost_usd = [total.cost_usd, usage.cost_usd].into_iter().flatten().reduce(|sum, cost| sum + cost);
    }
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
            total.shortfall = part.shortfall.clone().or(total.shortfall.take().filter(|_| part.calls == 0));
            total.charge(part.usage, part.has_estimates);
        });
    }

    /// Nothing, if no model was used.
    pub fn notices(&self, budget: &Budget) -> Vec<String> {
        let Reading { calls, requests, cached, unshared, first_uses, usage, has_estimates, .. } = &*self.0.lock();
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
        let unshared = (*unshared > 0).then(|| {
            let calls = counted(*unshared, "call");
            format!("{calls} saw only the prompt and slice, not the shared session. That takes claude, codex or gemini, and their connecting to it.")
        });
        first_uses
            .iter()
            .map(|destination| format!("Data sent to {destination}."))
            .chain(unshared)
            .chain([summary])
            .collect()
    }
}
