//! What the model may do to the workspace: read and write files, run commands and tests.
//!
//! Every action first passes `permit` with its `Need`, and then the path guard or the kernel's confinement.
//! An `ActionError` says why one was refused.

pub mod command;
mod environment;
mod error;
pub mod files;
mod git;
mod grants;
mod notices;
pub mod tests;

pub use error::ActionError;
pub use git::permit_write;

use crate::config::Settings;
use crate::config::values::ActionPolicy;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Reading,
    Writing,
    Running,
}

/// The gates, in the order in which the user would have to open them.
pub fn permit(settings: &Settings, need: Need, is_confirmed: bool) -> Result<(), ActionError> {
    if !settings.actions_enabled {
        return Err(ActionError::Disabled);
    }
    match (need, settings.action_policy) {
        (Need::Writing, ActionPolicy::ReadOnly) => return Err(ActionError::ReadOnly("Filesystem writes are")),
        (Need::Running, ActionPolicy::ReadOnly) => return Err(ActionError::ReadOnly("Process execution is")),
        _ => {}
    }
    if settings.require_confirmation && !is_confirmed {
        return Err(ActionError::Unconfirmed);
    }
    Ok(())
}
