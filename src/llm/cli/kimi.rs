//! Moonshot's Kimi Code.

use serde_json::Value;

use super::{CUT_SHORT, Description, Plan, Ran, json_values, text_of, user_file, user_folder};
use crate::config::ModelSettings;
use crate::llm::Refusal;
use crate::llm::backend::{SYSTEM_PROMPT, Usage};

pub const DESCRIPTION: Description =
    Description { plan, defuse: None, share: None, read, usage, max_message_bytes: 8 << 20 };

const HOME: (&str, &str) = ("KIMI_CODE_HOME", ".kimi-code");
const ARGUMENTS: &str = "-p --stdin --output-format stream-json --agent-file {folder}/agent.md";

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let mut plan = Plan::new(ARGUMENTS, model, &["KIMI_", "MOONSHOT_"]);
    plan.files.push(("agent.md", format!("---\ndescription: Answers one question\ntools: []\n---\n{SYSTEM_PROMPT}\n")));
    // The only way to stop one of the user's MCP servers is to repeat it, disabled, in the project.
    let mut user: Value = user_file(&settings.env, HOME, "mcp.json", |text| serde_json::from_str(text))?;
    if let Some(servers) = user.get_mut("mcpServers").and_then(Value::as_object_mut) {
        servers.values_mut().for_each(|server| *server = serde_json::json!({"command": "false", "enabled": false}));
        plan.files.push(("cwd/.kimi-code/mcp.json", user.to_string()));
        plan.variable("KIMI_CODE_TRUST_WORKSPACE", "1");
    }
    Ok(plan)
}

fn read(ran: &Ran<'_>) -> Result<String, Option<String>> {
    let lines = json_values(&ran.finished.stdout);
    let text = lines
        .iter()
        .rfind(|line| line["role"] == "assistant")
        .and_then(|line| text_of(&line["content"]))
        .ok_or(None)?;
    if last_step(ran).is_some_and(|step| step["finishReason"] == "max_tokens") {
        return Err(Some(CUT_SHORT.into()));
    }
    Ok(text)
}

fn usage(ran: &Ran<'_>) -> Option<Usage> {
    Usage::from_json(&last_step(ran)?["usage"], &["inputOther", "inputCacheRead", "inputCacheCreation"], "output")
}

/// Its output has neither the tokens nor how the reply ended, but the session that it saves has.
fn last_step(Ran { finished, env, .. }: &Ran<'_>) -> Option<Value> {
    let session = json_values(&finished.stdout).iter().find_map(|line| text_of(&line["session_id"]))?;
    let workspaces = std::fs::read_dir(user_folder(env, HOME)?.join("sessions")).ok()?;
    let read = |workspace: std::fs::DirEntry| {
        std::fs::read_to_string(workspace.path().join(&session).join("agents/main/wire.jsonl")).ok()
    };
    let records = json_values(&workspaces.flatten().find_map(read)?);
    Some(records.into_iter().rfind(|record| record["event"]["type"] == "step.end")?["event"].take())
}
