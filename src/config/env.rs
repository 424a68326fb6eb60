//! The environment, read once. No other module looks at it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::values::{Parser, has_placeholder};
use super::{ConfigError, env_file};

/// The variables that count as set: neither empty nor an unexpanded `${NAME}`.
#[derive(Default)]
pub struct Env {
    set: HashMap<String, String>,
    /// The others, with what they hold.
    pub ignored: Vec<(String, String)>,
}

impl fmt::Debug for Env {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.set.keys()).finish()
    }
}

impl Env {
    pub fn of_process() -> Self {
        let text = |part: OsString| part.to_string_lossy().into_owned();
        Self::of(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    pub fn of<S: AsRef<str>>(variables: impl Iterator<Item = (S, S)>) -> Self {
        let mut env = Self::default();
        for (name, value) in variables {
            env.set_default(name.as_ref(), value.as_ref());
        }
        env
    }

    /// Adds the `NAME=value` lines of a file, for names that are not set yet.
    pub fn add_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let variables = env_file::read(path).map_err(|cause| ConfigError::EnvFile { path: path.to_owned(), cause })?;
        for (name, value) in variables {
            self.set_default(&name, &value);
        }
        Ok(())
    }

    fn set_default(&mut self, name: &str, value: &str) {
        if !value.trim().is_empty() && !has_placeholder(value) {
            self.set.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        } else {
            self.ignored.push((name.to_owned(), value.to_owned()));
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.set.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// For a program of the user's, to which an empty value may mean something.
    pub fn inherited(&self) -> impl Iterator<Item = (&str, &str)> {
        let ignored = self.ignored.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        self.variables().chain(ignored.filter(|(name, _)| !self.set.contains_key(*name)))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.set.get(name).map(String::as_str)
    }

    /// Where `PATH` finds a program. Relative entries do not count: they lead into the workspace.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let is_program = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
        std::env::split_paths(self.text("PATH")?)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(name))
            .find(is_program)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.set.get(name).map(PathBuf::from)
    }

    /// The variable's value, if it is set.
    pub(super) fn parsed<T>(&self, name: &'static str, parse: Parser<T>) -> Result<Option<T>, ConfigError> {
        let Some(value) = self.text(name) else { return Ok(None) };
        parse(value).map(Some).map_err(|cause| ConfigError::Variable { name, value: value.to_owned(), cause })
    }

    /// The flag's value if there is one, else the variable's.
    pub(super) fn flag_or<T>(
        &self,
        flag: Option<T>,
        name: &'static str,
        parse: Parser<T>,
    ) -> Result<Option<T>, ConfigError> {
        if flag.is_some() { Ok(flag) } else { self.parsed(name, parse) }
    }
}

/// Whether a variable's name marks its value as a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    // Git fails if it has the count of these settings without their names.
    if name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    name.split('_').any(is_secret_word) || name.ends_with("_PWD")
}

fn is_secret_word(word: &str) -> bool {
    const WHOLE_WORDS: [&str; 4] = ["AUTH", "PASS", "PAT", "DSN"];
    const ENDINGS: [&str; 3] = ["KEY", "KEYS", "TOKEN"];
    const PARTS: [&str; 5] = ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"];

    let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
    WHOLE_WORDS.contains(&word)
        || ENDINGS.iter().any(|ending| word.ends_with(ending))
        || PARTS.iter().any(|part| word.contains(part))
}
