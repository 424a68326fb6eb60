//! Reading the settings that the user has given a CLI.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::config::Env;
use crate::llm::Refusal;
use crate::wording::first_line;

/// Where a CLI keeps its settings: in the folder that `variable` names, or else in `~/in_home`.
pub struct UserFolder {
    pub variable: &'static str,
    pub in_home: &'static str,
}

impl UserFolder {
    pub fn path(&self, env: &Env) -> Option<PathBuf> {
        env.path(self.variable).or_else(|| Some(env.path("HOME")?.join(self.in_home)))
    }

    /// A file that is there but unreadable is an error: the data might go to a provider that the user left.
    pub fn read<T: Default, E: Display>(
        &self,
        env: &Env,
        name: &str,
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<T, Refusal> {
        let Some(folder) = self.path(env) else { return Ok(T::default()) };
        let path = folder.join(name);
        let bytes = match std::fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(T::default()),
            Err(error) => return Err(Refusal::UnreadableCliSettings { path, reason: error.to_string() }),
        };
        if bytes.trim_ascii().is_empty() {
            return Ok(T::default());
        }
        let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
        parse(&text).map_err(|error| {
            // The later lines of the message quote the file, which may hold a key.
            Refusal::UnreadableCliSettings { path, reason: first_line(&error) }
        })
    }
}
