//! Keeping a command from leaving code that the user's own git would run.
//!
//! Hooks and config that exist are mounted read-only. Nothing can be mounted on a path that does not
//! exist yet, so what appears there, and in new repositories, is disabled when the command ends.

pub mod config;
mod disable;
mod find;
mod watch;
mod writes;

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub use find::main_git_folder;
use find::{GitFolder, Repositories};
pub use writes::permit_write;

use crate::config::Folders;
use crate::confine::{Grants, Route};
use crate::wording::listed;

const CONFIG_FILES: [&str; 2] = ["config", "config.worktree"];

static RUNNING: Mutex<Vec<Weak<GitGuard>>> = Mutex::new(Vec::new());

/// What git obeyed when a command started.
pub struct GitGuard {
    workspace: PathBuf,
    writable: Vec<PathBuf>,
    /// By device and inode, so that a folder is known after a move.
    known_folders: HashSet<(u64, u64)>,
    /// Paths that git would obey if they existed.
    missing: Vec<Missing>,
}

#[derive(Clone, PartialEq)]
struct Missing {
    path: PathBuf,
    /// The part of the way there that did exist.
    existing_steps: Vec<PathBuf>,
}

impl GitGuard {
    /// Takes hooks and config out of what `grants` lets a command write.
    pub fn protect(workspace: &Path, folders: &Folders, grants: &mut Grants) -> Arc<Self> {
        let mut running = RUNNING.lock();
        running.retain(|guard| guard.strong_count() > 0);
        let others: Vec<_> = running.iter().filter_map(Weak::upgrade).collect();
        let repositories = Repositories::around(workspace);
        let mut guard = Self {
            workspace: workspace.to_owned(),
            writable: grants.writable.clone(),
            known_folders: repositories.folders.iter().filter_map(|folder| identity(&folder.path)).collect(),
            missing: Vec::new(),
        };
        for folder in &repositories.folders {
            guard.make_hooks_folder(folder);
        }

        let mut pinned = BTreeSet::new();
        for link in &repositories.links {
            pinned.extend(Route::of(link).steps);
        }
        for path in obeyed_paths(&repositories, folders) {
            let Route { mut steps, end, .. } = Route::of(&path);
            steps.retain(|step| step.symlink_metadata().is_ok());
            pinned.extend(steps.iter().cloned());
            if !guard.is_writable(&end) {
                continue;
            }
            if end.exists() {
                grants.read_only.push(end);
            } else {
                guard.missing.push(Missing { path, existing_steps: steps });
            }
        }
        let needs_pin = |path: &PathBuf| guard.is_writable(path) && !grants.read_only.contains(path);
        grants.pinned = pinned.into_iter().filter(needs_pin).collect();
        for other in others.iter().filter(|other| other.workspace == workspace) {
            guard.distrust_what_is_new_to(other);
        }
        let guard = Arc::new(guard);
        running.push(Arc::downgrade(&guard));
        guard
    }

    /// What a command that is still running has made is not the user's.
    fn distrust_what_is_new_to(&mut self, other: &Self) {
        self.known_folders.retain(|folder| other.known_folders.contains(folder));
        for missing in &other.missing {
            if !self.missing.contains(missing) {
                self.missing.push(missing.clone());
            }
        }
    }

    /// Call it when the command and all that it started have ended. Gives the notices.
    pub fn disable_new(&self) -> Vec<String> {
        let mut outcomes = Vec::new();
        for path in self.missing.iter().filter_map(Missing::appeared).filter(|path| self.is_writable(path)) {
            outcomes.push((disable::set_aside(&path), path));
        }
        for GitFolder { path: folder, .. } in Repositories::around(&self.workspace).folders {
            let is_new = identity(&folder).is_some_and(|identity| !self.known_folders.contains(&identity));
            if !is_new || !self.is_writable(&folder) {
                continue;
            }
            for file in CONFIG_FILES.map(|name| folder.join(name)) {
                outcomes.push((disable::settings(&file, &self.workspace), file));
            }
            let hooks = folder.join("hooks");
            outcomes.push((disable::hooks(&hooks), hooks));
        }
        self.notices(outcomes)
    }

