//! How a run ends: its [`Response`], and the [`Stop`] that kept it from a whole answer.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::MOST_IDLE_TURNS;
use crate::llm::budget::{OverBudget, TooDeep};
use crate::llm::{FaultKind, TurnError};

/// An error of a layer above this one.
type SharedError = Arc<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Stop {
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error(transparent)]
    TooDeep(#[from] TooDeep),
    #[error(
        "Max iterations reached without a final answer (Iteration budget exceeded). Raise max_iterations.{}",
        last_turn(.last_error.as_deref())
    )]
    OutOfTurns { last_error: Option<String> },
    #[error(
        "The model wrote neither code nor a final answer in {MOST_IDLE_TURNS} turns.{}",
        last_turn(.last_error.as_deref())
    )]
    Idle { last_error: Option<String> },
    #[error("Code execution disabled, so the data cannot be read. Turn on enable_code_execution.")]
    CodeExecutionOff,
    #[error("The sandbox cannot hold the context. {explanation}")]
    ContextDoesNotFit { explanation: String },
    #[error(transparent)]
    Sandbox(SharedError),
    #[error(transparent)]
    NoProvider(SharedError),
    #[error(transparent)]
    Turn(#[from] TurnError),
    #[error("The run was cancelled.")]
    Cancelled,
}

fn last_turn(error: Option<&str>) -> String {
    error.map(|error| format!(" The last turn failed: {error}")).unwrap_or_default()
}

impl Stop {
    pub fn kind(&self) -> StopKind {
        match self {
            Self::OverBudget(_) | Self::Turn(TurnError { kind: FaultKind::OverBudget, .. }) => StopKind::BudgetExceeded,
            Self::TooDeep(_) => StopKind::TooDeep,
            Self::OutOfTurns { .. } => StopKind::MaxIterations,
            Self::Idle { .. } => StopKind::NoFinal,
            Self::CodeExecutionOff | Self::ContextDoesNotFit { .. } | Self::Sandbox(_) => StopKind::ExecutionError,
            Self::NoProvider(_) | Self::Turn(_) => StopKind::ProviderError,
            Self::Cancelled => StopKind::Cancelled,
        }
    }

    pub(super) fn is_over_budget(&self) -> bool {
        self.kind() == StopKind::BudgetExceeded
    }
}

/// The `error_type` of a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopKind {
    BudgetExceeded,
    /// A nested run that was refused, and whose parent can do the work itself.
    #[serde(rename = "budget_exceeded")]
    TooDeep,
    MaxIterations,
    ExecutionError,
    ProviderError,
    NoFinal,
    Cancelled,
    /// The command could not begin.
    CliError,
}

/// The fields of `aleph.types.AlephResponse`, but for the trajectory.
#[derive(Clone, Default, Serialize)]
pub struct Response {
    pub success: bool,
    /// Without `success`, it is partial or empty.
    pub answer: String,
    pub error: Option<String>,
    pub error_type: Option<StopKind>,
    /// What `error` and `error_type` describe, for a run that waits for this one.
    #[serde(skip)]
    pub stop: Option<Stop>,
    pub total_iterations: usize,
    pub max_depth_reached: usize,
    pub total_tokens: usize,
    pub total_cost_usd: f64,
    pub wall_time_seconds: f64,
    pub citations: Vec<Citation>,
}

impl Response {
    pub fn stopped(stop: Stop) -> Self {
        Self { error: Some(stop.to_string()), error_type: Some(stop.kind()), stop: Some(stop), ..Self::default() }
    }
}

#[derive(Clone, Serialize)]
pub struct Citation {
    pub snippet: String,
    pub line_range: (usize, usize),
    pub note: Option<String>,
    /// `path` and `page`, where there are any.
    #[serde(flatten)]
    pub whereabouts: Map<String, Value>,
    /// The place in words, with what limits its worth.
    pub place: String,
}
