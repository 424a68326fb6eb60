//! What the model's commands may do beyond the workspace.

use std::path::PathBuf;
use std::time::Duration;

use super::{Flags, Folders};

#[derive(Clone, Debug, Default)]
pub struct CommandSettings {
    /// Instead of the general time-out.
    pub timeout: Option<Duration>,
    /// With symlinks resolved.
    pub allow_read: Vec<PathBuf>,
    pub allow_write: Vec<PathBuf>,
    pub allow_git_config: bool,
    pub pass_env: Vec<String>,
    pub deny_network: bool,
}

impl CommandSettings {
    pub(super) fn resolve(flags: &Flags, folders: &Folders) -> Self {
        Self {
            timeout: None,
            allow_read: resolve_paths(&flags.allow_read, folders),
            allow_write: resolve_paths(&flags.allow_write, folders),
            allow_git_config: flags.allow_git_config,
            pass_env: flags.pass_env.clone(),
            deny_network: flags.deny_network,
        }
    }
}

/// A path that does not exist yet stays in the list, so that commands can use it once it does.
fn resolve_paths(paths: &[PathBuf], folders: &Folders) -> Vec<PathBuf> {
    let expanded = paths.iter().map(|path| folders.expand(path));
    expanded.filter_map(|path| path.canonicalize().or_else(|_| std::path::absolute(&path)).ok()).collect()
}
