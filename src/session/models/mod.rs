//! Sub-queries, as the tool and the helpers ask them.

mod sub_agents;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::runs::Running;
use super::{Contexts, Error, Resources, Searcher, Snapshot};
use crate::config::values::{self, Backend as Choice};
use crate::llm::budget::{Budget, Limits};
use crate::llm::{
    self, Account, Answer, Backend, Batch, Checks, Function, FunctionBackend, Meter, Question, Refusal, Schema,
};
use crate::rlm::trace::Step;
use crate::sandbox::protocol::SubQueryOptions;
use crate::task::Task;
use crate::wording::clipped;
use parking_lot::Mutex;
pub use sub_agents::SubAgentServer;

/// How often an answer that fails a schema is asked for again, unless the user says otherwise.
const SCHEMA_RETRIES: usize = 2;

/// Who answers, and on whose budget.
pub struct ModelScope {
    pub models: Arc<llm::Client>,
    pub budget: Arc<Budget>,
    /// A run's provider or a function of the embedding program, instead of the configured backend.
    pub(super) backend: Option<Arc<dyn Backend>>,
    pub(super) running: Option<Running>,
}

impl ModelScope {
    pub(super) fn configured(max_calls: Option<usize>) -> Self {
        Self::limited(max_calls, "Use fewer, larger slices; the user can raise --max-sub-queries.")
    }

    pub(super) fn limited(max_calls: Option<usize>, advice: &'static str) -> Self {
        let budget = Budget::new(Limits { max_sub_queries: max_calls, ..Limits::default() }, advice);
        Self { models: Arc::default(), budget: Arc::new(budget.counting_turns()), backend: None, running: None }
    }

    /// A run that is out of time stops whatever it is doing.
    pub(super) fn is_out_of_time(&self) -> bool {
        self.running.is_some() && self.budget.seconds_left().is_some_and(|seconds| seconds < 0.0)
    }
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
    pub fn share(&self, models: Arc<llm::Client>) {
        *self.scope.lock() = Arc::new(ModelScope { models, ..ModelScope::configured(None) });
    }

    pub fn scope(&self) -> Arc<ModelScope> {
        self.scope.lock().clone()
    }

    /// From now on `function` answers, with a fresh cache and budget.
    pub fn inject(&self, function: Function, limits: Limits) {
        let budget =
            Arc::new(Budget::new(limits, "Use fewer, larger slices, or inject the function with a larger Budget."));
        let backend = Some(Arc::new(FunctionBackend(function)) as _);
        *self.scope.lock() = Arc::new(ModelScope { models: Arc::default(), budget, backend, running: None });
    }

