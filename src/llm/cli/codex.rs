//! OpenAI's Codex CLI.

use toml::{Table, Value};

use super::{Description, Plan, Ran, SHARE_TOKEN, json_values, text_of, user_file};
use crate::config::ModelSettings;
use crate::llm::Refusal;
use crate::llm::backend::{Share, Usage};

pub const DESCRIPTION: Description =
    Description { plan, defuse: None, share: Some(share), read, usage, tidy: None, max_message_bytes: 1 << 20 };

/// No one switch turns the tools off, and only `--ignore-user-config` drops every MCP server.
const ARGUMENTS: &str = r#"exec --json --skip-git-repo-check --ephemeral -s read-only --ignore-user-config
    --ignore-rules -c approval_policy="never" -c web_search="disabled" -c agents.enabled=false
    -c features.shell_tool=false -c features.view_image=false -c features.apps=false -c features.plugins=false
    -c features.hooks=false -c features.goals=false -c features.image_generation=false
    -c features.unbounded_connection_retries=false"#;
/// What is carried over from the user's configuration, besides the model and its provider's table.
const KEPT_SETTINGS: [&str; 10] = [
    "model_provider",
    "model_reasoning_effort",
    "model_context_window",
    "openai_base_url",
    "chatgpt_base_url",
    "service_tier",
    "forced_login_method",
    "cli_auth_credentials_store",
    "check_for_update_on_startup",
    "analytics",
];

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let choices = &settings.codex;
    let mut config = user_config(settings)?;
    config.extend(choices.effort.clone().map(|effort| ("model_reasoning_effort".to_owned(), effort.into())));
    let model = model.or(choices.model.as_deref()).or(config.get("model").and_then(Value::as_str));
    let mut plan = Plan::new(ARGUMENTS, model, &["OPENAI_", "CODEX_"]);
    for (name, value) in config.iter().filter(|(name, _)| KEPT_SETTINGS.contains(&name.as_str())) {
        plan.option("-c", Some(&format!("{name}={value}")));
    }
    if let Some(name) = config.get("model_provider").and_then(Value::as_str)
        && let Some(provider) = config.get("model_providers").and_then(|providers| providers.get(name)?.as_table())
    {
        let providers = Table::from_iter([(name.to_owned(), without_secrets(provider.clone(), &mut plan).into())]);
        plan.option("-c", Some(&format!("model_providers={}", Value::from(providers))));
    }
    plan.arguments.push("-".into());
    Ok(plan)
}

fn share(plan: &mut Plan, Share { name, url, .. }: &Share) {
    // Without `approve`, it refuses every tool that is not marked read-only.
    let server = format!(
        r#"mcp_servers.{name}={{url={},bearer_token_env_var="{SHARE_TOKEN}",required=true,default_tools_approval_mode="approve"}}"#,
        Value::from(url.as_str())
    );
    plan.arguments.splice(1..1, ["-c".to_owned(), server]);
}

/// `config.toml`, with the chosen profile laid over it.
fn user_config(settings: &ModelSettings) -> Result<Table, Refusal> {
    let read = |name: &str| user_file(&settings.env, ("CODEX_HOME", ".codex"), name, str::parse::<Table>);
    let mut config = read("config.toml")?;
    let chosen = settings.codex.profile.as_deref().or(config.get("profile").and_then(Value::as_str));
    let Some(name) = chosen.map(str::to_owned) else { return Ok(config) };
    let mut profile =
        config.get("profiles").and_then(|profiles| profiles.get(&name)?.as_table()).cloned().unwrap_or_default();
    profile.extend(read(&format!("{name}.config.toml"))?);
    if profile.is_empty() {
        return Err(Refusal(format!("Codex has no profile '{name}'. Correct its name, or leave it out.")));
    }
    for (key, value) in profile {
        match (config.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(more)) => base.extend(more),
            (_, value) => drop(config.insert(key, value)),
        }
    }
    Ok(config)
}

/// Any user can read a command line, so a token or a header in the table moves to a variable.
fn without_secrets(mut provider: Table, plan: &mut Plan) -> Table {
    let mut headers =
        provider.remove("env_http_headers").and_then(|headers| headers.try_into::<Table>().ok()).unwrap_or_default();
    let named = headers.values().chain(provider.get("env_key")).filter_map(Value::as_str);
    plan.own_secrets.extend(named.map(str::to_owned));
    if let Some(Value::String(token)) = provider.remove("experimental_bearer_token") {
        plan.variable("CODEX_PROVIDER_TOKEN", &token);
        plan.credentials.push(token);
        provider.entry("env_key").or_insert("CODEX_PROVIDER_TOKEN".into());
    }
    if let Some(Value::Table(literal)) = provider.remove("http_headers") {
        for (index, (header, value)) in literal.into_iter().enumerate() {
            let variable = format!("CODEX_PROVIDER_HEADER_{index}");
            plan.variable(&variable, value.as_str().unwrap_or_default());
            plan.credentials.extend(value.as_str().map(str::to_owned));
            headers.insert(header, variable.into());
        }
    }
    provider.extend((!headers.is_empty()).then(|| ("env_http_headers".to_owned(), headers.into())));
    provider
}

fn read(Ran { finished, .. }: &Ran<'_>) -> Result<String, Option<String>> {
    let events = json_values(&finished.stdout);
    let last = |kind: &str| events.iter().rev().find(|event| event["type"] == kind);
    if let Some(failed) = last("turn.failed") {
        return Err(text_of(&failed["error"]["message"]));
    }
    let is_answer =
        |event: &&serde_json::Value| event["type"] == "item.completed" && event["item"]["type"] == "agent_message";
    let answer = events.iter().rev().find(is_answer).and_then(|event| text_of(&event["item"]["text"]));
    answer.ok_or_else(|| text_of(&last("error")?["message"]))
}

fn usage(Ran { finished, .. }: &Ran<'_>) -> Option<Usage> {
    let turn = json_values(&finished.stdout).into_iter().rfind(|event| event["type"] == "turn.completed")?;
    Usage::from_json(&turn["usage"], &["input_tokens"], "output_tokens")
}
