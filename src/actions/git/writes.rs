//! Keeping the server's own writes, which no mount confines, away from what git obeys.

use std::ffi::OsStr;
use std::path::Path;

use parking_lot::{Mutex, MutexGuard};

use super::find::Repositories;
use super::obeyed::obeyed_paths;
use super::scan::{GIT_FOLDER_ENTRIES, makes_git_folder};
use crate::actions::ActionError;
use crate::config::values::WorkspaceMode;
use crate::config::{Settings, repository_of};
use crate::confine::Route;
use crate::workspace::{Checked, PathError};

/// Two writes that are each harmless could make a git folder together.
static WRITING_GIT_ENTRY: Mutex<()> = Mutex::new(());

/// Keep it until the file is written.
#[must_use]
pub struct WritePermit {
    _turn: Option<MutexGuard<'static, ()>>,
}

/// Refuses a file that git would run or take settings from, and one that would make its folder a repository.
pub fn permit_write(settings: &Settings, file: &Checked) -> Result<WritePermit, ActionError> {
    if file.is_in_dot_git() {
        return Err(PathError::InGit(file.named.clone()).into());
    }
    if settings.commands.allow_git_config {
        return Ok(WritePermit { _turn: None });
    }
    let names_git_entry = file.path.iter().any(is_git_folder_entry);
    let turn = names_git_entry.then(|| WRITING_GIT_ENTRY.lock());
    if names_git_entry && file.path.ancestors().any(completes_git_folder) {
        return Err(ActionError::MakesGitFolder(file.named.clone()));
    }
    let obeyed = obeyed_paths(&repositories_near(settings, file), &settings.folders);
    if obeyed.iter().any(|path| lies_in(&file.path, &Route::of(path).end)) {
        return Err(ActionError::ObeyedByGit(file.named.clone()));
    }
    Ok(WritePermit { _turn: turn })
}

fn repositories_near(settings: &Settings, file: &Checked) -> Repositories {
    if settings.workspace_mode != WorkspaceMode::Any {
        return Repositories::around(&file.scope);
    }
    // The scope is the whole disk, which is too much to search.
    Repositories::holding(repository_of(&file.path), &file.path)
}

fn is_git_folder_entry(name: &OsStr) -> bool {
    GIT_FOLDER_ENTRIES.iter().any(|entry| name.eq_ignore_ascii_case(entry))
}

/// Whether `entry` is all that its folder lacks to be a git folder.
fn completes_git_folder(entry: &Path) -> bool {
    let Some((folder, new_name)) = entry.parent().zip(entry.file_name()) else { return false };
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    !makes_git_folder(has) && makes_git_folder(|name| has(name) || new_name.eq_ignore_ascii_case(name))
}

/// Case is ignored, as some file systems ignore it.
fn lies_in(file: &Path, place: &Path) -> bool {
    let mut parts = file.iter();
    place.iter().all(|expected| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(expected)))
}
