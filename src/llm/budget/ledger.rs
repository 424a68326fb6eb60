//! What one budget has used and set aside.

use serde::{Deserialize, Serialize};

use super::{Limits, Overrun};
use crate::llm::backend::{BYTES_PER_TOKEN, Usage};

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
        self.overrun(limits).as_ref().map(Overrun::to_string)
    }

    pub(super) fn overrun(&self, limits: &Limits) -> Option<Overrun> {
        let count = |name, used, limit: Option<usize>| {
            let limit = limit?;
            (used > limit).then_some(Overrun::Count { name, used, limit })
        };
        let wall_time = || {
            let limit = limits.max_wall_time_seconds?;
            (self.wall_time_used > limit).then_some(Overrun::WallTime { used: self.wall_time_used, limit })
        };
        count("Token", self.tokens_used, limits.max_tokens)
            .or_else(|| count("Iteration", self.iterations_used, limits.max_iterations))
            .or_else(|| count("Depth", self.depth_current, limits.max_depth))
            .or_else(wall_time)
            .or_else(|| count("Sub-query", self.sub_queries_used, limits.max_sub_queries))
    }
}

#[derive(Default)]
pub struct Ledger {
    pub status: Status,
    pub reserved_calls: usize,
    pub has_estimates: bool,
    /// What the calls under way are expected to use.
    pub held_tokens: usize,
    pub forecast: Forecast,
}

impl Ledger {
    pub fn calls_left(&self, limit: usize) -> usize {
        limit - self.status.sub_queries_used - self.reserved_calls
    }

    /// Whether one more call fits under a limit on tokens.
    pub fn room_for_call(&self, limit: usize, prompt_bytes: usize, longest_reply: usize) -> Room {
        let used = self.status.tokens_used;
        let left = limit.saturating_sub(used);
        let input = self.forecast.input_tokens(prompt_bytes);
        let needed = input.saturating_add(self.forecast.largest_output);
        let worst_case = needed.max(input.saturating_add(longest_reply));
        // Only a provider can say how it counts, so the first call goes alone, whatever its size.
        let is_calibrated = used > 0;
        if self.held_tokens > 0 && (!is_calibrated || worst_case.saturating_add(self.held_tokens) > left) {
            return Room::Later;
        }
        if left == 0 || (is_calibrated && needed > left) {
            return Room::Never(Overrun::TooFewTokens { needed, used, limit });
        }
        let max_reply = if left > input { left - input } else { left };
        Room::Now { worst_case, max_reply }
    }
}

pub enum Room {
    Now {
        worst_case: usize,
        max_reply: usize,
    },
    /// It may fit once the calls under way have ended.
    Later,
    Never(Overrun),
}

/// What the calls so far say about the tokens of the next.
#[derive(Default)]
pub struct Forecast {
    total_bytes: usize,
    total_input_tokens: usize,
    smallest_input: Option<usize>,
    largest_output: usize,
}

impl Forecast {
    fn input_tokens(&self, bytes: usize) -> usize {
        let tokens_per_byte = match self.total_bytes {
            0 => 1.0 / BYTES_PER_TOKEN as f64,
            total_bytes => self.total_input_tokens as f64 / total_bytes as f64,
        };
        let in_proportion = (bytes as f64 * tokens_per_byte).ceil() as usize;
        in_proportion.max(self.smallest_input.unwrap_or(0))
    }

    pub fn learn(&mut self, bytes: usize, usage: Usage) {
        self.total_bytes += bytes;
        self.total_input_tokens = self.total_input_tokens.saturating_add(usage.input_tokens);
        self.smallest_input = Some(self.smallest_input.unwrap_or(usize::MAX).min(usage.input_tokens));
        self.largest_output = self.largest_output.max(usage.output_tokens);
    }
}
