//! The user's folders, in which the clients keep their files.

use std::path::{Path, PathBuf};

use super::error::SetupError;
use crate::config::{Env, Folders, IS_MACOS, repository_of};

pub struct Places {
    pub env: Env,
    pub(super) home: PathBuf,
    pub(super) backups: PathBuf,
    /// The repository that the command runs in, or else its folder.
    pub(super) project: PathBuf,
    is_macos: bool,
}

impl Places {
    pub fn find(env: Env) -> Result<Self, SetupError> {
        let Folders { home: Some(home), state: Some(state), .. } = Folders::find(&env) else {
            return Err(SetupError::NoHome);
        };
        let here = std::env::current_dir().unwrap_or_else(|_| home.clone());
        let project = match repository_of(&here) {
            // A home folder can be a repository of dotfiles.
            Some(repository) if !home.starts_with(repository) => repository.to_owned(),
            _ => here,
        };
        Ok(Self { env, home, backups: state.join("backups"), project, is_macos: IS_MACOS })
    }

    /// A pattern starts with `~`, or with the name of a folder that a variable can move.
    pub(super) fn expand(&self, pattern: &str) -> PathBuf {
        let (start, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
        let movable = |variable, in_home| self.env.path(variable).unwrap_or_else(|| self.home.join(in_home));
        let folder = match start {
            "APP" if self.is_macos => self.home.join("Library/Application Support"),
            "APP" => movable("XDG_CONFIG_HOME", ".config"),
            "CLAUDE" => movable("CLAUDE_CONFIG_DIR", ".claude"),
            "CLAUDE_STATE" => movable("CLAUDE_CONFIG_DIR", ""),
            "CODEX" => movable("CODEX_HOME", ".codex"),
            "GEMINI" => movable("GEMINI_CLI_HOME", ""),
            _ => self.home.clone(),
        };
        folder.join(rest)
    }

    /// The project, unless that is the home folder or above it.
    pub(super) fn narrow_project(&self) -> Option<&Path> {
        let holds_home = self.home.canonicalize().is_ok_and(|home| home.starts_with(&self.project));
        if holds_home { None } else { Some(&self.project) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::CLIENTS;

    #[test]
    fn macos_keeps_applications_files_in_its_library() {
        let places = Places::find(Env::of([("HOME", "/Users/a"), ("XDG_CONFIG_HOME", "/x")].into_iter())).unwrap();
        let places = Places { is_macos: true, ..places };
        let files: Vec<_> = CLIENTS.iter().map(|client| client.user_file(&places).display().to_string()).collect();
        assert_eq!(files[1], "/Users/a/Library/Application Support/Claude/claude_desktop_config.json");
        assert_eq!(files[2], "/Users/a/.codex/config.toml");
        assert_eq!(files[4], "/Users/a/Library/Application Support/Code/User/mcp.json");
    }
}
