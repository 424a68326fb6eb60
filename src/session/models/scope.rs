//! Who answers a session's sub-queries, and on whose budget.

use std::sync::Arc;

use crate::llm::budget::{Budget, Limits};
use crate::llm::{Backend, Client, Function, FunctionBackend};
use crate::session::runs::Running;

pub struct ModelScope {
    pub client: Arc<Client>,
    pub budget: Arc<Budget>,
    /// A run's provider or a function of the embedding program, instead of the configured backend.
    pub(in crate::session) backend: Option<Arc<dyn Backend>>,
    /// The run that has this session to itself, if one has.
    pub(in crate::session) running: Option<Running>,
}

impl ModelScope {
    pub(in crate::session) fn configured(max_calls: Option<usize>) -> Self {
        Self::limited(max_calls, "Use fewer, larger slices; the user can raise --max-sub-queries.")
    }

    /// A sub-agent's calls would wait for the slots that it and its like are holding.
    pub(super) fn of_sub_agent() -> Self {
        Self::limited(Some(0), "A sub-agent cannot ask further models.")
    }

    fn limited(max_calls: Option<usize>, how_to_raise: &'static str) -> Self {
        let budget = Budget::new(Limits { max_sub_queries: max_calls, ..Limits::default() }, how_to_raise);
        Self { client: Arc::default(), budget: Arc::new(budget.counting_turns()), backend: None, running: None }
    }

    pub(super) fn of_function(function: Function, limits: Limits) -> Self {
        let budget = Budget::new(limits, "Use fewer, larger slices, or inject the function with a larger Budget.");
        Self {
            client: Arc::default(),
            budget: Arc::new(budget),
            backend: Some(Arc::new(FunctionBackend(function))),
            running: None,
        }
    }

    /// A run that is out of time stops whatever it is doing.
    pub(in crate::session) fn is_out_of_time(&self) -> bool {
        self.running.is_some() && self.budget.seconds_left().is_some_and(|seconds| seconds < 0.0)
    }
}
