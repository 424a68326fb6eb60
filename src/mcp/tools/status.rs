//! Showing and changing the server's state.

use std::fmt::Write;
use std::path::Path;

use serde_json::{Value, json};

use super::{Call, Effect, Param, Reply, Tool, context_id, contexts, output};
use crate::config::Settings;
use crate::config::values::{self, ActionPolicy, Backend, ContextPolicy, OutputFeedback, ToolDocs, WorkspaceMode};
use crate::confine::CommandProtection;
use crate::sandbox::StartError;
use crate::session::{Changes, Context, DEFAULT_ID, Error};
use crate::wording::{counted, grouped, listed, size};

pub fn get_status() -> Tool {
    Tool {
        name: "get_status",
        summary: "Show a context's size and variables, the workspace, the limits and the sandbox's protection.",
        detail: "It answers at once, even while a cell runs.",
        effect: Effect::Reads,
        params: vec![context_id(), output()],
        answer: status,
    }
}

fn status(call: &Call<'_>) -> Result<Reply, Error> {
    let context = match call.context() {
        Err(error) if error.is_unknown_context() && call.context_id() == DEFAULT_ID => None,
        Err(error) if call.context_id() == DEFAULT_ID => {
            call.notices.borrow_mut().push(error.to_string());
            None
        }
        found => Some(found?),
    };
    let settings = call.session.settings();
    let protection = match call.session.resources.protection() {
        Ok(held) if held.reads || settings.allow_unconfined_cells => held.to_string(),
        Ok(_) => StartError::Unconfined.to_string(),
        Err(error) => error.to_string(),
    };
    let command_protection = command_protection(&settings);
    let backend = call.session.models.resolved_backend().map(|backend| backend.to_string());
    let scope = call.session.models.scope();
    let (used, left) = (scope.budget.status().sub_queries_used, scope.budget.calls_left());
    if call.wants_json() {
        let live = [
            ("sub_query_backend_resolved", json!(backend)),
            ("sub_queries_used", json!(used)),
            ("sub_queries_left", json!(left)),
            ("auto_memory_pack", json!(call.session.autosaver.keeps_work())),
            ("protection", json!(protection)),
            ("command_protection", json!(command_protection)),
        ];
        let mut object = context.map_or(json!({"context_id": null}), |context| context_json(&context, &settings));
        for (name, value) in described(&settings).into_iter().chain(live) {
            object[name] = value;
        }
        return Ok(Reply::json(object));
    }
    let ids: Vec<String> = call.session.contexts.all().iter().map(|context| context.id.clone()).collect();
    let mut text = format!("Contexts: {}", if ids.is_empty() { "none".into() } else { listed(&ids) });
    call.session.contexts.restorable_notice().into_iter().for_each(|notice| text += &format!("\n{notice}"));
    if let Some(context) = context {
        let (variables, evidence) = (context.sandbox.variables(), context.evidence.lock().items().len());
        let _ = write!(text, "\n{}; {} of evidence", contexts::row(&context), counted(evidence, "item"));
        let _ = write!(text, "\nVariables: {}", if variables.is_empty() { "none".into() } else { listed(&variables) });
    }
    let Settings { root, workspace_mode, action_policy, context_policy, .. } = &*settings;
    let actions = if settings.actions_enabled { action_policy.to_string() } else { "off".into() };
    let (timeout, memory) = (settings.timeout.as_secs_f64(), size(settings.max_memory));
    let checks = if settings.unrestricted { "; Python checks off" } else { "" };
    let _ = write!(text, "\nWorkspace: {} ({}; mode {workspace_mode})", root.path.display(), root.source.name());
    let _ = write!(text, "\nActions: {actions}. Context policy: {context_policy}");
    let _ = write!(text, "\nLimits: {timeout} s and {memory} a cell, {} a reply", counted(settings.max_output, "char"));
    let (backend, left) = (backend.unwrap_or("no backend is set up".into()), grouped(left.unwrap_or_default()));
    let _ = write!(text, "\nSub-queries: {backend}; {} made, {left} left", counted(used, "call"));
    let _ = write!(text, "\nSandbox: {protection}{checks}");
    if let Some(protection) = command_protection {
        let _ = write!(text, "\nCommands: {protection}");
    }
    Ok(Reply::text(text))
}

/// `None` if no command may run.
fn command_protection(settings: &Settings) -> Option<String> {
    crate::actions::permit(settings, crate::actions::Need::Running, true).ok()?;
    if settings.workspace_mode == WorkspaceMode::Any {
        return Some("not confined (--workspace-mode any)".into());
    }
    let exception = if settings.commands.allow_git_config { "; git config and hooks are writable" } else { "" };
    Some(format!("{}{exception}", CommandProtection::probe(&settings.root.path)))
}

