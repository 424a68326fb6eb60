//! OpenAI's Codex CLI.

use serde::Serialize;
use serde_json::{Map, Value, json};
use toml_edit::ser::ValueSerializer;

use super::{Description, Plan, Ran, Reason, SHARE_TOKEN, UserFolder, json_values, text_of};
use crate::config::ModelSettings;
use crate::llm::Refusal;
use crate::llm::backend::{Share, Usage};

pub const DESCRIPTION: Description =
    Description { plan, defuse: None, share: Some(share), read, usage, tidy: None, max_message_bytes: 1 << 20 };

const HOME: UserFolder = UserFolder { variable: "CODEX_HOME", in_home: ".codex" };
const TOKEN_VARIABLE: &str = "CODEX_PROVIDER_TOKEN";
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

/// A TOML table, without its comments and layout.
type Table = Map<String, Value>;

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let choices = &settings.codex;
    let mut config = user_config(settings)?;
    if let Some(effort) = &choices.effort {
        config.insert("model_reasoning_effort".into(), json!(effort));
    }
    // The arguments are part of the cache key, which the order of the file must not change.
    let mut config = Value::Object(config);
    config.sort_all_objects();

    let model = model.or(choices.model.as_deref()).or(config["model"].as_str());
    let mut plan = Plan::new(ARGUMENTS, model, &["OPENAI_", "CODEX_"]);
    for (name, value) in config.as_object().into_iter().flatten() {
        if KEPT_SETTINGS.contains(&name.as_str()) {
            pass_setting(&mut plan, name, value)?;
        }
    }
    if let Some(name) = config["model_provider"].as_str()
        && let Some(provider) = config["model_providers"][name].as_object()
    {
        let mut providers = json!({name: without_secrets(provider.clone(), &mut plan)});
        providers.sort_all_objects();
        pass_setting(&mut plan, "model_providers", &providers)?;
    }
    plan.arguments.push("-".into());
    Ok(plan)
}

fn pass_setting(plan: &mut Plan, name: &str, value: &Value) -> Result<(), Refusal> {
    let toml = value.serialize(ValueSerializer::new()).map_err(|_| Refusal::UnusableCodexSetting(name.to_owned()))?;
    plan.option("-c", Some(&format!("{name}={toml}")));
    Ok(())
}

fn share(plan: &mut Plan, Share { name, url, .. }: &Share) {
    let url = toml_edit::Value::from(url.as_str());
    // Without this, it refuses every tool that is not marked read-only.
    let approval = r#"default_tools_approval_mode="approve""#;
    let server = format!(r#"{{url={url},bearer_token_env_var="{SHARE_TOKEN}",required=true,{approval}}}"#);
    // Right after `exec`, since the last argument must stay last.
    plan.arguments.splice(1..1, ["-c".to_owned(), format!("mcp_servers.{name}={server}")]);
}

/// `config.toml`, with the chosen profile laid over it.
fn user_config(settings: &ModelSettings) -> Result<Table, Refusal> {
    let read = |name: &str| HOME.read(&settings.env, name, toml_edit::de::from_str::<Table>);
    let mut config = read("config.toml")?;
    let chosen = settings.codex.profile.as_deref().or(config.get("profile").and_then(Value::as_str));
    let Some(name) = chosen.map(str::to_owned) else { return Ok(config) };
    let in_config = config.get("profiles").and_then(|profiles| profiles[&name].as_object());
    let mut profile = in_config.cloned().unwrap_or_default();
    profile.extend(read(&format!("{name}.config.toml"))?);
    if profile.is_empty() {
        return Err(Refusal::UnknownCodexProfile(name));
    }
    for (key, value) in profile {
        match (config.entry(key).or_insert(Value::Null), value) {
            (Value::Object(base), Value::Object(more)) => base.extend(more),
            (base, value) => *base = value,
        }
    }
    Ok(config)
}

/// Any user can read a command line, so a token or a header in the table moves to a variable.
fn without_secrets(mut provider: Table, plan: &mut Plan) -> Table {
    let mut header_variables = take_table(&mut provider, "env_http_headers");
    let named = header_variables.values().chain(provider.get("env_key"));
    plan.own_secrets.extend(named.filter_map(text_of));
    if let Some(Value::String(token)) = provider.remove("experimental_bearer_token") {
        plan.variable(TOKEN_VARIABLE, &token);
        plan.credentials.push(token);
        provider.entry("env_key").or_insert(TOKEN_VARIABLE.into());
    }
    for (index, (header, value)) in take_table(&mut provider, "http_headers").into_iter().enumerate() {
        let variable = format!("CODEX_PROVIDER_HEADER_{index}");
        let value = text_of(&value).unwrap_or_default();
        plan.variable(&variable, &value);
        plan.credentials.push(value);
        header_variables.insert(header, variable.into());
    }
    if !header_variables.is_empty() {
        provider.insert("env_http_headers".into(), header_variables.into());
    }
    provider
}

fn take_table(parent: &mut Table, name: &str) -> Table {
    match parent.remove(name) {
        Some(Value::Object(table)) => table,
        _ => Table::new(),
    }
}

fn read(Ran { finished, .. }: &Ran<'_>) -> Result<String, Option<Reason>> {
    let events = json_values(&finished.stdout);
    let last = |kind: &str| events.iter().rfind(|event| event["type"] == kind);
    if let Some(failed) = last("turn.failed") {
        return Err(Reason::said_in(&failed["error"]["message"]));
    }
    let is_answer = |event: &&Value| event["type"] == "item.completed" && event["item"]["type"] == "agent_message";
    let answer = events.iter().rfind(is_answer).and_then(|event| text_of(&event["item"]["text"]));
    answer.ok_or_else(|| Reason::said_in(&last("error")?["message"]))
}

fn usage(Ran { finished, .. }: &Ran<'_>) -> Option<Usage> {
    let turn = json_values(&finished.stdout).into_iter().rfind(|event| event["type"] == "turn.completed")?;
    Usage::from_json(&turn["usage"], &["input_tokens"], "output_tokens")
}
