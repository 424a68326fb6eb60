//! Running a cell on a context.
//!
//! [`Cells`] runs a [`Cell`] in the context's sandbox. While it runs, a [`CellHost`] answers what it asks of the other
//! services.

mod host;
mod messages;
mod model_calls;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::saving::CellStart;
use super::tables::Tables;
use super::{Context, ContextError, Contexts, Error, Models, Resources, Runs, Searcher, Snapshot};
use crate::config::values::{ContextPolicy, Format};
use crate::rlm::{Ran, Stop};
use crate::sandbox::protocol::job::Work;
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::sandbox::{Binding, Clock, HostError, Job, Outcome, WorkOrder};
use crate::task::Task;
use crate::text::Text;
use host::CellHost;
pub use messages::CellError;
use messages::CellNotice;

/// Calls a function of the embedding program: its name and encoded arguments in, a pickle out.
pub type Functions<'a> = &'a (dyn Fn(&str, &str) -> Result<Vec<u8>, HostError> + Sync);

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
                ContextPolicy::Isolated => Err(CellError::ContextIsolated.into()),
            };
        }
        let outcome = self.run(context, self.cell(Action::Get { name: name.to_owned() }), task)?;
        context.pending_notices.extend(outcome.notices);
        if let Some(failure) = outcome.failure {
            return Err(CellError::VariableUnreadable(Box::new(failure)).into());
        }
        let value = outcome.value.ok_or_else(|| missing_variable(context, name))?;
        Ok(Arc::new(value))
    }

    /// Checks, estimates or runs a recipe. Without a context it can only check one.
    pub fn recipe(&self, context: Option<&Context>, mut request: Value, task: &Task) -> Result<Outcome, Error> {
        request["most_at_once"] = self.resources.settings().recipe_concurrency.into();
        match context {
            Some(context) => self.run(context, self.cell(Action::Recipe { request }), task),
            None => self.check_recipe(request, task),
        }
    }

    fn check_recipe(&self, request: Value, task: &Task) -> Result<Outcome, Error> {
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
        let replaced = || Error::from(ContextError::Replaced(context.id.clone()));
        let Some(mut turn) = context.sandbox.turn(&is_cancelled) else {
            return Err(if context.sandbox.is_closed() { replaced() } else { Error::Cancelled });
        };
        let _running = CellStart::mark(context, &mut turn);
        let snapshot = context.snapshot();
        let job = Job {
            action: cell.action,
            attachment: cell.attachment,
            rules: Rules { line_number_base: snapshot.base, ..cell.rules },
            timeout: cell.timeout,
            is_cancelled: &is_cancelled,
        };
        let mut host = CellHost::new(self, context, &snapshot, cell.functions, task);
        let mut outcome = turn.run(&snapshot.binding(cell.context_name), job, &mut host)?;
        if context.sandbox.is_closed() {
            return Err(replaced());
        }
        outcome.notices.extend(host.take_notices());
        let change = outcome.rebound.as_ref().map(|text| adopt_text(context, &snapshot, text));

        // A Python caller sees its own variables and costs; only a model needs to be told.
        let is_for_model = cell.functions.is_none();
        if is_for_model {
            outcome.notices.extend(change.map(|notice| notice.to_string()));
            if scope.running.is_none() {
                outcome.notices.extend(self.models.usage_notices(&host.meter));
            }
            if task.is_cancelled() {
                defer_notices(context, &mut outcome);
            }
        }
        let used = host.meter.reading();
        let budget_stop = used.shortfall.clone().map(Stop::OverBudget);
        Ok(Ran { outcome, answer: host.answer, used, shortfall: host.failed_run.or(budget_stop) })
    }
}

fn missing_variable(context: &Context, name: &str) -> CellError {
    let name = name.to_owned();
    let known = context.sandbox.variables();
    if known.is_empty() {
        CellError::NoVariables { name, context_id: context.id.clone() }
    } else {
        CellError::UnknownVariable { name, known }
    }
}

/// Gives the context the text that a cell made, unless it was loaded again since the cell took its `snapshot`.
fn adopt_text(context: &Context, snapshot: &Snapshot, text: &Arc<Text>) -> CellNotice<'static> {
    context.update(|current| {
        if !Arc::ptr_eq(&current.text, &snapshot.text) {
            return CellNotice::ChangeDropped;
        }
        *current = snapshot.rebound(text);
        CellNotice::ContextChanged { chars: text.char_count(), lines: text.line_count() }
    })
}

/// Nobody reads the reply to a cancelled call, so the next one has to say what changed.
fn defer_notices(context: &Context, outcome: &mut Outcome) {
    if let Some(failure) = &outcome.failure
        && failure.aftermath.is_a_loss()
    {
        context.pending_notices.push(CellNotice::FromCancelledCell(failure.aftermath.to_string()));
    }
    context.pending_notices.extend(outcome.notices.drain(..).map(CellNotice::FromCancelledCell));
}

impl Snapshot {
    pub(in crate::session) fn binding<'a>(&'a self, name: &'a str) -> Binding<'a> {
        Binding { text: self.text.clone(), name, is_table: self.format == Format::Csv, shape: &self.shape }
    }
}
