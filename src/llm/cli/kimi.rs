//! Moonshot's Kimi Code.

use serde_json::Value;

use super::{Description, Plan, json_values, text_of, user_file};
use crate::config::ModelSettings;
use crate::llm::Refusal;
use crate::llm::backend::{Completion, SYSTEM_PROMPT};
use crate::process::program::Finished;

pub const DESCRIPTION: Description = Description { plan, defuse: None, read, max_message_bytes: 8 << 20 };

const ARGUMENTS: &str = "-p --stdin --output-format stream-json --agent-file {folder}/agent.md";

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let mut plan = Plan::new(ARGUMENTS, model, &["KIMI_", "MOONSHOT_"]);
    plan.files.push(("agent.md", format!("---\ndescription: Answers one question\ntools: []\n---\n{SYSTEM_PROMPT}\n")));
    // The only way to stop one of the user's MCP servers is to repeat it, disabled, in the project.
    let mut user: Value =
        user_file(&settings.env, ("KIMI_CODE_HOME", ".kimi-code"), "mcp.json", |text| serde_json::from_str(text))?;
    if let Some(servers) = user.get_mut("mcpServers").and_then(Value::as_object_mut) {
        servers.values_mut().for_each(|server| *server = serde_json::json!({"command": "false", "enabled": false}));
        plan.files.push(("cwd/.kimi-code/mcp.json", user.to_string()));
        plan.variable("KIMI_CODE_TRUST_WORKSPACE", "1");
    }
    Ok(plan)
}

fn read(finished: &Finished) -> Result<Completion, Option<String>> {
    let last = json_values(&finished.stdout).into_iter().rfind(|line| line["role"] == "assistant").ok_or(None)?;
    Ok(Completion { text: text_of(&last["content"]).ok_or(None)?, usage: None })
}
