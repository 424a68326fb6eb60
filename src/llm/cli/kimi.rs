//! Moonshot's Kimi Code.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Description, Plan, Ran, Reason, UserFolder, json_values, text_of};
use crate::config::{Env, ModelSettings};
use crate::llm::Refusal;
use crate::llm::backend::{SYSTEM_PROMPT, Usage};

pub const DESCRIPTION: Description = Description {
    plan,
    defuse: None,
    share: None,
    read,
    usage,
    tidy: Some(remove_session),
    max_message_bytes: 8 << 20,
};

const HOME: UserFolder = UserFolder { variable: "KIMI_CODE_HOME", in_home: ".kimi-code" };
const ARGUMENTS: &str = "-p --stdin --output-format stream-json --agent-file {folder}/agent.md";

fn plan(settings: &ModelSettings, model: Option<&str>) -> Result<Plan, Refusal> {
    let mut plan = Plan::new(ARGUMENTS, model, &["KIMI_", "MOONSHOT_"]);
    plan.file("agent.md", format!("---\ndescription: Answers one question\ntools: []\n---\n{SYSTEM_PROMPT}\n"));
    // The only way to stop one of the user's MCP servers is to repeat it, disabled, in the project.
    let mut user: Value = HOME.read(&settings.env, "mcp.json", |text| serde_json::from_str(text))?;
    if let Some(servers) = user.get_mut("mcpServers").and_then(Value::as_object_mut) {
        for server in servers.values_mut() {
            *server = json!({"command": "false", "enabled": false});
        }
        plan.file("cwd/.kimi-code/mcp.json", user.to_string());
        plan.variable("KIMI_CODE_TRUST_WORKSPACE", "1");
    }
    Ok(plan)
}

fn read(ran: &Ran<'_>) -> Result<String, Option<Reason>> {
    let lines = json_values(&ran.finished.stdout);
    let reply = lines.iter().rfind(|line| line["role"] == "assistant").ok_or(None)?;
    let text = text_of(&reply["content"]).ok_or(None)?;
    if last_step(ran).is_some_and(|step| step["finishReason"] == "max_tokens") {
        return Err(Some(Reason::CutShort));
    }
    Ok(text)
}

fn usage(ran: &Ran<'_>) -> Option<Usage> {
    Usage::from_json(&last_step(ran)?["usage"], &["inputOther", "inputCacheRead", "inputCacheCreation"], "output")
}

/// Its output has neither the tokens nor how the reply ended, but the session that it saves has.
fn last_step(Ran { folder, env, .. }: &Ran<'_>) -> Option<Value> {
    let wire = fs::read_to_string(session_of(env, folder)?.join("agents/main/wire.jsonl")).ok()?;
    let mut record = json_values(&wire).into_iter().rfind(|record| record["event"]["type"] == "step.end")?;
    Some(record["event"].take())
}

/// Where it saved the session of the run in `folder`.
fn session_of(env: &Env, folder: &Path) -> Option<PathBuf> {
    let cwd = folder.join("cwd").canonicalize().ok()?;
    let is_of_this_run = |session: &PathBuf| {
        let state = fs::read(session.join("state.json")).unwrap_or_default();
        let state: Value = serde_json::from_slice(&state).unwrap_or_default();
        state["cwd"].as_str().is_some_and(|saved| Path::new(saved) == cwd)
    };
    let workspaces = fs::read_dir(HOME.path(env)?.join("sessions")).ok()?.flatten();
    // It names these after the working folder, so the user's own projects are not read.
    let ours = workspaces.filter(|workspace| workspace.file_name().to_string_lossy().starts_with("wd_cwd_"));
    let sessions = ours.flat_map(|workspace| fs::read_dir(workspace.path())).flatten().flatten();
    sessions.map(|session| session.path()).find(is_of_this_run)
}

/// The session holds the data, and no switch stops it from being saved.
fn remove_session(env: &Env, folder: &Path) {
    let Some(session) = session_of(env, folder) else { return };
    let _ = fs::remove_dir_all(&session);
    if let Some(workspace) = session.parent() {
        let _ = fs::remove_dir(workspace);
    }
}