    /// An answer or an error for each question, in order. `meter` counts what they used.
    /// `asker` is the context of the cell that asks, as that cell has it now.
    pub fn ask(
        &self,
        questions: Vec<Question<'_>>,
        asking: &SubQueryOptions,
        asker: Option<(&str, &Snapshot)>,
        meter: &Meter,
        task: &Task,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Answer>, Error> {
        let (settings, scope) = (self.resources.settings(), self.scope());
        let settings = &settings.models;
        let choice = asking.backend.as_deref().map(backend_named).transpose()?.filter(|&choice| choice != Choice::Auto);
        let backend = match &scope.backend {
            Some(backend) => backend.clone(),
            None => scope.models.backend(choice.unwrap_or(settings.backend), settings)?,
        };
        let schema = asking.schema.as_deref().map(Schema::new).transpose()?;
        // The configured regex describes prose, which an answer in JSON could never match.
        let regex =
            asking.validate_regex.as_deref().or(settings.validation_regex.as_deref().filter(|_| schema.is_none()));
        let matches =
            |regex: &str, answer: &str| self.has_match(regex, answer, task).map_err(|error| Refusal(error.to_string()));
        let checks = Checks {
            regex: regex.map(|regex| (regex, &matches as _)),
            retries: asking
                .max_retries
                .or(settings.max_retries)
                .unwrap_or(schema.as_ref().map_or(0, |_| SCHEMA_RETRIES)),
            retry_prompt: asking.retry_prompt.as_deref().or(settings.retry_prompt.as_deref()),
            schema,
        };
        let solver = scope.running.as_ref().map(|running| &*running.solver);
        let (own, budget) = (Meter::default(), &scope.budget);
        let visits = Arc::new(AtomicUsize::new(0));
        let share = || self.resources.sub_agent_server.open(self.guest(asker), visits.clone());
        let batch = Batch {
            sharing: (settings.share_session && backend.can_share()).then_some(&share),
            account: Account { backend: &backend, settings, budget, meter: &own, is_cancelled },
            questions,
            model: asking
                .model
                .as_deref()
                .filter(|model| !model.trim().is_empty())
                .or_else(|| solver?.route.sub_model.as_deref()),
            checks,
            use_cache: asking.cache && solver.is_none_or(|solver| solver.config.enable_caching),
            most_at_once: asking.most_at_once.unwrap_or(usize::MAX),
            task,
        };
        let answers = match &scope.running {
            Some(running) => ask_within(running, &scope.models, &batch),
            None => scope.models.ask(&batch),
        };
        if settings.share_session {
            own.update(|used| used.unshared = used.calls.saturating_sub(visits.load(Ordering::Relaxed)));
        }
        meter.absorb(&own.reading());
        Ok(answers?)
    }

    /// The lines that end a reply which used a model.
    pub fn usage_notices(&self, meter: &Meter) -> Vec<String> {
        meter.notices(&self.scope().budget)
    }

    /// `re.search(regex, answer, re.MULTILINE)`, in a worker if it needs `re`.
    fn has_match(&self, regex: &str, answer: &str, task: &Task) -> Result<bool, Error> {
        Searcher::new(self.resources.clone()).has_match(regex, answer, task)
    }

    /// What `budget()` gives a cell.
    pub(super) fn budget_report(&self) -> Value {
        let scope = self.scope();
        let budget = &scope.budget;
        let status = budget.status();
        json!({
            "sub_queries_used": status.sub_queries_used,
            "sub_queries_left": budget.calls_left(),
            "max_sub_queries": budget.limits.max_sub_queries,
            "tokens_used": status.tokens_used,
            "tokens_left": budget.tokens_left(),
            "iterations_left": budget.turns_left(),
            "seconds_left": budget.seconds_left(),
            "tokens_are_estimated": budget.has_estimates(),
            "cost_used": status.cost_used,
        })
    }

    /// What `get_config()` gives a cell. It holds no key.
    pub(super) fn config_report(&self) -> Value {
        let settings = self.resources.settings();
        let models = &settings.models;
        let seconds = |backend| models.timeout(backend).as_secs_f64();
        json!({
            "sub_query_backend": models.backend.to_string(),
            "sub_query_backend_resolved": self.resolved_backend().map(|backend| backend.to_string()),
            "sub_query_timeout_seconds": {"cli": seconds(Choice::Claude), "api": seconds(Choice::Api)},
            "sub_query_share_session": models.share_session,
            "sub_query_api": {"model": models.api.as_ref().and_then(|api| api.model.as_ref())},
            "sub_query_claude": {"model": models.claude.model, "effort": models.claude.effort},
            "sub_query_codex": {
                "mode": "exec",
                "model": models.codex.model,
                "reasoning_effort": models.codex.effort,
                "profile": models.codex.profile,
            },
            "context_policy": settings.context_policy.to_string(),
        })
    }

    /// The backend that a sub-query would use now, if there is one.
    pub fn resolved_backend(&self) -> Option<Choice> {
        let models = &self.resources.settings().models;
        Some(llm::resolve(models.backend, models)).filter(|&backend| backend != Choice::Auto)
    }

    pub(super) fn set_backend(&self, name: &str) -> Result<Value, Error> {
        let backend = backend_named(name)?;
        self.resources
            .live_settings
            .change(&super::Changes { sub_query_backend: Some(backend), ..Default::default() })?;
        let resolved = self.resolved_backend().map_or("none".into(), |backend| backend.to_string());
        Ok(format!("sub_query_backend set to '{backend}' (resolved: '{resolved}')").into())
    }
}

/// A batch of a run is one level deeper than its cell, and goes into the trace.
fn ask_within(running: &Running, models: &llm::Client, batch: &Batch<'_>) -> Result<Vec<Answer>, Refusal> {
    const TRACED_ANSWERS: usize = 100;
    let (trace, depth) = (&running.solver.trace, running.depth + 1);
    batch.account.budget.descend(depth).map_err(Refusal)?;
    let span = trace.open(*running.cell.lock(), depth);
    let answers = models.ask(batch);
    let (used, count) = (batch.account.meter.reading(), batch.questions.len());
    let shown = |answer: &Answer| clipped(answer.as_deref().unwrap_or_else(|failed| &failed.message), 2000);
    let step = Step::SubQueries {
        prompt: batch.questions.first().map_or(String::new(), |question| clipped(question.prompt, 2000)),
        model: batch.model.map_or_else(|| batch.account.backend.destination(None).unwrap_or_default(), str::to_owned),
        count,
        failed: answers.as_ref().map_or(count, |answers| answers.iter().filter(|answer| answer.is_err()).count()),
        cached: used.cached,
        answers: answers.as_ref().map_or_else(
            |refusal| vec![refusal.0.clone()],
            |answers| answers.iter().take(TRACED_ANSWERS).map(shown).collect(),
        ),
    };
    trace.close(span, step, &used);
    answers
}

fn backend_named(name: &str) -> Result<Choice, Error> {
    values::choice(name).map_err(|why| Error::Refused(format!("Unknown backend '{}': {why}.", clipped(name, 40))))
}
