//! The server's flags in an entry: those that were typed, those that it had, and the defaults.

use std::path::{Path, PathBuf};

use clap::ArgMatches;
use clap::parser::ValueSource;

use super::clients::{Client, FOLDER_PLACEHOLDER, RootRule};
use super::error::SetupError;
use super::places::Places;
use super::syntax::Entry;
use crate::config::values::{Backend, has_placeholder};
use crate::config::{DEFAULT_MAX_OUTPUT, Env, Flags, Folders};

const PROGRAM_NAMES: [&str; 4] = ["aleph", "aleph-rlm", "aleph.mcp.server", "aleph.mcp.local_server"];
/// What these start runs on another machine, or in a container.
const REMOTE_LAUNCHERS: [&str; 4] = ["ssh", "docker", "podman", "wsl"];
/// An earlier entry's other flags stay. These grant more than the defaults do, or depend on the client.
const DECIDED_ANEW: [&str; 8] = [
    "--enable-actions",
    "--action-policy",
    "--workspace-mode",
    "--unrestricted",
    "--allow-unconfined-cells",
    "--allow-git-config",
    "--max-output",
    "--http",
];
const SET_BY_PROFILES: [&str; 3] = ["--sub-query-backend", "--sub-query-timeout", "--sub-query-share-session"];
const PROFILE_TIMEOUT_SECONDS: u32 = 300;
/// How far the longest reply stays below a client's cap, in characters.
const OUTPUT_MARGIN: usize = 500;

#[derive(Clone, PartialEq)]
pub(super) struct Flag {
    /// With its dashes.
    name: String,
    value: Option<String>,
}

impl Flag {
    fn switch(name: &str) -> Self {
        Self { name: name.to_owned(), value: None }
    }

    fn with_value(name: &str, value: impl ToString) -> Self {
        Self { name: name.to_owned(), value: Some(value.to_string()) }
    }
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Profile {
    #[default]
    Portable,
    Claude,
    Codex,
    Api,
}

impl Profile {
    fn flags(self) -> Vec<Flag> {
        let backend = match self {
            Self::Portable => return Vec::new(),
            Self::Claude => Backend::Claude,
            Self::Codex => Backend::Codex,
            Self::Api => Backend::Api,
        };
        let mut flags = vec![
            Flag::with_value("--sub-query-backend", backend),
            Flag::with_value("--sub-query-timeout", PROFILE_TIMEOUT_SECONDS),
        ];
        if backend != Backend::Api {
            flags.push(Flag::with_value("--sub-query-share-session", true));
        }
        flags
    }
}

pub struct ServerFlags {
    given: Vec<Flag>,
    profile: Profile,
    without_actions: bool,
}

impl ServerFlags {
    /// Paths become absolute, since a client starts the server elsewhere.
    pub fn typed(matches: &ArgMatches, profile: Profile, without_actions: bool) -> Result<Self, SetupError> {
        let folders = Folders::find(&Env::of_process());
        let given = given_flags(matches, &|path| absolute(path, &folders));
        let flags = Self { given, profile, without_actions };
        if flags.has("--http") {
            return Err(SetupError::HttpInEntry);
        }
        Ok(flags)
    }

    /// These, and what stays of an earlier entry's.
    pub(super) fn over(&self, old_entry: Option<&Entry>) -> Self {
        let mut given = old_entry.and_then(flags_in).unwrap_or_default();
        given.retain(|flag| self.keeps(flag));
        given.extend_from_slice(&self.given);
        Self { given, ..*self }
    }

    fn keeps(&self, old: &Flag) -> bool {
        let name = old.name.as_str();
        let is_set_by_profile = self.profile != Profile::Portable && SET_BY_PROFILES.contains(&name);
        if self.has(name) || is_set_by_profile || DECIDED_ANEW.contains(&name) {
            return false;
        }
        name != "--workspace-root" || old.value.as_ref().is_some_and(|root| Path::new(root).is_dir())
    }

    pub(super) fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.given.iter().filter(move |flag| flag.name == name).filter_map(|flag| flag.value.as_deref())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.given.iter().any(|flag| flag.name == name)
    }

