//! Whether the settings that an entry gives the server will serve the user well.

use std::path::Path;

use serde_json::Value;

use super::installed::InstalledEntry;
use super::{Finding, Grade, backend, broken, doubtful, good, unusable_variables};
use crate::config::values::{WorkspaceMode, has_placeholder};
use crate::config::{Env, Flags, Settings, variables};
use crate::setup::clients::{FOLDER_PLACEHOLDER, Forwarding, RootRule};
use crate::wording::grouped;
use crate::{llm, workspace};

// Below these, a limit gets in the way of ordinary work.
const LOW_CELL_SECONDS: f64 = 10.0;
const LOW_SUB_QUERY_SECONDS: f64 = 60.0;
const LOW_OUTPUT_CHARS: usize = 2000;

pub fn check(installed: &InstalledEntry<'_>, settings: &Settings, flags: &Flags) -> Vec<Finding> {
    let mut findings = vec![check_actions(installed, settings, flags)];
    findings.extend(check_variables(installed, settings));
    findings.extend(check_own_limits(settings));
    findings.extend(check_clients_limits(installed, settings));
    findings
}

fn check_actions(installed: &InstalledEntry<'_>, settings: &Settings, flags: &Flags) -> Finding {
    if !settings.actions_enabled {
        let what = "Actions are disabled, so the model can load no file by itself.";
        return if flags.load.is_empty() { doubtful(what, "Add --enable-actions to its args.") } else { good(what) };
    }
    match settings.workspace_mode {
        WorkspaceMode::Fixed if follows_project(installed, settings, flags) => {
            actions_reach("the project that is open", settings)
        }
        WorkspaceMode::Fixed => check_fixed_root(installed, settings),
        WorkspaceMode::Git => actions_reach("any git repository", settings),
        WorkspaceMode::Any => actions_reach("every file, unconfined", settings),
    }
}

fn actions_reach(reach: &str, settings: &Settings) -> Finding {
    good(format!("Actions are {}, in {reach}", settings.action_policy))
}

/// Whether the root is whichever project the client has open.
fn follows_project(installed: &InstalledEntry<'_>, settings: &Settings, flags: &Flags) -> bool {
    let has_given_root = flags.workspace_root.is_some() || settings.env.text("ALEPH_WORKSPACE_ROOT").is_some();
    if installed.client.root == RootRule::StartsThere && !has_given_root {
        return true;
    }
    let is_filled_in = |word: &str| word.contains(FOLDER_PLACEHOLDER) && !has_placeholder(&installed.expanded(word));
    installed.strings_at("args").any(is_filled_in)
}

fn check_fixed_root(installed: &InstalledEntry<'_>, settings: &Settings) -> Finding {
    let fix = format!("Run `{} --workspace-root PROJECT`, or use --workspace-mode git.", installed.install_command());
    let root = match workspace::check(settings, Path::new(".")) {
        Ok(root) => root.path,
        Err(error) => return broken(format!("Every path will be refused. {error}"), fix),
    };
    if let Some(project) = installed.places.narrow_project()
        && !project.starts_with(&root)
        && !root.starts_with(project)
    {
        return doubtful(format!("A path in {} escapes workspace root {}.", project.display(), root.display()), fix);
    }
    actions_reach(&root.display().to_string(), settings)
}

/// Whether the variables arrive, and set up a backend.
fn check_variables(installed: &InstalledEntry<'_>, settings: &Settings) -> Vec<Finding> {
    let forwarding = installed.client.forwarding;
    // A forwarded variable that is not set arrives empty, or as it was written.
    let is_unset = |value: &str| value.is_empty() || (forwarding == Forwarding::Inherited && has_placeholder(value));
    let written = Env::of(installed.written_variables().filter(|(_, value)| !is_unset(value)));
    let mut findings = unusable_variables(&written);

    let install = installed.install_command();
    let how_to_set = match forwarding {
        Forwarding::Inherited => "Export it where the client starts".to_owned(),
        Forwarding::Impossible => format!("Put it in a file and run `{install} --env-file PATH`"),
        _ => format!("Export it where the client starts and run `{install}`, or add --env-file PATH"),
    };
    let is_lost = |name: &&str| installed.places.env.text(name).is_some() && settings.env.text(name).is_none();
    let lost: Vec<&str> = variables::names().filter(is_lost).collect();
    if !lost.is_empty() {
        let what = format!("Set in this shell, but not passed to the server: {}.", lost.join(", "));
        findings.push(doubtful(what, format!("{how_to_set}.")));
    }

    // Having no backend at all is said once, for the shell.
    let of_backend = backend::check(settings, &how_to_set);
    if of_backend.grade != Grade::Doubtful || !lost.is_empty() {
        findings.push(of_backend);
    }
    findings
}

fn check_own_limits(settings: &Settings) -> Vec<Finding> {
    let cell_seconds = settings.timeout.as_secs_f64();
    let call_seconds = sub_query_seconds(settings);
    let chars = settings.max_output;
    let mut findings = vec![good(format!(
        "A cell times out after {cell_seconds} s (--timeout); output is truncated at {} characters (--max-output)",
        grouped(chars)
    ))];
    if cell_seconds < LOW_CELL_SECONDS {
        let what = format!("Cells will time out after only {cell_seconds} s.");
        findings.push(doubtful(what, "Put --timeout 120 in its args."));
    }
    if call_seconds < LOW_SUB_QUERY_SECONDS {
        let what = format!("Sub-queries will time out after only {call_seconds} s.");
        findings.push(doubtful(what, "Put --sub-query-timeout 120 in its args."));
    }
    if chars < LOW_OUTPUT_CHARS {
        let what = format!("Output is truncated at only {chars} characters.");
        findings.push(doubtful(what, "Put --max-output 10000 in its args."));
    }
    findings
}

fn check_clients_limits(installed: &InstalledEntry<'_>, settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(cap) = installed.client.output_cap
        && settings.max_output > cap
    {
        let what = format!("The client cuts replies at about {} characters, and what it cuts is lost.", grouped(cap));
        findings.push(doubtful(what, format!("Lower --max-output below {cap}.")));
    }
    let Some(timeout) = &installed.client.timeout else { return findings };
    let clients_seconds = match installed.entry.get(timeout.key).and_then(Value::as_f64) {
        Some(units) => Some(units / timeout.units_per_second as f64),
        None => timeout.usual_seconds.map(|seconds| seconds as f64),
    };
    let own_seconds = settings.timeout.as_secs_f64().max(sub_query_seconds(settings));
    if let Some(seconds) = clients_seconds
        && seconds <= own_seconds
    {
        let what = format!("The client gives up on a call after {seconds} s, before Aleph's own time-outs.");
        let fix = format!("Raise '{}' in the entry, as `{}` does.", timeout.key, installed.install_command());
        findings.push(doubtful(what, fix));
    }
    findings
}

fn sub_query_seconds(settings: &Settings) -> f64 {
    let models = &settings.models;
    models.timeout(llm::resolve(models.backend, models)).as_secs_f64()
}
