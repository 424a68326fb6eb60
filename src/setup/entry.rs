//! What `install` writes for a client.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::arguments::ServerFlags;
use super::clients::{Client, Forwarding, Timeout};
use super::places::Places;
use super::syntax::{Entry, Syntax};
use crate::config::{HostPython, variables};

/// Aleph has time-outs of its own, and a large batch of sub-queries takes long.
const CALL_SECONDS: u64 = 3600;
const ALWAYS_FORWARDED: [&str; 9] = [
    "ALEPH_SUB_QUERY_BACKEND",
    "ALEPH_SUB_QUERY_URL",
    "ALEPH_SUB_QUERY_API_KEY",
    "ALEPH_SUB_QUERY_MODEL",
    "ALEPH_PROVIDER",
    "ALEPH_BASE_URL",
    "ALEPH_API_KEY",
    "ALEPH_MODEL",
    "ALEPH_SUB_MODEL",
];
/// Most clients pass these on by themselves.
const OF_THE_MACHINE: [&str; 9] = [
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
    "GEMINI_CLI_HOME",
    "XDG_CACHE_HOME",
    "XDG_STATE_HOME",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
];
const OF_A_REMOTE_ENTRY: [&str; 6] = ["url", "httpUrl", "serverUrl", "headers", "http_headers", "bearer_token_env_var"];

/// How to start this very installation, whatever the `PATH`.
pub struct Launcher {
    pub command: PathBuf,
    pub arguments: Vec<String>,
}

impl Launcher {
    pub fn find(started_as: Option<&Path>, python: &HostPython) -> Self {
        match started_as.and_then(script_beside) {
            Some(command) => Self { command, arguments: Vec::new() },
            None => Self {
                command: python.executable.clone(),
                // Without -P, a project with a folder named aleph would be run instead.
                arguments: vec!["-P".into(), "-m".into(), "aleph".into()],
            },
        }
    }
}

/// The `aleph` script, if this process was started by one of the package's scripts.
fn script_beside(started_as: &Path) -> Option<PathBuf> {
    if !started_as.ends_with("aleph") && !started_as.ends_with("aleph-rlm") {
        return None;
    }
    let script = std::path::absolute(started_as.with_file_name("aleph")).ok()?;
    script.is_file().then_some(script)
}

/// `old`, with the keys that Aleph needs. Its variables and its other keys stay.
pub fn entry(client: &Client, launcher: &Launcher, flags: &ServerFlags, places: &Places, old: Option<Entry>) -> Entry {
    let mut entry = old.unwrap_or_default();
    entry.retain(|key, _| !OF_A_REMOTE_ENTRY.contains(&key.as_str()));
    if client.names_transport || entry.contains_key("type") {
        entry.insert("type".into(), "stdio".into());
    }
    entry.insert("command".into(), launcher.command.to_string_lossy().into());
    entry.insert("args".into(), [launcher.arguments.clone(), flags.arguments(client, places)].concat().into());
    if let Some(timeout) = &client.timeout {
        raise_timeout(&mut entry, timeout);
    }
    set_approval(&mut entry, client, flags);
    forward_variables(&mut entry, client, flags, places);
    entry
}

fn raise_timeout(entry: &mut Entry, timeout: &Timeout) {
    let wanted = CALL_SECONDS * timeout.units_per_second;
    let old = entry.get(timeout.key).and_then(Value::as_f64);
    if old.is_none_or(|old| old < wanted as f64) {
        entry.insert(timeout.key.into(), wanted.into());
    }
}

/// Approves cells in advance for Codex, since `codex exec` cannot ask and would refuse every one.
fn set_approval(entry: &mut Entry, client: &Client, flags: &ServerFlags) {
    let approval = json!({"exec_python": {"approval_mode": "approve"}});
    if flags.has("--require-confirmation") {
        if entry.get("tools") == Some(&approval) {
            entry.shift_remove("tools");
        }
    } else if client.syntax == Syntax::Toml && !entry.contains_key("default_tools_approval_mode") {
        entry.entry("tools").or_insert(approval);
    }
}

/// It writes names only, and no value but that of `PATH`.
fn forward_variables(entry: &mut Entry, client: &Client, flags: &ServerFlags, places: &Places) {
    let names = forwarded_names(client, flags, places);
    match client.forwarding {
        Forwarding::Inherited => {}
        Forwarding::Listed => {
            let mut listed = entry.get("env_vars").and_then(Value::as_array).cloned().unwrap_or_default();
            for name in names.into_iter().map(Value::from) {
                if !listed.contains(&name) {
                    listed.push(name);
                }
            }
            entry.insert("env_vars".into(), listed.into());
        }
        Forwarding::Expanded(prefix) => {
            for name in names {
                add_variable(entry, name, &format!("${{{prefix}{name}}}"));
            }
        }
        Forwarding::Impossible => {
            // An app from the dock has a bare PATH, with no CLI backend on it.
            if let Some(path) = places.env.text("PATH") {
                add_variable(entry, "PATH", path);
            }
        }
    }
}

fn forwarded_names<'a>(client: &Client, flags: &'a ServerFlags, places: &Places) -> IndexSet<&'a str> {
    let is_set = |name: &&str| places.env.text(name).is_some();
    let mut names = IndexSet::from(ALWAYS_FORWARDED);
    names.extend(variables::OF_VENDORS.iter().map(|&(name, _)| name));
    names.extend(variables::OWN.iter().map(|&(name, _)| name).filter(is_set));
    if client.forwarding == Forwarding::Listed {
        names.extend(OF_THE_MACHINE.into_iter().filter(is_set));
    }
    names.extend(flags.values("--pass-env"));
    names
}

/// One that the user has written stays.
fn add_variable(entry: &mut Entry, name: &str, value: &str) {
    if let Value::Object(env) = entry.entry("env").or_insert(json!({})) {
        env.entry(name).or_insert(value.into());
    }
}