    pub(super) fn arguments(&self, client: &Client, places: &Places) -> Vec<String> {
        let mut flags = self.defaults(client, places);
        flags.retain(|flag| !self.has(&flag.name));
        flags.extend_from_slice(&self.given);
        // In one order, so that installing again changes nothing.
        flags.sort_by_key(|flag| (flag.name != "--enable-actions", flag.name.clone()));
        words(flags)
    }

    fn defaults(&self, client: &Client, places: &Places) -> Vec<Flag> {
        let mut flags = self.profile.flags();
        // Whoever passes --enable-actions means what the server means by it.
        if !self.without_actions && !self.has("--enable-actions") {
            flags.push(Flag::switch("--enable-actions"));
            flags.push(Flag::with_value("--action-policy", "read-only"));
        }
        let root = match client.root {
            RootRule::StartsThere => None,
            RootRule::Placeholder => Some(Path::new(FOLDER_PLACEHOLDER)),
            RootRule::Written => places.narrow_project(),
        };
        if let Some(root) = root {
            flags.push(Flag::with_value("--workspace-root", root.display()));
        }
        let max_output = match client.output_cap {
            Some(cap) => DEFAULT_MAX_OUTPUT.min(cap - OUTPUT_MARGIN),
            None => DEFAULT_MAX_OUTPUT,
        };
        flags.push(Flag::with_value("--max-output", max_output));
        flags
    }
}

/// The arguments that reach Aleph, if this command line starts it on this machine.
pub(super) fn own_arguments<'a>(command: &str, arguments: &'a [String]) -> Option<&'a [String]> {
    if is_one_of(command, &REMOTE_LAUNCHERS) {
        return None;
    }
    if is_one_of(command, &PROGRAM_NAMES) {
        return Some(arguments);
    }
    let program = arguments.iter().position(|word| is_one_of(word, &PROGRAM_NAMES))?;
    Some(&arguments[program + 1..])
}

fn is_one_of(program: &str, names: &[&str]) -> bool {
    names.iter().any(|name| Path::new(program).ends_with(name))
}

/// `None` if the entry is not one that Aleph could start with.
pub(super) fn flags_in(entry: &Entry) -> Option<Vec<Flag>> {
    let command = entry.get("command")?.as_str()?;
    let arguments: Vec<String> = match entry.get("args") {
        Some(arguments) => serde_json::from_value(arguments.clone()).ok()?,
        None => Vec::new(),
    };
    let (_, matches) = Flags::of_server(own_arguments(command, &arguments)?).ok()?;
    Some(given_flags(&matches, &str::to_owned))
}

pub(super) fn words(flags: Vec<Flag>) -> Vec<String> {
    let mut words = Vec::new();
    for flag in flags {
        words.push(flag.name);
        words.extend(flag.value);
    }
    words
}

/// The server's flags on a command line, with each path passed through `rewrite_path`.
fn given_flags(matches: &ArgMatches, rewrite_path: &dyn Fn(&str) -> String) -> Vec<Flag> {
    let mut given = Vec::new();
    for argument in Flags::command().get_arguments() {
        let id = argument.get_id().as_str();
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let name = format!("--{}", argument.get_long().unwrap_or_default());
        if !argument.get_action().takes_values() {
            given.push(Flag::switch(&name));
            continue;
        }
        let is_path = id == "load" || matches.try_get_many::<PathBuf>(id).is_ok();
        for value in matches.get_raw(id).into_iter().flatten() {
            let value = value.to_string_lossy();
            let value = match value.split_once('=') {
                Some((context, path)) if id == "load" && !context.contains('/') => {
                    format!("{context}={}", rewrite_path(path))
                }
                _ if is_path => rewrite_path(&value),
                _ => value.into_owned(),
            };
            given.push(Flag::with_value(&name, value));
        }
    }
    given
}

/// A path with a placeholder is left for the client to fill in.
fn absolute(path: &str, folders: &Folders) -> String {
    if has_placeholder(path) {
        return path.to_owned();
    }
    let expanded = folders.expand(Path::new(path));
    std::path::absolute(&expanded).unwrap_or(expanded).display().to_string()
}
