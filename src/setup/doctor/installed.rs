//! An entry as its client reads it: with placeholders filled in, and the variables that the client passes on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::setup::clients::{FOLDER_PLACEHOLDER, Forwarding, RootRule};
use crate::setup::syntax::Entry;
use crate::setup::{Client, Places};

const PASSED_BY_EVERY_CLIENT: [&str; 3] = ["HOME", "PATH", "TMPDIR"];

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{(?<prefix>env:)?(?<name>\w+)\}").expect("a constant pattern"));

pub struct InstalledEntry<'a> {
    pub client: &'static Client,
    pub places: &'a Places,
    pub entry: Entry,
    pub in_project: bool,
}

impl InstalledEntry<'_> {
    /// The command that writes this entry anew.
    pub fn install_command(&self) -> String {
        self.client.install_command(self.in_project)
    }

    pub fn is_turned_off(&self) -> bool {
        self.entry.get("disabled") == Some(&true.into()) || self.entry.get("enabled") == Some(&false.into())
    }

    pub fn has_url(&self) -> bool {
        self.entry.keys().any(|key| key.to_lowercase().ends_with("url"))
    }

    pub fn command(&self) -> Option<String> {
        self.expanded_at("command")
    }

    /// `None` if they are not a list of strings.
    pub fn arguments(&self) -> Option<Vec<String>> {
        let Some(arguments) = self.entry.get("args") else { return Some(Vec::new()) };
        arguments.as_array()?.iter().map(|word| Some(self.expanded(word.as_str()?))).collect()
    }

    /// Where the server starts.
    pub fn folder(&self) -> PathBuf {
        let starts_in_project = self.client.root == RootRule::StartsThere || self.in_project;
        // An app starts its servers wherever it likes.
        let base = if starts_in_project { &self.places.project } else { &self.places.home };
        base.join(self.expanded_at("cwd").unwrap_or_default()).components().collect()
    }

    /// Those that the server can count on.
    pub fn variables(&self) -> HashMap<String, String> {
        let mut variables = HashMap::new();
        for (name, value) in self.places.env.variables() {
            if self.is_passed_on(name) {
                variables.insert(name.to_owned(), value.to_owned());
            }
        }
        variables.extend(self.written_variables());
        variables.insert("PWD".to_owned(), self.folder().display().to_string());
        variables
    }

    /// Those under the entry's `env`.
    pub fn written_variables(&self) -> impl Iterator<Item = (String, String)> {
        let written = self.entry.get("env").and_then(Value::as_object).into_iter().flatten();
        written.filter_map(|(name, value)| Some((name.clone(), self.expanded(value.as_str()?))))
    }

    fn is_passed_on(&self, name: &str) -> bool {
        self.client.forwarding == Forwarding::Inherited
            || PASSED_BY_EVERY_CLIENT.contains(&name)
            || self.strings_at("env_vars").any(|listed| listed == name)
    }

    pub fn strings_at(&self, key: &str) -> impl Iterator<Item = &str> {
        self.entry.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    fn expanded_at(&self, key: &str) -> Option<String> {
        Some(self.expanded(self.entry.get(key)?.as_str()?))
    }

    /// With the placeholders that this client knows filled in.
    pub fn expanded(&self, text: &str) -> String {
        PLACEHOLDER.replace_all(text, |found: &Captures<'_>| self.value_of(found)).into_owned()
    }

    fn value_of(&self, placeholder: &Captures<'_>) -> String {
        let as_written = &placeholder[0];
        if self.client.root == RootRule::Placeholder {
            match as_written {
                FOLDER_PLACEHOLDER => return self.places.project.display().to_string(),
                "${userHome}" => return self.places.home.display().to_string(),
                _ => {}
            }
        }
        let prefix = placeholder.name("prefix").map_or("", |prefix| prefix.as_str());
        let variable = self.places.env.text(&placeholder["name"]);
        let value = match self.client.forwarding {
            Forwarding::Expanded(own_prefix) if own_prefix == prefix => variable.unwrap_or_default(),
            Forwarding::Inherited if prefix.is_empty() => variable.unwrap_or(as_written),
            _ => as_written,
        };
        value.to_owned()
    }
}
