//! Google's Gemini CLI.

use std::convert::Infallible;

use serde_json::json;

use super::{Description, Plan, Ran, Reason, UserFolder, json_values, mcp_server_entry, text_of};
use crate::config::{Env, ModelSettings};
use crate::llm::Refusal;
use crate::llm::backend::{SYSTEM_PROMPT, Share, Usage};

/// Above a million tokens, by its own estimate, it sends nothing and reports no error.
pub const DESCRIPTION: Description = Description {
    plan,
    defuse: Some(defuse),
    share: Some(share),
    read,
    usage,
    tidy: None,
    max_message_bytes: 4_000_000,
};

const HOME: UserFolder = UserFolder { variable: "GEMINI_CLI_HOME", in_home: "" };
const ARGUMENTS: &str = "-o json -e none --policy {folder}/policy.toml --allowed-mcp-server-names none";
const DENY_EVERY_TOOL: &str = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 900\n";

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let mut plan = Plan::new(ARGUMENTS, model.or(settings.env.text("GEMINI_MODEL")), &["GEMINI_", "GOOGLE_"]);
    plan.file("policy.toml", DENY_EVERY_TOOL);
    plan.file("system.md", SYSTEM_PROMPT);
    plan.variable("GEMINI_SYSTEM_MD", "{folder}/system.md");
    // It will not run in a folder that it does not trust, and this one is ours.
    plan.variable("GEMINI_CLI_TRUST_WORKSPACE", "true");
    // Only its telemetry says whether a reply was cut short. This goes to a file and nowhere else.
    plan.variable("GEMINI_TELEMETRY_ENABLED", "true");
    plan.variable("GEMINI_TELEMETRY_TARGET", "local");
    plan.variable("GEMINI_TELEMETRY_LOG_PROMPTS", "false");
    plan.variable("GEMINI_TELEMETRY_OUTFILE", "{folder}/events");
    // An editor's terminal sets this, and it would add the open project to the CLI's workspace.
    plan.variable("GEMINI_CLI_IDE_WORKSPACE_PATH", "");
    Ok(plan)
}

/// `@name` calls up an agent, and `@path` inlines a file of the workspace. With the agents off and
/// an empty workspace, both stay text. But the user's settings can add folders to every workspace,
/// and then the only defence is the CLI's own escape.
fn defuse(env: &Env, plan: &mut Plan, message: &mut String) -> Result<(), Refusal> {
    if !message.contains('@') {
        return Ok(());
    }
    plan.file("cwd/.gemini/settings.json", r#"{"experimental": {"enableAgents": false}}"#);
    plan.file("cwd/.geminiignore", "*\n");
    let adds_folders = |settings: &str| Ok::<_, Infallible>(settings.contains("includeDirectories"));
    if HOME.read(env, ".gemini/settings.json", adds_folders)? {
        *message = format!(
            "Below, a backslash was put before each at sign. Read the text without it.\n{}",
            message.replace('@', "\\@")
        );
    }
    Ok(())
}

fn share(plan: &mut Plan, share: &Share) {
    let name = share.name.replace('_', "-");
    let settings = json!({"experimental": {"enableAgents": false}, "mcpServers": {&name: mcp_server_entry(share)}});
    let allow = format!("[[rule]]\ntoolName = \"*\"\nmcpName = \"{name}\"\ndecision = \"allow\"\npriority = 950\n");
    plan.file("cwd/.gemini/settings.json", settings.to_string());
    plan.file("policy.toml", [DENY_EVERY_TOOL, &allow].concat());
    plan.replace("--allowed-mcp-server-names", &name);
}

fn read(Ran { finished, folder, .. }: &Ran<'_>) -> Result<String, Option<Reason>> {
    let output = json_values(&finished.stdout).pop().unwrap_or_default();
    if let Some(reason) = Reason::said_in(&output["error"]["message"]) {
        return Err(Some(reason));
    }
    if output["warnings"].to_string().contains("Loop detected") {
        return Err(Some(Reason::LoopDetected));
    }
    let events = json_values(&std::fs::read_to_string(folder.join("events")).unwrap_or_default());
    if events.iter().rev().find_map(|event| event["attributes"]["finish_reasons"][0].as_str()) == Some("length") {
        return Err(Some(Reason::CutShort));
    }
    text_of(&output["response"])
        .ok_or_else(|| Reason::said_in(&json_values(&finished.stderr).pop()?["error"]["message"]))
}

fn usage(Ran { finished, .. }: &Ran<'_>) -> Option<Usage> {
    let output = json_values(&finished.stdout).pop()?;
    // It may call one model to choose another.
    let models = output["stats"]["models"].as_object()?.values();
    models.filter_map(|model| Usage::from_json(&model["tokens"], &["prompt"], "candidates")).reduce(Usage::plus)
}
