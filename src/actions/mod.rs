//! What the model may do to the workspace: read and write files, run commands and tests.
//!
//! Every action first passes `permit`, and then the path guard or the kernel's confinement.

pub mod command;
pub mod files;
mod git;
mod grants;
pub mod tests;

use std::path::PathBuf;

pub use git::permit_write;

use crate::config::Settings;
use crate::config::values::ActionPolicy;
use crate::ingest::IngestError;
use crate::workspace::PathError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Reading,
    Writing,
    Running,
}

#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    #[error("Actions are disabled. The user can start Aleph with --enable-actions, or load a file with --load PATH.")]
    Disabled,
    #[error("Action policy is read-only. {0} blocked. The user can restart Aleph with --action-policy read-write.")]
    ReadOnly(&'static str),
    #[error("Confirmation required. Ask the user, then repeat the call with confirm=true.")]
    Unconfirmed,
    #[error(
        "'{0}' is not written, since git would run it or take settings from it. \
         The user can allow that with --allow-git-config."
    )]
    ObeyedByGit(PathBuf),
    #[error("'{0}' is not written, since it would make a git folder. Use git itself, through run_command.")]
    MakesGitFolder(PathBuf),
    /// The text says what to do instead.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Ingest(#[from] IngestError),
}

/// The gates, in the order in which the user would have to open them.
pub fn permit(settings: &Settings, need: Need, is_confirmed: bool) -> Result<(), ActionError> {
    match (need, settings.action_policy) {
        _ if !settings.actions_enabled => Err(ActionError::Disabled),
        (Need::Writing, ActionPolicy::ReadOnly) => Err(ActionError::ReadOnly("Filesystem writes are")),
        (Need::Running, ActionPolicy::ReadOnly) => Err(ActionError::ReadOnly("Process execution is")),
        _ if settings.require_confirmation && !is_confirmed => Err(ActionError::Unconfirmed),
        _ => Ok(()),
    }
}
