//! The command line, variables and files that a CLI is started with.

use std::path::Path;
use std::{fs, io};

use tokio::process::Command;

use super::claude;
use crate::config::{Env, is_secret_name};

/// In an argument or a variable, this stands for the folder that holds the `files`. The CLI runs in its `cwd/`.
const FOLDER: &str = "{folder}";
/// These would tell it that it runs where the server does.
const FOLDER_VARIABLES: [&str; 3] = ["PWD", "OLDPWD", "INIT_CWD"];

/// How to start a CLI for one model.
#[derive(Default)]
pub struct Plan {
    pub model: Option<String>,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub files: Vec<(&'static str, String)>,
    /// Secret variables are passed on only if their name starts with one of these.
    pub own_secrets: Vec<String>,
    /// Secrets that were read from the user's files.
    pub credentials: Vec<String>,
}

impl Plan {
    /// `fixed` is split at spaces.
    pub fn new(fixed: &str, model: Option<&str>, own_secrets: &[&str]) -> Self {
        let mut plan = Self {
            model: model.map(str::to_owned),
            arguments: fixed.split_whitespace().map(str::to_owned).collect(),
            own_secrets: own_secrets.iter().map(|&prefix| prefix.to_owned()).collect(),
            ..Self::default()
        };
        plan.option("--model", model);
        plan
    }

    pub fn option(&mut self, flag: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.arguments.push(flag.to_owned());
            self.arguments.push(value.to_owned());
        }
    }

    pub fn variable(&mut self, name: &str, value: &str) {
        self.variables.push((name.to_owned(), value.to_owned()));
    }

    /// It replaces an earlier file of the same name.
    pub fn file(&mut self, name: &'static str, content: impl Into<String>) {
        self.files.push((name, content.into()));
    }

    /// Changes the value of an option that is there.
    pub fn replace(&mut self, flag: &str, value: &str) {
        if let Some(at) = self.arguments.iter().position(|argument| argument == flag) {
            self.arguments[at + 1] = value.to_owned();
        }
    }

    fn passes_on(&self, name: &str) -> bool {
        if FOLDER_VARIABLES.contains(&name) || claude::is_session_variable(name) {
            return false;
        }
        if is_secret_name(name) {
            return self.own_secrets.iter().any(|prefix| name.starts_with(prefix));
        }
        !name.starts_with("ALEPH_")
    }

    /// Writes the files into `folder`, which must be empty, and gives the command that uses them.
    pub fn prepare(&self, program: &Path, env: &Env, folder: &Path) -> io::Result<Command> {
        let cwd = folder.join("cwd");
        fs::create_dir(&cwd)?;
        for (name, content) in &self.files {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, content)?;
        }
        let with_folder = |text: &str| text.replace(FOLDER, &folder.to_string_lossy());
        let mut command = Command::new(program);
        command.current_dir(cwd);
        command.args(self.arguments.iter().map(|argument| with_folder(argument)));
        command.env_clear();
        command.envs(env.variables().filter(|(name, _)| self.passes_on(name)));
        command.envs(self.variables.iter().map(|(name, value)| (name, with_folder(value))));
        Ok(command)
    }
}
