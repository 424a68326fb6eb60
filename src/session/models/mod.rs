//! Sub-queries, as the tool and the helpers ask them.
//!
//! [`Models`] turns a caller's options and the user's settings into a batch for the `llm` client. Its [`ModelScope`]
//! says who answers and who pays, and a [`SubAgentServer`] lets a CLI that answers see the live contexts.

mod helpers;
mod scope;
mod sub_agents;
mod traced;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
pub use scope::ModelScope;
pub use sub_agents::SubAgentServer;

use super::{Contexts, Error, Resources, Searcher, Snapshot};
use crate::config::ModelSettings;
use crate::config::values::{self, Backend as Choice};
use crate::llm::budget::Limits;
use crate::llm::{
    self, Account, Answer, Backend, Batch, Checks, Client, Function, Meter, Question, Refusal, RegexCheck, Schema,
};
use crate::sandbox::protocol::SubQueryOptions;
use crate::task::Task;
use crate::wording::clipped;

/// How often an answer that fails a schema is asked for again, unless the user says otherwise.
const SCHEMA_RETRIES: usize = 2;
const MAX_SHOWN_NAME_CHARS: usize = 40;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("The query is empty.")]
    EmptyQuery,
    #[error("Unknown backend '{}': {cause}.", clipped(.name, MAX_SHOWN_NAME_CHARS))]
    UnknownBackend { name: String, cause: values::ValueError },
}

pub struct Models {
    resources: Resources,
    contexts: Arc<Contexts>,
    scope: Mutex<Arc<ModelScope>>,
}

impl Models {
    pub(super) fn new(resources: Resources, contexts: Arc<Contexts>, scope: Arc<ModelScope>) -> Self {
        Self { resources, contexts, scope: Mutex::new(scope) }
    }

    /// From now on, it has the cache and the connections of other sessions, and no limit on calls.
    pub fn share(&self, client: Arc<Client>) {
        *self.scope.lock() = Arc::new(ModelScope { client, ..ModelScope::configured(None) });
    }

    pub fn scope(&self) -> Arc<ModelScope> {
        self.scope.lock().clone()
    }

    /// From now on `function` answers, with a fresh cache and budget.
    pub fn inject(&self, function: Function, limits: Limits) {
        *self.scope.lock() = Arc::new(ModelScope::of_function(function, limits));
    }

    /// An answer or an error for each question, in order. `meter` counts what they used.
    /// `asker` is the context of the cell that asks, as that cell has it now.
    pub fn ask(
        &self,
        questions: Vec<Question<'_>>,
        options: &SubQueryOptions,
        asker: Option<(&str, &Snapshot)>,
        meter: &Meter,
        task: &Task,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Answer>, Error> {
        let settings = &self.resources.settings().models;
        let scope = self.scope();
        let backend = backend_for(options, &scope, settings)?;
        let searcher = Searcher::new(self.resources.clone());
        let search = |regex: &str, answer: &str| {
            searcher.has_match(regex, answer, task).map_err(|error| Refusal::Regex(error.into()))
        };
        let visits = Arc::new(AtomicUsize::new(0));
        let share = || self.resources.sub_agent_server.open(self.guest(asker), visits.clone());
        let run_allows_caching = scope.running.as_ref().is_none_or(|running| running.solver.config.enable_caching);
        let batch_meter = Meter::default();
        let batch = Batch {
            account: Account { backend: &backend, settings, budget: &scope.budget, meter: &batch_meter, is_cancelled },
            questions,
            model: model_for(options, &scope),
            checks: checks_for(options, settings, &search)?,
            use_cache: options.cache && run_allows_caching,
            most_at_once: options.most_at_once.unwrap_or(usize::MAX),
            sharing: (settings.share_session && backend.can_share()).then_some(&share),
            task,
        };
        let answers = match &scope.running {
            Some(running) => traced::ask(running, &scope.client, &batch),
            None => scope.client.ask(&batch),
        };
        let mut used = batch_meter.reading();
        if settings.share_session {
            used.unshared = used.calls.saturating_sub(visits.load(Ordering::Relaxed));
        }
        meter.absorb(&used);
        Ok(answers?)
    }

    /// The lines that end a reply which used a model.
    pub fn usage_notices(&self, meter: &Meter) -> Vec<String> {
        meter.notices(&self.scope().budget)
    }

    /// The backend that a sub-query would use now, if there is one.
    pub fn resolved_backend(&self) -> Option<Choice> {
        let models = &self.resources.settings().models;
        match llm::resolve(models.backend, models) {
            Choice::Auto => None,
            backend => Some(backend),
        }
    }
}

fn backend_named(name: &str) -> Result<Choice, ModelError> {
    values::choice(name).map_err(|cause| ModelError::UnknownBackend { name: name.to_owned(), cause })
}

/// The cell's own choice of a model wins over its run's.
fn model_for<'a>(options: &'a SubQueryOptions, scope: &'a ModelScope) -> Option<&'a str> {
    match options.model.as_deref() {
        Some(model) if !model.trim().is_empty() => Some(model),
        _ => scope.running.as_ref()?.solver.route.sub_model.as_deref(),
    }
}

fn backend_for(
    options: &SubQueryOptions,
    scope: &ModelScope,
    settings: &ModelSettings,
) -> Result<Arc<dyn Backend>, Error> {
    let choice = match options.backend.as_deref().map(backend_named).transpose()? {
        None | Some(Choice::Auto) => settings.backend,
        Some(choice) => choice,
    };
    match &scope.backend {
        Some(backend) => Ok(backend.clone()),
        None => Ok(scope.client.backend(choice, settings)?),
    }
}

/// What the caller asks of an answer, or else what the user has configured.
fn checks_for<'a>(
    options: &'a SubQueryOptions,
    settings: &'a ModelSettings,
    search: &'a dyn Fn(&str, &str) -> Result<bool, Refusal>,
) -> Result<Checks<'a>, Refusal> {
    let schema = options.schema.as_deref().map(Schema::new).transpose()?;
    // The configured regex describes prose, which an answer in JSON could never match.
    let configured_regex = if schema.is_some() { None } else { settings.validation_regex.as_deref() };
    let default_retries = if schema.is_some() { SCHEMA_RETRIES } else { 0 };
    Ok(Checks {
        regex: options.validate_regex.as_deref().or(configured_regex).map(|pattern| RegexCheck { pattern, search }),
        schema,
        retries: options.max_retries.or(settings.max_retries).unwrap_or(default_retries),
        retry_prompt: options.retry_prompt.as_deref().or(settings.retry_prompt.as_deref()),
    })
}
