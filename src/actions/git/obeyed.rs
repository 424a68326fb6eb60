//! The paths from which git takes settings or hooks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::config::{self, Sources};
use super::find::{GitFolder, Repositories};
use crate::config::Folders;
use crate::confine::Route;

/// All of them, whether they exist or not.
pub fn obeyed_paths(repositories: &Repositories, folders: &Folders) -> BTreeSet<PathBuf> {
    let users_settings = Sources::read(config::users_files(folders), folders);
    let mut obeyed = BTreeSet::from_iter(users_settings.files);
    for folder in &repositories.folders {
        let settings = Sources::read(config_files(folder), folders);
        let configured_hooks = settings.hook_folders.iter().chain(&users_settings.hook_folders);
        for hooks in hook_folders(folder, configured_hooks) {
            obeyed.extend(linked_hooks(&hooks));
            obeyed.insert(hooks);
        }
        obeyed.extend(settings.files);
        obeyed.insert(folder.path.join("commondir"));
    }
    obeyed.extend(repositories.links.iter().filter(|link| link.is_file()).cloned());
    obeyed
}

fn config_files(folder: &GitFolder) -> Vec<PathBuf> {
    let mut files = vec![folder.common.join("config"), folder.path.join("config"), folder.path.join("config.worktree")];
    files.dedup();
    files
}

fn hook_folders<'a>(folder: &GitFolder, configured: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let runs_in = folder.work_tree.as_ref().unwrap_or(&folder.path);
    let mut hook_folders = vec![folder.path.join("hooks")];
    for named in configured {
        let mut hooks = runs_in.join(named);
        // Husky's `_` folder only passes each hook on to the script beside that folder.
        if hooks.ends_with(".husky/_") {
            hooks.pop();
        }
        // An empty value, or `.`, must not make the whole work tree read-only.
        if !runs_in.starts_with(Route::of(&hooks).end) {
            hook_folders.push(hooks);
        }
    }
    hook_folders
}

/// The hooks that are symlinks, and so may have their code elsewhere.
fn linked_hooks(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let links = entries.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
    links.map(|hook| hook.path()).filter(|hook| !hook.is_dir())
}
