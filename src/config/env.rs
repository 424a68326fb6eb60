//! The environment, read once. No other module looks at it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::ConfigError;
use super::values::has_placeholder;

/// The variables that count as set: neither empty nor an unexpanded `${NAME}`.
#[derive(Default)]
pub struct Env(HashMap<String, String>);

impl Env {
    pub fn of_process() -> Self {
        let mut env = Self::default();
        for (name, value) in std::env::vars_os() {
            env.set_default(&name.to_string_lossy(), &value.to_string_lossy());
        }
        env
    }

    /// Adds the `NAME=value` lines of a file, for names that are not set yet.
    pub fn add_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let fail = |problem: String| ConfigError(format!("--env-file {}: {problem}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| fail(error.to_string()))?;
        let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
        let mut from_file = HashMap::new();
        for (index, line) in text.lines().map(str::trim).enumerate() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            // The line stays out of the message: it may hold a key.
            let (name, value) =
                assignment(line).ok_or_else(|| fail(format!("line {} is not NAME=value", index + 1)))?;
            from_file.insert(name, value);
        }
        for (name, value) in from_file {
            self.set_default(name, value);
        }
        Ok(())
    }

    fn set_default(&mut self, name: &str, value: &str) {
        if !value.trim().is_empty() && !has_placeholder(value) {
            self.0.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(name).map(PathBuf::from)
    }

    /// The flag's value if there is one, else the variable's.
    pub fn or<T>(
        &self,
        flag: Option<T>,
        name: &str,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, ConfigError> {
        let (None, Some(text)) = (&flag, self.0.get(name)) else { return Ok(flag) };
        parse(text).map(Some).map_err(|why| ConfigError(format!("invalid value '{text}' for {name}: {why}")))
    }
}

/// Unlike a shell, this takes an unquoted value whole, spaces and inner quotes included.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let (name, value) = (name.trim(), value.trim());
    let quoted = ['"', '\''].into_iter().find_map(|quote| {
        let (inside, rest) = value.strip_prefix(quote)?.split_once(quote)?;
        (rest.is_empty() || rest.trim_start().starts_with('#')).then_some(inside)
    });
    let bare = value.split_once(" #").map_or(value, |(before, _)| before.trim_end());
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some((name, quoted.unwrap_or(bare)))
}

#[cfg(test)]
mod tests {
    use super::assignment;

    #[test]
    fn assignments_keep_what_people_write() {
        assert_eq!(assignment(r#"A=Use ONLY "- "."#), Some(("A", r#"Use ONLY "- "."#)));
        assert_eq!(assignment("export A = 'x # y'  # note"), Some(("A", "x # y")));
        assert_eq!(assignment("A=^[-*]   # note"), Some(("A", "^[-*]")));
        assert_eq!(assignment("two words=1"), None);
    }
}
