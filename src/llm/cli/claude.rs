//! Claude Code.

use serde_json::{Map, Value, json};

use super::{Description, Plan, Ran, Reason, UserFolder, json_values, mcp_server_entry, text_of};
use crate::config::{ModelSettings, is_secret_name};
use crate::llm::Refusal;
use crate::llm::backend::{SYSTEM_PROMPT, Share, Usage};

pub const DESCRIPTION: Description =
    Description { plan, defuse: None, share: Some(share), read, usage, tidy: None, max_message_bytes: 10_000_000 };

const HOME: UserFolder = UserFolder { variable: "CLAUDE_CONFIG_DIR", in_home: ".claude" };
const ARGUMENTS: &str = "-p --output-format json --strict-mcp-config --disable-slash-commands \
    --no-session-persistence --permission-mode dontAsk";
/// The user's settings hold hooks and plugins, so they are left out, but for the choice of provider.
const KEPT_SETTINGS: [&str; 6] =
    ["env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "modelOverrides", "effortLevel"];
/// After `CLAUDE_CODE_`, these start the name of a setting, and not of a fact about a session.
const SETTING_PREFIXES: [&str; 8] =
    ["USE_", "SKIP_", "DISABLE_", "OAUTH_TOKEN", "CLIENT_", "MAX_", "API_KEY_", "PROXY_"];
const TOOL_TIMEOUT_MS: u64 = 600_000;

/// What a Claude Code that started this server says about its own session. A nested one can hang on it.
pub fn is_session_variable(name: &str) -> bool {
    match name.strip_prefix("CLAUDE_CODE_") {
        Some(rest) => !SETTING_PREFIXES.iter().any(|prefix| rest.starts_with(prefix)),
        None => matches!(name, "CLAUDECODE" | "CLAUDE_PROJECT_DIR"),
    }
}

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let env = &settings.env;
    let choices = &settings.claude;
    let mut user: Map<String, Value> = HOME.read(env, "settings.json", |text| serde_json::from_str(text))?;
    let variable = |name: &str| user.get("env").and_then(|env| env[name].as_str()).or(env.text(name));
    let model = model
        .or(choices.model.as_deref())
        .or(variable("ANTHROPIC_MODEL"))
        .or(user.get("model").and_then(Value::as_str));

    let mut plan = Plan::new(ARGUMENTS, model, &["ANTHROPIC_", "CLAUDE_"]);
    for (switch, secrets) in [("CLAUDE_CODE_USE_BEDROCK", "AWS_"), ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_APPLICATION_")] {
        if variable(switch).is_some() {
            plan.own_secrets.push(secrets.to_owned());
        }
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
        plan.file("settings.json", Value::from(user).to_string());
        plan.option("--settings", Some("{folder}/settings.json"));
    }
    Ok(plan)
}

fn share(plan: &mut Plan, share: &Share) {
    let name = &share.name;
    let mut server = mcp_server_entry(share);
    server["timeout"] = TOOL_TIMEOUT_MS.into();
    plan.file("mcp.json", json!({"mcpServers": {name: server}}).to_string());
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

fn read(ran: &Ran<'_>) -> Result<String, Option<Reason>> {
    let result = result_of(ran).ok_or(None)?;
    if result["is_error"] == true {
        return Err(Reason::said_in(&result["result"]));
    }
    if matches!(result["stop_reason"].as_str(), Some("max_tokens" | "model_context_window_exceeded" | "refusal")) {
        return Err(Some(Reason::CutShort));
    }
    text_of(&result["result"]).ok_or(None)
}

fn usage(ran: &Ran<'_>) -> Option<Usage> {
    let result = result_of(ran)?;
    let usage = Usage::from_anthropic_json(&result["usage"])?;
    Some(Usage { cost_usd: result["total_cost_usd"].as_f64(), ..usage })
}
