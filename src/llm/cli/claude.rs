//! Claude Code.

use serde_json::{Map, Value};

use super::{CUT_SHORT, Description, Plan, Ran, SHARE_TOKEN, json_values, text_of, user_file};
use crate::config::{ModelSettings, is_secret_name};
use crate::llm::Refusal;
use crate::llm::backend::{SYSTEM_PROMPT, Share, Usage};

pub const DESCRIPTION: Description =
    Description { plan, defuse: None, share: Some(share), read, usage, tidy: None, max_message_bytes: 10_000_000 };

const ARGUMENTS: &str = "-p --output-format json --strict-mcp-config --disable-slash-commands \
    --no-session-persistence --permission-mode dontAsk";
/// The user's settings hold hooks and plugins, so they are left out, but for the choice of provider.
const KEPT_SETTINGS: [&str; 6] =
    ["env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "modelOverrides", "effortLevel"];

/// What a Claude Code that started this server says about its own session. A nested one can hang on it.
pub fn is_session_variable(name: &str) -> bool {
    let is_setting = |rest: &str| {
        ["USE_", "SKIP_", "DISABLE_", "OAUTH_TOKEN", "CLIENT_", "MAX_", "API_KEY_", "PROXY_"]
            .iter()
            .any(|kind| rest.starts_with(kind))
    };
    ["CLAUDECODE", "CLAUDE_PROJECT_DIR"].contains(&name)
        || name.strip_prefix("CLAUDE_CODE_").is_some_and(|rest| !is_setting(rest))
}

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let (env, choices) = (&settings.env, &settings.claude);
    let mut user: Map<String, Value> =
        user_file(env, ("CLAUDE_CONFIG_DIR", ".claude"), "settings.json", |text| serde_json::from_str(text))?;
    let variable = |name: &str| user.get("env").and_then(|env| env[name].as_str()).or(env.text(name));
    let model = model
        .or(choices.model.as_deref())
        .or(variable("ANTHROPIC_MODEL"))
        .or(user.get("model").and_then(Value::as_str));

    let mut plan = Plan::new(ARGUMENTS, model, &["ANTHROPIC_", "CLAUDE_"]);
    for (switch, secrets) in [("CLAUDE_CODE_USE_BEDROCK", "AWS_"), ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_APPLICATION_")] {
        plan.own_secrets.extend(variable(switch).map(|_| secrets.to_owned()));
    }
    plan.option("--tools", Some(""));
    plan.option("--setting-sources", Some(""));
    plan.option("--system-prompt", Some(SYSTEM_PROMPT));
    plan.option("--effort", choices.effort.as_deref());
    // Otherwise `@path` in the data inlines that file, even with every tool off.
    plan.variable("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
    let variables = user.get("env").and_then(Value::as_object).into_iter().flatten();
    plan.credentials.extend(variables.filter(|(name, _)| is_secret_name(name)).filter_map(|(_, value)| text_of(value)));
    user.retain(|name, _| KEPT_SETTINGS.contains(&name.as_str()));
    if !user.is_empty() {
        plan.files.push(("settings.json", Value::from(user).to_string()));
        plan.option("--settings", Some("{folder}/settings.json"));
    }
    Ok(plan)
}

fn share(plan: &mut Plan, Share { name, url, .. }: &Share) {
    let headers = serde_json::json!({"Authorization": format!("Bearer ${{{SHARE_TOKEN}}}")});
    let server = serde_json::json!({"type": "http", "url": url.as_str(), "timeout": 600_000, "headers": headers});
    plan.files.push(("mcp.json", serde_json::json!({"mcpServers": {name: server}}).to_string()));
    plan.option("--mcp-config", Some("{folder}/mcp.json"));
    plan.option("--allowedTools", Some(&format!("mcp__{name}")));
}

fn result_of(ran: &Ran<'_>) -> Option<Value> {
    match json_values(&ran.finished.stdout).pop()? {
        // With `verbose` set, the result is the last of a list of events.
        Value::Array(mut events) => events.pop(),
        result => Some(result),
    }
}

fn read(ran: &Ran<'_>) -> Result<String, Option<String>> {
    let result = result_of(ran).ok_or(None)?;
    if result["is_error"] == true {
        return Err(text_of(&result["result"]));
    }
    if matches!(result["stop_reason"].as_str(), Some("max_tokens" | "model_context_window_exceeded" | "refusal")) {
        return Err(Some(CUT_SHORT.into()));
    }
    text_of(&result["result"]).ok_or(None)
}

fn usage(ran: &Ran<'_>) -> Option<Usage> {
    let result = result_of(ran)?;
    let input = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let usage = Usage::from_json(&result["usage"], &input, "output_tokens");
    usage.map(|usage| Usage { cost_usd: result["total_cost_usd"].as_f64(), ..usage })
}
