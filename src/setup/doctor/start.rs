//! Whether a server starts from a client's entry.

use std::path::PathBuf;
use std::process::Command;

use super::installed::InstalledEntry;
use super::{Finding, broken, doubtful, good, settings, trial};
use crate::config::{ConfigError, Env, Flags, Settings};
use crate::setup::arguments::own_arguments;
use crate::wording::counted;

pub fn check(installed: &InstalledEntry<'_>) -> Vec<Finding> {
    let reinstall = format!("Run `{}`, then restart the client.", installed.install_command());
    if installed.is_turned_off() {
        return vec![doubtful("The entry is turned off.", "Turn it on in the client.")];
    }
    let Some(command) = installed.command() else {
        if installed.has_url() {
            return vec![good("It names a server over HTTP, which is not checked")];
        }
        return vec![broken("It has no command.", reinstall)];
    };
    let Some(arguments) = installed.arguments() else {
        return vec![broken("Its args are not a list of strings.", reinstall)];
    };

    let mut findings = Vec::new();
    let variables = installed.variables();
    let env = Env::of(variables.iter());
    let program = find_program(&command, installed, &env);
    if program.is_none() {
        let what = format!("Its command, {command}, was not found: it is not installed there, or not on PATH.");
        findings.push(broken(what, &reinstall));
    } else if !command.contains('/') {
        let what = format!("Its command, {command}, is not an absolute path, and an app may have another PATH.");
        findings.push(doubtful(what, &reinstall));
    }

    if let Some(own) = own_arguments(&command, &arguments) {
        match check_settings(installed, own, env) {
            Ok(of_settings) => findings.extend(of_settings),
            Err(error) => {
                findings.push(broken(format!("The server will not start: {error}"), "Correct the entry."));
                return findings;
            }
        }
    }

    // A project's file may be a stranger's, so its command is not run.
    if !installed.in_project
        && let Some(program) = program
    {
        let command = || {
            let mut command = Command::new(&program);
            command.args(&arguments).env_clear().envs(&variables).current_dir(installed.folder());
            command
        };
        findings.push(match trial::count_tools(command) {
            Ok(tools) => good(format!("It starts, and lists {}", counted(tools, "tool"))),
            Err(error) => broken(format!("The server does not start. {error}"), reinstall),
        });
    }
    findings
}

fn find_program(command: &str, installed: &InstalledEntry<'_>, env: &Env) -> Option<PathBuf> {
    if !command.contains('/') {
        return env.program(command);
    }
    let path = installed.folder().join(command);
    path.is_file().then_some(path)
}

fn check_settings(installed: &InstalledEntry<'_>, arguments: &[String], env: Env) -> Result<Vec<Finding>, ConfigError> {
    let (flags, _) = Flags::of_server(arguments)?;
    let resolved = Settings::resolve_in(&flags, env)?;
    Ok(settings::check(installed, &resolved, &flags))
}