fn context_json(context: &Context, settings: &Settings) -> Value {
    let snapshot = context.snapshot();
    let (binding, summary) = contexts::binding(&snapshot, settings);
    let binding_status = snapshot.source.as_ref().map(|source| {
        let change = source.change().map(|change| change.to_string());
        json!({"kind": source.kind_name(), "exists": source.stamp().is_none() || source.path.exists(), "refreshable": true, "stale": change.is_some(), "reason": change})
    });
    json!({
        "context_id": context.id,
        "iterations": context.calls(),
        "evidence_count": context.evidence.lock().items().len(),
        "tasks_count": context.notes.lock().tasks.len(),
        "variables": context.sandbox.variables(),
        "size_chars": snapshot.text.char_count(),
        "size_lines": snapshot.text.line_count(),
        "workspace_binding": binding,
        "workspace_binding_summary": summary,
        "workspace_binding_status": binding_status,
    })
}

/// The settings, under the names that `configure` and the JSON status use.
fn described(settings: &Settings) -> Vec<(&'static str, Value)> {
    let Settings { models, .. } = settings;
    let seconds = |time: Option<std::time::Duration>| json!(time.map(|time| time.as_secs_f64()));
    vec![
        ("workspace_root", settings.root.path.to_string_lossy().into()),
        ("workspace_root_source", settings.root.source.name().into()),
        ("workspace_mode", settings.workspace_mode.to_string().into()),
        ("actions_enabled", settings.actions_enabled.into()),
        ("context_policy", settings.context_policy.to_string().into()),
        ("action_policy", settings.action_policy.to_string().into()),
        ("sandbox_timeout", seconds(Some(settings.timeout))),
        ("max_output", settings.max_output.into()),
        ("max_memory", settings.max_memory.into()),
        ("max_file_size", settings.max_file_size.into()),
        ("unrestricted", settings.unrestricted.into()),
        ("tool_docs_mode", settings.tool_docs.to_string().into()),
        ("sub_query_backend", models.backend.to_string().into()),
        ("sub_query_timeout", seconds(Some(models.timeout(crate::llm::resolve(models.backend, models))))),
        ("sub_query_share_session", models.share_session.into()),
        ("max_cmd_seconds", seconds(settings.commands.timeout)),
        ("max_recipe_concurrency", settings.recipe_concurrency.into()),
        ("output_feedback", settings.run.output_feedback.to_string().into()),
    ]
}

pub fn configure() -> Tool {
    Tool {
        name: "configure",
        summary: "Change the backend or a time-out, tighten a policy or narrow the workspace. Nothing can be loosened.",
        detail: "Changes apply at once and to every context. If one is refused, none is made.",
        effect: Effect::Changes,
        params: vec![
            Param::number("sandbox_timeout").about("Seconds for a cell or search"),
            Param::setting::<ContextPolicy>("context_policy"),
            Param::setting::<ActionPolicy>("action_policy"),
            Param::text("workspace_root"),
            Param::setting::<ToolDocs>("tool_docs_mode").minor(),
            Param::setting::<Backend>("sub_query_backend"),
            Param::number("sub_query_timeout"),
            Param::flag("sub_query_share_session").minor(),
            Param::number("max_cmd_seconds").minor(),
            Param::count("max_recipe_concurrency").minor(),
            Param::setting::<OutputFeedback>("output_feedback").minor(),
        ],
        answer: change,
    }
}

fn change(call: &Call<'_>) -> Result<Reply, Error> {
    let args = &call.args;
    let (before, after) = call.session.configure(&Changes {
        timeout: args.setting("sandbox_timeout", values::seconds)?,
        tool_docs: args.setting("tool_docs_mode", values::choice)?,
        context_policy: args.setting("context_policy", values::choice)?,
        action_policy: args.setting("action_policy", values::choice)?,
        workspace_root: args.maybe_text("workspace_root").map(Path::new),
        sub_query_backend: args.setting("sub_query_backend", values::choice)?,
        sub_query_timeout: args.setting("sub_query_timeout", values::seconds)?,
        sub_query_share_session: args.maybe_flag("sub_query_share_session"),
        command_timeout: args.setting("max_cmd_seconds", values::seconds)?,
        recipe_concurrency: args.setting("max_recipe_concurrency", values::concurrency)?,
        output_feedback: args.setting("output_feedback", values::choice)?,
    })?;
    let mut text = String::from("Configuration updated.");
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    for ((name, old), (_, new)) in described(&before).iter().zip(described(&after)).filter(|(old, new)| *old != new) {
        let label = if *name == "context_policy" { "Context policy" } else { name };
        let _ = write!(text, "\n{label} changed: {} -> {}", plain(old), plain(&new));
    }
    Ok(Reply::text(text))
}
