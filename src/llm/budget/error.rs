//! What a budget refuses.

use crate::wording::{counted, grouped};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{overrun}. {how_to_raise}")]
pub struct OverBudget {
    pub overrun: Overrun,
    pub how_to_raise: &'static str,
}

/// A limit that has been passed, or would be.
#[derive(Clone, Debug, derive_more::Display)]
pub enum Overrun {
    #[display("{name} budget exceeded: used {used} of {limit}")]
    Count { name: &'static str, used: usize, limit: usize },
    #[display("Wall-time budget exceeded: used {used:.1}s of {limit}s")]
    WallTime { used: f64, limit: f64 },
    #[display(
        "Sub-query budget exceeded: this needs {}, and {} of {} are left",
        counted(*needed, "call"),
        grouped(*left),
        grouped(*limit)
    )]
    TooFewCalls { needed: usize, left: usize, limit: usize },
    #[display(
        "Token budget exceeded: used {} of {}, and the next call needs about {}",
        grouped(*used),
        grouped(*limit),
        grouped(*needed)
    )]
    TooFewTokens { needed: usize, used: usize, limit: usize },
    #[display("Iteration budget exceeded: {left} turns are left for {runs} nested runs")]
    TooFewTurns { left: usize, runs: usize },
}

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "Max recursion depth reached (Depth budget exceeded: the limit is {limit}). Do this step in code; \
     the user can raise ALEPH_MAX_DEPTH."
)]
pub struct TooDeep {
    pub limit: usize,
}
