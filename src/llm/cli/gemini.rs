//! Google's Gemini CLI.

use super::{CUT_SHORT, Description, Plan, Ran, SHARE_TOKEN, json_values, text_of, user_file};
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

const ARGUMENTS: &str = "-o json -e none --policy {folder}/policy.toml --allowed-mcp-server-names none";
const DENY_EVERY_TOOL: &str = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 900\n";

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let mut plan = Plan::new(ARGUMENTS, model.or(settings.env.text("GEMINI_MODEL")), &["GEMINI_", "GOOGLE_"]);
    plan.files = vec![("policy.toml", DENY_EVERY_TOOL.into()), ("system.md", SYSTEM_PROMPT.into())];
    plan.variable("GEMINI_SYSTEM_MD", "{folder}/system.md");
    // It will not run in a folder that it does not trust, and this one is ours.
    plan.variable("GEMINI_CLI_TRUST_WORKSPACE", "true");
    // Only its telemetry says whether a reply was cut short. This goes to a file and nowhere else.
    for (name, value) in
        [("ENABLED", "true"), ("TARGET", "local"), ("LOG_PROMPTS", "false"), ("OUTFILE", "{folder}/events")]
    {
        plan.variable(&format!("GEMINI_TELEMETRY_{name}"), value);
    }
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
    plan.files.push(("cwd/.gemini/settings.json", r#"{"experimental": {"enableAgents": false}}"#.into()));
    plan.files.push(("cwd/.geminiignore", "*\n".into()));
    let adds_folders = |settings: &str| Ok::<_, std::convert::Infallible>(settings.contains("includeDirectories"));
    if user_file(env, ("GEMINI_CLI_HOME", ""), ".gemini/settings.json", adds_folders)? {
        *message = format!(
            "Below, a backslash was put before each at sign. Read the text without it.\n{}",
            message.replace('@', "\\@")
        );
    }
    Ok(())
}

fn share(plan: &mut Plan, Share { name, url, .. }: &Share) {
    let name = name.replace('_', "-");
    let headers = serde_json::json!({"Authorization": format!("Bearer ${{{SHARE_TOKEN}}}")});
    let server = serde_json::json!({"type": "http", "url": url.as_str(), "headers": headers});
    let settings = serde_json::json!({"experimental": {"enableAgents": false}, "mcpServers": {&name: server}});
    let allow = format!("[[rule]]\ntoolName = \"*\"\nmcpName = \"{name}\"\ndecision = \"allow\"\npriority = 950\n");
    // These are written last, and so replace the earlier files.
    plan.files.push(("cwd/.gemini/settings.json", settings.to_string()));
    plan.files.push(("policy.toml", [DENY_EVERY_TOOL, &allow].concat()));
    plan.replace("--allowed-mcp-server-names", &name);
}

fn read(Ran { finished, folder, .. }: &Ran<'_>) -> Result<String, Option<String>> {
    let [output, complaint] =
        [&finished.stdout, &finished.stderr].map(|text| json_values(text).pop().unwrap_or_default());
    if let Some(message) = text_of(&output["error"]["message"]) {
        return Err(Some(message));
    }
    if output["warnings"].to_string().contains("Loop detected") {
        return Err(Some("The reply was cut short, because gemini took its repetition for a loop.".into()));
    }
    let events = json_values(&std::fs::read_to_string(folder.join("events")).unwrap_or_default());
    if events.iter().rev().find_map(|event| event["attributes"]["finish_reasons"][0].as_str()) == Some("length") {
        return Err(Some(CUT_SHORT.into()));
    }
    text_of(&output["response"]).ok_or_else(|| text_of(&complaint["error"]["message"]))
}

fn usage(Ran { finished, .. }: &Ran<'_>) -> Option<Usage> {
    let output = json_values(&finished.stdout).pop()?;
    // It may call one model to choose another.
    let models = output["stats"]["models"].as_object().into_iter().flat_map(|models| models.values());
    models.filter_map(|model| Usage::from_json(&model["tokens"], &["prompt"], "candidates")).reduce(|a, b| Usage {
        input_tokens: a.input_tokens.saturating_add(b.input_tokens),
        output_tokens: a.output_tokens.saturating_add(b.output_tokens),
        cost_usd: None,
    })
}
