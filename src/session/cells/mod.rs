//! Running a cell on a context.

mod host;

use std::sync::Arc;
use std::time::Duration;

use super::tables::Tables;
use super::{Context, Contexts, Error, Models, Resources, Runs, Searcher, Snapshot};
use crate::config::values::{ContextPolicy, Format};
use crate::rlm::{Ran, Stop, StopKind};
use crate::sandbox::protocol::job::Work;
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::sandbox::{Binding, Clock, Job, Outcome, WorkOrder};
use crate::task::Task;
use crate::text::Text;
use crate::wording::counted;
use host::CellHost;

/// Calls a function of the embedding program: its name and encoded arguments in, a pickle out.
pub type Functions<'a> = &'a (dyn Fn(&str, &str) -> Result<Vec<u8>, String> + Sync);

pub struct Cell<'a> {
    pub action: Action,
    pub attachment: Attachment,
    pub rules: Rules,
    pub timeout: Option<Duration>,
    /// The variable that holds the context.
    pub context_name: &'a str,
    pub functions: Option<Functions<'a>>,
}

pub struct Cells {
    resources: Resources,
    contexts: Arc<Contexts>,
    models: Arc<Models>,
    runs: Runs,
    searcher: Searcher,
    tables: Tables,
}

impl Cells {
    pub(super) fn new(resources: Resources, contexts: Arc<Contexts>, models: Arc<Models>, runs: Runs) -> Self {
        let searcher = Searcher::new(resources.clone());
        let tables = Tables::new(resources.clone(), contexts.clone());
        Self { resources, contexts, models, runs, searcher, tables }
    }

    /// Runs code under the session's settings.
    pub fn exec(&self, context: &Context, code: &str, task: &Task) -> Result<Outcome, Error> {
        self.run(context, self.cell(Action::Run { code: code.to_owned() }), task)
    }

    /// A variable as text: a string as it is, JSON where that is faithful, else its `repr`.
    pub fn variable(&self, context: &Context, name: &str, task: &Task) -> Result<Arc<Text>, Error> {
        if name == "ctx" {
            return match self.resources.settings().context_policy {
                ContextPolicy::Trusted => Ok(context.snapshot().text),
                ContextPolicy::Isolated => Err(Error::Refused(
                    "Blocked: get_variable('ctx') is restricted under isolated policy. Compute over it with exec_python."
                        .into(),
                )),
            };
        }
        let outcome = self.run(context, self.cell(Action::Get { name: name.to_owned() }), task)?;
        context.pending_notices.extend(outcome.notices);
        match (outcome.failure, outcome.value, &context.sandbox.variables()[..]) {
            (Some(failure), _, _) => Err(Error::Refused(failure.to_string())),
            (None, Some(value), _) => Ok(Arc::new(value)),
            (None, None, []) => Err(Error::Refused(format!("Variable '{name}' not found: '{}' has none.", context.id))),
            (None, None, names) => Err(Error::Refused(format!(
                "Variable '{name}' not found. There are: {}.",
                crate::wording::listed(names)
            ))),
        }
    }

    /// Checks, estimates or runs a recipe. Without a context it can only check one.
    pub fn recipe(
        &self,
        context: Option<&Context>,
        mut request: serde_json::Value,
        task: &Task,
    ) -> Result<Outcome, Error> {
        request["most_at_once"] = self.resources.settings().recipe_concurrency.into();
        match context {
            Some(context) => self.run(context, self.cell(Action::Recipe { request }), task),
            None => self.check_recipe(request, task),
        }
    }

    fn check_recipe(&self, request: serde_json::Value, task: &Task) -> Result<Outcome, Error> {
        let output = self.resources.jobs.run(&WorkOrder {
            work: Work::CheckRecipe { request },
            inputs: Vec::new(),
            clock: &Clock::start(Some(self.resources.settings().timeout)),
            is_cancelled: &|| task.is_cancelled(),
        })?;
        Ok(Outcome::of_value(output.value))
    }

    fn cell(&self, action: Action) -> Cell<'static> {
        let settings = self.resources.settings();
        Cell {
            action,
            attachment: Attachment::None,
            rules: Rules { unrestricted: settings.unrestricted, has_sub_queries: true, ..Rules::default() },
            timeout: Some(settings.timeout),
            context_name: "ctx",
            functions: None,
        }
    }

    pub fn run(&self, context: &Context, cell: Cell<'_>, task: &Task) -> Result<Outcome, Error> {
        Ok(self.run_for_loop(context, cell, task)?.outcome)
    }

    /// `run`, with what else the loop needs to know.
    pub(super) fn run_for_loop(&self, context: &Context, cell: Cell<'_>, task: &Task) -> Result<Ran, Error> {
        let scope = self.models.scope();
        let is_cancelled = || task.is_cancelled() || scope.is_out_of_time();
        let gone = || Error::from(crate::session::ContextError::Replaced(context.id.clone()));
        let Some(mut turn) = context.sandbox.turn(&is_cancelled) else {
            return Err(if context.sandbox.is_closed() { gone() } else { Error::Cancelled });
        };
        let snapshot = context.visit();
        let Cell { action, attachment, rules, timeout, context_name, functions } = cell;
        let binding = snapshot.binding(context_name);
        let rules = Rules { line_number_base: snapshot.base, ..rules };
        let job = Job { action, attachment, rules, timeout, is_cancelled: &is_cancelled };
        let mut host = CellHost {
            cells: self,
            context,
            snapshot: &snapshot,
            functions,
            task,
            meter: Default::default(),
            notices: Default::default(),
            stored: Default::default(),
            answer: None,
            failed_run: None,
        };
        let mut outcome = turn.run(&binding, job, &mut host)?;
        if context.sandbox.is_closed() {
            return Err(gone());
        }
        outcome.notices.extend(host.take_notices());
        if let Some(text) = &outcome.rebound {
            let adopted = context.update(|current| {
                let is_unchanged = Arc::ptr_eq(&current.text, &snapshot.text);
                is_unchanged.then(|| *current = snapshot.rebound(text)).is_some()
            });
            let (chars, lines) = (counted(text.char_count(), "char"), counted(text.line_count(), "line"));
            // A Python caller sees its own variables; only a model needs to be told.
            if functions.is_none() {
                outcome.notices.push(match adopted {
                    true => format!(
                        "ctx changed: helpers and tools now read the new text ({chars}, {lines}). \
                         ctx_reset() brings back the loaded one."
                    ),
                    false => "The context was loaded again during this cell, so its change to ctx was dropped.".into(),
                });
            }
        }
        if functions.is_none() && scope.running.is_none() {
            outcome.notices.extend(self.models.usage_notices(&host.meter));
        }
        // Nobody reads the reply to a cancelled call, so the next one has to say what changed.
        if functions.is_none() && task.is_cancelled() {
            let loss = outcome.failure.as_ref().map(|failure| &failure.aftermath).filter(|left| left.is_a_loss());
            let notices = loss.map(ToString::to_string).into_iter().chain(outcome.notices.drain(..));
            context.pending_notices.extend(notices.map(|notice| format!("From the cancelled cell: {notice}")));
        }
        let used = host.meter.reading();
        let shortfall = host.failed_run.or(used.shortfall.clone().map(|reason| Stop(StopKind::BudgetExceeded, reason)));
        Ok(Ran { outcome, answer: host.answer, used, shortfall })
    }
}

impl Snapshot {
    pub(in crate::session) fn binding<'a>(&'a self, name: &'a str) -> Binding<'a> {
        Binding { text: self.text.clone(), name, is_table: self.format == Format::Csv, shape: &self.shape }
    }
}
