//! Sub-queries, as the tool and the helpers ask them.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::query::NoPython;
use super::{Error, Session};
use crate::config::values::{self, Backend as Choice};
use crate::llm::budget::Limits;
use crate::llm::{
    self, Answer, Backend, Batch, Checks, Function, FunctionBackend, Meter, Models, Question, Refusal, Schema,
};
use crate::sandbox::protocol::{Action, Asking};
use crate::task::Task;
use crate::text::Text;
use crate::text::pattern::Flags;
use crate::text::scan::{self, Want};
use crate::text::search;

/// How often an answer that fails a schema is asked for again, unless the user says otherwise.
const SCHEMA_RETRIES: usize = 2;

/// Who answers, and on whose budget.
pub struct Answerer {
    pub models: Models,
    /// A function of the embedding program, which stands in for the configured backend.
    function: Option<Arc<dyn Backend>>,
}

impl Answerer {
    pub(super) fn configured(max_calls: Option<usize>) -> Self {
        let limits = Limits { max_sub_queries: max_calls, ..Limits::default() };
        Self {
            models: Models::new(limits, "Use fewer, larger slices; the user can raise --max-sub-queries."),
            function: None,
        }
    }
}

impl Session {
    pub fn answerer(&self) -> Arc<Answerer> {
        self.answerer.lock().clone()
    }

    /// From now on `function` answers, with a fresh cache and budget.
    pub fn inject(&self, function: Function, limits: Limits) {
        let models = Models::new(limits, "Use fewer, larger slices, or inject the function with a larger Budget.");
        *self.answerer.lock() = Arc::new(Answerer { models, function: Some(Arc::new(FunctionBackend(function))) });
    }

    /// An answer or an error for each question, in order. `meter` counts what they used.
    pub fn ask(
        &self,
        questions: Vec<Question<'_>>,
        asking: &Asking,
        meter: &Meter,
        task: &Task,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Answer>, Error> {
        let (settings, answerer) = (self.settings(), self.answerer());
        let settings = &settings.models;
        let choice = asking.backend.as_deref().map(backend_named).transpose()?.filter(|&choice| choice != Choice::Auto);
        let backend = match &answerer.function {
            Some(function) => function.clone(),
            None => answerer.models.backend(choice.unwrap_or(settings.backend), settings)?,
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
        let batch = Batch {
            backend,
            questions,
            model: asking.model.as_deref().filter(|model| !model.trim().is_empty()),
            checks,
            use_cache: asking.cache,
            is_parallel: asking.parallel,
            meter,
            is_cancelled,
            report: &|status| task.report(status),
        };
        Ok(answerer.models.ask(&batch, settings)?)
    }

    /// The lines that end a reply which used a model.
    pub fn usage_notices(&self, meter: &Meter) -> Vec<String> {
        meter.notices(&self.answerer().models.budget)
    }

    /// `re.search(regex, answer, re.MULTILINE)`, in a worker if it needs `re`.
    fn has_match(&self, regex: &str, answer: &str, task: &Task) -> Result<bool, Error> {
        let text = Arc::new(Text::new(answer.to_owned()));
        let mut referee = NoPython { task, deadline: Instant::now() + self.settings().timeout };
        let found = search::Bounded::new(regex, Flags::MULTILINE).and_then(|bounded| {
            scan::whole(&text, bounded.on(&text)?, Want::First, &mut referee, |batches| {
                batches
                    .map(|batch| batch.map(|batch| !batch.spans.is_empty()))
                    .find(|found| !matches!(found, Ok(false)))
            })
        });
        match found {
            Some(None) => Ok(false),
            Some(Some(Ok(found))) => Ok(found),
            _ => {
                self.in_worker(Action::Matches { pattern: regex.to_owned(), flags: Flags::MULTILINE.0 }, text, &referee)
            }
        }
    }

    /// What `budget()` gives a cell.
    pub(super) fn budget_report(&self) -> Value {
        let answerer = self.answerer();
        let budget = &answerer.models.budget;
        let status = budget.status();
        json!({
            "sub_queries_used": status.sub_queries_used,
            "sub_queries_left": budget.calls_left(),
            "max_sub_queries": budget.limits.max_sub_queries,
            "tokens_used": status.tokens_used,
            "tokens_left": budget.limits.max_tokens.map(|cap| cap.saturating_sub(status.tokens_used)),
            "tokens_are_estimated": budget.has_estimates(),
            "cost_used": status.cost_used,
        })
    }

    /// What `get_config()` gives a cell. It holds no key.
    pub(super) fn config_report(&self) -> Value {
        let settings = self.settings();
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
        let models = &self.settings().models;
        Some(llm::resolve(models.backend, models)).filter(|&backend| backend != Choice::Auto)
    }

    pub(super) fn set_backend(&self, name: &str) -> Result<Value, Error> {
        let backend = backend_named(name)?;
        self.configure(&super::Changes { sub_query_backend: Some(backend), ..Default::default() })?;
        let resolved = self.resolved_backend().map_or("none".into(), |backend| backend.to_string());
        Ok(format!("sub_query_backend set to '{backend}' (resolved: '{resolved}')").into())
    }
}

fn backend_named(name: &str) -> Result<Choice, Error> {
    values::choice(name)
        .map_err(|why| Error::Refused(format!("Unknown backend '{}': {why}.", crate::wording::clipped(name, 40))))
}