    fn notices(&self, outcomes: Vec<(std::io::Result<bool>, PathBuf)>) -> Vec<String> {
        let mut notices = Vec::new();
        let mut disabled = Vec::new();
        for (outcome, path) in outcomes {
            let name = path.strip_prefix(&self.workspace).unwrap_or(&path).display().to_string();
            match outcome {
                Ok(true) => disabled.push(name),
                Ok(false) => {}
                Err(error) => notices.push(format!("Tell the user to check {name} before running git: {error}.")),
            }
        }
        if !disabled.is_empty() {
            notices.push(format!(
                "New git hooks or settings were disabled: {}. The user can allow them with --allow-git-config.",
                listed(&disabled)
            ));
        }
        notices
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|granted| path.starts_with(granted))
    }

    /// An empty one changes nothing for git, and can be mounted.
    fn make_hooks_folder(&self, folder: &GitFolder) {
        let hooks = folder.path.join("hooks");
        if self.is_writable(&hooks) && !hooks.exists() && folder.path.join("objects").is_dir() {
            // If this fails, the folder is checked afterwards like any missing path.
            let _ = crate::confine::open_folder(&hooks, true);
        }
    }
}

impl Missing {
    /// What now makes the path exist: a new symlink on the way, or else the file or folder itself.
    fn appeared(&self) -> Option<PathBuf> {
        let Route { steps, end, .. } = Route::of(&self.path);
        let new_symlink = steps.into_iter().find(|step| step.is_symlink() && !self.existing_steps.contains(step));
        new_symlink.or(end.exists().then_some(end))
    }
}

/// Every path from which git takes settings or hooks, or would if it existed.
fn obeyed_paths(repositories: &Repositories, folders: &Folders) -> BTreeSet<PathBuf> {
    let users_settings = config::Sources::read(config::users_files(folders), folders);
    let mut obeyed = BTreeSet::from_iter(users_settings.files.iter().cloned());
    for folder in &repositories.folders {
        obeyed.extend(obeyed_in(folder, &users_settings, folders));
    }
    obeyed.extend(repositories.links.iter().filter(|link| link.is_file()).cloned());
    obeyed
}

/// Every path from which git takes settings or hooks for this git folder.
fn obeyed_in(folder: &GitFolder, users_settings: &config::Sources, folders: &Folders) -> Vec<PathBuf> {
    let files = [&folder.common.join("config"), &folder.path.join("config"), &folder.path.join("config.worktree")];
    let settings = config::Sources::read(files.into_iter().cloned().collect(), folders);
    let runs_in = folder.work_tree.as_ref().unwrap_or(&folder.path);
    let mut hook_folders = vec![folder.path.join("hooks")];
    for named in settings.hook_folders.iter().chain(&users_settings.hook_folders) {
        let hooks = runs_in.join(named);
        // Husky's `_` folder only passes each hook on to the script beside that folder.
        let hooks = if hooks.ends_with(".husky/_") { hooks.with_file_name("") } else { hooks };
        // An empty value, or `.`, must not make the whole work tree read-only.
        if !runs_in.starts_with(Route::of(&hooks).end) {
            hook_folders.push(hooks);
        }
    }
    let entries = hook_folders.iter().filter_map(|hooks| hooks.read_dir().ok()).flatten().flatten();
    let linked_hooks = entries.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));

    let mut obeyed = settings.files;
    obeyed.push(folder.path.join("commondir"));
    obeyed.extend(linked_hooks.map(|hook| hook.path()).filter(|hook| !hook.is_dir()));
    obeyed.extend(hook_folders);
    obeyed
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    folder.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
