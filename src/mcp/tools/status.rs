//! Showing the server's state.

use std::fmt::Write;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{About, Answer, Call, Effect, Output, Tool, contexts, loading, merged, settings};
use crate::actions::{self, Need};
use crate::config::Settings;
use crate::config::values::WorkspaceMode;
use crate::confine::CommandProtection;
use crate::mcp::notices::ToolNotice;
use crate::mcp::params::markers::default_id;
use crate::mcp::reply::Reply;
use crate::sandbox::StartError;
use crate::session::scheduler::{Access, Part, Resource};
use crate::session::{Context, DEFAULT_ID, Error, Session, Snapshot};
use crate::wording::{counted, grouped, listed, size};

#[derive(Deserialize, JsonSchema)]
pub struct GetStatus {
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default)]
    output: Output,
}

impl Tool for GetStatus {
    fn about() -> About {
        About {
            name: "get_status",
            summary: "Show a context's size and variables, the workspace, the limits and the sandbox's protection.",
            detail: "It answers at once, even while a cell runs.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.passes_slow_calls().opens(&self.context_id);
        access.reads(Resource::ContextList).reads(Resource::Backend).reads(Resource::Budget);
        for part in Part::ALL {
            access.reads(part.of(&self.context_id));
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        if call.turn.passed_calls() > 0 {
            call.add_notice(ToolNotice::CallsUnderWay(call.turn.passed_calls()));
        }
        let status = Status::of(call.session, self.context(call)?);
        Ok(if self.output.is_json() { Reply::json(status.json()) } else { Reply::text(status.text()) })
    }

    fn output(&self) -> Output {
        self.output
    }
}

impl GetStatus {
    /// The server has a status even if it has no default context.
    fn context(&self, call: &Call<'_>) -> Result<Option<Arc<Context>>, Error> {
        match call.open(&self.context_id) {
            Ok(context) => Ok(Some(context)),
            Err(error) if self.context_id != DEFAULT_ID => Err(error),
            Err(error) if error.is_unknown_context() => Ok(None),
            Err(error) => {
                call.add_notice(error);
                Ok(None)
            }
        }
    }
}

struct Status<'a> {
    session: &'a Session,
    settings: Arc<Settings>,
    context: Option<Arc<Context>>,
    backend: Option<String>,
    sub_queries_used: usize,
    sub_queries_left: Option<usize>,
}

impl<'a> Status<'a> {
    fn of(session: &'a Session, context: Option<Arc<Context>>) -> Self {
        let scope = session.models.scope();
        Self {
            session,
            settings: session.settings(),
            context,
            backend: session.models.resolved_backend().map(|backend| backend.to_string()),
            sub_queries_used: scope.budget.status().sub_queries_used,
            sub_queries_left: scope.budget.calls_left(),
        }
    }

    fn json(&self) -> Value {
        let context = match &self.context {
            Some(context) => context_json(context, &self.settings),
            None => json!({"context_id": null}),
        };
        let live = json!({
            "sub_query_backend_resolved": self.backend,
            "sub_queries_used": self.sub_queries_used,
            "sub_queries_left": self.sub_queries_left,
            "auto_memory_pack": self.session.autosaver.keeps_work(),
            "protection": self.cell_protection(),
            "command_protection": self.command_protection(),
        });
        merged(merged(context, settings::described(&self.settings)), live)
    }

    fn text(&self) -> String {
        let mut text = format!("Contexts: {}", listed_or_none(&self.session.contexts.ids()));
        if let Some(notice) = self.session.contexts.restorable_notice() {
            let _ = write!(text, "\n{notice}");
        }
        if let Some(context) = &self.context {
            let evidence = counted(context.evidence.lock().items().len(), "item");
            let _ = write!(text, "\n{}; {evidence} of evidence", contexts::row(context));
            let _ = write!(text, "\nVariables: {}", listed_or_none(&context.sandbox.variables()));
        }
        self.write_settings(&mut text);

        let backend = self.backend.as_deref().unwrap_or("no backend is set up");
        let made = counted(self.sub_queries_used, "call");
        let left = grouped(self.sub_queries_left.unwrap_or_default());
        let _ = write!(text, "\nSub-queries: {backend}; {made} made, {left} left");

        let checks = if self.settings.unrestricted { "; Python checks off" } else { "" };
        let _ = write!(text, "\nSandbox: {}{checks}", self.cell_protection());
        if let Some(protection) = self.command_protection() {
            let _ = write!(text, "\nCommands: {protection}");
        }
        text
    }

    fn write_settings(&self, text: &mut String) {
        let settings = &*self.settings;
        let root = &settings.root;
        let mode = settings.workspace_mode;
        let _ = write!(text, "\nWorkspace: {} ({}; mode {mode})", root.path.display(), root.source.name());

        let actions = if settings.actions_enabled { settings.action_policy.to_string() } else { "off".into() };
        let _ = write!(text, "\nActions: {actions}. Context policy: {}", settings.context_policy);

        let seconds = settings.timeout.as_secs_f64();
        let memory = size(settings.max_memory);
        let reply = counted(settings.max_output, "char");
        let _ = write!(text, "\nLimits: {seconds} s and {memory} a cell, {reply} a reply");
    }

    fn cell_protection(&self) -> String {
        match self.session.resources.protection() {
            Ok(held) if held.reads || self.settings.allow_unconfined_cells => held.to_string(),
            Ok(_) => StartError::Unconfined.to_string(),
            Err(error) => error.to_string(),
        }
    }

    /// `None` if no command may run.
    fn command_protection(&self) -> Option<String> {
        let settings = &*self.settings;
        actions::permit(settings, Need::Running, true).ok()?;
        if settings.workspace_mode == WorkspaceMode::Any {
            return Some("not confined (--workspace-mode any)".into());
        }
        let exception = if settings.commands.allow_git_config { "; git config and hooks are writable" } else { "" };
        Some(format!("{}{exception}", CommandProtection::probe(&settings.root.path)))
    }
}

fn listed_or_none(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { listed(names) }
}

fn context_json(context: &Context, settings: &Settings) -> Value {
    let snapshot = context.snapshot();
    let work = json!({
        "context_id": context.id,
        "iterations": context.calls(),
        "evidence_count": context.evidence.lock().items().len(),
        "tasks_count": context.notes.lock().tasks.len(),
        "variables": context.sandbox.variables(),
    });
    let binding = json!({
        "workspace_binding": contexts::binding(&snapshot, settings),
        "workspace_binding_summary": contexts::binding_summary(&snapshot),
        "workspace_binding_status": binding_status(&snapshot),
    });
    merged(merged(work, loading::size_json(&snapshot.text)), binding)
}

fn binding_status(snapshot: &Snapshot) -> Option<Value> {
    let source = snapshot.source.as_ref()?;
    let change = source.change().map(|change| change.to_string());
    Some(json!({
        "kind": source.kind_name(),
        "exists": source.stamp().is_none() || source.path.exists(),
        "refreshable": true,
        "stale": change.is_some(),
        "reason": change,
    }))
}
