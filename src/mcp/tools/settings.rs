//! Changing the settings while the server runs.

use std::fmt::Write;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{About, Answer, Call, Effect, Tool};
use crate::config::Settings;
use crate::config::values::{self, ActionPolicy, Backend, ContextPolicy, OutputFeedback, ToolDocs};
use crate::llm;
use crate::mcp::params::markers::{Seconds, Setting, minor};
use crate::mcp::params::{ArgumentError, Expected, plain_text};
use crate::mcp::reply::Reply;
use crate::session::Changes;
use crate::session::scheduler::{Access, Resource};

#[derive(Deserialize, JsonSchema)]
pub struct Configure {
    /// Seconds for a cell or search
    sandbox_timeout: Option<Seconds>,
    #[schemars(with = "Option<Setting<ContextPolicy>>")]
    context_policy: Option<ContextPolicy>,
    #[schemars(with = "Option<Setting<ActionPolicy>>")]
    action_policy: Option<ActionPolicy>,
    workspace_root: Option<String>,
    #[schemars(with = "Option<Setting<ToolDocs>>", transform = minor)]
    tool_docs_mode: Option<ToolDocs>,
    #[schemars(with = "Option<Setting<Backend>>")]
    sub_query_backend: Option<Backend>,
    sub_query_timeout: Option<Seconds>,
    #[schemars(transform = minor)]
    sub_query_share_session: Option<bool>,
    #[schemars(transform = minor)]
    max_cmd_seconds: Option<Seconds>,
    #[schemars(transform = minor)]
    max_recipe_concurrency: Option<usize>,
    #[schemars(with = "Option<Setting<OutputFeedback>>", transform = minor)]
    output_feedback: Option<OutputFeedback>,
}

impl Tool for Configure {
    fn about() -> About {
        About {
            name: "configure",
            summary: "Change the backend or a time-out, tighten a policy or narrow the workspace. Nothing can be \
                      loosened.",
            detail: "Changes apply to every later call. If one is refused, none is made.",
            effect: Effect::Changes,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.writes(Resource::Settings);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let (before, after) = call.session.configure(&Changes {
            timeout: self.sandbox_timeout.map(Into::into),
            tool_docs: self.tool_docs_mode,
            context_policy: self.context_policy,
            action_policy: self.action_policy,
            workspace_root: self.workspace_root.as_deref().map(Path::new),
            sub_query_backend: self.sub_query_backend,
            sub_query_timeout: self.sub_query_timeout.map(Into::into),
            sub_query_share_session: self.sub_query_share_session,
            command_timeout: self.max_cmd_seconds.map(Into::into),
            recipe_concurrency: self.max_recipe_concurrency.map(checked_concurrency).transpose()?,
            output_feedback: self.output_feedback,
        })?;
        Ok(Reply::text(show_changes(&described(&before), &described(&after))))
    }
}

fn checked_concurrency(calls: usize) -> Result<usize, ArgumentError> {
    let value = calls.to_string();
    values::concurrency(&value).map_err(|expected| ArgumentError::Invalid {
        name: "max_recipe_concurrency".into(),
        value,
        expected: Expected::Setting(expected),
    })
}

fn show_changes(before: &Value, after: &Value) -> String {
    let mut text = String::from("Configuration updated.");
    for (name, old) in before.as_object().into_iter().flatten() {
        let new = &after[name];
        if old != new {
            let label = if name == "context_policy" { "Context policy" } else { name };
            let _ = write!(text, "\n{label} changed: {} -> {}", plain_text(old.clone()), plain_text(new.clone()));
        }
    }
    text
}

/// The settings, under the names that `configure` and the JSON status use.
pub fn described(settings: &Settings) -> Value {
    let models = &settings.models;
    json!({
        "workspace_root": settings.root.path.to_string_lossy(),
        "workspace_root_source": settings.root.source.name(),
        "workspace_mode": settings.workspace_mode,
        "actions_enabled": settings.actions_enabled,
        "context_policy": settings.context_policy,
        "action_policy": settings.action_policy,
        "sandbox_timeout": settings.timeout.as_secs_f64(),
        "max_output": settings.max_output,
        "max_memory": settings.max_memory,
        "max_file_size": settings.max_file_size,
        "unrestricted": settings.unrestricted,
        "tool_docs_mode": settings.tool_docs,
        "sub_query_backend": models.backend,
        "sub_query_timeout": models.timeout(llm::resolve(models.backend, models)).as_secs_f64(),
        "sub_query_share_session": models.share_session,
        "max_cmd_seconds": settings.commands.timeout.map(|timeout| timeout.as_secs_f64()),
        "max_recipe_concurrency": settings.recipe_concurrency,
        "output_feedback": settings.run.output_feedback,
    })
}
