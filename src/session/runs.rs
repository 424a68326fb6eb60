//! Running the loop on a context, and nested runs on parts of it.
//!
//! A run has a session to itself. Its `ModelScope` sends the cells' sub-queries to the run's provider
//! and charges them to the run's budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::models::ModelScope;
use super::{Cell, Context, Contexts, DEFAULT_ID, Error, Models, Resources, Searcher, Session, Snapshot};
use crate::config::{Limits, ProviderOptions, Route, RunConfig, Settings, values};
use crate::llm::budget::Budget;
use crate::llm::{Account, Backend, Fault, Function, FunctionBackend, Message, Meter, Prompt};
use crate::rlm::trace::{Open, Trace};
use crate::rlm::{Citation, History, Ran, Response, Run, Stop, StopKind, Subject, Workbench};
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::task::Task;

/// Each has a sandbox of its own.
const PARALLEL_RUNS: usize = 4;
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
    pub cell: Mutex<Option<usize>>,
}

/// Where a run stands in its tree.
#[derive(Default)]
struct Lineage {
    parent: Option<Arc<Budget>>,
    span: Option<usize>,
    depth: usize,
    waiting: usize,
}

pub struct Nested<'a> {
    pub question: &'a str,
    pub subjects: Vec<Snapshot>,
    /// They can only lower the usual limits.
    pub limits: Limits,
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
                let backend = self.models.scope().models.provider(&route.provider, models)?;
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
        let limits = solver.config.limits();
        self.solve_as(Lineage::default(), limits, solver, question, history, &Meter::default(), task)
    }

    #[expect(clippy::too_many_arguments, reason = "each is independent of the others")]
    fn solve_as(
        &self,
        lineage: Lineage,
        limits: Limits,
        solver: &Arc<Solver>,
        question: &str,
        history: &mut History,
        meter: &Meter,
        task: &Task,
    ) -> Result<Response, Error> {
        let context = self.contexts.get(DEFAULT_ID)?;
        *context.evidence.lock() = Default::default();
        let Lineage { parent, span, depth, waiting } = lineage;
        let budget = Arc::new(Budget::new(limits, HOW_TO_RAISE).under(parent));
        let scope = Arc::new(ModelScope {
            models: self.models.scope().models.clone(),
            budget: budget.clone(),
            backend: Some(solver.backend.clone()),
            running: Some(Running { solver: solver.clone(), depth, waiting, cell: Mutex::default() }),
        });
        let mut settings = Settings::clone(&self.resources.settings());
        settings.models.set_timeout(solver.route.timeout);
        let session = Session::over(self.contexts.clone(), self.resources.with_settings(settings), scope.clone());

        let (config, snapshot) = (&solver.config, context.snapshot());
        let run = Run {
            bench: &Bench { session: &session, context: &context, solver, scope: &scope, task },
            config,
            budget: &budget,
            meter,
            trace: &solver.trace,
            span: solver.trace.open(span, depth),
            task,
            subject: Subject {
                variable: config.context_var_name.clone(),
                format: snapshot.format.to_string(),
                chars: snapshot.text.char_count(),
                lines: snapshot.text.line_count(),
                description: self.briefing(&context, &config.context_var_name),
            },
            waiting,
            window_tokens: solver.route.context_limit,
        };
        Ok(run.answer(question, history))
    }

    fn briefing(&self, context: &Context, variable: &str) -> String {
        let snapshot = context.snapshot();
        let from = snapshot.source.as_ref().map_or(String::new(), |source| format!(", from {}", source.shown));
        let notices: String = context.pending_notices.take().iter().map(|notice| format!("\n[{notice}]")).collect();
        let profile = Searcher::new(self.resources.clone()).profile(&snapshot, 0);
        format!("`{variable}` is {}: {}{from}.\n{profile}", snapshot.shape, snapshot.size()).trim_end().to_owned()
            + &notices
    }

    /// A run for each subject, a few at a time; the responses in order.
    pub fn solve_nested(
        &self,
        nested: &Nested<'_>,
        meter: &Meter,
        task: &Task,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Response>, Error> {
        if nested.question.trim().is_empty() {
            return Err(Error::Refused("The query is empty.".into()));
        }
        let (scope, settings) = (self.models.scope(), self.resources.settings());
        let (solver, span, depth, waiting, limits) = match &scope.running {
            Some(parent) => {
                (parent.solver.clone(), *parent.cell.lock(), parent.depth + 1, parent.waiting + 1, nested.limits)
            }
            None => {
                let mut config = settings.run_config(settings.run.clone());
                // The variable limits both the server and each run, so the flag must win over it in both.
                if settings.env.text("ALEPH_MAX_SUB_QUERIES").is_some() {
                    config.max_sub_queries = settings.models.max_calls;
                }
                let limits = config.limits().lowered_by(nested.limits);
                (self.solver(config, &ProviderOptions::default(), None, Arc::default())?, None, 1, 0, limits)
            }
        };
        let (budget, count) = (Budget::new(limits, "").under(Some(scope.budget.clone())), nested.subjects.len());
        let too_many =
            budget.turns_left().map(|left| left.saturating_sub(waiting)).filter(|&left| left < count).map(|left| {
                Stop(
                    StopKind::BudgetExceeded,
                    format!("Iteration budget exceeded: {left} turns are left for {count} nested runs. {HOW_TO_RAISE}"),
                )
            });
        if let Some(stop) =
            too_many.or_else(|| budget.descend(depth).err().map(|reason| Stop(StopKind::TooDeep, reason)))
        {
            return Ok(vec![Response::stopped(stop); count]);
        }
        let (next, finished, shared) = (AtomicUsize::new(0), Mutex::new(Vec::new()), Task::default());
        let work = || {
            let mine = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < nested.subjects.len());
            for index in std::iter::from_fn(mine) {
                let lineage = Lineage { parent: Some(scope.budget.clone()), span, depth, waiting };
                let (child, own) = (Session::empty(self.resources.clone(), scope.clone()), Meter::default());
                let response = child.contexts.insert(DEFAULT_ID, nested.subjects[index].clone()).and_then(|_| {
                    child.runs.solve_as(
                        lineage,
                        limits,
                        &solver,
                        nested.question,
                        &mut History::default(),
                        &own,
                        &shared,
                    )
                });
                child.contexts.close();
                meter.absorb(&own.reading());
                finished.lock().push((index, response));
            }
        };
        std::thread::scope(|scope| {
            let start = |_| std::thread::Builder::new().spawn_scoped(scope, work);
            let threads = (0..PARALLEL_RUNS.min(nested.subjects.len())).map(start).collect::<Result<Vec<_>, _>>();
            while threads.iter().flatten().any(|thread| !thread.is_finished()) {
                if is_cancelled() {
                    shared.cancel();
                }
                let (done, total) = (finished.lock().len(), nested.subjects.len());
                let inner = shared.progress().map_or(String::new(), |progress| format!("; {}", progress.status));
                task.advance(format!("{done} of {total} nested runs done{inner}"), done as u64, total as u64);
                std::thread::sleep(Duration::from_millis(2));
            }
            threads.map(drop)
        })?;
        let mut finished = finished.into_inner();
        finished.sort_by_key(|(index, _)| *index);
        finished.into_iter().map(|(_, response)| response).collect()
    }
}

