//! What the loop sees of a run's session: its model, its sandbox and its citations.

use std::sync::Arc;

use super::Solver;
use crate::config::values;
use crate::llm::{Account, Message, Meter, Prompt, TurnError};
use crate::rlm::trace::Open;
use crate::rlm::{Citation, Ran, Stop, Subject, Workbench};
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::session::{Cell, Context, Session};
use crate::task::Task;

pub struct Bench<'a> {
    pub session: &'a Session,
    pub context: &'a Context,
    pub solver: &'a Solver,
    pub task: &'a Task,
}

impl Bench<'_> {
    /// The context, as the first prompt describes it. It takes the context's pending notices.
    pub fn subject(&self) -> Subject {
        let variable = &self.solver.config.context_var_name;
        let snapshot = self.context.snapshot();
        let from = snapshot.source.as_ref().map(|source| format!(", from {}", source.shown)).unwrap_or_default();
        let profile = self.session.searcher.profile(&snapshot, 0);
        let briefing = format!("`{variable}` is {}: {}{from}.\n{profile}", snapshot.shape, snapshot.size());
        let mut description = briefing.trim_end().to_owned();
        for notice in self.context.pending_notices.take() {
            description += &format!("\n[{notice}]");
        }
        Subject {
            variable: variable.clone(),
            format: snapshot.format.to_string(),
            chars: snapshot.text.char_count(),
            lines: snapshot.text.line_count(),
            description,
        }
    }

    fn perform(&self, action: Action) -> Result<Ran, Stop> {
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
        self.session.cells.run_for_loop(self.context, cell, self.task).map_err(|error| Stop::Sandbox(Arc::new(error)))
    }
}

impl Workbench for Bench<'_> {
    fn start(&self) -> Result<(), Stop> {
        if !self.solver.config.enable_code_execution {
            return Err(Stop::CodeExecutionOff);
        }
        match self.perform(Action::Prepare)?.outcome.failure {
            Some(failure) => Err(Stop::ContextDoesNotFit { explanation: failure.explanation().to_string() }),
            None => Ok(()),
        }
    }

    fn converse(&self, conversation: &[Message], meter: &Meter) -> Result<Option<String>, TurnError> {
        let settings = &self.session.settings().models;
        let scope = self.session.models.scope();
        let backend = &self.solver.backend;
        let is_cancelled = || self.task.is_cancelled() || scope.is_out_of_time();
        let prompt = Prompt {
            conversation,
            model: self.solver.route.root_model.as_deref(),
            timeout: settings.timeout(backend.kind()),
            temperature: self.solver.config.temperature,
            ..Prompt::default()
        };
        let account = Account { backend, settings, budget: &scope.budget, meter, is_cancelled: &is_cancelled };
        scope.client.converse(account, &prompt)
    }

    fn run(&self, code: &str, span: Open) -> Result<Ran, Stop> {
        if let Some(running) = &self.session.models.scope().running {
            *running.cell_span.lock() = Some(span.id);
        }
        self.perform(Action::Run { code: code.to_owned() })
    }

    fn variables(&self) -> Vec<String> {
        self.context.sandbox.variables()
    }

    fn citations(&self) -> Vec<Citation> {
        let evidence = self.context.evidence.lock();
        let snapshot = self.context.snapshot();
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
