//! Running the loop on a context, and nested runs on parts of it.
//!
//! [`Runs`] makes a [`Solver`] from a run's configuration, and gives each [`Assignment`] a session to itself. That
//! session's [`ModelScope`] sends the cells' sub-queries to the run's provider and charges them to the run's budget.
//! The loop reaches the session through a [`Bench`].

mod bench;
mod nested;

use std::sync::Arc;

use bench::Bench;
pub use nested::Nested;
use parking_lot::Mutex;

use super::contexts::evidence::Evidence;
use super::models::ModelScope;
use super::{Contexts, DEFAULT_ID, Error, Models, Resources, Session};
use crate::config::{Limits, ProviderOptions, Route, RunConfig, Settings};
use crate::llm::budget::Budget;
use crate::llm::{Backend, Function, FunctionBackend, Meter};
use crate::rlm::trace::Trace;
use crate::rlm::{History, Response, Run};
use crate::task::Task;

const HOW_TO_RAISE: &str = "Do less, or use fewer, larger slices; the user can raise that limit of the budget.";

/// What all the runs of one tree have in common.
pub struct Solver {
    pub config: RunConfig,
    pub route: Route,
    pub backend: Arc<dyn Backend>,
    pub trace: Arc<Trace>,
}

/// A run, as its cells' calls to the host see it.
pub struct Running {
    pub solver: Arc<Solver>,
    pub depth: usize,
    waiting: usize,
    /// The span of the cell that is running.
    pub cell_span: Mutex<Option<usize>>,
}

/// Where a run stands in its tree.
#[derive(Default)]
struct Lineage {
    parent_budget: Option<Arc<Budget>>,
    parent_span: Option<usize>,
    depth: usize,
    /// How many runs wait for it.
    waiting: usize,
}

/// What a run is to answer, with what, and within which limits.
struct Assignment<'a> {
    solver: Arc<Solver>,
    question: &'a str,
    limits: Limits,
    lineage: Lineage,
}

impl Assignment<'_> {
    fn new_budget(&self) -> Budget {
        Budget::new(self.limits, HOW_TO_RAISE).under(self.lineage.parent_budget.clone())
    }
}

#[derive(Clone)]
pub struct Runs {
    resources: Resources,
    contexts: Arc<Contexts>,
    models: Arc<Models>,
}

impl Runs {
    pub(in crate::session) fn new(resources: Resources, contexts: Arc<Contexts>, models: Arc<Models>) -> Self {
        Self { resources, contexts, models }
    }

    /// `function` stands in for the provider that `config` names.
    pub fn solver(
        &self,
        config: RunConfig,
        options: &ProviderOptions,
        function: Option<Function>,
        trace: Arc<Trace>,
    ) -> Result<Arc<Solver>, Error> {
        let models = &self.resources.settings().models;
        let (route, backend): (_, Arc<dyn Backend>) = match function {
            Some(function) => (Route::direct(&config, options), Arc::new(FunctionBackend(function))),
            None => {
                let route = Route::resolve(&config, options, models, self.models.resolved_backend())?;
                let backend = self.models.scope().client.provider(&route.provider, models)?;
                (route, backend)
            }
        };
        backend.destination(route.root_model.as_deref())?;
        Ok(Arc::new(Solver { config, route, backend, trace }))
    }

    /// Answers a question about the default context. Another question may follow, with the same
    /// `history`: it has a new budget, and finds the variables as they were left.
    pub fn solve(
        &self,
        solver: &Arc<Solver>,
        question: &str,
        history: &mut History,
        task: &Task,
    ) -> Result<Response, Error> {
        let assignment = Assignment {
            solver: solver.clone(),
            question,
            limits: solver.config.limits(),
            lineage: Lineage::default(),
        };
        self.run(&assignment, history, &Meter::default(), task)
    }

    fn run(
        &self,
        assignment: &Assignment<'_>,
        history: &mut History,
        meter: &Meter,
        task: &Task,
    ) -> Result<Response, Error> {
        let Assignment { solver, question, lineage, .. } = assignment;
        let context = self.contexts.get(DEFAULT_ID)?;
        *context.evidence.lock() = Evidence::default();
        let budget = Arc::new(assignment.new_budget());
        let session = self.session_for(assignment, budget.clone());
        let bench = Bench { session: &session, context: &context, solver, task };
        let run = Run {
            bench: &bench,
            config: &solver.config,
            budget: &budget,
            meter,
            trace: &solver.trace,
            span: solver.trace.open(lineage.parent_span, lineage.depth),
            task,
            subject: bench.subject(),
            waiting: lineage.waiting,
            window_tokens: solver.route.context_limit,
        };
        Ok(run.answer(question, history))
    }

    /// The same contexts, with the run's provider, budget and time limit.
    fn session_for(&self, assignment: &Assignment<'_>, budget: Arc<Budget>) -> Session {
        let Assignment { solver, lineage, .. } = assignment;
        let running = Running {
            solver: solver.clone(),
            depth: lineage.depth,
            waiting: lineage.waiting,
            cell_span: Mutex::default(),
        };
        let scope = ModelScope {
            client: self.models.scope().client.clone(),
            budget,
            backend: Some(solver.backend.clone()),
            running: Some(running),
        };
        let mut settings = Settings::clone(&self.resources.settings());
        settings.models.set_timeout(solver.route.timeout);
        Session::over(self.contexts.clone(), self.resources.with_settings(settings), Arc::new(scope))
    }
}