struct Bench<'a> {
    session: &'a Session,
    context: &'a Context,
    solver: &'a Solver,
    scope: &'a ModelScope,
    task: &'a Task,
}

impl Bench<'_> {
    fn perform(&self, action: Action) -> Result<Ran, String> {
        let config = &self.solver.config;
        let cell = Cell {
            action,
            attachment: Attachment::None,
            rules: Rules {
                unrestricted: config.unrestricted_sandbox,
                allowed_imports: config.allowed_imports.clone(),
                has_sub_queries: true,
                can_finish: true,
                ..Rules::default()
            },
            timeout: config.sandbox_timeout_seconds.and_then(|seconds| values::duration(seconds).ok()),
            context_name: &config.context_var_name,
            functions: None,
        };
        self.session.cells.run_for_loop(self.context, cell, self.task).map_err(|error| error.to_string())
    }
}

impl Workbench for Bench<'_> {
    fn start(&self) -> Result<(), String> {
        if !self.solver.config.enable_code_execution {
            return Err("Code execution disabled, so the data cannot be read. Turn on enable_code_execution.".into());
        }
        let failure = self.perform(Action::Prepare)?.outcome.failure;
        failure.map_or(Ok(()), |failure| Err(format!("The sandbox cannot hold the context. {}", failure.explanation())))
    }

    fn converse(&self, conversation: &[Message], meter: &Meter) -> Result<Option<String>, Fault> {
        let (settings, backend) = (&self.session.settings().models, &self.solver.backend);
        let is_cancelled = || self.task.is_cancelled() || self.scope.is_out_of_time();
        let prompt = Prompt {
            conversation,
            model: self.solver.route.root_model.as_deref(),
            timeout: settings.timeout(backend.kind()),
            temperature: self.solver.config.temperature,
            ..Prompt::default()
        };
        let account = Account { backend, settings, budget: &self.scope.budget, meter, is_cancelled: &is_cancelled };
        self.scope.models.converse(account, &prompt)
    }

    fn run(&self, code: &str, span: Open) -> Result<Ran, String> {
        self.scope.running.iter().for_each(|running| *running.cell.lock() = Some(span.id));
        self.perform(Action::Run { code: code.to_owned() })
    }

    fn variables(&self) -> Vec<String> {
        self.context.sandbox.variables()
    }

    fn citations(&self) -> Vec<Citation> {
        let (evidence, snapshot) = (self.context.evidence.lock(), self.context.snapshot());
        let cited = evidence.items().iter().filter(|item| item.kind.is_citation());
        cited
            .map(|item| Citation {
                snippet: item.snippet.clone(),
                line_range: item.lines,
                note: item.note.clone(),
                whereabouts: item.whereabouts(),
                place: item.qualified_place(&snapshot),
            })
            .collect()
    }
}
